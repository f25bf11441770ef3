"""How often the 95% intervals of sampled worlds cover the exact answer, on random programs.

The programs are those of the property tests, and the exact answers come from enumerating their worlds. Most
have a safe plan, so lifting is turned off. The arguments are the numbers of programs and of worlds.
"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.engine.lineage.coverage import coverage


def report(programs: int = 1000, worlds: int = 2000) -> bool:
    print("| Intervals | Programs | Rows | Covered | No world met the condition |\n|---|--:|--:|--:|--:|")
    tallies = coverage(programs, worlds)
    for kind, tally in tallies.items():
        print(f"| {kind} | {tally.programs} | {tally.rows} | {tally.share:.1%} | {tally.unmet} |")
    return all(tally.holds for tally in tallies.values())


if __name__ == "__main__":
    sys.exit(not report(*map(int, sys.argv[1:])))
