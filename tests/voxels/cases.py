"""Small random grids, a runner over tables in memory, and the nodes' definitions by brute force."""

import math
from types import SimpleNamespace

import numpy as np
import pyarrow as pa

from probdb.logic.terms import BOOL, INT, REAL, TEXT, Call, Const
from probdb.plan.nodes import DISTANCE, Column, Scan, Spheres
from probdb.settings import Limits
from probdb.voxels.geometry.grid import Grid

GROUPS = 9
TYPES = {pa.float64(): REAL, pa.int64(): INT, pa.bool_(): BOOL}
FUNCTIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "exp": np.exp}


class Runner:
    def __init__(self, grid=None, snapshot=None):
        self.snapshot = snapshot or SimpleNamespace(grid=grid)
        self.limits, self.deadline = Limits(), math.inf
        self.tables = {}

    def hold(self, data):
        types = tuple(TYPES.get(kind, TEXT) for kind in data.schema.types)
        scan = Scan(f"held{len(self.tables)}", tuple(data.column_names), types)
        self.tables[scan] = data
        return scan

    def table(self, *columns):
        return self.hold(pa.table({f"c{index}": column for index, column in enumerate(columns)}))

    def fetch(self, table):
        if table in self.tables:
            return self.tables[table]
        source = self.tables[table.sources[0].table]
        columns = [column.to_numpy()[::-1] for column in source.columns]  # SQL promises no order
        outputs = [np.broadcast_to(evaluate(term, columns), len(source)) for term in table.outputs]
        return pa.table({f"c{index}": column.copy() for index, column in enumerate(outputs)})


def evaluate(term, columns, distance=None):
    if term is DISTANCE:
        return distance
    if isinstance(term, Column):
        return columns[term.index]
    if isinstance(term, Const):
        return term.value
    with np.errstate(all="ignore"):
        return FUNCTIONS[term.function](*(evaluate(arg, columns, distance) for arg in term.args))


def call(function, *args):
    return Call(function, tuple(Const(arg, REAL) if isinstance(arg, float) else arg for arg in args), REAL)


def box(shape, step=2.0):
    matrix = tuple(tuple(step * (axis == row) for axis in range(4)) for row in range(3))
    return Grid(matrix, shape, lambda: np.ones(shape, bool))


def random_grid(rng):
    shape = tuple(rng.integers(1, 13, 3).tolist())
    steps = [(1, 1, 1), (2, 2, 2), (3, 3, 3), (1, 2, 3), (0.7, 0.7, 0.7), (2.3, 1.1, 0.9)][rng.integers(6)]
    matrix = np.zeros((3, 4))
    matrix[np.arange(3), rng.permutation(3)] = steps * rng.choice([-1, 1], 3)
    matrix[:, 3] = rng.integers(-20, 20, 3) + rng.choice([0, 0.5, 0.1])
    mask = rng.random(shape) < rng.choice([0.1, 0.7, 1])
    mask[tuple(rng.integers(shape))] = True
    return Grid(tuple(map(tuple, matrix.tolist())), shape, lambda: mask)


def random_centres(rng, grid, count, on_lattice):
    steps = rng.integers(-3, np.array(grid.extent) + 3, (count, 3))
    steps[rng.random(count) < 0.05] *= 1000
    xyz = steps * np.array(grid.step) + grid.origin
    return xyz if on_lattice else xyz + rng.choice([0, 0.5, 0.3], xyz.shape) * grid.step


def random_radii(rng, grid, count):
    """Many of them are distances on the lattice, where open and closed spheres differ."""
    lattice = np.sqrt(np.square(rng.integers(0, 4, (8, 3)) * grid.step).sum(axis=1))
    choices = [*lattice, *rng.uniform(0, 9, 4), 5 * grid.step[0], 0, -1, 1e6, 1e200, np.inf]
    return rng.choice(choices, count if rng.random() < 0.5 else 1) * np.ones(count)


def group_columns(numbers):
    return [[f"study {number // 2}" for number in numbers], numbers % 2]


def random_spheres(rng, runner, weighted):
    grid, count, groups = runner.snapshot.grid, rng.integers(1, 25), int(rng.choice([0, 1, 1, 2]))
    xyz = random_centres(rng, grid, count, weighted or rng.random() < 0.5)
    columns = [*group_columns(rng.integers(GROUPS - 2, size=count))[:groups], *xyz.T]
    centres = runner.table(*columns, random_radii(rng, grid, count), rng.choice([0.3, 0.9, 1e-20, 0], count))
    if not weighted:
        return Spheres(centres, groups, bool(rng.integers(2)))
    falling = call("/", 0.95, call("+", 1.0, DISTANCE))
    weight = [falling, call("*", falling, Column(0, groups + 4, REAL)), call("-", 0.96, falling)][
        rng.integers(3)
    ]
    return Spheres(centres, groups, bool(rng.integers(2)), weight, str(rng.choice(["max", "prob_or", "sum"])))


def rows_of(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def sphere_values(spheres, runner):
    """For each group, its value at each voxel and 1 minus that."""
    voxels, weights = runner.snapshot.grid.coordinates(), {}
    for row in rows_of(runner.tables[spheres.centres]):
        *centre, radius = row[spheres.keys : spheres.keys + 4]
        dx, dy, dz = (voxels - centre).T
        distance = np.sqrt(dx * dx + dy * dy + dz * dz)
        inside = distance <= radius if spheres.closed else distance < radius
        weight = evaluate(spheres.weight, row, distance) if spheres.weight else 1.0
        weights.setdefault(row[: spheres.keys], []).append(
            np.ma.array(weight * np.ones(len(dx)), mask=~inside)
        )
    values = {}
    for group, each in weights.items():
        stacked = np.ma.stack(each)
        if spheres.combine == "prob_or":
            with np.errstate(divide="ignore"):
                log = np.log1p(-stacked.filled(0)).sum(axis=0)
            values[group] = -np.expm1(log), np.exp(log)
        else:
            value = getattr(stacked, spheres.combine)(axis=0).filled(0)
            values[group] = value, 1 - value
    return values


def exact_sum(numbers):
    with np.errstate(invalid="ignore"):
        return math.fsum(numbers) if np.isfinite(numbers).all() else float(np.sum(numbers))


def expected_total(node, runner):
    """For each (keys, x, y, z) at which a term counts: the sums, and the sums of their terms' sizes."""
    voxels = runner.snapshot.grid.coordinates()
    absent = np.zeros(len(voxels)), np.ones(len(voxels))
    covers = [(cover, sphere_values(cover.spheres, runner)) for cover in node.neighbourhoods]
    terms = {}
    for row in rows_of(runner.tables[node.terms]):
        factors = np.array(
            [of.get(tuple(row[i] for i in cover.group), absent)[not cover.positive] for cover, of in covers]
        )
        key, values = row[node.picks : node.picks + node.keys], np.array(row[node.picks + node.keys :])
        terms.setdefault(key, []).append((factors, values))
    expected = {}
    for key, each in terms.items():
        factors, values = map(np.array, zip(*each, strict=True))
        counts = factors.all(axis=1)
        with np.errstate(invalid="ignore"):
            addends = factors.prod(axis=1)[:, None, :] ** node.power * values[:, :, None]
        for voxel in np.flatnonzero(counts.any(axis=0)):
            here = addends[counts[:, voxel], :, voxel].T
            expected[*key, *voxels[voxel].tolist()] = list(map(exact_sum, here)), np.abs(here).sum(axis=1)
    return expected


def assert_total(result, node, runner):
    expected = expected_total(node, runner)
    assert result.column_names == [f"c{index}" for index in range(len(node.types))]
    found = {(*row[3 : 3 + node.keys], *row[:3]): row[3 + node.keys :] for row in rows_of(result)}
    assert len(found) == len(result) and list(found) == sorted(found)
    assert set(found) <= set(expected)
    if not node.sparse:
        assert set(found) == set(expected)
    if not expected:
        return
    sums, sizes = (np.array(part) for part in zip(*expected.values(), strict=True))
    actual = np.array([found.get(place, [0] * sums.shape[1]) for place in expected])
    # Sums of whole counts are exact. Those of real weights are as good as SQL's, which cancellation spoils.
    weighted = any(cover.spheres.weight for cover in node.neighbourhoods)
    slack = 1e-12 * np.nan_to_num(sizes, posinf=0) * weighted
    close = np.isclose(actual, sums, rtol=1e-9, atol=slack, equal_nan=True)
    assert close.all(), (actual[~close], sums[~close])
