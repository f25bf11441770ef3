"""`A // B versus C` against possible worlds and against its formulas, on synthetic studies."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import special, stats

import probdb
from tests.planner.evidence.sides import CHOICE, add_side

STUDIES = 60
STRATA = np.minimum(np.arange(STUDIES) // 18, 2) + 9 * (np.arange(STUDIES) < 3)  # one has three studies
RULE = "ans(i, j, k, PROB) :- A(i, s) // B(j, s) & Pick(s) versus C(k, s)"


@pytest.fixture
def db():
    with probdb.connect() as database:
        database.add_table("Everyone", pa.table({"s": np.arange(STUDIES)}))
        database.add_table("Stratum", pa.table({"s": np.arange(STUDIES), "g": STRATA}))
        yield database


def events(rng, is_sure):
    """A common event, a rare one, and one in no study."""
    chances = rng.random((3, STUDIES)) * (rng.random((3, STUDIES)) < [[0.9], [0.25], [0]])
    return rng.random(chances.shape) < chances if is_sure else chances


def z_score(a, b, c, strata):
    score = variance = third = 0
    for g in set(strata):
        x, y, z = (each[strata == g] for each in (a, b, c))
        if not (y.any() and z.any()):
            continue
        d, w = y - (y + z) * y.sum() / (y + z).sum(), y**2 + z**2
        n, deviations = w.sum() ** 2 / (w**2).sum(), x - np.average(x, weights=w)
        if n > 1.5:
            score += x @ d
            variance += max(np.average(deviations**2, weights=w), x.var()) * (d**2).sum() * n / (n - 1)
        if n > 2.5:
            third += np.average(deviations**3, weights=w) * (d**3).sum() * n**2 / (n - 1) / (n - 2)
    if not variance:
        return 0
    u = score * third / variance**2
    return score / np.sqrt(variance) * (np.sqrt(2 * ((1 + u) * np.log1p(u) - u)) / u if u > 1e-9 else 1)


def one_test(a, b, c, strata):
    chances, sizes = [a @ v / v.sum() for v in (b, c)], [v.sum() ** 2 / (v @ v) for v in (b, c)]
    observed = np.array([[p * n, (1 - p) * n] for p, n in zip(chances, sizes, strict=True)])
    expected = stats.contingency.expected_freq(observed)
    dispersion, z = a.var() / (a.mean() * (1 - a.mean())), z_score(a, b, c, strata)
    with np.errstate(divide="ignore"):
        size = max(1, max(1 / (1 / table).sum() for table in (observed, expected)) / dispersion)
    return {
        "prob": chances[0],
        "count_both": a @ b,
        "count_given": b.sum(),
        "count_event": a @ (b + c),
        "count_total": (b + c).sum(),
        "prob_otherwise": chances[1],
        "lrt": 2 * special.xlogy(observed, observed / expected).sum(),
        "dispersion": dispersion,
        "z_score": z,
        "p_value": stats.chi2.sf(z**2, 1),
        "log10_jab": np.log10(np.exp(z**2 * (size - 1) / (2 * size)) / np.sqrt(size)),
    }


@pytest.mark.parametrize(
    ("seed", "sure"), list(enumerate(itertools.product([True, False], repeat=3))), ids=str
)
def test_each_column_has_its_formula(db, seed, sure):
    rng = np.random.default_rng(seed)
    sides = [events(rng, is_sure) for is_sure in sure]
    for name, chances in zip("ABC", sides, strict=True):
        add_side(db, name, chances)
    setting, strata = ((".use(strata = 'Stratum')", STRATA), ("", 0 * STRATA))[seed in (0, 6)]
    found = db.query(f"{setting}\n{CHOICE}{RULE}", evidence=True).to_pandas()
    wanted = pd.DataFrame(
        {"i": i, "j": j, "k": k, **one_test(1.0 * a, 1.0 * b, 1.0 * c, strata)}
        for (i, a), (j, b), (k, c) in itertools.product(*map(enumerate, sides))
        if b.any() and c.any() and a @ (1.0 * b + c)
    )
    wanted["q_value"] = stats.false_discovery_control(wanted.p_value)
    found = found.sort_values(list("ijk"), ignore_index=True)[wanted.columns]
    assert len(wanted) >= 6
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-6, atol=1e-9, check_dtype=False)


def random_formula(rng, depth=2):
    """Its text, and its truth in each of the 16 worlds of a study's three coins and one that all share."""
    if not depth or rng.random() < 0.2:
        coin, negated = rng.integers(4), rng.random() < 0.3
        return "~" * negated + ("Shared()" if coin == 3 else f"X({coin}, s)"), (
            np.arange(16) >> coin & 1
        ) ^ negated
    (one, first), (other, second) = (random_formula(rng, depth - 1) for _ in range(2))
    return (
        (f"({one} & {other})", first & second)
        if rng.random() < 0.5
        else (f"({one} | {other})", first | second)
    )


@pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
@pytest.mark.parametrize("seed", range(12))
def test_both_probabilities_are_those_of_the_possible_worlds(db, seed):
    rng = np.random.default_rng(seed)
    chances = np.vstack([rng.random((3, STUDIES)) * (rng.random((3, STUDIES)) < 0.7), np.full(STUDIES, 0.3)])
    add_side(db, "X", chances[:3])
    tosses = (np.arange(16)[:, None] >> np.arange(4) & 1)[..., None]
    worlds = np.where(tosses, chances, 1 - chances).prod(axis=1).mean(axis=1)
    (left, a), (first, b), (second, c) = (random_formula(rng) for _ in range(3))
    program = f"""0.3 :: Shared()  {CHOICE}
        ans(PROB, PROB_OTHERWISE) :- Everyone(s) & {left}
            // {first} & Pick(s) versus Everyone(s) & {second}"""
    if not (b.any() and c.any()):
        with pytest.raises(probdb.Error, match="no study meets the condition"):
            db.query(program)
        return
    wanted = [worlds @ (a & given) / (worlds @ given) for given in (b, c)]
    np.testing.assert_allclose(db.query(program).to_pandas(), np.reshape(wanted * any(wanted), (-1, 2)))


def test_a_condition_does_not_differ_from_itself(db):
    rng = np.random.default_rng(0)
    add_side(db, "A", events(rng, True))
    add_side(db, "B", events(rng, False))
    rule = "ans(i, j, PROB, Z_SCORE, LOG10_JAB) :- A(i, s) // B(j, s) & Pick(s) versus B(j, s)"
    found = db.query(CHOICE + rule).to_pandas()
    assert len(found) == 4 and not found.z_score.any() and not found.log10_jab.any()


@pytest.mark.parametrize(("first", "second", "side"), [(2, 0, "before"), (0, 2, "after")])
def test_an_empty_side_is_named(db, first, second, side):
    add_side(db, "A", events(np.random.default_rng(0), True))
    with pytest.raises(probdb.Error, match=f"no study meets the condition {side} versus") as caught:
        db.query(f"{CHOICE}ans(PROB) :- A(1, s) // A({first}, s) & Pick(s) versus A({second}, s)")
    assert caught.value.line == 2 and "both sides" in caught.value.hint


def test_a_later_rule_can_pick_its_rows(db):
    rng = np.random.default_rng(0)
    for name in "ABC":
        add_side(db, name, events(rng, name != "B"))
    tests = (
        f"{CHOICE}Second(k, s) :- C(k, s)\n{RULE.replace('PROB', 'PROB, Z_SCORE').replace('C(k', 'Second(k')}"
    )
    whole = db.query(tests).to_pandas().query("j == 0 and k == 1")
    picked = db.query(tests.replace("ans", "Tested") + "\nans(i, z) :- Tested(i, 0, 1, _, z)").to_pandas()
    np.testing.assert_allclose(sorted(picked.z), sorted(whole.z_score))
