import numpy as np
import pyarrow as pa
import pytest

from probdb.engine.operators import run_overlap
from probdb.plan.nodes import RegionOverlap, Spheres
from tests.voxels.cases import Runner, box, random_centres, random_grid, random_radii, rows_of, sphere_values


@pytest.mark.parametrize("seed", range(40))
def test_random_overlaps_equal_their_definition(seed):
    rng = np.random.default_rng(seed)
    runner = Runner(grid := random_grid(rng))
    count, groups, keys, sums = rng.integers(1, 30), *rng.integers(3, size=3).tolist()
    names = [rng.choice(["a", "b", "c"], count), rng.integers(3, size=count)][:groups]
    xyz = random_centres(rng, grid, count, on_lattice=False)
    spheres = Spheres(runner.table(*names, *xyz.T, random_radii(rng, grid, count)), groups, bool(seed % 2))
    voxels = rng.integers(len(grid.coordinates()), size=rng.integers(1, 300))
    labels = [voxels // 20, rng.random(len(voxels)) < 0.2][:keys]
    values = [10 ** rng.uniform(-30, 0, len(voxels)), rng.choice([-2, 3, np.inf], len(voxels))][:sums]
    table = runner.table(*grid.coordinates()[voxels].T, *labels, *values)

    expected = {}
    for group, (inside, _) in sphere_values(spheres, runner).items():
        for voxel, row in zip(voxels, rows_of(runner.tables[table]), strict=True):
            if inside[voxel]:
                key = (*group, *row[3 : 3 + keys])
                expected[key] = expected.get(key, 0) + np.array([1, *row[3 + keys :]])
    rows = rows_of(run_overlap(RegionOverlap(spheres, table, keys), runner))
    assert [row[: groups + keys] for row in rows] == sorted(expected)
    for row in rows:
        assert row[groups + keys :] == pytest.approx(tuple(expected[row[: groups + keys]]), rel=1e-12, abs=0)


@pytest.mark.parametrize(("centres", "voxels"), [(0, 1), (1, 0), (0, 0)])
def test_no_centres_or_no_voxels(centres, voxels):
    runner = Runner(box((2, 2, 2)))
    spheres = Spheres(runner.table(pa.array(["s"] * centres, pa.string()), *np.zeros((4, centres))), 1, True)
    node = RegionOverlap(spheres, runner.table(*np.zeros((5, voxels))), 1)
    assert run_overlap(node, runner).shape == (0, 4)
