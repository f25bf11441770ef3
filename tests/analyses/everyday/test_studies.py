import io
import shutil

import pandas as pd
import pytest

import probdb

WORLD = """
Study('a') Study('b') Study('c')
0.5 :: Has('x', 'a')  0.2 :: Has('x', 'b')  0.9 :: Has('x', 'c')  Has('y', 'b')
In('n', 'a')  0.5 :: In('n', 'b')  In('m', 'c')  In('m', 'b')
Asked(t, g, PROB) :- Has(t, s) // In(g, s) & SelectedStudy(s)
"""
SHARES = {"a": 0.5 / 0.6, "b": 0.1 / 0.6}


def shares(program, row, **options):
    db = probdb.connect(None)
    frame = db.studies(db.query(WORLD + program, **options), row).to_pandas()
    assert frame.share.is_monotonic_decreasing
    return dict(zip(frame.study, frame.share, strict=True))


@pytest.mark.parametrize(
    ("program", "row", "options"),
    [
        ("", {"t": "x", "g": "n"}, {"relation": "Asked"}),
        ("", {"t": "x", "g": "n"}, {"relation": "Asked", "evidence": True}),
        ("ans(t, 100 * p) :- Asked(t, 'n', p)", {"t": "x"}, {}),
        ("ans(upper(t), PROB) :- Has(t, s) // In($g, s) & SelectedStudy(s)", 0, {"params": {"g": "n"}}),
        ("ans(PROB) :- Has('x', s) & In('n', s) & SelectedStudy(s)", {}, {}),
    ],
)
def test_shares_are_each_studys_part_of_the_numerator(program, row, options):
    assert shares(program, row, **options) == pytest.approx(SHARES)


def test_a_weighted_choice_weighs_the_shares():
    program = "0.1 :~: Pick('a')  0.5 :~: Pick('b')  ans(PROB) :- Has('x', s) // In('n', s) & Pick(s)"
    assert shares(program, 0) == pytest.approx({"a": 0.5, "b": 0.5})


@pytest.mark.parametrize(
    ("program", "row", "message"),
    [
        ("ans(t, g, p) :- Asked(t, g, p)", {"t": "x"}, "Give g too"),
        ("ans(t, g, p) :- Asked(t, g, p)", {"t": "w"}, "no row with t = w"),
        ("ans(t, g, p) :- Asked(t, g, p)", {"u": "x"}, "no column 'u'"),
        ("ans(t, g, p) :- Asked(t, g, p)", 9, "no row 9"),
        ("ans(t, a - b) :- Asked(t, 'n', a) & Asked(t, 'm', b)", 0, "several probabilities"),
        ("ans(s) :- Study(s)", 0, "no PROB rule"),
        ("ans(t, PROB) :- Has(t, 'a')", 0, "one choice of a study"),
    ],
)
def test_rows_without_studies(program, row, message):
    with pytest.raises(probdb.Error, match=message):
        shares(program, row)


def test_the_command(cli):
    done = cli("studies", ":memory:", "-", "--relation", "Asked", "--row", "t=x", "--row", "g=n", input=WORLD)
    assert list(pd.read_csv(io.StringIO(done.stdout)).share) == pytest.approx(list(SHARES.values()))


def test_a_load_since_the_result_is_announced(folder, tmp_path):
    with probdb.connect(shutil.copytree(folder, tmp_path / "db")) as db:
        db.load_table([{"s": "a"}, {"s": "b"}], "S")
        result = db.query("Pick(s) :~: uniform :- S(s)  ans(PROB) :- S(s) & Pick(s)")
        db.load_table([{"s": "c"}], "Later")
        with pytest.warns(probdb.ProbdbWarning, match="has had a load"):
            assert len(db.studies(result)) == 2


def test_only_a_result_has_studies():
    with probdb.connect() as db, pytest.raises(probdb.Error, match="only the answer to a Datalog program"):
        db.studies("pain")
