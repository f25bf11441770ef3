import itertools
import random

import pyarrow as pa
import pytest

from probdb.publishing.ordering import ordered
from probdb.render.roles import with_roles

VOXELS = list(itertools.product([-2.0, 0.0, 2.0], repeat=3))


@pytest.mark.parametrize("radii", [[10.0], [7.5, 10.0]])
def test_a_map_lies_in_one_piece_even_if_a_decimal_is_its_key(radii):
    maps = itertools.product(["memory", "pain"], radii, VOXELS)
    rows = [(topic, radius, *voxel) for topic, radius, voxel in maps]
    draw = random.Random(0)
    names = ["topic", "radius", "x", "y", "z"]
    shuffled = [{**dict(zip(names, row, strict=True)), "size": draw.random()} for row in rows]
    draw.shuffle(shuffled)
    table, unsorted = ordered(with_roles(pa.Table.from_pylist(shuffled), {}))
    assert unsorted == []
    assert [tuple(row.values()) for row in table.select(names).to_pylist()] == rows


def test_rows_that_nothing_tells_apart_are_left_to_sql():
    table = with_roles(pa.table({"prob": [0.2, 0.1], **dict.fromkeys("xyz", (0.0, 0.0))}), {})
    assert ordered(table)[1] == ["x", "y", "z", "prob"]
