"""Corrected p-values against plain reruns of a program, in which the tables of its condition are permuted."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, stats

from probdb.answering.answer import answer
from probdb.answering.draws import evaluation
from probdb.answering.permutations import sums
from probdb.question import Question
from probdb.stats.deviates import score_z
from probdb.stats.resampling import ShufflesWithin
from tests.answering.subsamples.reruns import BALLS, STUDIES, literature
from tests.planner.targets import TARGETS

pytestmark = pytest.mark.long

COUNT, SEED, CLUSTER_P = 9, 3, 0.15
RULES = f"""{BALLS}
Pick(s) :~: uniform :- Everyone(s)
Topic(t, s) :: p :- Moved(o, s) & Weight(t, o, p)
Some(s) :- Moved(o, s) & Weight('t0', o, p) & p > 0.3
Common(r, PROB) :- Reports(r, s) & Pick(s)
"""
STRATA = ".use(strata = 'Band')"
CASES = {
    "table": (STRATA, "r, t", "Reports(r, s) // Topic(t, s)"),
    "event with fewer keys": (STRATA, "t", "Reports('c', s) // Topic(t, s)"),
    "likelihood ratio": ("", "r, t", "Reports(r, s) // Topic(t, s)"),
    "the paper's test": (".use(dispersion = false)", "r", "Reports(r, s) // Some(s)"),
    "no keys": ("", "", "Reports('c', s) // Some(s)"),
    "reads an estimate": (STRATA, "r", "Reports(r, s) & exists(p; Common(r, p) & p > 0.45) // Some(s)"),
    "map": (STRATA, "x, y, z", "Near(x, y, z, s) // Some(s)"),
    "many maps": (STRATA, "t, x, y, z", "Near(x, y, z, s) // Topic(t, s)"),
    "reverse map": ("", "x, y, z", "Topic('t1', s) // Near(x, y, z, s)"),
    "part of a weighted map": (STRATA, "x, y, z", "Soft(x, y, z, s) & x > 3 // Some(s)"),
    "voxels on both sides": (STRATA, "x, y, z", "Near(x, y, z, s) // Some(s) & Voxel(x, y, z) & y < 5"),
}


@pytest.fixture(scope="module")
def db():
    with literature() as database:
        loadings = database.query("ans(t, s, PROB) :- Loading(t, s)").to_pandas()
        database.add_table("Weight", loadings)
        yield database


def run(db, program, order=None, kernels="always", **options):
    """Study i gets the condition of study `order[i]`."""
    origins = STUDIES if order is None else [STUDIES[place] for place in order]
    db.add_table("Moved", pd.DataFrame({"o": origins, "s": STUDIES}))
    with db.session() as session:
        return answer(session, Question(program, **options), TARGETS[kernels])


def cluster_sizes(frame):
    """For each row, the size of its cluster."""
    sizes = np.zeros(len(frame))
    for rows in frame.groupby(frame.get("t", frame.x * 0)).indices.values():
        voxels = tuple((frame[list("xyz")].to_numpy()[rows] / 2).astype(int).T)
        for sign in (1, -1):
            volume = np.zeros((6, 5, 4), bool)
            volume[voxels] = sign * frame.z_score.to_numpy()[rows] > stats.norm.isf(CLUSTER_P)
            labels = ndimage.label(volume)[0][voxels]
            sizes[rows] += np.bincount(labels)[labels] * (labels > 0)
    return sizes


def p_of(observed, maxima):
    return (1 + (np.array(maxima) >= np.asarray(observed)[:, None] - 1e-9).sum(axis=1)) / (1 + COUNT)


@pytest.mark.parametrize("name", CASES)
def test_p_values_are_those_of_reruns(db, name):
    setting, keys, sides = CASES[name]
    program = f"{setting} ans({keys}{', ' * bool(keys)}PROB, Z_SCORE) :- {sides} & Pick(s) {RULES}"
    strata = np.minimum(np.arange(len(STUDIES)) // 15, 3) * (setting == STRATA)
    (orders,) = ShufflesWithin(strata, COUNT, SEED).blocks(COUNT)
    if name == "reverse map":  # the tables that are moved are those of its event
        orders = np.argsort(orders, axis=1)
    reruns = [run(db, program, order).to_pandas() for order in orders]
    options = {
        "permutations": COUNT,
        "seed": SEED,
        "alpha": 0.2,
        "cluster_p": CLUSTER_P if "x" in keys else None,
    }
    for kernels in ("always", "never"):
        found = run(db, program, kernels=kernels, **options).to_pandas()
        maxima = [frame.z_score.abs().max() for frame in reruns]
        np.testing.assert_allclose(found.p_fwe, p_of(found.z_score.abs(), maxima))
        if "x" in keys:
            sizes, largest = cluster_sizes(found), [cluster_sizes(frame).max() for frame in reruns]
            np.testing.assert_allclose(found.cluster_p_fwe, p_of(sizes, largest))
            assert ((found.cluster > 0) == (sizes > 0)).all()
            assert found.cluster[sizes.argmax()] == 1


def test_only_positive_associations_count_if_asked_and_chance_is_told(db):
    program = f"ans(r, t, PROB, Z_SCORE) :- Reports(r, s) // Topic(t, s) & Pick(s) {RULES}"
    (orders,) = ShufflesWithin(np.zeros(len(STUDIES), int), COUNT, 0).blocks(COUNT)
    reruns = [run(db, program, order).to_pandas().z_score for order in orders]
    result = run(db, program, permutations=COUNT, alpha=0.2, positive_only=True)
    found = result.to_pandas()
    np.testing.assert_allclose(found.p_fwe, p_of(found.z_score, [max(z.max(), 0) for z in reruns]))
    observed, *counts = ((z > stats.norm.isf(0.1)).sum() for z in (found.z_score, *reruns))
    assert result.notes()[-1].replace("row ", "rows ") == (
        f"{observed} tests have z > 1.28 (one-sided p < 0.1, uncorrected); permuted conditions give "
        f"{np.median(counts):.0f} such rows at the median, and {max(counts)} in 1 of 20."
    )


def test_a_plain_map_comes_straight_from_the_kernel(db, monkeypatch):
    monkeypatch.delattr(sums, "Evaluation")
    program = f"ans(x, y, z, PROB, Z_SCORE) :- Near(x, y, z, s) // Some(s) & Pick(s) {RULES}"
    assert run(db, program, permutations=40).to_pandas().p_fwe.nunique() > 2


def test_threads_and_blocks_change_nothing(db, monkeypatch):
    program = f"{STRATA} ans(t, x, y, z, PROB, Z_SCORE) :- Near(x, y, z, s) // Topic(t, s) & Pick(s) {RULES}"
    options = {"permutations": 40, "cluster_p": 0.1, "correction": "cluster-mass"}
    first = run(db, program, **options).to_pandas()
    assert first.cluster_p_fwe.nunique() > 2
    monkeypatch.setenv("PROBDB_THREADS", "3")
    monkeypatch.setattr(evaluation, "LARGEST_BLOCK", 3)
    pd.testing.assert_frame_equal(run(db, program, **options).to_pandas(), first)
    assert not run(db, program, **options, seed=1).to_pandas().p_fwe.equals(first.p_fwe)


@pytest.mark.parametrize("sets", [True, False])
def test_versus_moves_the_contrast_within_the_union(db, sets):
    """The scores are worked out here as the manual gives them, with all studies in one stratum."""
    program = f"""Of(t, s) {":- Weight(t, s, p) & p > 0.35" if sets else ":: p :- Weight(t, s, p)"}
        ans(r, PROB, Z_SCORE) :- Reports(r, s) // Of('t0', s) & Pick(s) versus Of('t1', s) {RULES}"""
    found = run(db, program, permutations=COUNT, seed=SEED, alpha=0.2).to_pandas()
    reports, weights = (db.sql(f"FROM {name}").to_pandas() for name in ("Reports", "Weight"))
    a = pd.crosstab(reports.r, reports.s).reindex(index=found.r, columns=STUDIES, fill_value=0).to_numpy() > 0
    b, c, _ = weights.pivot(index="t", columns="s", values="prob").to_numpy()
    b, c = (1.0 * (b > 0.35), 1.0 * (c > 0.35)) if sets else (b, c)
    d, w = b - (b + c) * b.sum() / (b + c).sum(), b**2 + c**2
    p, n = a @ w / w.sum(), w.sum() ** 2 / (w**2).sum()
    v = np.maximum(p * (1 - p), a.var(axis=1)) * (d**2).sum() * n / (n - 1)
    k = p * (1 - p) * (1 - 2 * p) * (d**3).sum() * n**2 / (n - 1) / (n - 2)
    (orders,) = ShufflesWithin(np.zeros(len(STUDIES), int), COUNT, SEED).blocks(COUNT)
    drawn = np.zeros(orders.shape)
    drawn[:, w > 0] = d[w > 0][np.argsort(orders[:, w > 0], axis=1)]
    observed, *permuted = (np.vectorize(score_z)(a @ each, v, k) for each in (d, *drawn))
    np.testing.assert_allclose(found.z_score, observed)
    np.testing.assert_allclose(found.p_fwe, p_of(abs(observed), np.abs(permuted).max(axis=1)))
