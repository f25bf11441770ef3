"""Questions of other shapes than the examples, each checked against NumPy and timed through every way in.

The programs are in questions/. Their counterparts are in questions_by_hand.py and, for those without voxels,
in questions/sql/ too; the quicker one is the yardstick. Warm, NumPy starts with the tables
in memory and the matrix of voxels by studies built. As a script, it reads the tables and maps that matrix
from a file. Neither corpus has sample sizes, so those are synthetic. Name some questions to run only those.
"""

import inspect
import json
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import harness
import nibabel as nib
import numpy as np
import questions_by_hand
from plain_arrays import Arrays, Cells

import probdb
from probdb import compilation
from probdb.answering.answer import answer
from probdb.api.database import Database
from probdb.plan.costs import makes_pairs
from probdb.planner.target import Target

PROGRAMS = Path(__file__).with_name("questions")
NAMES = [
    name
    for name, function in vars(questions_by_hand).items()
    if inspect.isfunction(function) and not name.startswith("_")
]
PARAMETERS = {
    "topic": "37_language_reading_word",
    "term": "pain",
    "other_term": "reward",
    "region": "LH_VisCent_1",
    "scheme": "network7",
    "network": "Default",
}
# The others are asked of Neurosynth with Schaefer-400, at 2 mm.
DATABASES = {
    "terms_given_region": "neuroquery",
    "terms_by_network": "neuroquery",
    "term_contrast_map": "neuroquery",
    "soft_regions": "difumo",
    "soft_spheres": "difumo",
    "coarse_map": "3mm",
    "fine_map": "1mm",
}
MOST_TIMES_BEHIND = 3


@dataclass(frozen=True)
class Question:
    name: str
    params: dict[str, str]
    target: Target = field(default_factory=Target)

    @property
    def file(self) -> Path:
        return next(PROGRAMS.glob(f"*/{self.name}.dl"))

    @property
    def text(self) -> str:
        return self.file.read_text(encoding="utf-8")

    @property
    def sql(self) -> str | None:
        file = PROGRAMS / "sql" / f"{self.name}.sql"
        return file.read_text(encoding="utf-8") if file.exists() else None

    def by_hand(self, data: Arrays) -> Cells:
        with np.errstate(divide="ignore", invalid="ignore"):
            return getattr(questions_by_hand, self.name)(data, **self.params)

    def makes_pairs(self, db: Database) -> bool:
        with db.session() as session:
            program = compilation.checked_program(session, compilation.Question(self.text, self.params))
            return makes_pairs(compilation.planned(session, program, self.target))

    def check(self, db: Database, data: Arrays) -> None:
        try:
            expected = self.by_hand(data)
            with db.session() as session:
                found = answer(session, compilation.Question(self.text, self.params), self.target)
            expected.check(found.to_pandas())
            if self.sql:
                expected.check(db.sql(self.sql, self.params).to_pandas())
        except AssertionError as error:
            error.add_note(f"in {self.file.name}")
            raise


@dataclass(frozen=True)
class Measured:
    """Seconds. The script and the command are whole processes. The others are warm, and end with Arrow."""

    name: str
    by_hand: float
    python: float
    sql: float
    http: float
    script: float
    command: float
    makes_pairs: bool

    @property
    def ratios(self) -> tuple[float, float]:
        return max(self.python, self.sql, self.http) / self.by_hand, self.command / self.script

    @property
    def holds(self) -> bool:
        return max(self.ratios) <= MOST_TIMES_BEHIND and not self.makes_pairs

    def cells(self) -> list[str]:
        warm, whole = (f"{ratio:.1f}×" for ratio in self.ratios)
        times = self.by_hand, self.python, self.sql, self.http, self.script, self.command
        *warm_times, script, command = (f"{1e3 * each:.0f}" for each in times)
        notes = " (makes the pairs)" * self.makes_pairs + " (**missed**)" * (not self.holds)
        return [f"`{self.name}`{notes}", *warm_times, warm, script, command, whole]


def question(name: str, parameters: Mapping[str, str] = PARAMETERS) -> Question:
    _, *needed = inspect.signature(getattr(questions_by_hand, name)).parameters
    return Question(name, {each: parameters[each] for each in needed})


def add_sample_sizes(db: Database) -> None:
    studies = db.sql("SELECT study FROM studies ORDER BY study").to_pandas()
    sizes = 6 + np.random.default_rng(0).geometric(1 / 18, len(studies))
    db.load_table(studies.assign(subjects=sizes), "sample_sizes")


def database(kind: str) -> Path:
    """A new one of `neurosynth` or `neuroquery`; or of Neurosynth with `difumo`, or at `1mm` or `3mm`."""
    folder, atlases = harness.fresh(f"questions-{kind}"), harness.DATA / "atlases"
    if kind in ("neurosynth", "neuroquery"):
        shutil.copytree(harness.database(kind), folder)
    else:
        mask = _mask(int(kind[0])) if kind.endswith("mm") else harness.MASK
        harness.command("init", folder, "--mask", mask)
        harness.command("load", folder, "corpus", harness.DATA / "neurosynth")
    with probdb.connect(folder) as db:
        if kind == "difumo":
            db.load_atlas(atlases / "difumo64.nii.gz", atlases / "difumo64_labels.csv")
        add_sample_sizes(db)
    return folder


def _mask(step: int) -> Path:
    from nilearn.image import resample_img

    path, affine = harness.WORK / f"mask-{step}mm.nii.gz", np.diag([step] * 3)
    nib.save(resample_img(harness.MASK, affine, interpolation="nearest"), path)
    return path


@contextmanager
def _served(folder: Path) -> Iterator[Database]:
    command = [sys.executable, "-m", "probdb", "serve", folder, "--port", "0", "--workers", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            with probdb.connect(server.stdout.readline().strip()) as remote:
                yield remote
        finally:
            server.terminate()


def _seconds(job: Callable[[], object], runs: int) -> float:
    return harness.median_of(harness.timed(job) for _ in range(1 + runs)).seconds


def _measured(
    asked: Question, folder: Path, db: Database, remote: Database, data: Arrays, runs: int
) -> Measured:
    asked.check(db, data)
    call = ", ".join(["$program", *(f"{name} := ${name}" for name in asked.params)])
    options = [part for name, value in asked.params.items() for part in ("--param", f"{name}={value}")]
    jobs = [
        lambda: db.query(asked.text, asked.params).to_arrow(),
        lambda: db.sql(f"FROM datalog({call})", {"program": asked.text, **asked.params}).to_arrow(),
        lambda: remote.query(asked.text, asked.params).to_arrow(),
    ]
    by_hand = {"numpy": partial(asked.by_hand, data)}
    if asked.sql:
        by_hand["sql"] = lambda: db.sql(asked.sql, asked.params).to_arrow()
    warm = [min(_seconds(job, runs) for job in by_hand.values()), *(_seconds(job, runs) for job in jobs)]
    data.save_reported()
    output = harness.WORK / "answer.parquet"
    arguments = folder, asked.name, json.dumps(asked.params), output
    script = min(
        _whole(sys.executable, harness.HERE / "by_hand_script.py", way, *arguments) for way in by_hand
    )
    command = _whole(sys.executable, "-m", "probdb", "run", folder, asked.file, *options, "-o", output)
    return Measured(asked.name, *warm, script, command, asked.makes_pairs(db))


def _whole(*command: object) -> float:
    """The best of three, or of one if it is slow."""
    first = harness.process(*command).seconds
    return min([first, *(harness.process(*command).seconds for _ in range(2 if first < 1.5 else 0))])


def measure(names: Sequence[str] = NAMES, runs: int = 3) -> Iterator[Measured]:
    """Each warm time is the median of some runs. A wrong answer is an AssertionError."""
    kinds = {name: DATABASES.get(name, "neurosynth") for name in names}
    for kind in dict.fromkeys(kinds.values()):
        data = Arrays(folder := database(kind))
        data.remove_saved()
        with probdb.connect(folder) as db, _served(folder) as remote:
            for name in (name for name in names if kinds[name] == kind):
                yield _measured(question(name), folder, db, remote, data, runs)
        data.remove_saved()


def report(names: Sequence[str] = NAMES) -> bool:
    print("| Question | By hand | Python | SQL | HTTP | Worst ratio | Script | Command | Ratio |")
    print("|---|" + "--:|" * 8)
    holds = True
    for row in measure(names):
        print(f"| {' | '.join(row.cells())} |", flush=True)
        holds &= row.holds
    return holds


if __name__ == "__main__":
    sys.exit(not report(sys.argv[1:] or NAMES))
