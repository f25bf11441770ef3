"""The values of each built-in example of the workbench, against plain SQL or a closed form."""

import math

import numpy as np
import pytest

import probdb
from probdb.language import Untyped
from probdb.server.examples import suggestions

# A few voxels stand for a map. Each weight is a relation of a study `s`, its keys, and a probability `w`.
VOXELS = "(FROM voxels WHERE hash(x, y, z) % 400 = 0)"
REPORTED = f"""SELECT DISTINCT study AS s, v.x, v.y, v.z, 1 AS w FROM {VOXELS} v, reported_peaks p
    WHERE (v.x - p.x) ** 2 + (v.y - p.y) ** 2 + (v.z - p.z) ** 2 < 100"""
NEAR = """SELECT DISTINCT study AS s, 1 AS w FROM reported_peaks
    WHERE (x + 44) ** 2 + (y + 56) ** 2 + (z + 14) ** 2 < 100"""
TOPICS = "SELECT study AS s, topic, prob AS w FROM topic_loadings"
TOPIC = "SELECT study AS s, prob AS w FROM topic_loadings WHERE topic = $topic"
TERM = "SELECT study AS s, 1 AS w FROM term_weights WHERE term = $term AND weight >= 0.001"
IN_REGIONS = "FROM reported_peaks JOIN (FROM region_voxels WHERE strongest) USING (x, y, z)"
IN_NETWORK = f"SELECT study AS s, 1 AS w {IN_REGIONS} JOIN network_regions USING (region) WHERE network ="

# The event and the condition of each example that asks for a share of the studies.
SHARES = {
    "Map of a topic": (REPORTED, TOPIC),
    "Topics at a coordinate": (TOPICS, NEAR),
    "Reverse inference map": (TOPIC, REPORTED),
    "Regions of a topic": (f"SELECT DISTINCT study AS s, region, 1 AS w {IN_REGIONS}", TOPIC),
    "One network and not another": (TOPICS, f"{IN_NETWORK} $network EXCEPT {IN_NETWORK} $without"),
    "Map of a term": (REPORTED, TERM),
    "Coactivation with a coordinate": (REPORTED, NEAR),
    "Where peaks are reported": (REPORTED, "SELECT study AS s, 1 AS w FROM studies"),
}
OTHERS = ["Studies with the most peaks (SQL)", "Coins and conditions", "What a p-value can be worth (SQL)"]


@pytest.fixture(scope="module")
def db(demo_folder):
    with probdb.connect(demo_folder) as db:
        yield db


@pytest.fixture(scope="module")
def examples(db):
    return {example.title: example for example in suggestions(db)["examples"]}


def answer(db, example):
    if example.language == "sql":
        return db.sql(example.text).to_pandas()
    params = {name: Untyped(value) for name, value in example.params.items()}
    return db.query(example.text, params, evidence=example.evidence).to_pandas()


def test_no_example_goes_untested(examples):
    assert set(examples) == {*SHARES, *OTHERS}


@pytest.mark.parametrize("title", SHARES)
def test_shares_of_studies(db, examples, title):
    given = examples[title].params
    event, condition = (
        db.sql(sql, {name: given[name] for name in given if f"${name}" in sql}).to_pandas()
        for sql in SHARES[title]
    )
    keys = [name for name in (*event, *condition) if name not in ("s", "w")]
    pairs = event.merge(condition, on="s")
    both = pairs.assign(w=pairs.w_x * pairs.w_y).groupby(keys).w.sum()
    total = condition.groupby(keys).w.sum() if keys[0] in condition else condition.w.sum()
    expected = (both / total).dropna()
    found = answer(db, examples[title]).set_index(keys).prob
    assert len(expected) >= 5 and (keys == ["x", "y", "z"] or len(found) == len(expected))
    np.testing.assert_allclose(found.loc[expected.index], expected, rtol=1e-9)


def test_the_studies_with_the_most_peaks(db, examples):
    counts = db.sql("SELECT study FROM peaks").to_pandas().study.value_counts()
    found = answer(db, examples[OTHERS[0]])
    assert list(found.peaks) == list(counts[:100]) == list(counts[found.study])


def test_coins_and_conditions(db, examples):
    found, wet = answer(db, examples[OTHERS[1]]), 1 - 0.7 * 0.6
    assert dict(found.values) == pytest.approx({"rain": 0.3 / wet, "sprinkler": 0.4 / wet})


def test_what_a_p_value_can_be_worth(db, examples):
    found = answer(db, examples[OTHERS[2]]).sort_values("p", ascending=False)
    assert list(found.bayes_factor_bound) == pytest.approx([-1 / (math.e * p * math.log(p)) for p in found.p])
    assert list(found.grade) == ["none", "moderate", "strong", "very strong", "decisive"]
