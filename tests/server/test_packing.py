import pyarrow as pa
import pytest

from probdb.api.packing import packed, unpacked
from probdb.render.roles import with_roles


@pytest.mark.parametrize(
    ("values", "is_packed"),
    [([-90.0, 2.0], True), ([1.5, 2.0], False), ([4e4, 2.0], False), ([None, 2.0], False), ([1e999], False)],
)
def test_only_small_whole_coordinates_are_narrowed(values, is_packed):
    table = with_roles(
        pa.table({"x": values, "y": [0.5] * len(values), "z": [0.5] * len(values), "prob": values}), {}
    )
    narrow, places = packed(table)
    assert places == [0] * is_packed
    assert unpacked(narrow, places).equals(table)
