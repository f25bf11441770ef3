"""A result as the page shows it. The page is told what each column means and where each row lies."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from probdb.api.packing import packed
from probdb.arrays.arrow import from_numpy
from probdb.errors import Error
from probdb.render.maps import key_columns, numbered, region_column
from probdb.render.roles import with_roles
from probdb.render.rows import with_plain_types
from probdb.results.result import Result

_MOST_MAPS = 2000


def displayed(result: Result, columns: Sequence[str]) -> tuple[pa.Table, dict[str, Any]]:
    """The rows, with dates, lists and the like as text, and the notes on their maps.

    Of several maps, each row's number is in a further, last column.
    """
    table, roles = result.to_arrow(), result.roles
    maps, numbers = _maps(result) if table.num_rows else (None, None)
    if columns:
        table = table.select([name for name in roles if name in (*roles.coordinates(), *columns)])
        for place, field in enumerate(table.schema):  # the page draws these, and shows four digits
            if field.name in columns and field.type == pa.float64():
                table = table.set_column(place, field.name, table[place].cast(pa.float32()))
    table = packed(with_roles(with_plain_types(table), roles))[0]
    return table if numbers is None else table.append_column("", numbers), {"maps": maps}


def _maps(result: Result) -> tuple[dict[str, Any] | None, pa.Array | None]:
    """They are the volumes of the result's image, in the same order."""
    table, place, region, atlas = result.to_arrow(), result.roles.coordinates(), None, None
    if not place:
        try:
            region, atlas = region_column(table, result.space, result.provenance.get("atlas")) or (None, None)
        except Error as error:
            return {"problem": f"{error.message}. {error.hint}"}, None
        if region is None:
            return None, None
        place = [region]
    one = {"region": region, "atlas": atlas, "keys": [], "labels": [""]}
    is_one_map = "question" in result.provenance  # an everyday question has a row for each voxel
    keys = [] if is_one_map else key_columns(table, place, result.usual_value, strict=False)
    labels, numbers = numbered(table, keys)
    # Many maps of a row or two are a list, such as that of peaks with their studies.
    if not keys or len(labels) > min(_MOST_MAPS, max(table.num_rows / 2, 12)):
        return one, None
    rows = with_plain_types(labels).to_pylist()
    texts = [", ".join(f"{v:.15g}" if isinstance(v, float) else str(v) for v in row.values()) for row in rows]
    return {**one, "keys": keys, "labels": texts}, from_numpy(numbers.astype("int16"))
