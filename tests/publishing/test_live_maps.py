"""A live map over stored edges, against its definition."""

import math
import shutil
from collections import defaultdict

import pytest
from click.testing import CliRunner

import probdb
from probdb.cli.publish import refresh
from tests.publishing.samples import assert_same, client, rows, write_foci

pytestmark = pytest.mark.long

MAP = "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s)"
SOFT = "About(s, k) :: w :- W(s, k, w)\n"
EDGES = "edges within 10 mm"


def weigh(db, values):
    table = [
        {"s": f"s{number % 12}", "k": "ab"[number // 12], "w": float(w)} for number, w in enumerate(values)
    ]
    db.load_table(table, "W", replace=True)
    return table


@pytest.fixture(scope="module")
def weighed(module_copy):
    with probdb.connect(module_copy) as db:
        weigh(db, [10.0 ** -(number**2 % 23) / 3 for number in range(20)] + [0, 1e-200, 1, 0.5])
        yield db


@pytest.mark.parametrize(
    "program",
    [
        MAP,
        ".use(radius = 6.5) " + MAP,
        "ans(x, y, z, count(s)) :- Voxel(x, y, z) & Near(x, y, z, s)\n"
        "Near(x, y, z, s) :- Voxel(x, y, z) & PeakReported(a, b, c, s) & EUCLIDEAN(x, y, z, a, b, c) <= 8",
        SOFT + "ans(k, x, y, z, PROB) :- VoxelReported(x, y, z, s) // About(s, k) & SelectedStudy(s)",
        SOFT + "ans(x, y, z, PROB) :- About(s, 'a') // VoxelReported(x, y, z, s) & SelectedStudy(s)",
        SOFT + "ans(x, y, z, PROB) :- About(s, 'b') & Voxel(x, y, z) & ~VoxelReported(x, y, z, s)"
        " & SelectedStudy(s)",
        "Seed(x, y, z) :- Voxel(x, y, z) & x == 2 & y == 0\n"
        "Seeded(s) :- Seed(x, y, z) & VoxelReported(x, y, z, s)\n"
        "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) // Seeded(s) & SelectedStudy(s)",
        "ans(x, y, z) :- VoxelReported(x, y, z, s) & W(s, 'a', w) & w > 0.1",
        "ans(x, y, z, sum(w), mean(w)) :- VoxelReported(x, y, z, s) & W(s, 'b', w)",
    ],
)
def test_a_live_map_equals_the_pure_sql_plan(weighed, program):
    weighed.publish(program, "m", live=True, replace=True)
    assert "edges " in weighed.store.snapshot().published["m"].query
    assert_same(client(weighed, "FROM m"), rows(weighed.query(program, pure_sql=True)))


@pytest.mark.parametrize(
    "values",
    [
        [1e300, 1e-300, 5e-324, 1, 1e-9, 3e150, 0, 0, 2**-40, 2**26 - 2**-20, 2**26, 7],
        [0.1, -0.1, 0.3, -0.3 + 1e-15, 1e12, -1e12, 1e-7, -3, 3, 1e-30, 0, -2.5],
        [math.inf, -math.inf, math.nan, 1, 2, 3, -4, 5, 6, 7, 8, 9],
    ],
)
def test_sums_keep_their_zeros_and_their_small_values(small, values):
    program = "ans(x, y, z, sum(w)) :- VoxelReported(x, y, z, s) & W(s, w)\n"
    program += "\n".join(
        f"W('s{number}', w) :- w == {_written(value)}" for number, value in enumerate(values)
    )
    small.publish(program, "m", live=True)
    assert EDGES in small.store.snapshot().tables
    near = defaultdict(list)
    for *voxel, study in rows(small.query("ans(x, y, z, s) :- VoxelReported(x, y, z, s)")):
        near[tuple(voxel)].append(values[int(study[1:])])
    add = math.fsum if all(map(math.isfinite, values)) else sum
    assert_same(client(small, "FROM m"), [(*voxel, add(terms)) for voxel, terms in near.items()])


def _written(value):
    return {"inf": "1.0 / 0.0", "-inf": "-1.0 / 0.0", "nan": "0.0 / 0.0"}.get(repr(value), repr(float(value)))


def test_evidence_columns(small):
    weigh(small, [number / 13 for number in range(12)])
    program = SOFT + "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) // About(s, 'a') & SelectedStudy(s)"
    small.publish(program, "m", live=True, evidence=True)
    expected = small.query(program, evidence=True, pure_sql=True)
    assert_same(client(small, "FROM m"), rows(expected), rel=1e-7, abs=1e-7)


@pytest.mark.parametrize("how", ["append", "replace"])
def test_a_load_remakes_the_edges_in_its_own_commit(small, tmp_path, how):
    small.publish(MAP, "m", live=True)
    number = small.store.snapshot().manifest.number
    small.load_corpus(write_foci(tmp_path / "more.csv", 2, "É"), space="MNI", **{how: True})
    assert small.store.snapshot().manifest.number == number + 1
    assert_same(client(small, "FROM m"), rows(small.query(MAP, pure_sql=True)))


def test_a_map_can_be_published_before_there_is_a_corpus(tmp_path):
    with probdb.connect(tmp_path / "db", create=True) as db:
        db.publish(".use(radius = 3) ans(x, y, z, count(s)) :- VoxelReported(x, y, z, s)", "m", live=True)
        assert client(db, "FROM m") == []
        db.load_corpus(write_foci(tmp_path / "foci.csv", 2), space="MNI")
        assert_same(client(db, "FROM m"), rows(db.query(db.published()[0].program)))


def test_the_edges_are_shared_and_go_with_the_last_map(small):
    small.publish(MAP, "one", live=True)
    edges = small.store.snapshot().tables[EDGES]
    small.publish(MAP, "two", live=True)
    small.drop("one")
    assert small.store.snapshot().tables[EDGES] == edges
    with pytest.raises(probdb.Error, match="maps in SQL read"):
        small.drop(EDGES)
    small.publish(MAP, "two", replace=True)
    assert EDGES not in small.store.snapshot().tables


def test_explain_reads_the_edges_only_while_they_are_stored(small):
    assert EDGES not in small.explain(MAP, sql=True)
    small.publish(MAP, "m", live=True)
    statement = small.explain(MAP, sql=True)
    assert EDGES in statement
    assert_same(client(small, statement), rows(small.query(MAP, pure_sql=True)))


@pytest.mark.parametrize(
    "program", [".use(radius = $r) " + MAP, MAP + " & VoxelReported(-x, y, z, s) & x < $r"]
)
def test_other_shapes_take_the_general_plan(small, program):
    small.publish(program, "m", live=True)
    assert_same(client(small, "FROM m(7)"), rows(small.query(program, {"r": 7})))


def test_a_slow_shape_on_a_large_corpus_gives_a_warning(demo_folder):
    from probdb.publishing.live import live_object
    from probdb.question import Question

    with (
        probdb.connect(demo_folder) as db,
        db.session() as session,
        pytest.warns(probdb.ProbdbWarning, match="slow"),
    ):
        live_object(session, Question(".use(radius = $r) " + MAP), "m")


def test_a_loaded_corpus_has_the_fast_form_and_an_older_one_gets_it_by_a_refresh(demo_folder, tmp_path):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        assert EDGES in db.explain(MAP, sql=True)
        with db.store.commit() as change:
            change.drop(EDGES)
        with pytest.warns(probdb.ProbdbWarning, match="probdb refresh"):
            assert EDGES not in db.explain(MAP, sql=True)
        assert CliRunner().invoke(refresh, [str(db.store.path)]).stderr.startswith("Added the index")
        some = MAP.replace("& Sel", "& TermAssociation('pain', s) & Sel")
        statement = db.explain(some, sql=True)
        assert EDGES in statement
        best = f"FROM ({statement}) WHERE x == 0"
        assert_same(client(db, best), rows(db.sql("FROM datalog($p) WHERE x == 0", {"p": some})))
