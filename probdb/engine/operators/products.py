"""Runs a `MatMul` as a matrix product, which is about ten times as quick as joining and grouping."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy, from_values, to_numpy
from probdb.arrays.groups import Groups, dense_ranks, group, reals
from probdb.arrays.memory import recall, remember, require_memory
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.runner import Runner
from probdb.engine.stored_loadings import cached_loadings
from probdb.plan.nodes import MatMul, Scan, Table, tables_in
from probdb.store import Snapshot
from probdb.store.topic_matrix import topic_matrix

_LEAST_DENSE_SHARE = 0.2
_BYTES_PER_RESULT = 40
_AT_ONCE = 1_000_000
_REPEATS = 20
_FEW_PICKS = 0.05


@dataclass(frozen=True)
class Matrix:
    """Picks by keys. The last row is for the picks that only the other side has."""

    picks: Groups
    keys: Groups
    values: list[Any]  # a dense or a sparse matrix for each
    filled: NDArray[Any]  # how many terms each row has, at most
    is_mapped: bool = False  # from a file, so that it takes no memory of ours

    @property
    def nbytes(self) -> int:
        if self.is_mapped:
            return self.filled.nbytes
        return sum(each.nbytes if isinstance(each, np.ndarray) else 12 * each.nnz for each in self.values)


def run_product(product: MatMul, runner: Runner) -> pa.Table:
    right, terms = _right_side(product, runner), runner.fetch_coded(product.left)
    rows = right.picks.find(terms.columns[: product.picks], len(terms))
    values, filled = right.values, right.filled
    if isinstance(values[0], np.ndarray) and len(terms) < _FEW_PICKS * len(filled):
        rows, picks = dense_ranks(rows)  # without the other picks, the left side is seldom sparse
        values, filled = [each[picks] for each in values], filled[picks]
    left = _matrix(terms, product.keys(0), right.picks, rows, len(filled))
    most = min(int(left.filled @ filled), left.keys.count * right.keys.count)
    what = f"up to {most:,} pairs of keys"
    require_memory(most * len(product.pairs) * _BYTES_PER_RESULT, what, "Ask for fewer of them at once")
    rows, columns, sums = multiplied(left.values, values, product.pairs)
    return result_table([*left.keys.columns(rows), *right.keys.columns(columns), *sums])


def multiplied(
    left: Sequence[Any], right: Sequence[Any], pairs: Sequence[tuple[int, int]]
) -> tuple[Ints, Ints, list[pa.Array]]:
    """The left and right keys that share a pick, and their sum for each pair. Matrices are [pick, key]."""
    first = left[0].T @ right[0]
    if isinstance(first, np.ndarray):
        rows, columns = first.nonzero()
        sums = [first[rows, columns]]
    else:
        first = first.tocoo()
        rows, columns, sums = first.row, first.col, [first.data]
    for one, other in pairs[1:]:
        with np.errstate(all="ignore"):
            found = (left[one].T @ right[other])[rows, columns] if len(rows) else sums[0]
        if not np.isfinite(found).all():  # An infinity times the 0 of a missing term must not give NaN.
            found = (_only_terms(left[one], left[0]).T @ _only_terms(right[other], right[0]))[rows, columns]
        sums.append(found)
    return rows, columns, list(map(from_numpy, sums))


def _only_terms(values: Any, positive: Any) -> Any:
    from scipy import sparse

    cells = positive.nonzero()
    return sparse.csr_array((values[cells], cells), shape=values.shape)


def _right_side(product: MatMul, runner: Runner) -> Matrix:
    def build() -> Matrix:
        if product.picks == len(product.pairs) == 1 and (
            stored := stored_matrix(product.right, runner.snapshot)
        ):
            return stored
        terms = runner.fetch_coded(product.right)
        picks, rows = _numbered(terms.columns[: product.picks], len(terms))
        return _matrix(terms, product.keys(1), picks, rows, picks.count + 1)

    if not product.keeps_right:
        return build()
    read = [table.name for table in tables_in(product.right) if isinstance(table, Scan)]
    key = product.right, product.picks, runner.snapshot.fingerprint(read)
    kept: Matrix = recall(key) or remember(key, build())
    return kept


def stored_matrix(table: Table, snapshot: Snapshot) -> Matrix | None:
    """The cache's matrix, if the table is all loadings of one topic model."""
    if not (found := cached_loadings(snapshot, table)):
        return None
    stored = topic_matrix(snapshot, found[0])
    height, width = len(stored.studies), len(stored.topics)
    columns = {
        "topic": (stored.topics, np.arange(width)),
        "model": (from_values([found[0]], pa.string()), np.zeros(width, np.int64)),
    }
    values, codes = zip(*(columns[name] for name in found[1]), strict=True)
    picks = Groups(height, (stored.studies,), (np.arange(height),))
    return Matrix(
        picks, Groups(width, values, codes), [stored.values], np.full(height + 1, width), stored.is_mapped
    )


def _matrix(terms: pa.Table, key_columns: slice, picks: Groups, rows: NDArray[Any], height: int) -> Matrix:
    keys, columns = _numbered(terms.columns[key_columns], len(terms))
    width = keys.count

    def matrix_of(values: Floats) -> Any:
        if len(terms) < _LEAST_DENSE_SHARE * height * width:
            from scipy import sparse

            return sparse.csr_array((values, (rows, columns)), shape=(height, width))
        matrix = np.zeros(height * width)
        for start in range(0, len(terms), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            with np.errstate(all="ignore"):
                np.add.at(matrix, rows[part].astype(np.int64) * width + columns[part], values[part])
        return matrix.reshape(height, width)

    matrices = [matrix_of(reals(column)) for column in terms.columns[key_columns.stop :]]
    return Matrix(picks, keys, matrices, np.bincount(rows, minlength=height))


def _numbered(columns: list[pa.ChunkedArray], length: int) -> tuple[Groups, NDArray[Any]]:
    """As `group`, in a third of the memory where the one column is far longer than its dictionary."""
    if len(columns) == 1 and pa.types.is_dictionary(columns[0].type) and not columns[0].null_count:
        coded = columns[0].combine_chunks()
        if length > max(_AT_ONCE, _REPEATS * len(coded.dictionary)):
            names, numbers = group([pa.chunked_array([coded.dictionary])], len(coded.dictionary))
            return names, numbers.astype(np.int32)[to_numpy(coded.indices)]
    return group(columns, length)
