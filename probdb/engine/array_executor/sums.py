"""Totals in a block of draws: their terms are read once, and after that only weighted."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.groups import Groups, group, reals
from probdb.arrays.memory import recall, remember
from probdb.arrays.types import Flags, Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.products import Matrix, stored_matrix
from probdb.engine.operators.terms import Terms, read_alike
from probdb.engine.operators.totals import Key, dense_maps
from probdb.engine.runner import Runner
from probdb.plan.nodes import CorpusCounts, Total, VoxelSum
from probdb.voxels.matrix import VoxelMatrix
from probdb.voxels.spheres.tabulated import LARGEST_COUNT

Map = list[Any]  # each of an array's values in one of its maps, as [draw, place]

_LEAST_DENSITY = 0.05  # from here on a dense product is quicker than a sparse one
_SMALL_MATRIX = 2**20
_BYTES_PER_KEPT_CELL = 8 + 2  # in `maps` and in `counts`
_MOST_TABLES = 256  # the kernel holds one plane's counts for all keys at once


@dataclass(frozen=True, eq=False)
class Draws:
    """A block of draws, and the maps computed for it so far. An ordinary query names no `studies`."""

    studies: Groups | None = None
    weights: Flags | Floats = field(default_factory=lambda: np.ones((1, 0), bool))  # [draw, study], from 0 up
    scales: Floats | None = None  # a factor on all the sums of each draw
    maps: dict[object, dict[int, Map]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.weights)

    def scaled(self, sums: Iterable[Floats]) -> Map:
        return [each if self.scales is None else each * self.scales[:, None] for each in sums]


@dataclass(frozen=True, eq=False)
class _Read:
    """A map's terms and their matrix. Those of `CorpusCounts` outlast the query, with their counts."""

    matrix: VoxelMatrix
    terms: Terms
    maps: dict[int, Map] | None = None  # by key
    counts: dict[int, NDArray[np.int16]] | None = None  # by plane, as `looked_up` leaves them

    @property
    def nbytes(self) -> int:
        runs = sum(factor.runs.nbytes for factor in self.matrix.factors if factor.runs)
        return runs + _BYTES_PER_KEPT_CELL * self.terms.keys.count * self.matrix.mask.size


class Sums:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._geometry = runner, Geometry(runner)
        self._maps: dict[Total, _Read] = {}
        self._tables: dict[Total, tuple[pa.Table, Groups, Ints]] = {}
        self._stored: dict[Total, Matrix] = {}
        self._studies: dict[Total, Ints] = {}
        self._matrices: dict[Total, list[Any]] = {}

    def keys(self, totals: Sequence[Total]) -> list[Groups]:
        """Reads the terms. Maps of the same spheres that are read together will share their passes."""
        for total in totals:
            is_wanted = isinstance(total, CorpusCounts) and total not in self._maps
            if is_wanted and (kept := recall(self._name(total))):
                self._maps[total] = replace(kept, matrix=replace(kept.matrix, deadline=self._runner.deadline))
        unread = [total for total in totals if isinstance(total, VoxelSum) and total not in self._maps]
        for matrix, alike in read_alike(unread, self._geometry):
            for terms in alike:
                if isinstance(terms.node, CorpusCounts):
                    self._maps[terms.node] = remember(self._name(terms.node), _Read(matrix, terms, {}, {}))
                else:
                    self._maps[terms.node] = _Read(matrix, terms)
        return [
            self._maps[each].terms.keys if each in self._maps else self._table_keys(each) for each in totals
        ]

    def _table_keys(self, total: Total) -> Groups:
        if total not in self._tables and total not in self._stored:
            is_one_value = total.picks == 1 and len(total.terms.types) == total.keys + 2
            if is_one_value and (stored := stored_matrix(total.terms, self._runner.snapshot)):
                self._stored[total] = stored
            else:
                shared = (read.terms.table for node, read in self._maps.items() if node.terms is total.terms)
                terms = next(shared, None) or self._runner.fetch_coded(total.terms)
                self._tables[total] = terms, *group(terms.columns[total.picks :][: total.keys], len(terms))
        return self._stored[total].keys if total in self._stored else self._tables[total][1]

    def maps(self, wanted: Iterable[tuple[VoxelSum, int]], draws: Draws) -> Iterator[tuple[Total, int, Map]]:
        """The maps of some keys of some totals."""
        missing = []
        for total, number in wanted:
            if not draws.studies and number in (kept := self._maps[total].maps or {}):
                yield total, number, kept[number]
            else:
                missing.append((total, number))
        for matrix, alike in groupby(missing, lambda pair: self._maps[pair[0]].matrix):
            keys = [self._key(total, number, draws) for total, number in alike]
            for key, (sums, witnesses) in zip(keys, dense_maps(keys, matrix), strict=True):
                values = draws.scaled(sums) + witnesses[:1]
                if not draws.studies and (store := self._maps[key.terms.node].maps) is not None:
                    store[key.number] = [each.copy() for each in values]  # a view would keep the whole batch
                yield key.terms.node, key.number, values

    def counts(self, total: VoxelSum, draws: Draws) -> bool:
        """Whether the total's first value counts the studies inside plain spheres, for a few keys."""
        self.keys([total])
        matrix, terms = self._maps[total].matrix, self._maps[total].terms
        return (
            all(factor.positive and not factor.weighted for factor in matrix.factors)
            and draws.weights.dtype == bool
            and draws.scales is None
            and 1 < terms.keys.count <= _MOST_TABLES
            and np.diff(terms.starts).max(initial=0) <= LARGEST_COUNT
            and bool((terms.values[0] == 1).all())
        )

    def looked_up(
        self, total: VoxelSum, numbers: Sequence[int], draws: Draws, table: Callable[[int, int], Floats]
    ) -> Floats:
        """`VoxelMatrix.looked_up` for some keys of a total that `counts`.

        `table` is given the place of a key among these, and its largest count.
        """
        read, vectors = self._maps[total], []
        for number in numbers:
            rows, drawn = read.terms.rows[read.terms.of_key(number)], self._key(total, number, draws).drawn
            vectors.append((rows, np.ones((1, len(rows)), bool) if drawn is None else drawn))
        tables = [table(at, weights.sum(axis=1).max()) for at, (_, weights) in enumerate(vectors)]
        is_whole = not draws.studies and list(numbers) == list(range(read.terms.keys.count))
        return read.matrix.looked_up(vectors, tables, read.counts if is_whole else None)

    def table(self, total: Total, draws: Draws) -> Map:
        """A total without voxels: the product of the draws with a matrix of studies by keys."""
        if stored := self._stored.get(total):
            weights = np.ones((1, stored.picks.count))
            if draws.studies:  # A study that can't be drawn has no term, so any weight will do for it.
                studies = self._study_numbers(total, result_table(stored.picks.values), draws)
                weights = draws.weights.take(studies, axis=1, mode="clip").astype(float)
            return draws.scaled([weights @ stored.values[0][:-1]])
        terms, keys, rows = self._tables[total]
        values = terms.columns[total.picks + total.keys :]
        if not draws.studies:
            return [np.bincount(rows, reals(column), keys.count).astype(float)[None] for column in values]
        if total not in self._matrices:
            cells, shape = (
                (rows, self._study_numbers(total, terms, draws)),
                (keys.count, draws.weights.shape[1]),
            )
            self._matrices[total] = [_matrix(reals(column), cells, shape) for column in values]
        weights = draws.weights.astype(float, copy=False)
        return draws.scaled(_product(weights, matrix) for matrix in self._matrices[total])

    def _name(self, total: Total) -> Hashable:
        """What kept counts are found by. All databases of a process share them, so it names the data too."""
        snapshot = self._runner.snapshot
        return total, snapshot.cache.key, snapshot.fingerprint(["studies", "peaks"])

    def _key(self, total: VoxelSum, number: int, draws: Draws) -> Key:
        terms = self._maps[total].terms
        if not draws.studies:
            return Key(terms, number)
        studies = self._study_numbers(total, terms.table, draws)
        return Key(terms, number, draws.weights[:, studies[terms.of_key(number)]])

    def _study_numbers(self, total: Total, terms: pa.Table, draws: Draws) -> Ints:
        if total not in self._studies:
            assert draws.studies
            self._studies[total] = draws.studies.find(terms.columns[: len(draws.studies.values)], len(terms))
        return self._studies[total]


def _product(weights: Floats, matrix: Any) -> Any:
    """After a product, the threads of BLAS spin for longer than a small one takes, and slow the kernels."""
    is_small = isinstance(matrix, np.ndarray) and len(weights) * matrix.size <= 8 * _SMALL_MATRIX
    return np.einsum("ds,ks->dk", weights, matrix) if is_small else weights @ matrix.T


def _matrix(values: Floats, cells: tuple[Ints, Ints], shape: tuple[int, int]) -> Any:
    size = shape[0] * shape[1]
    if size <= _SMALL_MATRIX or len(values) >= _LEAST_DENSITY * size:
        return np.bincount(cells[0] * shape[1] + cells[1], values, size).astype(float).reshape(shape)
    from scipy.sparse import csr_array

    return csr_array((values, cells), shape)
