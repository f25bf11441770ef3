"""The corpus's runs at the default radius, as an Arrow file in the database's cache."""

import json
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, from_values, to_numpy
from probdb.arrays.groups import Groups
from probdb.arrays.threads import in_threads
from probdb.errors import LimitError
from probdb.store import parquet
from probdb.store.snapshot import Snapshot
from probdb.voxels.geometry.centres import read_centres
from probdb.voxels.geometry.planes import planes_of
from probdb.voxels.spheres.runs import PlaneRuns, Runs, build_runs, plane_runs

STORED_RADIUS = 10.0
_NAME = "runs-1.arrow"


def store_corpus_runs(snapshot: Snapshot) -> None:
    if snapshot.cache.find(_NAME):
        return
    with parquet.connect() as connection:
        snapshot.attach(connection, ["reported_peaks"])
        query = f"SELECT study, x, y, z, {STORED_RADIUS}::DOUBLE FROM reported_peaks"
        peaks = connection.sql(query).to_arrow_table()
    try:
        runs = build_runs(read_centres(peaks, 1, closed=False), planes_of(snapshot.grid))
    except LimitError:
        return  # The corpus is loaded, and only a query that needs every study's runs has to be refused.
    write_runs(snapshot, runs)


def write_runs(snapshot: Snapshot, runs: Runs) -> None:
    """A batch per plane, with a list of edges per study."""
    studies = json.dumps(runs.owners.values[0].to_pylist()).encode()
    checksums = [zlib.crc32(studies), *in_threads(_checksum, runs.planes)]
    lists = [pa.LargeListArray.from_arrays(*map(from_numpy, plane)) for plane in runs.planes]
    schema = pa.schema({"edges": lists[0].type}, {"studies": studies, "checksums": json.dumps(checksums)})

    def fill(path: Path) -> None:
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_file(file, schema) as writer:
            for edges in lists:
                writer.write_batch(pa.record_batch([edges], schema=schema))

    snapshot.cache.write(_NAME, fill)


def read_runs(snapshot: Snapshot) -> Runs | None:
    """Mapped into memory. None if the file is missing or damaged: the kernels check no index."""
    path = snapshot.cache.find(_NAME)
    if path is None:
        return None
    try:
        with pa.memory_map(str(path)) as file:
            table = pa.ipc.open_file(file).read_all()
        table.validate()
        metadata = table.schema.metadata or {}
        studies, checksums = metadata[b"studies"], json.loads(metadata[b"checksums"])
        lists = table.column("edges").chunks
        planes = tuple(plane_runs(to_numpy(edges.offsets), to_numpy(edges.values)) for edges in lists)
    except (OSError, KeyError, ValueError, pa.ArrowException):
        return None
    if checksums != [zlib.crc32(studies), *in_threads(_checksum, planes)]:
        return None
    names = from_values(json.loads(studies), pa.string())
    return Runs(Groups(len(names), (names,), (np.arange(len(names)),)), planes, len(studies))


def _checksum(runs: PlaneRuns) -> int:
    return zlib.crc32(runs.edges.data, zlib.crc32(runs.starts.data))
