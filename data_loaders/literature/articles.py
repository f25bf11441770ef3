"""What the large corpora of articles share: columns read at Arrow's speed, and peaks joined to studies."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from probdb.arrays import arrow
from probdb.data_loaders.corpus import peaks_table
from probdb.data_loaders.files import read_bytes, reading
from probdb.data_loaders.spaces import SPACES, space_named
from probdb.errors import Error

COORDINATES = dict.fromkeys("xyz", pa.float64())


def read_columns(path: Path, types: Mapping[str, pa.DataType], required: Collection[str]) -> pa.Table:
    """The named columns of a CSV or TSV file that a program wrote. A missing one is null, unless required."""
    delimiter = "\t" if ".tsv" in path.name else ","
    with reading(path, "a table of the expected kind"):
        table = csv.read_csv(
            pa.py_buffer(read_bytes(path)),
            parse_options=csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            convert_options=csv.ConvertOptions(column_types=types, strings_can_be_null=True),
        )
        found = dict(zip(table.column_names, table.columns, strict=True))
    if missing := [name for name in required if name not in found]:
        raise Error(f"the header has no column {missing[0]!r}", file=str(path), line=1)
    return arrow.table(pa.schema(types), found)


def check_ids(ids: pa.Array, path: Path) -> None:
    if ids.null_count:
        raise Error(f"row {ids.to_pylist().index(None) + 1} has no id", file=str(path))
    if len(ids.unique()) < len(ids):
        repeated = next(count["values"] for count in ids.value_counts().to_pylist() if count["counts"] > 1)
        raise Error(f"the study {repeated} has more than one row", file=str(path))


def space_codes(names: list[str | None]) -> NDArray[np.int32]:
    """Each name's index in SPACES. One that names no space is UNKNOWN."""
    code = {name: SPACES.index(space_named(name or "") or "UNKNOWN") for name in set(names)}
    return np.array([code[name] for name in names], np.int32)


def join_peaks(
    coordinates: pa.Table, ids: pa.Array, spaces: NDArray[Any], path: Path
) -> tuple[pa.Table, NDArray[np.int32]]:
    """The peaks of a table with `id`, `table_id`, `x`, `y` and `z`, and the index in `ids` of each."""
    rows = pc.index_in(coordinates["id"], value_set=ids)
    if rows.null_count:
        stray = coordinates["id"].filter(rows.is_null())[0].as_py()
        raise Error(
            f"{rows.null_count:,} peaks are of studies that the metadata lacks, such as {stray}",
            file=str(path),
            hint="The metadata may be cut short, or of another release.",
        )
    for axis in "xyz":
        column = coordinates[axis]
        if column.null_count or not np.isfinite(arrow.to_numpy(column)).all():
            row = next(row for row, finite in enumerate(pc.is_finite(column).to_pylist()) if not finite)
            raise Error(f"a peak has no {axis} coordinate", file=str(path), line=row + 2)
    reported, index = arrow.points(coordinates).T, arrow.to_numpy(rows)
    peaks = peaks_table(reported, spaces[index], study=coordinates["id"], analysis=coordinates["table_id"])
    return peaks, index
