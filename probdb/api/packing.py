"""A result as it travels. Whole millimetres are 16-bit integers, which more than halves a map."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.analyses.everyday.map_result import MapResult
from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.render.roles import Roles
from probdb.render.space import Space
from probdb.results.result import Result


def packed(table: pa.Table) -> tuple[pa.Table, list[int]]:
    """The table, and the places of the columns that were narrowed."""
    places, axes = [], Roles(table).coordinates()
    for place, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
        if field.name in axes and field.type == pa.float64() and not column.null_count:
            chunks = [to_numpy(chunk) for chunk in column.chunks if len(chunk)]
            with np.errstate(invalid="ignore"):
                narrow = [chunk.astype(np.int16) for chunk in chunks]
            if chunks and all(map(np.array_equal, narrow, chunks)):
                table = table.set_column(
                    place, field.with_type(pa.int16()), pa.chunked_array([*map(from_numpy, narrow)])
                )
                places.append(place)
    return table, places


def unpacked(table: pa.Table, places: list[int]) -> pa.Table:
    for place in places:
        chunks = [from_numpy(to_numpy(chunk).astype(np.float64)) for chunk in table.column(place).chunks]
        table = table.set_column(place, table.field(place).with_type(pa.float64()), pa.chunked_array(chunks))
    return table


def result_from(table: pa.Table, notes: Mapping[str, Any], space: Space) -> Result:
    """From an Arrow answer of the server, and the notes in its metadata."""
    kind = MapResult if notes["kind"] == MapResult.__name__ else Result
    if notes["kind"] == "Decoding":
        from probdb.analyses.images.decoding import Decoding

        kind = Decoding
    return kind(
        unpacked(table.replace_schema_metadata(), notes.get("packed", [])),
        space,
        notes["provenance"],
        probabilistic=notes["probabilistic"],
        ordered=notes["ordered"],
    )
