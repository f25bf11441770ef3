"""A `Total` over the choice in a block of subsamples: its terms are read once, and then only weighted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import group, reals
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.engine.execution import Execution
from probdb.engine.operators.draws import drawn_total
from probdb.plan.nodes import Total, VoxelSum
from probdb.subsamples.studies import Draws, Studies
from probdb.voxels.geometry.mask import Mask

HINT = "Ask for fewer maps or rows at once"
_LEAST_DENSITY = 0.05  # from here on a dense product is quicker than a sparse one
_SMALL_MATRIX = 2**20


@dataclass(frozen=True, eq=False)
class Sums:
    """The rows that a total may have. In a subsample it lacks those whose sums are all 0."""

    count: int
    keys: list[pa.Array]
    of: Callable[[Draws], Floats]  # as [value, draw, row]


@dataclass(frozen=True, eq=False)
class Maps:
    """A total with covers, as a map for each of its keys."""

    count: int
    keys: list[pa.Array]
    mask: Mask
    each: Callable[[Draws], Iterator[Floats]]  # as [value, draw, voxel]


def read_sums(total: Total, studies: Studies, runner: Execution) -> Sums:
    return (_by_voxel if isinstance(total, VoxelSum) else _by_key)(total, studies, runner)


def read_maps(total: Total, studies: Studies, runner: Execution) -> Maps:
    assert isinstance(total, VoxelSum)
    drawn = drawn_total(total, runner)
    keys, owners = drawn.terms.keys, _study_numbers(drawn.terms.table, studies)

    def each(draws: Draws) -> Iterator[Floats]:
        counted = draws.has.take(owners, axis=1)
        return (draws.scaled(drawn.sums(counted, key)) for key in range(keys.count))

    return Maps(keys.count, keys.columns(np.arange(keys.count)), drawn.product.mask, each)


def at_each_voxel(mask: Mask, keys: list[pa.Array], count: int, width: int) -> list[pa.Array]:
    """x, y, z and the keys of the rows of `count` maps, in a table that will have `width` columns."""
    require_memory(16 * count * mask.size * width, f"subsamples of {count:,} maps", HINT)
    numbers = from_numpy(np.arange(count).repeat(mask.size))
    return [
        *(from_numpy(np.tile(axis, count)) for axis in mask.coordinates),
        *(k.take(numbers) for k in keys),
    ]


def _study_numbers(terms: pa.Table, studies: Studies) -> Ints:
    return studies.names.find(terms.columns[: len(studies.names.values)], len(terms))


def _by_key(total: Total, studies: Studies, runner: Execution) -> Sums:
    terms, first_value = runner.fetch_coded(total.terms), total.picks + total.keys
    keys, rows = group(terms.columns[total.picks : first_value], len(terms))
    shape, owners = (keys.count, studies.names.count), _study_numbers(terms, studies)
    matrices = [_matrix(reals(values), rows, owners, shape) for values in terms.columns[first_value:]]

    def sums(draws: Draws) -> Floats:
        weights = draws.has.astype(float)
        return draws.scaled(np.stack([weights @ matrix.T for matrix in matrices]))

    return Sums(keys.count, keys.columns(np.arange(keys.count)), sums)


def _matrix(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Floats:
    size = shape[0] * shape[1]
    if size <= _SMALL_MATRIX or len(values) >= _LEAST_DENSITY * size:
        return np.bincount(rows * shape[1] + columns, values, size).astype(float, copy=False).reshape(shape)
    from scipy.sparse import csr_array

    sparse: Floats = csr_array((values, (rows, columns)), shape)
    return sparse


def _by_voxel(total: Total, studies: Studies, runner: Execution) -> Sums:
    maps = read_maps(total, studies, runner)
    keys = at_each_voxel(maps.mask, maps.keys, maps.count, len(total.types))

    def sums(draws: Draws) -> Floats:
        each, nothing = list(maps.each(draws)), np.zeros((len(total.types) - len(keys), len(draws), 0))
        return each[0] if len(each) == 1 else np.concatenate([nothing, *each], axis=2)

    return Sums(maps.count * maps.mask.size, keys, sums)
