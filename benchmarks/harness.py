"""What the benchmarks share: the real data, the peers, timing, and the rows of the report."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
SHARED = Path(os.environ.get("PROBDB_SHARED", HERE.parent.parent / "shared")).resolve()
WORK = Path(os.environ.get("PROBDB_BENCHMARKS", HERE.parent / "build" / "benchmarks")).resolve()
DATA = SHARED / "data"
PROGRAMS = SHARED / "acceptance" / "programs"
MASK = DATA / "masks" / "mni152_2mm_brain.nii.gz"
FINGER_TAPPING = DATA / "gingerale" / "finger_tapping_73.txt"

# Each peer's pinned release, and the Python that it installs on.
PEERS = {"neurolang": ("neurolang==0.1a21", "3.12"), "nimare": ("nimare==0.22.1", "3.11")}


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: int | None = None
    output: str = ""


@dataclass(frozen=True)
class Row:
    """`target` is the least ratio of the yardstick's time to ours; below 1 it allows us a multiple."""

    work: str
    ours: Timing
    yardstick: str = ""
    theirs: float | None = None
    target: float | None = None
    most_megabytes: int | None = None

    @property
    def holds(self) -> bool:
        is_quick = not (self.target and self.theirs) or self.theirs / self.ours.seconds >= self.target
        return is_quick and (self.ours.megabytes or 0) <= (self.most_megabytes or float("inf"))

    def cells(self) -> list[str]:
        limits = [
            self.target and _ratio(self.target, bound=True),
            self.most_megabytes and f"{self.most_megabytes} MB",
        ]
        return [
            self.work,
            _duration(self.ours.seconds),
            f"{self.ours.megabytes} MB" if self.ours.megabytes else "",
            f"{self.yardstick}: {_duration(self.theirs)}" if self.theirs else "",
            _ratio(self.theirs / self.ours.seconds) if self.theirs else "",
            ", ".join(filter(None, limits)) + ("" if self.holds else " (**missed**)"),
        ]


def _duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds:.3g} s" if seconds < 999.5 else f"{seconds:.0f} s"


def _ratio(ratio: float, *, bound: bool = False) -> str:
    if ratio >= 1:
        return f"{ratio:.3g}×" if ratio < 999.5 else f"{ratio:.0f}×"
    return f"{'at most ' * bound}{1 / ratio:.3g}× the time"


def process(*command: object) -> Timing:
    """The wall time and peak memory of a whole process."""
    launched = [sys.executable, "-S", HERE / "launch.py", *map(str, command)]
    quietly = os.environ | {"TQDM_DISABLE": "1"}
    printed = subprocess.run(launched, stdout=subprocess.PIPE, text=True, env=quietly, check=True).stdout
    output, _, usage = printed.rstrip().rpartition("\n")
    seconds, megabytes = usage.split()
    return Timing(float(seconds), int(megabytes), output)


def command(*arguments: object) -> Timing:
    return process(sys.executable, "-m", "probdb", *arguments)


def reported(timing: Timing) -> Timing:
    """The time that a script prints as JSON on its last line, with its process's memory."""
    return Timing(json.loads(timing.output.splitlines()[-1])["seconds"], timing.megabytes)


def median_of(timings: Iterable[Timing]) -> Timing:
    """The first is a warm-up."""
    _, *kept = timings
    return Timing(
        statistics.median(each.seconds for each in kept), max(each.megabytes or 0 for each in kept) or None
    )


def timed(job: Callable[[], object]) -> Timing:
    start = time.perf_counter()
    job()
    return Timing(time.perf_counter() - start)


@cache
def peer(name: str, workload: str, *options: object) -> tuple[float, float]:
    """The seconds of the work alone, and of the whole process. Installs the peer if need be."""
    home = Path(os.environ.get("PROBDB_PEERS", WORK)) / f"{name}-env"
    if not home.exists():
        release, python = PEERS[name]
        process(sys.executable, "-m", "uv", "venv", "--python", python, home)
        process(
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--compile-bytecode",
            "--python",
            home,
            release,
            "pyarrow",
        )
    script = [home / "bin" / "python", SHARED / "peers" / f"time_{name}.py", DATA, workload, *options]
    runs = [
        process(*script) for _ in range(3 if name == "neurolang" else 2 if workload == "forward_map" else 1)
    ]
    return min(reported(run).seconds for run in runs), min(run.seconds for run in runs)


@cache
def database(corpus: str) -> Path:
    """A new database of a real corpus, with Schaefer-400."""
    folder = fresh(corpus)
    atlases = DATA / "atlases"
    command("init", folder, "--mask", MASK)
    command("load", folder, "corpus", DATA / corpus)
    command(
        "load",
        folder,
        "atlas",
        atlases / "schaefer400.nii.gz",
        "--labels",
        atlases / "schaefer400_labels.tsv",
    )
    return folder


def fresh(name: str) -> Path:
    """A path in the work folder at which there is nothing."""
    WORK.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK / name
