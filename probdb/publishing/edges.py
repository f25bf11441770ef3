"""The tables that a map's portable SQL reads: where each study's runs of voxels start and stop.

A database has one for the default radius, and one for each other radius that a live map uses. They are made
and dropped in the commits that call for it. sql/map_total.sql has the method.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.errors import LimitError
from probdb.sql.edges import NUMBERED_STUDIES, Edges
from probdb.sql.schema import Column
from probdb.store import Published, Snapshot, TableInfo, parquet
from probdb.store.change import Change

DEFAULT_EDGES = Edges(10.0, closed=False)  # those of VoxelReported, unless .use sets another radius
# With fewer peaks, SQL joins them with the voxels in about a second, and a load is spared starting numba.
DEFAULT_FROM_PEAKS = 5_000

_DESCRIPTION = "For maps in SQL: where each study's runs of voxels near its peaks start and end."
_COLUMNS = (
    Column("place", "INTEGER", description="The voxel's number from 0, in the order of x, y and z."),
    Column(
        "number",
        "INTEGER",
        description="The study's number from 1, in the order of `study`; negative where a run has ended.",
    ),
)
_SCHEMA = pa.schema({column.name: pa.int32() for column in _COLUMNS})


def lacks_default_edges(snapshot: Snapshot) -> bool:
    """Whether a large database has no edges for the default radius, as after a load by probdb 0.1.0."""
    is_large = snapshot.tables["reported_peaks"].rows >= DEFAULT_FROM_PEAKS
    return is_large and DEFAULT_EDGES.name not in snapshot.tables


def keep_edges(change: Change, *coming: Published) -> None:
    """Make, remake and drop tables of edges, so that the database has just those that it needs."""
    objects = [*change.published.values(), *coming]
    needed = {Edges(**each) for live in objects for each in live.provenance.get("edges", {}).values()}
    names = {each.name for each in needed}
    if change.tables["reported_peaks"].rows >= DEFAULT_FROM_PEAKS:
        names.add(DEFAULT_EDGES.name)
    is_new = any(change.tables[name] != change.before.tables[name] for name in ("studies", "reported_peaks"))
    for table in list(change.tables.values()):
        if table.kind == "derived" and (is_new or table.name not in names):
            change.drop(table.name)
    for edges in needed:
        if edges.name not in change.tables or change.tables[edges.name].kind != "derived":
            _store(change, edges)
    if lacks_default_edges(change.snapshot()):
        with suppress(LimitError):  # the load matters more, and SQL is right without them
            _store(change, DEFAULT_EDGES)


def _store(change: Change, edges: Edges) -> None:
    table = TableInfo(edges.name, "derived", _COLUMNS, keys=(("place", "number"),), description=_DESCRIPTION)
    snapshot = change.snapshot()
    batches = _by_place(snapshot, edges) if snapshot.tables["reported_peaks"].rows else iter(())
    change.add_table(table, parquet.stream(_SCHEMA, batches))


def _by_place(snapshot: Snapshot, edges: Edges) -> Iterator[pa.RecordBatch]:
    """In this order, DuckDB's sums stay in the processor's cache."""
    from probdb.store.study_matrix import CorpusSpheres  # which imports numba
    from probdb.voxels.geometry.mask import mask_of
    from probdb.voxels.spheres.by_voxel import edges_by_voxel

    with parquet.connect() as connection:
        snapshot.attach(connection, ["studies"])
        studies = connection.sql(NUMBERED_STUDIES).to_arrow_table()
    runs = CorpusSpheres(snapshot, edges.radius, edges.closed).runs(None, math.inf)
    numbers = np.zeros(runs.groups.count + 1, np.int32)  # the last is for the studies without a peak
    numbers[runs.groups.find([studies["study"]], len(studies))] = to_numpy(studies["number"])

    return (
        pa.record_batch([from_numpy(column) for column in columns], schema=_SCHEMA)
        for plane, (starts, places) in zip(mask_of(snapshot.grid).planes, runs.planes, strict=True)
        for columns in [edges_by_voxel(starts, places, numbers, plane.first, plane.size)]
    )
