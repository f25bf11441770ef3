"""How often each correction finds a cluster in data that have none, and how often it finds a planted one.

Prints a Markdown row for each design. Arguments after the data folder pick groups of designs.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

import nibabel as nib
import numpy as np
from scipy.cluster.hierarchy import fclusterdata

from probdb.analyses.ale.explanations import explained
from probdb.analyses.ale.inputs.groups import foci_by_study, group_of
from probdb.analyses.ale.methods.contrast import contrast, subsample_size
from probdb.analyses.ale.methods.covariate import dependence
from probdb.analyses.ale.methods.estimation import Estimate, correct, estimate
from probdb.analyses.ale.methods.literature import Literature
from probdb.analyses.ale.methods.ranking import Ranking
from probdb.analyses.ale.methods.robustness import foci_inside
from probdb.data_loaders.sources import read_corpus
from probdb.stats.correction import Correction, Finding, Method
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import Mask, mask_of
from probdb.voxels.weighted.activation import FWHM_PER_SIGMA, Experiment

# (1 + b) / (1 + permutations) is valid for any number of permutations, and 99 make 5% attainable exactly.
ALE_PERMUTATIONS = 99
CONTRAST_PERMUTATIONS = 2000
SIGMA = 10 / FWHM_PER_SIGMA
PLACE = np.array([-44.0, -60.0, 24.0])
CORRECTIONS = get_args(Correction)

Outcomes = Iterator[tuple[str, dict[str, bool]]]


@dataclass(frozen=True)
class Data:
    folder: Path
    fine: bool

    @cached_property
    def brain(self) -> Mask:
        return mask_of(Grid.from_image(self.folder / "masks" / "mni152_2mm_brain.nii.gz"))

    @cached_property
    def mask(self) -> Mask:
        """Unless `fine`, every other voxel of the brain, which is several times as quick."""
        image = nib.load(self.folder / "masks" / "mni152_2mm_brain.nii.gz")
        return self.brain if self.fine else mask_of(Grid.from_image(image.slicer[::2, ::2, ::2]))

    @cached_property
    def tapping(self) -> list[Experiment]:
        corpus = read_corpus([self.folder / "gingerale" / "finger_tapping_73.txt"])
        return group_of(corpus, self.mask.grid).experiments

    @cached_property
    def reports(self) -> np.ndarray:
        """Which finger-tapping experiments have a focus in each of their clusters."""
        clusters = correct(estimate(self.tapping, self.brain, Method())).clusters
        return foci_inside(self.tapping, clusters, self.brain) > 0

    @cached_property
    def neurosynth(self) -> list[np.ndarray]:
        return list(foci_by_study(read_corpus([self.folder / "neurosynth"])).values())

    @cached_property
    def literature(self) -> Literature:
        return Literature(self.neurosynth, self.mask, False)


@dataclass(frozen=True)
class Trial:
    """One data set. If it is `planted`, only a cluster with a voxel within 8 mm of PLACE counts."""

    data: Data
    seed: int
    planted: bool

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 2**32])

    def plant(self, experiments: list[Experiment], chances: object) -> list[Experiment]:
        """With its chance, one focus of an experiment moves to PLACE, give or take 4 mm on each axis."""
        moved = (self.random.random(len(experiments)) < chances) & self.planted
        return [
            replace(one, foci=np.vstack([one.foci[1:], self.random.normal(PLACE, 4)])) if moves else one
            for one, moves in zip(experiments, moved, strict=True)
        ]

    def ale(self, experiments: list[Experiment], literature: Literature | None = None) -> Estimate:
        return estimate(
            experiments, self.data.mask, Method(permutations=ALE_PERMUTATIONS, seed=self.seed), literature
        )

    def outcomes(self, test: Estimate | Ranking) -> dict[str, bool]:
        def found(findings: list[Finding]) -> bool:
            places = [
                test.mask.grid.coordinates()[one.voxels] for finding in findings for one in finding.clusters
            ]
            return any(not self.planted or np.linalg.norm(own - PLACE, axis=1).min() < 8 for own in places)

        tests = {name: replace(test, method=replace(test.method, correction=name)) for name in CORRECTIONS}
        return {
            name: found(own.findings() if isinstance(own, Ranking) else [correct(own)])
            for name, own in tests.items()
        }


def uniform(trial: Trial) -> Outcomes:
    random, voxels, real = trial.random, trial.data.mask.grid.coordinates(), trial.data.tapping
    scattered = [replace(one, foci=random.choice(voxels, len(one.foci))) for one in real]
    yield (
        "Uniform null, 73 experiments of scattered foci",
        trial.outcomes(trial.ale(trial.plant(scattered, 0.1))),
    )
    spheres = [replace(one, radius=10) for one in trial.plant(scattered, 0.1)]
    yield "The same as MKDA", trial.outcomes(trial.ale(spheres))


def large(trial: Trial) -> Outcomes:
    """Real studies, in which each clump of foci, at most 16 mm across, moves to a random voxel as a whole."""
    random, voxels, experiments = trial.random, trial.data.mask.grid.coordinates(), []
    for index in random.choice(len(trial.data.neurosynth), 400, replace=False):
        foci = trial.data.neurosynth[index]
        clumps = (
            fclusterdata(foci, 16, "distance", method="complete") - 1 if len(foci) > 1 else np.zeros(1, int)
        )
        anchors = foci[np.unique(clumps, return_index=True)[1]]
        experiments.append(
            Experiment("", foci + (random.choice(voxels, len(anchors)) - anchors)[clumps], SIGMA)
        )
    fit = trial.ale(trial.plant(experiments, 0.08))
    yield "Uniform null, 400 studies of scattered clumps", trial.outcomes(fit)
    yield "Of these, with a raised threshold", {"cluster-size": fit.permuted_threshold > fit.threshold}


def literature(trial: Trial) -> Outcomes:
    """Studies with many peaks are likelier to be picked, as they are by any seed."""
    studies = trial.data.neurosynth
    peaks = np.array([len(foci) for foci in studies])
    for size, chance in ((25, 0.4), (300, 0.1)):
        picked = trial.random.choice(len(studies), size, replace=False, p=peaks / peaks.sum())
        experiments = trial.plant([Experiment("", studies[index], SIGMA) for index in picked], chance)
        yield (
            f"Literature null, {size} Neurosynth studies",
            trial.outcomes(trial.ale(experiments, trial.data.literature)),
        )


def comparisons(trial: Trial) -> Outcomes:
    """The 20 real experiments with the highest random number are a group, and have a code."""
    real, mask = trial.data.tapping, trial.data.mask
    method, logs = (
        Method(permutations=CONTRAST_PERMUTATIONS, seed=trial.seed),
        np.log([len(one.foci) for one in real]),
    )
    for r, words in ((0, "at random"), (0.5, "going with the number of foci")):
        values = r * (logs - logs.mean()) / logs.std() + np.sqrt(1 - r**2) * trial.random.normal(
            size=len(real)
        )
        ranks = values.argsort().argsort()
        is_high = ranks >= len(real) - 20
        experiments = trial.plant(real, 0.6 * is_high)
        groups = [
            [one for one, high in zip(experiments, is_high, strict=True) if high == side]
            for side in (True, False)
        ]
        for name, size in (
            ("Contrast without strata", None),
            ("Contrast, balanced or not", subsample_size(20)),
        ):
            yield (
                f"{name}, groups {words}",
                trial.outcomes(contrast(*groups, mask, method, size, bool(size)).ranking),
            )
        yield f"Covariate {words}", trial.outcomes(dependence(experiments, values, mask, method).ranking)

        reports = trial.data.reports.copy()
        if trial.planted:
            reports[-1] = trial.random.random(len(real)) < np.where(is_high, 0.7, 0.15)
        sites = trial.random.choice(list("abc"), len(real)).tolist()
        codes = [
            {"code": [str(high)], "number": [value], "site": [site]}
            for high, value, site in zip(is_high, values.tolist(), sites, strict=True)
        ]
        table = explained(real, codes, reports, replace(method, permutations=999))
        found = {cluster for cluster, p in zip(table["cluster"], table["p_fwe"], strict=True) if p <= 0.05}
        yield (
            f"Explanations, codes {words}",
            {"voxel": len(reports) in found if trial.planted else bool(found)},
        )


DESIGNS: dict[str, Callable[[Trial], Outcomes]] = {
    design.__name__: design for design in (uniform, large, literature, comparisons)
}


def rates(
    design: Callable[[Trial], Outcomes], data: Data, sets: int, planted: bool
) -> dict[tuple[str, str], float]:
    counts: Counter[tuple[str, str]] = Counter()
    for seed in range(sets):
        for name, outcomes in design(Trial(data, seed, planted)):
            for correction, found in outcomes.items():
                counts[name, correction] += found
    return {key: count / sets for key, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("designs", nargs="*", default=list(DESIGNS), help=", ".join(DESIGNS))
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--planted-sets", type=int, default=40)
    parser.add_argument("--fine", action="store_true", help="voxels of 2 mm, not 4 mm")
    arguments = parser.parse_args()
    data = Data(arguments.data, arguments.fine)
    print(f"| Error (power) | {' | '.join(CORRECTIONS)} |")
    for design in map(DESIGNS.__getitem__, arguments.designs):
        errors, power = (
            rates(design, data, arguments.sets, False),
            rates(design, data, arguments.planted_sets, True),
        )
        for name in dict.fromkeys(name for name, _ in errors):
            keys = [(name, correction) for correction in CORRECTIONS]
            cells = [f"{errors[key]:.1%} ({power[key]:.0%})" if key in errors else "" for key in keys]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
