"""Subsamples against plain reruns of the program on the same studies."""

import numpy as np
import pytest

from probdb.answering.subsamples.options import Sampling
from tests.answering.subsamples.reruns import BALLS, UNIFORM, WEIGHTED, assert_interval, keys_of, reruns, run

pytestmark = pytest.mark.long

SAMPLING = Sampling(5, seed=3)
COMMON = (
    "Common(r, s) :- Reports(r, s) & r != 'rare'\nP(t, r, PROB) :- Loading(t, s) // Common(r, s) & Pick(s)\n"
)
MAP = BALLS + "M(t, x, y, z, PROB) :- Near(x, y, z, s) // Loading(t, s) & Pick(s)\n"

# No condition is ever empty in these, so a row that a rerun lacks is 0. Each has its keys and its number.
PROGRAMS = {
    "marginals": ("ans(r, t) :- Reports(r, s) & Loading(t, s) & Pick(s)", "r t", "prob"),
    "no_keys": ("ans(PROB) :- ~exists(s; Pick(s) & Reports('a', s) & Loading('t0', s))", "", "prob"),
    "by_study": ("ans(s, PROB) :- Pick(s) & Loading('t0', s)", "s", "prob"),
    "rare_event": ("ans(r, t, PROB) :- Reports(r, s) // Loading(t, s) & Pick(s)", "r t", "prob"),
    "expression_in_head": (
        COMMON + "ans(upper(r), PROB) :- Loading('t1', s) // Common(r, s) & Pick(s)",
        "0",
        "prob",
    ),
    "difference": (COMMON + "ans(t, d) :- P(t, 'a', p) & P(t, 'b', q) & d == ln(p) - ln(q)", "t", "d"),
    "filter": (COMMON + "ans(t, r, p) :- P(t, r, p) & p > 0.33", "t r", "p"),
    "union": (COMMON + "ans(t, 1, p) :- P(t, 'a', p)\nans(t, 2, 1 - p) :- P(t, 'b', p)", "t 1", "p"),
    "negation": (COMMON + "High(t) :- P(t, _, p) & p > 0.47\nans(t, p) :- P(t, 'c', p) & ~High(t)", "t", "p"),
    "median": (COMMON + "ans(t, median(p)) :- P(t, _, p)", "t", 1),
    "count_of_none": (COMMON + "N(count()) :- P(_, _, p) & p > 0.46\nans(m) :- N(n) & m == n + 1", "", "m"),
    "largest": (COMMON + "Top(r, max(p)) :- P(_, r, p)\nans(t, r, p) :- P(t, r, p) & Top(r, p)", "t r", "p"),
    "coins_from_estimates": (
        COMMON + "Likes(t, r) :: p :- P(t, r, p)\nans(r, PROB) :- Likes(t, r)",
        "r",
        "prob",
    ),
    "second_query": (
        COMMON + "Best(t, r) :- P(t, r, p) & p > 0.33\n"
        "ans(t, PROB) :- Best(t, r) & Reports(r, s) & Loading(t, s) & Pick(s)",
        "t",
        "prob",
    ),
    "recursion": (
        COMMON + "Link(t, r) :- P(t, r, p) & p > 0.34\nLink(r, t) :- Link(t, r)\n"
        "Reach('t0')\nReach(b) :- Reach(a) & Link(a, b)\nans(count(a)) :- Reach(a)",
        "",
        0,
    ),
    "lineage_of_estimates": (
        COMMON + "E(t, r) :: p :- P(t, r, p)\nT(t) :: p :- P(t, 'a', p)\nR(r) :: p :- P('t0', r, p)\n"
        "ans(PROB) :- T(t) & E(t, r) & R(r)",
        "",
        "prob",
    ),
    "maps": (MAP + "ans(t, x, y, z, p) :- M(t, x, y, z, p)", "t x y z", "p"),
    "soft_map": (
        BALLS + "ans(x, y, z, PROB) :- Soft(x, y, z, s) // Reports('a', s) & Pick(s)",
        "x y z",
        "prob",
    ),
    "map_of_cases": (
        BALLS + "ans(x, y, z, PROB) :- Voxel(x, y, z) & (Near(x, y, z, s) | Loading('t1', s))"
        " // Reports('a', s) & Pick(s)",
        "x y z",
        "prob",
    ),
    "map_within_a_keyed_choice": (
        BALLS + "Any(k; r) :~: 0.3 :- Band('s01', k) & Reports(r, _) & r in ('a', 'b')\n"
        "ans(k, x, y, z, PROB) :- Any(k, r) & Reports(r, s) & Near(x, y, z, s) & Pick(s)",
        "k x y z",
        "prob",
    ),
    "versus": (
        "V(r, PROB, Z_SCORE) :- Reports(r, s) // Loading('t0', s) & Pick(s) versus Loading('t1', s)\n"
        "ans(r, z) :- V(r, _, z) & r != 'rare'",
        "r",
        "z",
    ),
    "versus_map": (
        BALLS + "V(x, y, z, PROB, PROB_OTHERWISE) :- Near(x, y, z, s) // Reports('a', s) & Pick(s)"
        " versus Loading('t1', s)\nans(x, y, z, d) :- V(x, y, z, p, q) & d == p - q",
        "x y z",
        "d",
    ),
    "overlap_with_estimates": (
        MAP + "High(t, x, y, z) :- M(t, x, y, z, p) & p > 0.15\n"
        "ans(t, s, count(x, y, z)) :- High(t, x, y, z) & Near(x, y, z, s)",
        "t s",
        2,
    ),
    "nearest_to_estimates": (
        MAP + "High(t, x, y, z) :- M(t, x, y, z, p) & p > 0.15\n"
        "ans(t, s, min(d)) :- High(t, x, y, z) & Focus(a, b, c, s) & d == EUCLIDEAN(x, y, z, a, b, c)",
        "t s",
        2,
    ),
    "sum_over_map": (MAP + "ans(t, sum(p)) :- M(t, x, y, z, p)", "t", 1),
    "map_from_estimates": (
        BALLS + COMMON + "Best(r) :- P('t0', r, p) & p > 0.34\n"
        "ans(x, y, z, PROB) :- Near(x, y, z, s) & Best(r) & Reports(r, s) & Pick(s)",
        "x y z",
        "prob",
    ),
}
WITH_WEIGHTS = ("no_keys", "rare_event", "second_query", "soft_map", "map_within_a_keyed_choice")


@pytest.mark.parametrize(
    ("choice", "name"),
    [*((UNIFORM, name) for name in PROGRAMS), *((WEIGHTED, name) for name in WITH_WEIGHTS)],
    ids=[*PROGRAMS, *(f"weighted_{name}" for name in WITH_WEIGHTS)],
)
def test_a_result_matches_its_reruns(db, each_route, choice, name):
    program, keys, number = PROGRAMS[name]
    plain = run(db, program := choice + program)
    keys = [plain.columns[int(key)] if key.isdigit() else key for key in keys.split()]
    number = plain.columns[number] if isinstance(number, int) else number
    again = reruns(db, program, SAMPLING, keys)
    for result in each_route(lambda: run(db, program, SAMPLING)):
        assert list(result) == [*plain, f"{number}_mean", f"{number}_low", f"{number}_high"]
        assert sorted(keys_of(result, keys)) == sorted(keys_of(plain, keys))
        values = [
            [rows[key][number] if key in rows else 0 for rows in again] for key in keys_of(result, keys)
        ]
        assert np.ptp(values, axis=1).max() > 0
        assert_interval(result, number, values)


@pytest.mark.parametrize("fraction", [0.2, 0.85])
def test_other_fractions_are_scaled_to_95_percent(db, fraction):
    sampling, program = Sampling(6, fraction), UNIFORM + PROGRAMS["rare_event"][0]
    again, result = reruns(db, program, sampling, "rt"), run(db, program, sampling)
    values = [[rows[key]["prob"] if key in rows else 0 for rows in again] for key in keys_of(result, "rt")]
    assert_interval(result, "prob", values, sampling, limits=(0, 1))


@pytest.mark.parametrize(
    ("rule", "condition", "keys"),
    [
        ("ans(r, q, PROB) :- Reports(q, s) // Reports(r, s) & Pick(s)", "Reports(r, s)", "r"),
        ("ans(x, y, z, PROB) :- Reports('a', s) // Near(x, y, z, s) & Pick(s)", "Near(x, y, z, s)", "xyz"),
    ],
    ids=["table", "map"],
)
def test_a_subsample_with_an_empty_condition_does_not_count(db, each_route, rule, condition, keys):
    program = UNIFORM + BALLS + rule
    possible = reruns(db, f"{UNIFORM}{BALLS}ans({', '.join(keys)}) :- {condition} & Drawn(s)", SAMPLING, keys)
    for result in each_route(lambda: run(db, program, SAMPLING)):
        names = list(result)[:-4]
        pairs = list(zip(reruns(db, program, SAMPLING, names), possible, strict=True))
        values = np.array(
            [
                [
                    rows[key]["prob"] if key in rows else 0 if key[: len(keys)] in some else np.nan
                    for rows, some in pairs
                ]
                for key in keys_of(result, names)
            ]
        )
        assert np.isnan(values).any() and (values == 0).any()
        assert_interval(result, "prob", values)


def test_a_probability_of_0_enters_a_difference_and_an_empty_condition_does_not(db, each_route):
    rules = UNIFORM + "P(q, r, PROB) :- Reports(q, s) // Reports(r, s) & Pick(s)\n"
    again = reruns(db, rules + "ans(q, r, p) :- P(q, r, p)", SAMPLING, "qr")

    def probability(rows, q, r):
        return rows[q, r]["p"] if (q, r) in rows else 0 if (r, r) in rows else np.nan

    program = rules + "ans(r, delta) :- P('rare', r, a) & P('c', r, b) & delta == a - b"
    for result in each_route(lambda: run(db, program, SAMPLING)):
        values = [
            [probability(rows, "rare", r) - probability(rows, "c", r) for rows in again] for r in result.r
        ]
        assert np.isnan(values).any() and any(("rare", "c") not in rows for rows in again)
        assert_interval(result, "delta", values)


@pytest.mark.parametrize("setting", ["", ".use(strata = 'Band')"])
@pytest.mark.parametrize(
    ("head", "event"), [("r, t", "Reports(r, s)"), ("x, y, z, t", "Near(x, y, z, s)")], ids=["table", "maps"]
)
def test_each_subsample_has_its_own_false_discovery_rate(db, each_route, monkeypatch, setting, head, event):
    monkeypatch.setattr("probdb.answering.subsamples.intervals.SIGNIFICANCE", level := 0.9)
    rule = f"ans({head}, PROB, Q_VALUE) :- {event} // Loading(t, s) & Pick(s)"
    program, keys = f"{setting}\n{UNIFORM}{BALLS}{rule}", head.split(", ")
    again = reruns(db, program, SAMPLING, keys)
    for result in each_route(lambda: run(db, program, SAMPLING)):
        rows = keys_of(result, keys)
        q = np.array([[each[key]["q_value"] if key in each else np.nan for each in again] for key in rows])
        assert np.isnan(q).any()
        assert_interval(result, "q_value", q)
        assert_interval(
            result, "prob", [[each[k]["prob"] if k in each else 0 for each in again] for k in rows]
        )
        np.testing.assert_allclose(result.share_significant, (q < level).mean(axis=1))


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("x, y, z, t", "Loading(t, s) // Near(x, y, z, s)"),
        ("r, t", "Reports(r, s) // Loading(t, s)"),
    ],
    ids=["reverse", "table"],
)
def test_strata_are_added_up_without_their_rows(db, monkeypatch, head, body):
    program = f".use(strata = 'Band')\n{UNIFORM}{BALLS}ans({head}, PROB, Z_SCORE) :- {body} & Pick(s)"
    again = reruns(db, program, SAMPLING, keys := head.split(", "))
    monkeypatch.setattr("probdb.answering.draws.by_draw.ByDraw.dense", None)
    for kernels in ("always", "never"):
        result = run(db, program, SAMPLING, kernels=kernels)
        z = [[each[k]["z_score"] if k in each else np.nan for each in again] for k in keys_of(result, keys)]
        assert_interval(result, "z_score", z)


@pytest.mark.parametrize(
    ("rules", "evidence", "added"),
    [
        ("ans(r, t, PROB) :- {}", True, ["prob", "prob_otherwise"]),
        ("ans(r, t, PROB, Z_SCORE, GRADE) :- {}", False, ["prob", "z_score"]),
        ("T(r, t, PROB, Q_VALUE) :- {}\nans(r, t, q) :- T(r, t, _, q) & q < 0.05", False, ["q"]),
    ],
)
def test_share_significant(db, rules, evidence, added):
    body = "Reports(r, s) // Loading(t, s) & Pick(s)"
    again = reruns(db, f"{UNIFORM}ans(r, t, PROB, Q_VALUE) :- {body}", SAMPLING, "rt")
    plain, result = (
        run(db, UNIFORM + rules.format(body), each, evidence=evidence) for each in (None, SAMPLING)
    )
    intervals = [f"{name}_{suffix}" for name in added for suffix in ("mean", "low", "high")]
    assert list(result) == [*plain, *intervals, "share_significant"]
    shares = [
        np.mean([k in rows and rows[k]["q_value"] < 0.05 for rows in again]) for k in keys_of(result, "rt")
    ]
    assert any(shares)
    np.testing.assert_allclose(result.share_significant, shares)
