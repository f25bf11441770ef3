import math
from unittest import mock

import duckdb
import nibabel as nib
import numpy as np
import pyarrow as pa
import pytest

from probdb.arrays import memory
from probdb.data_loaders.synthetic import Size, synthetic_corpus
from probdb.engine.operators import run_totals
from probdb.errors import LimitError
from probdb.loading.corpus import store_corpus
from probdb.plan.nodes import DISTANCE, Neighbourhood, Spheres, VoxelSum
from probdb.sql.functions import create_functions
from probdb.store import Store, cache
from probdb.voxels.geometry.centres import squared_bounds
from probdb.voxels.geometry.grid import Grid
from tests.voxels.cases import Runner, assert_total, box, call, rows_of

pytestmark = pytest.mark.filterwarnings("ignore::probdb.errors.ProbdbWarning")


@pytest.mark.parametrize("closed", [False, True])
def test_a_squared_bound_is_the_last_number_whose_root_is_inside(closed):
    rng = np.random.default_rng(0)
    radii = np.concatenate([10 ** rng.uniform(-200, 200, 2000), np.sqrt(np.arange(1, 2000)), [5e-324]])
    bounds, within = squared_bounds(radii, closed), np.less_equal if closed else np.less
    with np.errstate(over="ignore"):
        assert within(np.sqrt(bounds), radii).all()
        assert not within(np.sqrt(np.nextafter(bounds, np.inf)), radii).any()


@pytest.mark.parametrize("operator", ["<", "<="])
def test_voxels_are_inside_exactly_when_duckdb_says_so(operator):
    runner = Runner(grid := box((6, 7, 8), 0.7))
    ties = np.sqrt(np.square(grid.coordinates()[::25] - 1.4).sum(axis=1)).tolist()
    radii = [*ties, 0.7, 1.4, 2.1, 0, -0.0, -1, 1e-300, 1e160, 1e308, math.inf, -math.inf, math.nan, None]
    along = [1.4, 1.05, -0.7, 1e150, -1e300, math.inf, math.nan, None]
    spheres = [(*np.roll([a, 1.4, 1.4], axis), r) for a in along for axis in range(3) for r in radii]
    columns = [pa.array(column, pa.float64()) for column in zip(*spheres, strict=True)]
    groups = np.arange(len(spheres))
    centres = runner.table(groups, *columns)
    cover = Neighbourhood(Spheres(centres, 1, operator == "<="), (0,))
    (result,) = run_totals(
        [VoxelSum(runner.table(groups, groups + 1.0), 0, 1, neighbourhoods=(cover,))], runner
    )

    with duckdb.connect() as connection:
        create_functions(connection, ["euclidean"])
        connection.register("centres", runner.tables[centres])
        connection.register("voxels", pa.table(list(grid.coordinates().T), list("xyz")))
        inside = f"euclidean(x, y, z, c1, c2, c3) {operator} c4"
        query = f"SELECT x, y, z, c0, c0 + 1 FROM voxels, centres WHERE {inside} ORDER BY c0, x, y, z"
        assert rows_of(result) == connection.sql(query).fetchall()


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    """A runner on a synthetic corpus that counts as large enough for its runs to be stored."""
    monkeypatch.setattr(cache, "CACHED_FROM_PEAKS", 1)
    affine = np.diag([8.0, 8, 8, 1])
    affine[:3, 3] = -48
    store = Store.create(tmp_path / "db", Grid.from_image(nib.Nifti1Image(np.ones((12, 12, 12)), affine)))
    store_corpus(store, synthetic_corpus(Size(studies=20, peaks=200, topics=12, terms=60), 0))
    memory.forget()
    return Runner(snapshot=store.snapshot())


def corpus_map(runner, radius, studies=slice(None), closed=False, weight=None):
    with duckdb.connect() as connection:
        runner.snapshot.attach(connection, ["reported_peaks"])
        peaks = connection.sql(
            f"SELECT study, x, y, z, {radius}::DOUBLE FROM reported_peaks"
        ).to_arrow_table()
    spheres = Spheres(runner.hold(peaks), 1, closed, weight, corpus_radius=radius)
    names = [*sorted(set(peaks["study"].to_pylist()))[studies], "without peaks"]
    return VoxelSum(
        runner.table(names, np.linspace(0.1, 1, len(names))),
        1,
        0,
        neighbourhoods=(Neighbourhood(spheres, (0,)),),
    )


def needs_centres(node, runner):
    """Also checks the result."""
    with mock.patch.object(runner.snapshot, "attach", wraps=runner.snapshot.attach) as attach:
        assert_total(run_totals([node], runner)[0], node, runner)
    return attach.called


def run_file(runner):
    (path,) = runner.snapshot.root.glob("cache/*/runs*")
    return path


def test_a_load_stores_the_runs_of_the_default_radius(corpus):
    assert not needs_centres(corpus_map(corpus, 10.0), corpus)


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "zeroed", "an edge", "a name"])
def test_a_damaged_file_of_runs_is_rebuilt(corpus, damage):
    path = run_file(corpus)
    whole = path.read_bytes()
    edges = pa.ipc.open_stream(whole).read_next_batch()[12].values.to_numpy().tobytes()
    path.unlink()
    damaged = {
        "empty": b"",
        "cut": whole[:-100],
        "zeroed": whole[:2000] + bytes(2000) + whole[4000:],
        "an edge": whole.replace(edges, b"\xff\xff" + edges[2:]),
        "a name": whole.replace(b"synthetic-000001", b"synthetic-000099"),
    }
    if damage in damaged:
        path.write_bytes(damaged[damage])
    assert needs_centres(corpus_map(corpus, 10.0), corpus)
    assert run_file(corpus).read_bytes() == whole


def test_the_corpus_is_read_once_and_its_spheres_are_kept_apart(corpus):
    falling = [call("/", scale, call("+", 1.0, DISTANCE)) for scale in (1.0, 0.5)]
    options = [{}, {"closed": True}, {"weight": falling[0]}, {"weight": falling[1]}]
    nodes = [corpus_map(corpus, radius, **each) for radius in (16.0, 14.0) for each in options]
    assert [needs_centres(node, corpus) for node in nodes * 2] == [True] + [False] * 15


def test_runs_for_a_few_studies_never_stand_in_for_all(corpus):
    for node in corpus_map(corpus, 12.0, slice(1)), corpus_map(corpus, 12.0):
        assert_total(run_totals([node], corpus)[0], node, corpus)


def test_what_is_kept_stays_within_its_share_of_memory(monkeypatch):
    memory.forget()
    monkeypatch.setenv("PROBDB_MEMORY", "10KB")
    for key, size in ("a", 700), ("b", 700), ("c", 700), ("d", 2000):
        memory.remember(key, np.zeros(size, np.uint8))
    assert [key for key in "abcd" if memory.recall(key) is not None] == ["b", "c"]


def test_runs_past_the_memory_limit_are_refused(corpus, monkeypatch):
    node = corpus_map(corpus, 20.0)
    monkeypatch.setenv("PROBDB_MEMORY", "1KB")
    with pytest.raises(LimitError, match="within the radius"):
        run_totals([node], corpus)
