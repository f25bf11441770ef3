"""A small synthetic literature, and plain reruns of a program on the subsamples that a seed draws."""

import math
import warnings

import nibabel as nib
import numpy as np
import pandas as pd

from probdb.answering.answer import answer
from probdb.answering.subsamples.options import Sampling
from probdb.api.database import Database
from probdb.compilation import Question
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.planner.targets import TARGETS

STUDIES = [f"s{number:02}" for number in range(48)]
UNIFORM = "Pick(s) :~: uniform :- Drawn(s)\n"
WEIGHTED = "Sum(sum(w)) :- Size(s, w) & Drawn(s)\nPick(s) :~: 0.9 * w / t :- Size(s, w) & Drawn(s) & Sum(t)\n"
BALLS = """
Near(x, y, z, s) :- Focus(a, b, c, s) & Voxel(x, y, z) & d == EUCLIDEAN(x, y, z, a, b, c) & d < 5
Soft(x, y, z, s) :: max(exp(-d / 4)) :- Focus(a, b, c, s) & Voxel(x, y, z)
    & d == EUCLIDEAN(x, y, z, a, b, c) & d < 5
"""


def literature(shuffle=0):
    """Every study has a loading on each topic. One study alone reports the region 'rare'."""
    rng = np.random.default_rng(1)
    db = Database(Store.memory(Grid.from_image(nib.Nifti1Image(np.ones((6, 5, 4)), np.diag([2.0, 2, 2, 1])))))
    loadings = rng.dirichlet(np.ones(3), len(STUDIES))
    reports = [
        (region, study)
        for study, loading in zip(STUDIES, loadings, strict=True)
        for region, chance in zip("abcd", (loading[0] > 0.3, loading[1] ** 0.5, 0.5, 0.6), strict=True)
        if rng.random() < chance
    ]
    foci = [(*map(float, 2 * rng.integers(-2, 7, 3)), study) for study in STUDIES for _ in range(2)]
    tables = {
        "Loading": (
            "t s p",
            [(f"t{t}", s, p) for s, row in zip(STUDIES, loadings, strict=True) for t, p in enumerate(row)],
        ),
        "Reports": ("r s", [*reports, ("rare", STUDIES[3]), ("c", STUDIES[3])]),
        "Focus": ("x y z s", foci),
        "Size": ("s w", [(study, int(rng.integers(5, 50))) for study in STUDIES]),
        "Band": ("s g", [(study, min(number // 15, 3)) for number, study in enumerate(STUDIES)]),
        "Everyone": ("s", [(study,) for study in STUDIES]),
    }
    for name, (columns, rows) in tables.items():
        frame = pd.DataFrame(rows, columns=columns.split()).sample(frac=1, random_state=shuffle)
        db.add_table(name, frame, probability="p" if name == "Loading" else None)
    return db


def run(db, program, sampling=None, *, studies=None, evidence=False, kernels="always"):
    db.add_table("Drawn", pd.DataFrame({"s": studies or STUDIES}))
    with db.session() as session:
        question = Question(program, evidence=evidence, **(vars(sampling) if sampling else {}))
        return answer(session, question, TARGETS[kernels]).to_arrow().to_pandas()


def subsamples_of(sampling):
    lots = np.random.default_rng(sampling.seed).random((sampling.subsamples, len(STUDIES)))
    return [[STUDIES[s] for s in np.argsort(row)[: round(sampling.fraction * len(STUDIES))]] for row in lots]


def reruns(db, program, sampling, keys, **options):
    """For each subsample, a mapping from a row's keys to the row."""
    frames = (run(db, program, studies=studies, **options) for studies in subsamples_of(sampling))
    return [{tuple(row[key] for key in keys): row for row in frame.to_dict("records")} for frame in frames]


def assert_interval(result, column, values, sampling=Sampling(2), limits=(None, None)):  # noqa: B008
    """`values[row][draw]` is NaN where the subsample doesn't count."""
    assert len(result)
    with warnings.catch_warnings(action="ignore"):  # about rows for which none counts
        mean, bounds = np.nanmean(values, axis=1), np.nanpercentile(values, [2.5, 97.5], axis=1)
    scale = math.sqrt(sampling.fraction / (1 - sampling.fraction))
    wanted = [mean, *np.clip(mean + scale * (bounds - mean), *limits)]
    for suffix, expected in zip(("mean", "low", "high"), wanted, strict=True):
        np.testing.assert_allclose(result[f"{column}_{suffix}"], expected, rtol=1e-8, atol=1e-11)


def keys_of(result, keys):
    return [tuple(row[key] for key in keys) for row in result.to_dict("records")]
