"""A synthetic corpus ten times Neurosynth, beside a tenth of it with the same topics and terms."""

import os
import sys
from collections.abc import Iterator

from harness import DATA, HERE, MASK, WORK, Row, Timing, command, fresh, process, reported
from headline import warm

from probdb.data_loaders import synthetic
from probdb.data_loaders.synthetic_files import write_synthetic_corpus

SIZES = {"tenth": synthetic.TENTH_OF_TENFOLD, "tenfold": synthetic.TENFOLD}
PROGRAMS = [
    "vwfa",
    "network_segregation",
    "coactivation",
    "forward_map",
    "reverse_map",
    "term_map",
    "neither_segregation",
    "topic_segregation",
    "gaussian_prior",
]
MOST_GROWTH, CAP_MEGABYTES = 12, 8000
FIRST_TIMES_WARM, FIRST_MEGABYTES = 3, 4000


def load(name: str) -> Timing:
    """Makes the database of one size anew, and gives the time of loading its corpus."""
    if not (source := WORK / f"synthetic-{name}").exists():
        write_synthetic_corpus(source, SIZES[name], 0)
    command("init", folder := fresh(name), "--mask", MASK)
    timing = command("load", folder, "corpus", source)
    image, labels = DATA / "atlases" / "schaefer400.nii.gz", DATA / "atlases" / "schaefer400_labels.tsv"
    command("load", folder, "atlas", image, "--labels", labels)
    return timing


def row(work: str, timings: list[Timing]) -> Row:
    small, large = timings
    return Row(f"{work}, tenfold", large, "a tenth", small.seconds, 1 / MOST_GROWTH, CAP_MEGABYTES)


def scale() -> Iterator[Row]:
    os.environ["PROBDB_MEMORY"] = f"{CAP_MEGABYTES}MB"
    folders = [WORK / name for name in SIZES]
    yield row("`probdb load`", [load(name) for name in SIZES])
    for program in PROGRAMS:
        yield row(f"`{program}.dl`", [warm(program, "--runs", 3, folder=folder) for folder in folders])
    for program in ("vwfa", "network_segregation", "forward_map"):
        first, later = (warm(program, "--runs", 3, *more, folder=folders[1]) for more in (["--first"], []))
        work = f"`{program}.dl`, tenfold, the first in a process"
        yield Row(work, first, "a warm one", later.seconds, 1 / FIRST_TIMES_WARM, FIRST_MEGABYTES)
    script = [sys.executable, HERE / "ale_speed.py", DATA, "permutations", "--studies"]
    yield row("20 ALE permutations", [reported(process(*script, size.studies)) for size in SIZES.values()])
    del os.environ["PROBDB_MEMORY"]
