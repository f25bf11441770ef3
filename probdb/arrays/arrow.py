"""Arrow arrays to and from plain values.

`pyarrow.array` and `to_numpy` import pandas, which takes longer than reading all of Neurosynth.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

_NUMPY_TYPES = {pa.int32(): np.int32, pa.int64(): np.int64, pa.float64(): np.float64}


def from_numpy(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def masked(values: NDArray[Any], known: NDArray[np.bool_]) -> pa.Array:
    """Numbers or truth values that are null where they are not known."""
    data = _bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    buffers = [None if known.all() else _bits(known), data]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """The numbers of a column that has no nulls."""
    if isinstance(column, pa.ChunkedArray):  # combining would copy even a single chunk
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return np.from_dlpack(column)


def from_values(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    """Text, truth values or numbers, with None for a null."""
    present = _bits([value is not None for value in values])
    if kind == pa.string():
        encoded = [(value or "").encode(errors="replace") for value in values]
        offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        buffers = [pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    elif kind == pa.bool_():
        buffers = [_bits([bool(value) for value in values])]
    else:
        numbers = [0 if value is None else value for value in values]
        buffers = [pa.py_buffer(np.array(numbers, _NUMPY_TYPES[kind]))]
    return pa.Array.from_buffers(kind, len(values), [present, *buffers])


def coded(codes: NDArray[Any], names: Sequence[str] | pa.Array) -> pa.DictionaryArray:
    """The text `names[codes]`, with each name stored once."""
    dictionary = names if isinstance(names, pa.Array) else from_values(names, pa.string())
    return pa.DictionaryArray.from_arrays(from_numpy(codes.astype(np.int32, copy=False)), dictionary)


def repeated(text: str, count: int) -> pa.DictionaryArray:
    return coded(np.zeros(count, np.int32), [text])


def table(schema: pa.Schema, columns: Mapping[str, Any]) -> pa.Table:
    """A table from lists, NumPy arrays or Arrow arrays. A column that is left out is null."""
    length = len(next(iter(columns.values()), ()))

    def convert(field: pa.Field) -> pa.Array:
        values = columns.get(field.name)
        if values is None:
            return pa.nulls(length, field.type)
        if isinstance(values, list):
            return from_values(values, field.type)
        array = from_numpy(values) if isinstance(values, np.ndarray) else values
        return array if array.type == field.type else array.cast(field.type)

    return pa.Table.from_arrays([convert(field) for field in schema], schema=schema)


def from_rows(schema: pa.Schema, rows: Sequence[Sequence[Any]]) -> pa.Table:
    return table(schema, {name: [row[place] for row in rows] for place, name in enumerate(schema.names)})


def tuples(rows: pa.Table | pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    """The rows as plain values."""
    return zip(*(column.to_pylist() for column in rows.columns), strict=True)


def points(rows: pa.Table, prefix: str = "") -> NDArray[np.float64]:
    """The columns x, y and z as n×3. Each stays contiguous, which makes arithmetic by axis quick."""
    return np.stack([to_numpy(rows[prefix + axis]) for axis in "xyz"]).T


def _bits(flags: list[bool] | NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(np.array(flags, bool), bitorder="little"))
