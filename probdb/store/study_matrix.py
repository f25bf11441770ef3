"""The corpus's study-by-voxel matrix. At the default radius it is kept in the database's cache."""

import math
from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.groups import Groups
from probdb.arrays.memory import recall, remember
from probdb.arrays.types import Ints
from probdb.errors import LimitError
from probdb.store import parquet
from probdb.store.cache import RUNS, STORED_RADIUS, worth_caching
from probdb.store.cached_arrays import read_arrays, write_arrays
from probdb.store.snapshot import Snapshot
from probdb.voxels.geometry.centres import Centres, read_centres
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.matrix import Factor, VoxelMatrix
from probdb.voxels.spheres.runs import Runs, build_runs, plane_runs, runs_of


def study_matrix(
    snapshot: Snapshot,
    studies: pa.ChunkedArray,
    radius: float = STORED_RADIUS,
    deadline: float = math.inf,
    grid: Grid | None = None,
) -> VoxelMatrix:
    """A row for each of these studies, with 1 at the voxels less than `radius` mm from any of its peaks.

    The voxels are those of the database's mask, or of another `grid`.
    """
    if grid and grid is not snapshot.grid:
        centres, mask = corpus_centres(snapshot, radius, closed=False), mask_of(grid)
        factor = Factor(
            centres.groups.find([studies], len(studies)), runs=build_runs(centres, mask, deadline)
        )
        return VoxelMatrix((factor,), mask, deadline)
    corpus = CorpusSpheres(snapshot, radius)
    rows = corpus.groups.find([studies], len(studies))
    return VoxelMatrix((Factor(rows, runs=corpus.runs(rows, deadline)),), mask_of(snapshot.grid), deadline)


def corpus_centres(snapshot: Snapshot, radius: float, closed: bool) -> Centres:
    """The spheres around each study's reported peaks. The peaks are read once, whatever the radius."""
    key = Centres, snapshot.cache.key
    known: Centres | None = recall(key)
    if known is None:
        with parquet.connect() as connection:
            snapshot.attach(connection, ["reported_peaks"])
            peaks = connection.sql("SELECT study, x, y, z, 1::DOUBLE FROM reported_peaks").to_arrow_table()
        known = remember(key, read_centres(peaks, 1, closed))
    return known.with_radius(radius, closed)


class CorpusSpheres:
    """Finds the corpus's runs at one radius in this process or in the database's cache, or builds them."""

    def __init__(self, snapshot: Snapshot, radius: float, closed: bool = False) -> None:
        self._snapshot = snapshot
        self._key: Hashable = snapshot.cache.key, radius, closed
        self._is_stored = radius == STORED_RADIUS and not closed and worth_caching(snapshot.manifest)
        runs = recall(self._key)
        if runs is None and self._is_stored and (runs := _read_runs(snapshot)):
            remember(self._key, runs)
        self._content: Runs | Centres = runs or corpus_centres(snapshot, radius, closed)
        self.groups = self._content.groups

    def runs(self, needed: Ints | None, deadline: float) -> Runs:
        """Studies that are not `needed` may be left without runs."""
        if isinstance(self._content, Runs):
            return self._content
        mask = mask_of(self._snapshot.grid)
        if not self._is_stored:
            return runs_of(self._content, mask, self._key, needed, deadline)
        self._content = remember(self._key, build_runs(self._content, mask, deadline))
        _write_runs(self._snapshot, self._content)
        return self._content


def store_runs(snapshot: Snapshot) -> None:
    """Write the cache's file after a load. Past the memory limit, only a query that needs it is refused."""
    if not snapshot.cache.find(RUNS):
        with suppress(LimitError):
            centres = corpus_centres(snapshot, STORED_RADIUS, closed=False)
            _write_runs(snapshot, build_runs(centres, mask_of(snapshot.grid)))


def _write_runs(snapshot: Snapshot, runs: Runs) -> None:
    """The studies, and then the starts and the edges of each plane."""
    snapshot.cache.keep_only("runs-*", [RUNS])
    planes = (from_numpy(each) for plane in runs.planes for each in plane)
    write_arrays(snapshot.cache, RUNS, [runs.groups.values[0], *planes])


def _read_runs(snapshot: Snapshot) -> Runs | None:
    if not (arrays := read_arrays(snapshot.cache, RUNS)):
        return None
    names, numbers = arrays[0], [to_numpy(each) for each in arrays[1:]]
    planes = tuple(map(plane_runs, numbers[::2], numbers[1::2]))
    return Runs(Groups(len(names), (names,), (np.arange(len(names)),)), planes, 8 * len(names))
