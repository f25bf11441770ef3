"""probdb beside ProbLog with its SDD back end, as whole processes, and a closure beside hand-written SQL.

Arguments pick the cases whose names contain them.
"""

import csv
import math
import re
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from random import Random
from statistics import median

import duckdb
import problog_cases
from problog_cases import Case

import probdb
from probdb import settings
from probdb.store import Store

Row = tuple[str, float, float, float]

_PRINTED = r"ans\(?([\d,]*)\)?:\s+(\S+)"

CLOSURE = "deterministic closure, beside a recursive CTE"
CLOSURE_RULES = "Path(x, y) :- edges(x, y)  Path(x, z) :- Path(x, y) & edges(y, z)  ans(x, y) :- Path(x, y)"
CLOSURE_SQL = """
    WITH RECURSIVE path AS (
        SELECT source, target FROM edges
        UNION
        SELECT path.source, edges.target FROM path JOIN edges ON path.target = edges.source
    )
    SELECT * FROM path
"""


def measure(wanted: str = "") -> list[Row]:
    """For each case: its name, our seconds, the peer's seconds, and how many times quicker we must be."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        Store.create(folder / "empty")
        rows = [_beside_problog(case, folder) for case in problog_cases.cases() if wanted in case.name]
        return [*rows, _closure(folder)] if wanted in CLOSURE else rows


def _beside_problog(case: Case, folder: Path) -> Row:
    (folder / "case.dl").write_text(case.text(problog=False))
    (folder / "case.pl").write_text(case.text(problog=True))
    ours = median(_run(folder, "probdb", "run", "empty", "case.dl", "-o", "answers.csv")[0] for _ in range(3))
    theirs, printed = _run(folder, "problog", "--knowledge", "sdd", "case.pl")
    _, *rows = csv.reader((folder / "answers.csv").read_text().splitlines())
    found = {",".join(row[:-1]): float(row[-1]) for row in rows}
    expected = {key: float(p) for key, p in re.findall(_PRINTED, printed)}
    # ProbLog prints 8 digits.
    if found.keys() != expected.keys() or not all(
        math.isclose(found[k], expected[k], rel_tol=1e-7) for k in found
    ):
        raise AssertionError(f"{case.name}: the answers differ")
    return case.name, ours, theirs, case.target


def sampling() -> list[Row]:
    """Beside ProbLog's sampler, for as many worlds as take it about a minute."""
    with tempfile.TemporaryDirectory() as name:
        return [_beside_sampler(case, worlds, Path(name)) for case, worlds in problog_cases.past_counting()]


def _beside_sampler(case: Case, worlds: int, folder: Path) -> Row:
    """ProbLog counts only the worlds that meet the evidence, so the cases have none."""
    (folder / "case.dl").write_text(case.text(problog=False))
    (folder / "case.pl").write_text(case.text(problog=True))
    command = "probdb", "run", ":memory:", "case.dl", "--worlds", str(worlds), "-o", "answers.csv"
    ours = median(_run(folder, *command)[0] for _ in range(3))
    theirs, printed = _run(folder, "problog", "sample", "case.pl", "--estimate", "-N", str(worlds))
    _, *rows = csv.reader((folder / "answers.csv").read_text().splitlines())
    expected = {key: float(p) for key, p in re.findall(_PRINTED, printed)}
    for *keys, p, low, high in rows:
        if abs(expected[",".join(keys)] - float(p)) > 2 * (float(high) - float(low)):
            raise AssertionError(f"{case.name}: the estimates differ")
    return f"{case.name}, {worlds:,} sampled worlds", ours, theirs, 50


def _run(folder: Path, module: str, *arguments: str) -> tuple[float, str]:
    start = time.perf_counter()
    command = [sys.executable, "-m", module, *arguments]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True)
    return time.perf_counter() - start, done.stdout


def _closure(folder: Path, nodes: int = 3000) -> Row:
    """Both in this process, each from a table that it holds to an Arrow table."""
    rng = Random(0)
    edges = sorted({(rng.randrange(nodes), rng.randrange(nodes)) for _ in range(2 * nodes)})
    file = folder / "edges.csv"
    file.write_text("source,target\n" + "".join(f"{source},{target}\n" for source, target in edges))
    with (
        probdb.connect(folder / "empty") as db,
        duckdb.connect(config={"threads": settings.threads()}) as peer,
    ):
        db.load_table(file)
        peer.read_csv(file).create("edges")
        jobs = (lambda: db.query(CLOSURE_RULES).to_arrow(), lambda: peer.sql(CLOSURE_SQL).to_arrow_table())
        if len({job().num_rows for job in jobs}) > 1:
            raise AssertionError(f"{CLOSURE}: the answers differ")
        ours, theirs = (min(timeit.repeat(job, number=1, repeat=2)) for job in jobs)
    return CLOSURE, ours, theirs, 0.5


if __name__ == "__main__":
    measured = [row for wanted in sys.argv[1:] or [""] for row in measure(wanted)]
    print(f"{'seconds':<58} {'probdb':>7} {'peer':>7} {'ratio':>7} {'target':>7}")
    for case_name, ours, theirs, target in measured:
        print(f"{case_name:<58} {ours:7.2f} {theirs:7.2f} {theirs / ours:7.1f} {target:7}")
    sys.exit(any(theirs / ours < target for _, ours, theirs, target in measured))
