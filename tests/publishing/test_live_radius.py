"""Live plans with a radius that is a parameter, or with a coin that is read only at a seed."""

import pytest

from tests.publishing.samples import assert_same, client, rows

MAP = ".use(radius = $r) ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & s != $but & SelectedStudy(s)"


@pytest.mark.parametrize(("call", "radius"), [("", 6), (", r := 6", 6), (", r := 7.5", 7.5), (", r := 4", 4)])
def test_the_default_radius_has_edges_and_any_other_still_works(small, call, radius):
    small.publish(MAP, "m", {"r": 6}, live=True)
    assert "edges within 6 mm" in small.store.snapshot().published["m"].query
    expected = rows(small.query(MAP, {"r": radius, "but": "s1"}, pure_sql=True))
    assert expected
    assert_same(client(small, f"FROM m(but := 's1'{call})"), expected)


def test_a_seed_does_not_list_the_pairs_for_the_sake_of_a_check(small):
    program = (
        "Near(x, y, z, s) :: max(abs(d - 2) / 20) :- PeakReported(a, b, c, s) & Voxel(x, y, z)"
        " & d == EUCLIDEAN(x, y, z, a, b, c) & d < 12\n"
        "Seeded(s) :- Near(-2, 0, 0, s)\n"
        "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) // Seeded(s) & SelectedStudy(s)"
    )
    small.publish(program, "m", live=True)
    assert "edges within 10 mm" in small.store.snapshot().published["m"].query
    assert_same(client(small, "FROM m"), rows(small.query(program, pure_sql=True)))
