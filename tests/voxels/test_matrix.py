import numpy as np
import pyarrow as pa
import pytest

from probdb.data_loaders.synthetic import Size, synthetic_corpus
from probdb.engine.operators.geometry import Geometry
from probdb.errors import LimitError
from probdb.loading.corpus import store_corpus
from probdb.store import Store
from probdb.store.study_matrix import study_matrix
from tests.voxels.cases import Runner, box, random_grid, random_spheres, sphere_values


@pytest.mark.parametrize("seed", range(40))
def test_both_products_and_the_rows_equal_their_definition(seed):
    rng = np.random.default_rng(seed)
    runner = Runner(random_grid(rng))
    geometry, factors = Geometry(runner), []
    expected = np.ones((6, geometry.mask.size))
    for _ in range(rng.integers(1, 3)):
        spheres, positive = random_spheres(rng, runner, rng.random() < 0.4), bool(rng.random() < 0.6)
        values = [pair[not positive] for _, pair in sorted(sphere_values(spheres, runner).items())]
        groups = rng.integers(len(values), size=len(expected))
        expected *= np.array(values)[groups]
        factors.append((spheres, groups, positive))
    matrix = geometry.matrix(*factors)
    weights, images = rng.normal(size=(3, len(expected))), rng.normal(size=(geometry.mask.size, 2))
    rows, voxels = np.array([4, 0, 4]), np.flatnonzero(rng.random(geometry.mask.size) < 0.3)

    assert matrix.shape == expected.shape
    for found, wanted in (
        (matrix.dense(), expected),
        (matrix.dense(rows, voxels), expected[rows][:, voxels]),
        (weights @ matrix, weights @ expected),
        (weights[0] @ matrix, weights[0] @ expected),
        (matrix @ images, expected @ images),
        (matrix @ images[:, 0], expected @ images[:, 0]),
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-10, strict=True)


@pytest.mark.parametrize(("seed", "draws", "functions"), [(0, 1, 4), (1, 11, 6), (2, 40, 1)])
def test_many_counts_and_their_tables_equal_their_definition(seed, draws, functions):
    rng = np.random.default_rng(seed)
    runner = Runner(random_grid(rng))
    spheres = random_spheres(rng, runner, False)
    groups = rng.integers(len(sphere_values(spheres, runner)), size=30)
    matrix = Geometry(runner).matrix((spheres, groups, True))
    cells = matrix.dense().astype(int)
    for largest in (2, 5000):  # only the sums of the first fit the narrow lanes
        weights = rng.integers(-largest, largest, (draws, len(groups)))
        np.testing.assert_array_equal(weights @ matrix, weights @ cells)

    vectors = [
        (rows, rng.random((draws, len(rows))) < 0.6) for rows in np.split(rng.permutation(30), [4, 19])
    ]
    tables = [rng.normal(size=(draws, len(rows) + 1, functions)) for rows, _ in vectors]
    wanted = sum(
        np.take_along_axis(table, (weights @ cells[rows])[..., None], axis=1)
        for (rows, weights), table in zip(vectors, tables, strict=True)
    )
    assert cells.any()
    np.testing.assert_array_equal(matrix.looked_up(vectors, tables), wanted.transpose(2, 0, 1))


@pytest.mark.filterwarnings("ignore::probdb.errors.ProbdbWarning")
def test_the_matrix_of_a_database_has_a_row_for_each_name(tmp_path, monkeypatch):
    store = Store.create(tmp_path / "db", grid := box((8, 8, 8), 6.0))
    corpus = synthetic_corpus(Size(studies=20, peaks=400, topics=12, terms=60), 0)
    store_corpus(store, corpus)
    names = [*corpus.studies["study"].to_pylist()[::-1], "without peaks"]
    matrix = study_matrix(store.snapshot(), pa.chunked_array([names]), 14)

    expected = np.zeros(matrix.shape, np.uint8)
    for peak in corpus.peaks.to_pylist():
        centre = grid.snap([peak[axis] for axis in "xyz"])
        expected[names.index(peak["study"])] |= np.linalg.norm(grid.coordinates() - centre, axis=1) < 14
    assert expected.any()
    np.testing.assert_array_equal(matrix.dense(dtype=np.uint8), expected, strict=True)
    monkeypatch.setenv("PROBDB_MEMORY", "10KB")
    with pytest.raises(LimitError, match="21 studies at 512 voxels"):
        matrix.dense()
