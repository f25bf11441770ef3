"""Times a topic's map with 1000 permutations, in a process of its own so that its memory can be read.

The arguments are a database of Neurosynth and, optionally, the least loading with which a study counts.
"""

import json
import sys
from functools import partial

from harness import timed

import probdb

if __name__ == "__main__":
    with probdb.connect(sys.argv[1]) as db:
        mapped = partial(db.map, threshold=float(sys.argv[2]) if sys.argv[2:] else None)
        mapped("30_decision_making_risk", permutations=39)
        timing = timed(lambda: mapped("9_memory_working_wm", permutations=1000).clusters)
    print(json.dumps({"seconds": timing.seconds}))
