"""The tables of edges that live maps read, made and dropped in the commits that call for it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from probdb.sql.schema import Column
from probdb.store import Published, TableInfo, parquet
from probdb.store.change import Change

if TYPE_CHECKING:
    from probdb.voxels.geometry.mask import Mask
    from probdb.voxels.spheres.runs import Runs

_COLUMNS = (
    Column("place", "INTEGER", description="The voxel's number from 0, in the order of x, y and z."),
    Column(
        "number",
        "INTEGER",
        description="The study's number from 1, in the order of `study`; negative where a run has ended.",
    ),
)
_SCHEMA = pa.schema({column.name: pa.int32() for column in _COLUMNS})


def keep_edges(change: Change, *coming: Published) -> None:
    """Make, remake and drop tables of edges, so that the live objects have just theirs."""
    objects = [*change.published.values(), *coming]
    needed = {name: ball for live in objects for name, ball in live.provenance.get("edges", {}).items()}
    is_new = any(change.tables[name] != change.before.tables[name] for name in ("studies", "reported_peaks"))
    for table in list(change.tables.values()):
        if table.kind == "derived" and (is_new or table.name not in needed):
            change.drop(table.name)
    for name, ball in needed.items():
        if name not in change.tables or change.tables[name].kind != "derived":
            description = "For live maps: where each study's runs of voxels near its peaks start and end."
            table = TableInfo(name, "derived", _COLUMNS, keys=(("place", "number"),), description=description)
            change.add_table(table, _edges(change, ball["radius"], ball["closed"]))


def _edges(change: Change, radius: float, closed: bool) -> pa.Table:
    from probdb.sql.map_total import NUMBERED_STUDIES
    from probdb.voxels.geometry.centres import read_centres
    from probdb.voxels.geometry.mask import mask_of
    from probdb.voxels.spheres.runs import build_runs

    with parquet.connect() as connection:
        change.snapshot().attach(connection, ["studies", "reported_peaks"])
        peaks = connection.sql(
            f"""SELECT number, x, y, z, '{float(radius)}'::DOUBLE
            FROM reported_peaks JOIN ({NUMBERED_STUDIES}) USING (study)"""
        ).to_arrow_table()
    if not len(peaks):
        return pa.Table.from_batches([], _SCHEMA)
    mask = mask_of(change.grid)
    return pa.Table.from_batches(_by_place(build_runs(read_centres(peaks, 1, closed), mask), mask), _SCHEMA)


def _by_place(runs: "Runs", mask: "Mask") -> Iterator[pa.RecordBatch]:
    """In this order, DuckDB's sums by place stay in the processor's cache."""
    import numpy as np

    from probdb.arrays.arrow import from_numpy, to_numpy

    numbers = to_numpy(runs.groups.columns(np.arange(runs.groups.count))[0]).astype(np.int32)
    for plane, (starts, edges) in zip(mask.planes, runs.planes, strict=True):
        signed = numbers.repeat(np.diff(starts)[: len(numbers)])
        signed[1::2] *= -1
        order = np.argsort(edges, kind="stable")
        places = edges[order].astype(np.int32) + np.int32(plane.first)
        yield pa.record_batch([from_numpy(places), from_numpy(signed[order])], schema=_SCHEMA)
