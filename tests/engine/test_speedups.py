"""Each way of being quick gives the answer of the plain way."""

import shutil
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import probdb
from probdb import compilation
from probdb.answering.answer import answer
from probdb.engine import execution, resident
from probdb.engine.operators import products
from probdb.planner.optimize import products as planned_products
from probdb.planner.target import Target
from probdb.sql.functions import create_functions
from probdb.stats.false_discovery import q_values
from probdb.store import parquet
from probdb.voxels.matrix import VoxelMatrix
from tests.planner.targets import TARGETS

REPORTS = "Reports(r, s) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)\n"
MAP = "Map(t, x, y, z, PROB) :- VoxelReported(x, y, z, s) // TopicAssociation(t, s) & SelectedStudy(s)\n"
TESTED = "ans(x, y, z, PROB, LRT) :- VoxelReported(x, y, z, s) // SelectedStudy(s) & "


def assert_same(one, other):
    one, other = (result.to_arrow().to_pandas() for result in (one, other))
    assert len(one)
    keys = [name for name in one if name in "xyz" or one[name].dtype != float]
    one, other = (frame.sort_values(keys, ignore_index=True) for frame in (one, other))
    pd.testing.assert_frame_equal(one, other, rtol=1e-9, atol=1e-12)


@pytest.fixture(scope="module")
def warm(demo_folder):
    with probdb.connect(demo_folder) as db:
        yield db


@pytest.mark.parametrize(
    "program",
    [
        REPORTS + "ans(t, r, PROB, Q_VALUE) :- TopicAssociation(t, s) // Reports(r, s) & SelectedStudy(s)",
        "ans(t, r) :- Topic(t) & Region(r) & t < r",
        "ans(t) :- Topic(t) & t > 'no such topic'",
        "Name(n) :- Topic(n) | Region(n) | Network(n)\nans(min(n), max(n), count(n)) :- Name(n)",
        "Name(n) :- Topic(n) | Region(n)\nans(a, b) :- Name(a) & Name(b) & a <= b",
        "ans(t, upper(t), length(t), greatest(t, 'm')) :- Topic(t)",
        "Word(t) :- Topic(t)\nWord('new') :- Word('pain')\nans(t) :- Word(t)",
        "ans(n) :- Topic(n) & Network(n)",
        "ans(s, count(u)) :- PeakReported(x, y, z, s) & PeakReported(x, y, z, u) & s != u",
        "ans(s, count()) :- PeakReported(x, y, z, s) & Voxel(x, y, z)",
        "ans(s, count()) :- PeakReported(x, y, z, s) & Voxel(y, x, z)",
    ],
)
def test_coded_copies_answer_as_the_files_do(warm, demo_folder, program):
    with probdb.connect(demo_folder, resident=False) as cold:
        assert_same(warm.query(program), cold.query(program))


def test_coded_copies_follow_a_load(demo_folder, tmp_path):
    folder = shutil.copytree(demo_folder, tmp_path / "lit")
    foci = tmp_path / "foci.txt"
    foci.write_text("// Reference=MNI\n// Synthetic: added\n// Subjects=9\n2 4 6\n900 0 0\n")
    program = "ans(count(s), count()) :- PeakReported(_, _, _, s)"
    with probdb.connect(folder) as db:
        (before,) = db.query(program).to_arrow().to_pylist()
        probdb.connect(folder).load_corpus(foci, append=True)
        (after,) = db.query(program).to_arrow().to_pylist()
    assert [b - a for a, b in zip(before.values(), after.values(), strict=True)] == [1, 2]


def test_the_kept_counts_of_a_test_follow_the_question_and_a_load(demo_folder, tmp_path):
    folder = shutil.copytree(demo_folder, tmp_path / "lit")
    foci = tmp_path / "foci.txt"
    foci.write_text("// Reference=MNI\n// Synthetic: added\n// Subjects=9\n2 4 6\n40 0 0\n")
    program = "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) // TopicAssociation($t, s) & SelectedStudy(s)"

    def check(db, topic, use=""):
        ask = partial(db.query, use + program, {"t": topic}, evidence=True)
        found, plain = ask().to_arrow(), ask(without_rules="corpus_counts").to_arrow()
        for name in ("x", "y", "z", "count_event", "count_total", "z_score"):
            np.testing.assert_allclose(found[name], plain[name], rtol=1e-9, atol=1e-9)

    with probdb.connect(folder) as db:
        assert "CorpusCounts" in db.explain(program, {"t": "pain"}, evidence=True)
        check(db, "pain")
        check(db, "rest")
        check(db, "rest", ".use(radius = 6)\n")
        with pytest.warns(probdb.ProbdbWarning):
            probdb.connect(folder).load_corpus(foci, append=True)
        check(db, "rest")


@pytest.mark.parametrize(
    "program",
    [
        MAP + "ans(x, y, z, p) :- Map('pain', x, y, z, p)",
        MAP + "Kept('pain') Kept('rest')\nans(t, max(p)) :- Kept(t) & Map(t, _, _, _, p)",
        REPORTS + "Size(r, count(s)) :- Reports(r, s)\nans(a, b) :- Size('left_motor', a) & Size(_, b)",
        REPORTS + "ans(s) :- Reports('left_motor', s) & ~exists(r; Reports(r, s) & r in ('left_insula'))",
        "Q(t, PROB, Q_VALUE) :- TopicAssociation(t, s) // TermAssociation('heat', s) & SelectedStudy(s)\n"
        "ans('rest', q) :- Q('rest', _, q)",
    ],
)
def test_pushing_constants_down_changes_no_answer(warm, program):
    with warm.session() as session:
        plain = answer(
            session, compilation.Question(program), Target(without=frozenset({"pushdown_constants"}))
        )
    assert_same(warm.query(program), plain)


def test_a_constant_reaches_the_kernel(warm, monkeypatch):
    counts = []
    maps = VoxelMatrix.maps
    monkeypatch.setattr(VoxelMatrix, "maps", lambda self, rows: counts.append(len(rows)) or maps(self, rows))
    assert len(warm.query(MAP + "ans(x, y, z, p) :- Map('pain', x, y, z, p)"))
    assert counts == [1]


@pytest.mark.parametrize(
    ("rule", "is_indexed"),
    [
        ("ans(r, s) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)", True),
        ("ans(s) :- RegionVoxel('left_fusiform', x, y, z) & PeakReported(x, y, z, s)", True),
        (
            "ans(n, count(s)) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z) & NetworkRegion(n, r)",
            True,
        ),
        ("ans(r, count()) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)", False),
        ("ans(r, s) :- PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z) & x < 0", False),
        ("ans(r, s) :- PeakReported(-x, y, z, s) & RegionVoxel(r, x, y, z)", False),
        ("ans(r, s) :- PeakReported(x, z, y, s) & RegionVoxel(r, x, y, z)", False),
    ],
)
def test_the_join_index_is_the_join(warm, rule, is_indexed):
    assert_same(warm.query(rule), warm.query(rule, without_rules="join_index"))
    assert ("join_index, in ans: Which" in warm.explain(rule)) == is_indexed


def test_a_constant_never_hides_a_bad_probability():
    program = "W('a', 0.5) W('b', 7)\nR(x) :: w :- W(x, w)\nans(PROB) :- R('a')"
    with pytest.raises(probdb.Error, match=r"R\('b'\) gets 7") as caught:
        probdb.connect().query(program)
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("sides", "is_product"),
    [
        ("TopicAssociation(a, s) // Reports(b, s)", True),
        ("TopicAssociation(a, s) // TopicAssociation(b, s)", True),
        ("TopicAssociation(a, s) & a != b // TopicAssociation(b, s)", True),
        ("Topic(a) & ~TopicAssociation(a, s) // TopicAssociation(b, s)", True),
        ("Reports(a, s) // Reports(b, s) & TopicAssociation('pain', s)", False),
        ("Reports(a, s) // Reports(b, s)", True),
        ("TermAssociation(a, s) // Region(b) & ~Reports(b, s)", True),
        ("TopicAssociation(a, s) // studies(study: s, year: b) & b > 2015", True),
        ("TopicAssociation(a, s) & a < b // TopicAssociation(b, s)", False),
    ],
)
def test_a_matrix_product_is_the_join_and_sum(warm, monkeypatch, sides, is_product):
    question = compilation.Question(f"{REPORTS} ans(a, b, PROB) :- {sides} & SelectedStudy(s)")
    calls = []
    run = products.run_product
    monkeypatch.setattr(products, "run_product", lambda *arguments: calls.append(1) or run(*arguments))
    with warm.session() as session:
        assert_same(*(answer(session, question, TARGETS[kernels]) for kernels in ("always", "never")))
    assert calls or not is_product


@pytest.mark.parametrize("head", ["PROB", "PROB, COUNT_BOTH, Q_VALUE"])
@pytest.mark.parametrize(
    ("keys", "sides"),
    [
        ("t", "TopicAssociation(t, s) // Reports('left_fusiform', s)"),
        ("t, n", "TopicAssociation(t, s) // Touches(n, s) & ~exists(m; Touches(m, s) & m != n)"),
        ("n, t", "Touches(n, s) // TermAssociation(t, s)"),
        ("y, t", "TermWeight(t, s, w) & w > 0.02 // studies(study: s, year: y) & y > 2015"),
    ],
)
def test_a_kept_matrix_is_the_join_and_sum(demo_folder, monkeypatch, keys, sides, head):
    touches = "Touches(n, s) :: 0.6 :- Reports(r, s) & NetworkRegion(n, r)"
    program = f"{REPORTS} {touches} ans({keys}, {head}) :- {sides} & SelectedStudy(s)"
    kept, run = [], products.run_product
    monkeypatch.setattr(planned_products, "LEAST_KEPT_ROWS", 1)
    monkeypatch.setattr(
        products, "run_product", lambda node, on: kept.append(node.keeps_right) or run(node, on)
    )
    with probdb.connect(demo_folder) as db:
        first = db.query(program)
        for _ in range(2):
            kept.clear()
            assert_same(db.query(program), first)
            assert any(kept)


def test_one_selection_is_kept_apart_for_each_way_of_summing_it(demo_folder, monkeypatch):
    monkeypatch.setattr(planned_products, "LEAST_KEPT_ROWS", 1)
    monkeypatch.setattr(resident.Resident, "is_read_again", lambda *_: True)
    rules = f"{REPORTS} Modelled(r, a, b) :- Reports(r, a) & topics(model: b)\n"
    body = "topic_loadings(study: a, model: b, topic: c)"
    programs = [
        f"{rules} ans(b, c, r, count(a)) :- {body} & Reports(r, a)",
        f"{rules} ans(c, r, count(a, b)) :- {body} & Modelled(r, a, b)",
    ]
    with probdb.connect(demo_folder) as db, db.session() as session:
        for question in map(compilation.Question, programs):
            assert_same(*(answer(session, question, TARGETS[way]) for way in ("auto", "never")))


def test_q_values_of_a_map_are_those_of_sql():
    p = np.random.default_rng(0).choice(
        [np.nan, 0, 1, *np.geomspace(1e-300, 1, 400), *(1 - np.arange(99) * 3e-16)], 2000
    )
    connection = duckdb.connect()
    create_functions(connection)
    connection.execute("CREATE TABLE tests AS SELECT unnest(range(2000)) AS i, unnest(?) AS p", [p.tolist()])
    expected = connection.sql("SELECT q_value FROM fdr(tests, p) ORDER BY i").df().q_value
    np.testing.assert_allclose(q_values(p), expected, rtol=1e-14)


def test_a_short_stored_side_of_a_product_is_kept_from_its_second_use(demo_folder, monkeypatch):
    program = f"{REPORTS} ans(t, r, PROB) :- Reports(r, s) // TopicAssociation(t, s) & SelectedStudy(s)"
    kept, run = [], products.run_product
    monkeypatch.setattr(
        products, "run_product", lambda node, on: kept.append(node.keeps_right) or run(node, on)
    )
    with probdb.connect(demo_folder) as db, db.session() as session:
        found = [answer(session, compilation.Question(program), TARGETS["always"]) for _ in range(2)]
    assert kept == [False, True]
    assert_same(*found)


def test_listed_integers_have_64_bits_in_every_row():
    values = [1, -2, 2**31 - 1, 2**40, 2**62, -(2**63) + 1]
    facts = " ".join(f"A({value}, 2000000000)" for value in values)
    found = probdb.connect().query(f"{facts} ans(a, b + b) :- A(a, b) & a != 0").to_arrow()
    assert sorted(zip(*found.to_pydict().values(), strict=True)) == [(a, 4 * 10**9) for a in sorted(values)]


def test_rules_without_variables_take_few_statements(monkeypatch):
    statements, to_sql = [], execution.to_sql
    monkeypatch.setattr(
        execution, "to_sql", lambda tree, **how: statements.append(tree) or to_sql(tree, **how)
    )
    rules = [f"N{i + 1}() :: 0.9 :- N{i}()  N{i + 1}() :: 0.2 :- ~N{i}()" for i in range(30)]
    with probdb.connect(None) as db:
        answer = db.query(" ".join(["0.5 :: N0()", *rules, "ans(PROB) :- N30()"])).to_arrow()
    assert answer["prob"][0].as_py() == pytest.approx(2 / 3 - 0.7**30 / 6, rel=1e-12)
    assert len(statements) < 10


def test_duckdb_knows_how_long_an_arrow_table_is():
    """It would else take many maps for one row, and hash them all to join them with their few keys."""
    with parquet.connect() as connection:
        rows = parquet.as_query(connection, pa.table({"n": range(123)}))
        assert "123" in connection.sql(f"EXPLAIN {rows}").fetchall()[0][1]
