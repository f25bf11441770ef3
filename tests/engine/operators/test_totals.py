import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from probdb.engine.operators import run_totals
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.terms import read_terms
from probdb.engine.operators.totals import Key, dense_maps
from probdb.errors import Error, LimitError
from probdb.logic.span import Span
from probdb.plan.nodes import DISTANCE, Neighbourhood, Spheres, VoxelSum
from tests.voxels.cases import (
    GROUPS,
    Runner,
    assert_total,
    box,
    call,
    group_columns,
    random_grid,
    random_spheres,
    rows_of,
)

RULE = Span(3, 1, "Near(x, y, z, s) :: max(w) :- ...")


def random_values(rng, count):
    signs = rng.choice([-1, 1], count)
    return [
        rng.random(count),
        rng.random(count) * (rng.random(count) < 0.3),
        10.0 ** rng.uniform(-200, 200, count),
        rng.choice([1, 1e-20, 0.1], count) * signs,
        rng.integers(-5, 5, count).astype(float),
        rng.choice([np.inf, -np.inf, np.nan, 1, 0.3], count, p=[0.1, 0.1, 0.05, 0.35, 0.4]),
        np.full(count, 1 / 7),
    ][rng.integers(7)]


def random_total(rng, runner, all_spheres, signs):
    count, keys = rng.integers(1, 40), int(rng.integers(3))
    picks = [column for _ in range(2) for column in group_columns(rng.integers(GROUPS, size=count))]
    key_columns = [rng.choice(["b", "a", "é", "B"], count), rng.integers(-1, 2, count) * 0.5][:keys]
    values = [random_values(rng, count) for _ in range(rng.integers(1, 4))]
    covers = tuple(
        Neighbourhood(spheres, tuple((2 * rng.integers(2) + np.arange(spheres.keys)).tolist()), positive)
        for spheres, positive in zip(all_spheres, signs, strict=True)
    )
    terms = runner.table(*picks, *key_columns, *values)
    return VoxelSum(terms, 4, keys, None, covers, int(rng.integers(1, 4)), bool(rng.integers(2)))


def random_totals(seed, weighted_share):
    rng = np.random.default_rng(seed)
    runner = Runner(random_grid(rng))
    all_spheres = [
        random_spheres(rng, runner, rng.random() < weighted_share) for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    signs = (rng.random(len(all_spheres)) < 0.6).tolist()
    return [random_total(rng, runner, all_spheres, signs) for _ in range(rng.integers(1, 3))], runner


@pytest.mark.parametrize("weighted_share", [0, 0.7])
@pytest.mark.parametrize("seed", range(60))
def test_random_totals_equal_their_definition(seed, weighted_share):
    nodes, runner = random_totals(seed, weighted_share)
    for node, result in zip(nodes, run_totals(nodes, runner), strict=True):
        assert_total(result, node, runner)


@pytest.mark.parametrize("seed", range(100, 115))
def test_neither_threads_nor_the_order_of_rows_change_a_bit(seed, monkeypatch):
    nodes, runner = random_totals(seed, 0.5)
    rng, results = np.random.default_rng(seed), []
    for threads in "1", "5":
        monkeypatch.setenv("PROBDB_THREADS", threads)
        runner.tables = {scan: rows.take(rng.permutation(len(rows))) for scan, rows in runner.tables.items()}
        results.append([repr(rows_of(result)) for result in run_totals(nodes, runner)])
    assert results[0] == results[1]


@pytest.mark.parametrize("seed", range(200, 220))
def test_draws_equal_reruns_on_the_drawn_terms(seed):
    (node, *_), runner = random_totals(seed, 0.3)
    matrix, (read,) = read_terms([node], Geometry(runner))
    drawn = np.random.default_rng(seed).random((11, len(read.table))) < 0.5
    key = read.keys.count - 1
    sums = np.array(dense_maps([Key(read, key, drawn[:, read.of_key(key)])], matrix)[0][0])
    name = tuple(column[0].as_py() for column in read.keys.columns(np.array([key])))
    voxels = list(map(tuple, runner.snapshot.grid.coordinates().tolist()))
    for draw in 0, 10:
        terms = runner.hold(read.table.filter(drawn[draw]))
        (rerun,) = run_totals([VoxelSum(terms, 4, node.keys, None, node.neighbourhoods, node.power)], runner)
        rows = {row[:3]: row[3 + node.keys :] for row in rows_of(rerun) if row[3 : 3 + node.keys] == name}
        expected = [rows.get(voxel, [0] * len(sums)) for voxel in voxels]
        np.testing.assert_allclose(sums[:, draw].T, expected, rtol=1e-9)


def on_a_line(runner, values, *, x=None, radius=3.0, keys=(), **options):
    """Group i has one sphere, by default at (2i, 0, 0), and one term."""
    count = len(values)
    groups, zeros = np.arange(count), np.zeros(count)
    centres = runner.table(groups, groups * 2.0 if x is None else x, zeros, zeros, zeros + radius)
    cover = Neighbourhood(Spheres(centres, 1, False, **options), (0,))
    return VoxelSum(
        runner.table(groups, *keys, pa.array(values, pa.float64())), 1, len(keys), neighbourhoods=(cover,)
    )


def sums_of(node, runner):
    (result,) = run_totals([node], runner)
    return result.columns[-1].to_pylist()


@pytest.mark.parametrize(
    "values",
    [
        [2.0**52, 1, 2.0**80, 3, 2.0**55 + 8],
        [1, 1e-20, 5e-324, 1e-310],
        [1.7e308, 1e-300, -1.7e308],
        [0.1, -1e-17],
    ],
)
def test_whole_numbers_and_values_that_may_cancel_keep_every_bit(values):
    runner = Runner(box((5, 1, 1)))
    assert sums_of(on_a_line(runner, values, radius=1), runner) == pytest.approx(values, rel=1e-10, abs=0)
    signed = [*values, -1.0]
    runner = Runner(box((6, 1, 1)))
    assert sums_of(on_a_line(runner, signed, radius=1), runner) == signed


def test_values_that_cancel_leave_an_exact_zero():
    runner = Runner(box((1, 1, 1)))
    node = on_a_line(runner, [0.1, 1e-30, -0.1, 1e20, -1e-30, -1e20], radius=100)
    assert sums_of(node, runner) == []
    assert sums_of(VoxelSum(node.terms, 1, 0, neighbourhoods=node.neighbourhoods, sparse=False), runner) == [
        0
    ]


def test_many_keys_with_all_terms_or_with_few():
    rng = np.random.default_rng(0)
    runner = Runner(box((20, 2, 2)))
    covers = on_a_line(runner, [1.0] * 20).neighbourhoods
    groups = np.concatenate([np.tile(np.arange(20), 19), rng.integers(20, size=1500)])
    keys = np.concatenate([np.arange(19).repeat(20), np.arange(19, 1519)])
    node = VoxelSum(runner.table(groups, keys, rng.random(len(keys))), 1, 1, neighbourhoods=covers)
    assert_total(run_totals([node], runner)[0], node, runner)


def test_planes_of_more_than_65535_voxels():
    runner = Runner(box((1, 260, 260), 1.0))
    centres = runner.table([0.0, 0.0], [258.0, 3.0], [250.0, 4.0], [4.0, 2.0])
    node = VoxelSum(
        runner.table([0.25]), 0, 0, neighbourhoods=(Neighbourhood(Spheres(centres, 0, True), ()),)
    )
    assert_total(run_totals([node], runner)[0], node, runner)


@pytest.mark.parametrize("weight", [None, DISTANCE])
def test_no_terms_or_no_centres(weight):
    runner = Runner(box((3, 1, 1)))
    empty = on_a_line(runner, [], keys=[pa.array([], pa.string())], weight=weight)
    runner.tables = {scan: pa.Table.from_batches([], rows.schema) for scan, rows in runner.tables.items()}
    (result,) = run_totals([empty], runner)
    assert result.shape == (0, 5)
    for positive, expected in (True, []), (False, [2.0] * 3):
        cover = Neighbourhood(empty.neighbourhoods[0].spheres, (0,), positive)
        assert sums_of(VoxelSum(runner.table([0], [2.0]), 1, 0, neighbourhoods=(cover,)), runner) == expected


def test_text_keys_are_dictionary_encoded_and_may_come_so():
    runner = Runner(box((2, 1, 1)))
    node = on_a_line(runner, [1, 2], radius=1, keys=[pa.array(["b", "a"]).dictionary_encode()])
    (result,) = run_totals([node], runner)
    assert pa.types.is_dictionary(result.schema.types[3])
    assert rows_of(result) == [(2, 0, 0, "a", 2), (0, 0, 0, "b", 1)]


def test_an_infinite_weight_meets_zero_as_in_sql():
    runner = Runner(box((3, 1, 1)))
    node = on_a_line(runner, [0, 1], x=[0.0, 4.0], weight=call("/", 1.0, DISTANCE), combine="sum")
    np.testing.assert_array_equal(sums_of(node, runner), [np.nan, 0.5, np.inf])


@pytest.mark.parametrize(
    ("weight", "combine", "shown"),
    [
        (DISTANCE, "max", "2"),
        (call("/", DISTANCE, DISTANCE), "max", "nan"),
        (call("-", 0.75, call("*", 0.0, DISTANCE)), "sum", "1.5"),
        (call("-", 0.5, DISTANCE), "prob_or", "-1.5"),
    ],
)
def test_an_improper_probability_blames_its_rule_even_without_a_term(weight, combine, shown):
    runner = Runner(box((3, 1, 1)))
    centres = runner.table([7, 7], [0.0, 4.0], [0.0, 0.0], [0.0, 0.0], [3.0, 3.0])
    cover = Neighbourhood(Spheres(centres, 1, False, weight, combine, RULE), (0,))
    with pytest.raises(Error, match=f"gives {shown}\n") as raised:
        run_totals([VoxelSum(runner.table([0], [1.0]), 1, 0, neighbourhoods=(cover,))], runner)
    assert raised.value.line == 3


def test_an_improper_weight_at_a_distance_that_never_occurs_is_no_fault():
    runner = Runner(replace(box((2, 2, 1)), read_mask=lambda: np.array([[[1], [0]], [[1], [1]]], bool)))
    weight = call("/", 1.0, DISTANCE)
    centres = runner.table([0.0], [2.0], [0.0], [2.5])
    cover = Neighbourhood(Spheres(centres, 0, False, weight, "max", RULE), ())
    assert sums_of(VoxelSum(runner.table([1.0]), 0, 0, neighbourhoods=(cover,)), runner) == [0.5, 0.5]


@pytest.mark.parametrize("keys", [40, 400])
def test_maps_past_the_memory_limit_are_refused_but_sparse_ones_are_not(keys, monkeypatch):
    monkeypatch.setenv("PROBDB_MEMORY", "1MB")
    runner = Runner(box((10, 10, 10)))
    options = {"keys": [np.arange(keys)], "x": np.zeros(keys)}
    assert sums_of(on_a_line(runner, [1] * keys, radius=1, **options), runner) == [1] * keys
    with pytest.raises(LimitError, match="PROBDB_MEMORY"):
        run_totals([on_a_line(runner, [1] * keys, radius=100, **options)], runner)


@pytest.mark.parametrize("weight", [None, DISTANCE])
def test_the_deadline_is_heeded(weight):
    runner = Runner(box((3, 1, 1)))
    runner.deadline = time.monotonic() - 1
    with pytest.raises(LimitError, match="PROBDB_MAX_SECONDS"):
        run_totals([on_a_line(runner, [1, 2], weight=weight)], runner)


@pytest.mark.parametrize("step", [2.0, 0.7])
@pytest.mark.parametrize("combine", ["max", "sum", "prob_or"])
@pytest.mark.parametrize("positive", [True, False])
def test_weighted_spheres_well_inside_the_image(step, combine, positive):
    rng = np.random.default_rng(0)
    runner = Runner(box((3, 14, 15), step))
    xyz = rng.integers((0, 3, 3), (3, 11, 12), (12, 3)) * step
    centres = runner.table(np.arange(12) % 2, *xyz.T, rng.choice([2, 3], 12) * step)
    spheres = Spheres(centres, 1, True, call("/", 0.9, call("+", 1.0, DISTANCE)), combine)
    node = VoxelSum(
        runner.table([0, 1], [0.3, 2.0]), 1, 0, neighbourhoods=(Neighbourhood(spheres, (0,), positive),)
    )
    assert_total(run_totals([node], runner)[0], node, runner)
