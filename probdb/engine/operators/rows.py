"""From maps over the whole mask to the rows of a result."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import Groups
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.voxels.geometry.mask import Mask

_SMALL = 30_000  # rows; DuckDB is slow to scan many chunks smaller than this


class KeyMaps(NamedTuple):
    """A key's sums at every voxel, and the voxels at which it has a row."""

    key: int
    sums: list[Floats]
    voxels: Ints


def nonzero_voxels(witnesses: Sequence[Floats], mask: Mask) -> Ints:
    present = witnesses[0] != 0 if witnesses else np.zeros(mask.size, bool)
    for witness in witnesses[1:]:
        present |= witness != 0
    return mask.numbers if present.all() else np.flatnonzero(present)


def as_tables(batch: Sequence[KeyMaps], keys: Groups, mask: Mask) -> Iterator[pa.Table]:
    """A large map is a table of its own, so that it can share its coordinates with the one before."""
    # A view of one map would keep the whole batch in memory.
    as_views = 2 * sum(maps.voxels is mask.numbers for maps in batch) >= len(batch)
    voxels, xyz = mask.numbers, list(mask.coordinates)
    for is_small, neighbours in groupby(batch, lambda maps: len(maps.voxels) < _SMALL):
        if is_small:
            yield _joined(list(neighbours), keys, mask)
            continue
        for maps in neighbours:
            if maps.voxels is not voxels and not np.array_equal(maps.voxels, voxels):
                voxels, xyz = maps.voxels, [axis.take(maps.voxels) for axis in mask.coordinates]
            whole = as_views and len(voxels) == mask.size
            sums = [values if whole else values.take(voxels) for values in maps.sums]
            yield rows_table(xyz, keys.repeated(np.array([maps.key]), np.array([len(voxels)])), sums)


def rows_table(xyz: Sequence[Floats], keys: Sequence[pa.Array], sums: Sequence[Floats]) -> pa.Table:
    return result_table([*map(from_numpy, xyz), *keys, *map(from_numpy, sums)])


def within_memory(pieces: Iterable[pa.Table], what: str, hint: str) -> pa.Table:
    """The pieces as one table, given up as soon as they pass the limit."""
    kept, size = [], 0
    for piece in pieces:
        kept.append(piece)
        size += 8 * piece.num_rows * piece.num_columns
        require_memory(size, what, hint)
    return pa.concat_tables(kept)


def _joined(batch: Sequence[KeyMaps], keys: Groups, mask: Mask) -> pa.Table:
    voxels = np.concatenate([maps.voxels for maps in batch])
    numbers, sizes = np.array([(maps.key, len(maps.voxels)) for maps in batch]).T
    by_key = [[values.take(maps.voxels) for values in maps.sums] for maps in batch]
    sums = [np.concatenate(pieces) for pieces in zip(*by_key, strict=True)]
    return rows_table([axis.take(voxels) for axis in mask.coordinates], keys.repeated(numbers, sizes), sums)
