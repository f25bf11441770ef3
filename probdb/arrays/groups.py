"""Arrow columns as the numbers that kernels work with."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from probdb.arrays.arrow import coded, from_numpy, to_numpy
from probdb.arrays.types import Floats, Ints


@dataclass(frozen=True, eq=False)
class Groups:
    """Distinct tuples, numbered in ascending order. Column i of tuple g is `values[i][codes[i][g]]`."""

    count: int
    values: tuple[pa.Array, ...]
    codes: tuple[Ints, ...]

    def columns(self, groups: NDArray[Any]) -> list[pa.Array]:
        """The columns of these tuples, with text dictionary-encoded."""
        return [_take(values, codes[groups]) for values, codes in zip(self.values, self.codes, strict=True)]

    def repeated(self, groups: Ints, times: Ints) -> list[pa.Array]:
        """The columns of these tuples, each in so many rows."""
        pairs = zip(self.values, self.codes, strict=True)
        return [_take(values, codes[groups].astype(np.int32).repeat(times)) for values, codes in pairs]

    def find(self, columns: Sequence[pa.ChunkedArray], length: int) -> Ints:
        """The number of each row's tuple, or `count` where it is none of these."""
        if not self.count:
            return np.zeros(length, np.int64)
        found = [_positions(column, values) for column, values in zip(columns, self.values, strict=True)]
        if len(found) == 1:  # a dictionary may hold values that no tuple has
            numbers = np.full(len(self.values[0]) + 1, self.count)
            numbers[self.codes[0]] = np.arange(self.count)
            return numbers[found[0]]
        both = [np.concatenate(pair) for pair in zip(self.codes, found, strict=True)]
        numbers, distinct = number_tuples(both, self.count + length)
        own = np.full(len(distinct), self.count)
        own[numbers[: self.count]] = np.arange(self.count)
        return own[numbers[self.count :]]


def rank_rows(columns: Sequence[pa.ChunkedArray], length: int) -> tuple[Ints, Ints]:
    """Each row's rank among the distinct rows, in the order of their values, and a row for each rank."""
    return number_tuples([_encode(column)[1] for column in columns if length], length)


def group(columns: Sequence[pa.ChunkedArray], length: int) -> tuple[Groups, Ints]:
    """The distinct tuples of some columns (of none, the empty tuple), and each row's number among them."""
    encoded = [_encode(column) for column in columns]
    numbers, examples = number_tuples([codes for _, codes in encoded], length)
    values = tuple(values for values, _ in encoded)
    return Groups(len(examples), values, tuple(codes[examples] for _, codes in encoded)), numbers


def number_tuples(columns: Sequence[Ints], length: int) -> tuple[Ints, Ints]:
    """Each row's rank among the distinct tuples of non-negative codes, and a row for each rank."""
    numbers, count = np.zeros(length, np.int64), min(length, 1)
    for codes in columns:
        radix = int(codes.max(initial=0)) + 1
        numbers, distinct = dense_ranks(numbers * radix + codes if count > 1 else codes)
        count = len(distinct)
    examples = np.empty(count, np.int64)
    examples[numbers] = np.arange(length)
    return numbers, examples


def dense_ranks(codes: Ints) -> tuple[Ints, Ints]:
    """Each non-negative code's rank among the distinct codes, and those codes in order."""
    bound = int(codes.max(initial=0)) + 1
    if bound > 8 * len(codes) + 100_000:
        distinct, ranks = np.unique(codes, return_inverse=True)
        return ranks, distinct
    present = np.zeros(bound, bool)
    present[codes] = True
    return (present.cumsum() - 1)[codes], np.flatnonzero(present)


def in_groups(numbers: Ints, count: int) -> tuple[Ints, Ints]:
    """An order of the rows by their group, and where each group starts in it (and the last one ends)."""
    narrow = numbers.astype(np.uint16) if count <= 2**16 else numbers  # NumPy sorts 16 bits by radix
    starts = np.concatenate(([0], np.bincount(numbers, minlength=count).cumsum()))
    return np.argsort(narrow, kind="stable"), starts


def reals(column: pa.ChunkedArray) -> Floats:
    """A null is 0, which is what it adds to a sum."""
    return _filled(column.cast(pa.float64()), np.zeros(1))


def _encode(column: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    if parts := _dictionary(column):
        values, codes = _encode(parts[0])
        return values, codes[parts[1]]
    encoded = pc.dictionary_encode(_plain(column), null_encoding="encode").combine_chunks()
    order = pc.sort_indices(encoded.dictionary)
    return encoded.dictionary.take(order), np.argsort(to_numpy(order))[to_numpy(encoded.indices)]


def _positions(column: pa.ChunkedArray, values: pa.Array) -> Ints:
    if parts := _dictionary(column):
        return _positions(parts[0], values).take(parts[1])
    found = pc.index_in(_plain(column), value_set=values, skip_nulls=True)
    return _filled(found, np.array([len(values)], np.int32)).astype(np.int64)


def _dictionary(column: pa.ChunkedArray) -> tuple[pa.ChunkedArray, NDArray[Any]] | None:
    """The values and the codes of a dictionary-encoded column, so that each value is looked at only once."""
    if not pa.types.is_dictionary(column.type) or not len(column) or column.null_count:
        return None
    whole = column.combine_chunks()
    return pa.chunked_array([whole.dictionary]), to_numpy(whole.indices)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a form in which values that are equal in SQL have equal bytes."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        zero, nan = from_numpy(np.array([0.0, np.nan]))
        return pc.if_else(pc.is_nan(column), nan, pc.add(column, zero))
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        return column.cast(pa.string())
    return column


def _filled(column: pa.ChunkedArray, filler: NDArray[Any]) -> NDArray[Any]:
    if not len(column):
        return filler[:0]
    return to_numpy(pc.coalesce(column, from_numpy(filler)[0]) if column.null_count else column)


def _take(values: pa.Array, codes: NDArray[Any]) -> pa.Array:
    if pa.types.is_string(values.type) and not values.null_count:
        return coded(codes, values)
    return values.take(from_numpy(codes))
