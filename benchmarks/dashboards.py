"""Published objects from an unmodified DuckDB client: python benchmarks/dashboards.py NEUROSYNTH_DATABASE

The targets: a map's `explain --sql`, with nothing published, in a sixth of the time of NiMARE's MKDAChi2; a
live map in half of it; one stored map out of 50 in a hundredth of it; and the live `vwfa` within 1.5 times
the same query in Python. The database is copied, and stays as it is.
"""

import shutil
import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import duckdb

import probdb

EXAMPLES = Path(__file__).parent.parent / "examples"
# Seeds from Chen et al. (2019), Nature Communications 10:5601.
VWFA = """
Site('VWFA', -45, -57, -12)
Site('attention', -26, -5, 50)  Site('attention', -45, -71, -1)  Site('attention', -25, -62, 51)
Site('attention', -25, -69, 34) Site('language', -53, 27, 16)    Site('language', -56, -43, 31)
Site('language', -49, -57, 28)  Site('language', -61, -33, -15)  Site('language', -54, -9, -20)
Site('language', -53, -18, -10) Site('language', -52, -40, 5)

Near(site, s) :- Site(site, a, b, c) & PeakReported(x, y, z, s) & EUCLIDEAN(x, y, z, a, b, c) < $radius
Joins(network, s) :- Near(network, s) & network != 'VWFA'

ans(topic, network, PROB) :- TopicAssociation(topic, s)
    // Near('VWFA', s) & Joins(network, s) & ~exists(other; Joins(other, s) & other != network)
     & SelectedStudy(s)
"""
ALL_MAPS = (
    "ans(topic, x, y, z, PROB) :- VoxelReported(x, y, z, s) // TopicAssociation(topic, s) & SelectedStudy(s)"
)
RADIUS = 10


def _median_seconds(work: Callable[[], object]) -> float:
    work()
    return statistics.median(timeit.repeat(work, number=1, repeat=5))


def _portable_maps(folder: Path, program: str) -> dict[str, float]:
    with probdb.connect(folder) as db:
        db.refresh()  # changes nothing in a database that this release loaded
        topic = db.sql("SELECT quantile_disc(topic, 0.5) FROM topics").to_arrow()[0][0].as_py()
        plain, tested = (db.explain(program, {"topic": topic}, sql=True, evidence=on) for on in (False, True))
    with duckdb.connect(folder / "catalog.duckdb", read_only=True) as client:
        return {
            "portable map": _median_seconds(lambda: client.sql(plain).to_arrow_table()),
            "portable evidence": timeit.timeit(lambda: client.sql(tested).to_arrow_table(), number=1),
        }


def measure(database_folder: str | Path) -> dict[str, float]:
    """Each time is the median of five warm runs, and includes fetching every row as Arrow."""
    forward_map = (EXAMPLES / "dashboard_topic_map.dl").read_text(encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(database_folder, Path(scratch) / "copy")
        portable = _portable_maps(folder, forward_map)
        with probdb.connect(folder) as db:
            db.publish(VWFA, "vwfa", live=True, replace=True)
            db.publish(forward_map, "forward_map", live=True, replace=True)
            db.publish(ALL_MAPS, "all_maps", replace=True)
            seconds = {
                "vwfa in Python": _median_seconds(lambda: db.query(VWFA, {"radius": RADIUS}).to_arrow())
            }
        with duckdb.connect(folder / "catalog.duckdb", read_only=True) as client:
            [(topic,)] = client.execute("SELECT quantile_disc(topic, 0.5) FROM topics").fetchall()

            def fetch(sql: str, value: object) -> float:
                return _median_seconds(lambda: client.sql(sql, params=[value]).to_arrow_table())

            return (
                portable
                | seconds
                | {
                    "live vwfa": fetch("FROM vwfa(radius := ?)", RADIUS),
                    "live forward_map": fetch("FROM forward_map(topic := ?)", topic),
                    "stored map": fetch("SELECT x, y, z, prob FROM all_maps WHERE topic = ?", topic),
                }
            )


if __name__ == "__main__":
    for name, taken in measure(sys.argv[1]).items():
        print(f"{name:20}{taken:8.3f} s")
