"""Questions as a researcher first spells them, in seconds of CPU on Neurosynth through every way in.

Each file in natural/ has several programs with blank lines between them. Those named `*_spellings.dl` have
questions of many shapes. Each other file has spellings of one kind of question that a rule of the planner is
for, and `other_rules.dl` one for each rule that no other benchmark reaches.
Name some files, or a program such as `rank:3`, to run only those.
"""

import resource
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import harness
import psutil
import serving
from harness import Row, Timing

import probdb

PROGRAMS = Path(__file__).with_name("natural")
MIXED = ("first_spellings", "later_spellings", "third_spellings")
QUICK, SLOWEST = 1.0, 5.0  # seconds of CPU: for 19 of 20 questions, and for all


def programs(wanted: Sequence[str] = ()) -> dict[str, str]:
    return {
        name: text
        for file in sorted(PROGRAMS.glob("*.dl"))
        for number, text in enumerate(file.read_text(encoding="utf-8").split("\n\n"), 1)
        if {file.stem, name := f"{file.stem}:{number}"} & set(wanted or [file.stem])
    }


def database() -> Path:
    folder = shutil.copytree(harness.database("neurosynth"), harness.fresh("natural"))
    atlas = harness.DATA / "atlases" / "harvard_oxford"
    harness.command(
        "load", folder, "atlas", f"{atlas}.nii.gz", "--labels", f"{atlas}_labels.csv", "--anatomy"
    )
    harness.command("load", folder, "terms")  # from the titles
    harness.command("load", folder, "ontology", harness.DATA / "ontologies")
    image = harness.DATA / "gingerale" / "finger_tapping_38_ALE.nii.gz"
    harness.command("load", folder, "image", image, "--name", "Tapping")
    return folder


def cpu_seconds(job: Callable[[], object], server: psutil.Process | None = None, runs: int = 2) -> float:
    """Of this process, the children that it waited for, and the server. It is the best of the runs."""

    def spent() -> float:
        family = [server, *server.children(recursive=True)] if server else []
        waited_for = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + sum(waited_for[:2]) + sum(sum(each.cpu_times()[:2]) for each in family)

    def once() -> float:
        start = spent()
        job()
        return spent() - start

    return min(once() for _ in range(runs))


def rows(wanted: Sequence[str] = ()) -> Iterator[Row]:
    """A row has the slowest of Python, SQL and HTTP, warm. The command's time includes starting Python."""
    folder, file, mixed = database(), harness.WORK / "natural.dl", []
    with (
        probdb.connect(folder) as db,
        serving.server(folder) as (address, server),
        probdb.connect(address) as remote,
    ):
        for name, text in programs(wanted).items():
            file.write_text(text, encoding="utf-8")
            warm = {
                "Python": cpu_seconds(lambda text=text: db.query(text).to_arrow()),
                "SQL": cpu_seconds(lambda text=text: db.sql("FROM datalog(?)", [text]).to_arrow()),
                "HTTP": cpu_seconds(lambda text=text: remote.query(text).to_arrow(), server),
            }
            whole = cpu_seconds(
                lambda: harness.command("run", folder, file, "-o", file.with_suffix(".parquet")), runs=1
            )
            ways = ", ".join(f"{way} {seconds:.2f}" for way, seconds in (warm | {"command": whole}).items())
            mixed += [max(warm.values())] * name.startswith(MIXED)
            limit = SLOWEST if name.startswith(MIXED) else QUICK
            yield Row(f"`{name}` ({ways})", Timing(max(warm.values())), "the limit", limit, 1)
    if mixed:
        usual = sorted(mixed)[len(mixed) - 1 - len(mixed) // 20]
        yield Row("19 of 20 questions of many shapes", Timing(usual), "the limit", QUICK, 1)


if __name__ == "__main__":
    for row in rows(sys.argv[1:]):
        print(f"| {' | '.join(row.cells())} |", flush=True)
