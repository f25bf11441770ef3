"""How often each correction finds a cluster in data that have none.

Every null data set keeps the sample sizes and numbers of foci of finger_tapping_73.txt.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.stats import binomtest

from probdb.analyses.ale.contrast import contrast, correct_difference
from probdb.analyses.ale.estimation import correct, estimate
from probdb.analyses.ale.groups import group_of
from probdb.data_loaders.sources import read_corpus
from probdb.stats.correction import Correction, Method
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import Mask, mask_of
from probdb.voxels.weighted.activation import Experiment

# (1 + b) / (1 + permutations) is valid for any number of permutations, and 199 make 5% attainable exactly.
ALE_PERMUTATIONS = 199
CONTRAST_PERMUTATIONS = 1000


def false_findings(real: list[Experiment], mask: Mask, seed: int) -> Iterator[tuple[str, str, bool]]:
    random, voxels = np.random.default_rng([seed, 2**32]), mask.grid.coordinates()
    scattered = [replace(one, foci=random.choice(voxels, len(one.foci))) for one in real]
    fit = estimate(scattered, mask, Method(permutations=ALE_PERMUTATIONS, seed=seed))
    for correction in get_args(Correction):
        finding = correct(replace(fit, method=replace(fit.method, correction=correction)))
        yield "ALE, random foci", correction, bool(finding.clusters)

    order = random.permutation(len(real))
    method = Method(permutations=CONTRAST_PERMUTATIONS, seed=seed)
    for design, experiments, size in (
        ("contrast, random foci, 37 against 36", [scattered[index] for index in order], 37),
        ("contrast, real experiments split at random, 20 against 53", [real[index] for index in order], 20),
    ):
        difference = contrast(experiments[:size], experiments[size:], mask, method)
        for correction in get_args(Correction):
            findings = correct_difference(replace(difference, method=replace(method, correction=correction)))
            yield design, correction, any(finding.clusters for finding in findings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--sets", type=int, default=200)
    arguments = parser.parse_args()
    grid = Grid.from_image(arguments.data / "masks" / "mni152_2mm_brain.nii.gz")
    corpus = read_corpus([arguments.data / "gingerale" / "finger_tapping_73.txt"])
    real, mask = group_of(corpus, grid, fwhm=None, sample_size=None, pool=False).experiments, mask_of(grid)

    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(arguments.sets):
        for design, correction, found in false_findings(real, mask, seed):
            counts[design, correction] += found
    for (design, correction), count in counts.items():
        interval = [round(end, 3) for end in binomtest(count, arguments.sets).proportion_ci()]
        row = {"design": design, "correction": correction, "rate": count / arguments.sets, "ci95": interval}
        print(json.dumps(row))


if __name__ == "__main__":
    main()
