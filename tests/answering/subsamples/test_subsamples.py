"""Options, refusals, seeds and limits."""

import io
import time

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from probdb.answering.subsamples.options import Sampling
from probdb.cli import application
from probdb.errors import Error, LimitError
from probdb.stats.subsampling import Subsamples, Tails
from tests.answering.subsamples.reruns import BALLS, UNIFORM, literature, run

TABLE = UNIFORM + "ans(r, t, PROB) :- Reports(r, s) // Loading(t, s) & Pick(s)"
MAP = UNIFORM + BALLS + "ans(x, y, z, PROB) :- Near(x, y, z, s) // Loading('t0', s) & Pick(s)"
EVERYONE = "\nDrawn(s) :- Everyone(s)"


def in_order(result):
    return result.sort_values(list(result)[:-4], ignore_index=True)


@pytest.mark.parametrize("program", [TABLE, MAP], ids=["table", "map"])
def test_a_seed_fixes_the_result(db, monkeypatch, program):
    first = in_order(run(db, program, Sampling(40, seed=5)))
    assert not np.allclose(first.prob_low, in_order(run(db, program, Sampling(40, seed=6))).prob_low)
    monkeypatch.setenv("PROBDB_THREADS", "1")
    monkeypatch.setattr("probdb.answering.draws.evaluation.LARGEST_BLOCK", 8)
    with literature(shuffle=1) as other:
        second = in_order(run(other, program, Sampling(40, seed=5), kernels="never"))
    pd.testing.assert_frame_equal(first, second, rtol=1e-9)


def test_cells_keep_their_order_through_long_statements(db, each_route):
    db.add_table("Level", pd.DataFrame({"n": np.arange(4000)}))
    program = (
        UNIFORM + "P(r, PROB) :- Reports(r, s) & Pick(s)\nans(r, n, v) :- P(r, p) & Level(n) & v == n + p"
    )
    first, second = map(in_order, each_route(lambda: run(db, program, Sampling(16))))
    pd.testing.assert_frame_equal(first, second, rtol=1e-12)


@pytest.mark.parametrize("fraction", [0.25, 0.5, 0.8])
def test_the_interval_is_as_wide_as_the_binomial_one(db, fraction):
    db.add_table("Many", pd.DataFrame({"s": np.arange(2000)}))
    program = "Pick(s) :~: uniform :- Many(s)\nans(PROB) :- Pick(s) & s < 600"
    (row,) = db.query(program, subsamples=2000, fraction=fraction).to_arrow().to_pylist()
    assert row["prob_mean"] == pytest.approx(0.3, abs=0.002)
    assert row["prob_high"] - row["prob_low"] == pytest.approx(2 * 1.96 * (0.3 * 0.7 / 2000) ** 0.5, rel=0.08)


@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty")
@pytest.mark.parametrize(("subsamples", "block"), [(2, 2), (41, 8), (81, 100), (1000, 64)])
def test_tails_give_the_percentiles_of_all_values(monkeypatch, subsamples, block):
    rng = np.random.default_rng(subsamples)
    values = rng.normal(size=(subsamples, 200)).round(2)
    values[rng.random(values.shape) < np.linspace(-1, 1.05, 200)] = np.nan
    kept = Tails(200, subsamples)
    for start in range(0, subsamples, block):
        kept.add(values[start : start + block])
    wanted = [np.nanmean(values, axis=0), *np.nanpercentile(values, [2.5, 97.5], axis=0)]
    np.testing.assert_allclose(kept.summary(), wanted, atol=1e-12)


def test_terms_of_many_rare_keys_give_each_key_its_own_sums(db):
    """So few of the pairs of a key and a study have a term that their matrix is sparse."""
    db.add_table("Many", pd.DataFrame({"s": np.arange(2000)}))
    program = "Pick(s) :~: uniform :- Many(s)\nans(k, PROB) :- Pick(s) & k == floor(s / 2)"
    result = db.query(program, subsamples=8).to_pandas().sort_values("k")
    (has,) = Subsamples(2000, 1000, 8, seed=0).blocks(8)
    np.testing.assert_allclose(result.prob_mean, has.reshape(8, 1000, 2).sum(axis=2).mean(axis=0) / 1000)


@pytest.mark.filterwarnings("ignore:.*matches no")
@pytest.mark.parametrize(
    "event", ["Reports(r, s) & r == 'none'", "Near(x, y, z, s) & Loading(r, s) & r == 'none'"]
)
def test_an_empty_result_has_the_columns(db, event):
    result = run(db, f"{UNIFORM}{BALLS}ans(r, PROB) :- {event} // Pick(s)", Sampling(4), evidence=True)
    assert result.empty and {"prob_mean", "prob_low", "prob_high", "share_significant"} <= set(result)


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("ans(t, PROB) :- Loading(t, 's01')", "ans rests on none"),
        ("ans(s) :- Drawn(s)", "ans rests on none"),
        (
            "Other(s) :~: uniform :- Reports('a', s)\nans(PROB) :- Pick(s) & Other(u) & s < u",
            r"several \(Other, Pick\)",
        ),
        (
            "R(r) :- Pick(s) & Reports(r, s)\nR(q) :- R(r) & Reports(r, s) & Reports(q, s)\n"
            "ans(r, PROB) :- R(r)",
            "Pick is counted in a lineage",
        ),
        ("P(r, PROB) :- Reports(r, s) & Pick(s)\nans(r) :- P(r, p) & p > 0.1", "add nothing"),
        ("P(r, PROB) :- Reports(r, s) & Pick(s)\nans(p) :- P(_, p)", "can't be matched"),
        (
            "P(r, PROB) :- Reports(r, s) & Pick(s)\nTop(max(p)) :- P(_, p)\n"
            "ans(p) :- P(_, p) & Top(most) & p >= most - 0.05",
            "can't be matched",
        ),
    ],
)
def test_a_result_that_has_no_subsamples_is_refused(db, program, words):
    with pytest.raises(Error, match=words):
        run(db, UNIFORM + program, Sampling(60))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fraction": 0.5}, "fraction has no effect without subsamples"),
        ({"seed": 0}, "seed has no effect without subsamples"),
        *(({"subsamples": bad}, "whole number of at least 2") for bad in (0, 1, -3, 2.5, True, "9")),
        *(({"subsamples": 9, "fraction": bad}, "above 0 and below 1") for bad in (0, 1, 50, np.nan, "half")),
        ({"subsamples": 9, "seed": -1}, "seed must be a whole number"),
        ({"subsamples": 9, "fraction": 0.001}, "takes 0 of the 48"),
        ({"subsamples": 9, "fraction": 0.999}, "takes 48 of the 48"),
    ],
)
def test_bad_options_are_refused(db, options, words):
    with pytest.raises(Error, match=words):
        db.query(TABLE + EVERYONE, **options)


def test_too_many_subsamples_are_refused_before_any_work(db):
    with pytest.raises(LimitError, match="1,000,000,000 subsamples are more than the limit of 100,000"):
        db.query("not even a program", subsamples=10**9)


def test_percentiles_that_would_not_fit_are_refused(db, monkeypatch):
    monkeypatch.setenv("PROBDB_MEMORY", "300MB")
    db.add_table("Level", pd.DataFrame({"n": np.arange(4000)}))
    program = "ans(r, n, PROB) :- Reports(r, s) & Level(n) & Pick(s)"
    with pytest.raises(LimitError, match="the percentiles of 20,000 rows"):
        db.query(UNIFORM + program + EVERYONE, subsamples=100_000)


def test_the_time_limit_holds_between_blocks(db, monkeypatch):
    clock, add = time.monotonic, Tails.add

    def slowly(self, values):
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 10_000)
        add(self, values)

    monkeypatch.setattr(Tails, "add", slowly)
    with pytest.raises(LimitError, match="limit"):
        db.query(TABLE + EVERYONE, subsamples=1000)


def test_the_provenance_records_the_options(db):
    provenance = db.query(TABLE + EVERYONE, subsamples=np.int64(4), seed=7).provenance
    assert [provenance[name] for name in ("subsamples", "fraction", "seed")] == [4, 0.5, 7]
    assert "subsamples" not in db.query(TABLE + EVERYONE).provenance


def test_the_command_line_has_the_options(db):
    program = (
        " ".join(f"N({n})" for n in range(20)) + " Pick(n) :~: uniform :- N(n)\nans(PROB) :- Pick(n) & n < 7"
    )
    options = ["--subsamples", "30", "--fraction", "0.4", "--seed", "2"]
    done = CliRunner().invoke(
        application, ["run", ":memory:", "-", *options], input=program, catch_exceptions=False
    )
    wanted = db.query(program, subsamples=30, fraction=0.4, seed=2).to_pandas()
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(done.stdout), sep=None, engine="python"), wanted)
