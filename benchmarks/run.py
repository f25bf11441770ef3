"""Runs the benchmarks beside their peers, and prints Markdown tables. Exits with 1 if a target is missed.

Arguments pick groups; with none, all run, which takes about an hour.
"""

import compileall
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import dashboards
import explorer
import functions
import growth
import headline
import images
import natural
import neurostore
import problog_speed
import questions
import sampling_coverage
import scale
import serving
from harness import HERE, Row, Timing, database, peer

HEADER = "| Work | probdb | Memory | Beside | Ratio | Target |\n|---|--:|--:|---|--:|---|"


def sql_functions() -> Iterator[Row]:
    for name, ours, scipy, allowed in functions.measure():
        yield Row(f"`{name}`, a million rows", Timing(ours), "SciPy", scipy, scipy / allowed)


def inference() -> Iterator[Row]:
    for name, ours, theirs, target in problog_speed.measure():
        yield Row(name, Timing(ours), "SQL" if name == problog_speed.CLOSURE else "ProbLog", theirs, target)


def sampling() -> Iterator[Row]:
    for name, ours, theirs, target in problog_speed.sampling():
        yield Row(name, Timing(ours), "ProbLog's sampler", theirs, target)


def clients() -> Iterator[Row]:
    seconds, mkda = dashboards.measure(database("neurosynth")), peer("nimare", "forward_map")[0]
    yield Row("`explain --sql` of a map", Timing(seconds["portable map"]), headline.MKDA, mkda, 6)
    yield Row("The same with evidence", Timing(seconds["portable evidence"]), headline.MKDA, mkda, 1)
    yield Row("Live `vwfa`", Timing(seconds["live vwfa"]), "in Python", seconds["vwfa in Python"], 1 / 1.5)
    yield Row("Live `forward_map`", Timing(seconds["live forward_map"]), headline.MKDA, mkda, 2)
    yield Row("One stored map out of 50", Timing(seconds["stored map"]), headline.MKDA, mkda, 100)


def table(rows: Callable[[], Iterable[Row]]) -> Callable[[], bool]:
    def report() -> bool:
        print(HEADER)
        holds = True
        for row in rows():
            print(f"| {' | '.join(row.cells())} |", flush=True)
            holds &= row.holds
        return holds

    return report


def soak() -> bool:
    report = serving.soak(database("neurosynth"))
    print(json.dumps(report, indent=1))
    return all(report["holds"].values())


GROUPS = {
    "queries": table(headline.queries),
    "evidence": table(headline.evidence),
    "permutations": table(headline.permutations),
    "commands": table(headline.commands),
    "ale": table(headline.ale),
    "images": table(images.images),
    "functions": table(sql_functions),
    "inference": table(inference),
    "sampling": table(sampling),
    "coverage": sampling_coverage.report,
    "dashboards": table(clients),
    "http": table(lambda: serving.measure(database("neurosynth"))),
    "explorer": table(lambda: explorer.measure(database("neurosynth"))),
    "soak": soak,
    "questions": questions.report,
    "natural": table(natural.rows),
    "scale": table(scale.scale),
    "growth": table(growth.growth),
    "neurostore": table(neurostore.releases),
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - GROUPS.keys():
        sys.exit(f"There is no group {', '.join(unknown)}. The groups are {', '.join(GROUPS)}.")
    for folder in ("probdb", "sql", "data_loaders"):  # as pip does at an install
        compileall.compile_dir(Path(HERE.parent, folder), quiet=1)
    missed = []
    for name in sys.argv[1:] or GROUPS:
        print(f"\n## {name}\n")
        if not GROUPS[name]():
            missed.append(name)
    sys.exit(f"Targets were missed in: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
