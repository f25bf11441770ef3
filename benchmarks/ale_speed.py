"""Time ALE. The last line of output is JSON with the seconds of one warm run and the peak memory.

`ale`, `mkda`, `subtraction` and `jackknife` do the work of NiMARE's workloads of those names on
finger_tapping_73.txt. `neurosynth` is a whole ALE of 3000 studies. `permutations` times 20 permutations
of a synthetic corpus of `--studies` studies with 35 foci each.
"""

import argparse
import json
import resource
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

import probdb
from probdb.analyses.ale.inputs.groups import group_of
from probdb.analyses.ale.methods.contrast import contrast
from probdb.analyses.ale.methods.estimation import correct, estimate
from probdb.analyses.ale.methods.robustness import contributions
from probdb.arrays.threads import in_threads
from probdb.data_loaders.sources import read_corpus
from probdb.stats.correction import Method
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import Mask, mask_of
from probdb.voxels.weighted.activation import Experiment, sigma_for
from probdb.voxels.weighted.relocation import Relocation

Job = Callable[[], object]


def mask_file(options: argparse.Namespace) -> Path:
    return options.data / "masks" / "mni152_2mm_brain.nii.gz"


def finger_tapping(options: argparse.Namespace) -> tuple[list[Experiment], Mask]:
    grid = Grid.from_image(mask_file(options))
    corpus = read_corpus([options.data / "gingerale" / "finger_tapping_73.txt"])
    return group_of(corpus, grid).experiments, mask_of(grid)


def warmed(job: Job) -> Job:
    job()
    return job


def ale(options: argparse.Namespace) -> Job:
    corpus = read_corpus([options.data / "gingerale" / "finger_tapping_73.txt"])
    return warmed(lambda: probdb.ale(corpus, mask=mask_file(options), permutations=options.permutations).maps)


def mkda(options: argparse.Namespace) -> Job:
    corpus = read_corpus([options.data / "gingerale" / "finger_tapping_73.txt"])
    chosen = {"mask": mask_file(options), "permutations": options.permutations, "kernel": "sphere"}
    return warmed(lambda: probdb.ale(corpus, **chosen).maps)


def subtraction(options: argparse.Namespace) -> Job:
    experiments, mask = finger_tapping(options)
    method = Method(permutations=options.permutations)
    return warmed(lambda: contrast(experiments[0::2], experiments[1::2], mask, method).ranking.findings())


def jackknife(options: argparse.Namespace) -> Job:
    fit = estimate(*finger_tapping(options), Method(permutations=options.permutations))
    return warmed(partial(contributions, fit, correct(fit).clusters))


def neurosynth(options: argparse.Namespace) -> Job:
    corpus = read_corpus([options.data / "neurosynth"])
    studies = corpus.studies[:3000]
    peaks = corpus.peaks.filter(pc.is_in(corpus.peaks["study"], studies["study"]))
    chosen = replace(corpus, studies=studies, peaks=peaks)

    def job() -> None:
        result = probdb.ale(chosen, fwhm=10, mask=mask_file(options), permutations=options.permutations)
        print(result.table("peaks").nlargest(8, "ale")[["x", "y", "z", "ale", "z_score", "log10_p"]])

    return job


def permutations(options: argparse.Namespace) -> Job:
    mask, random = mask_of(Grid.from_image(mask_file(options))), np.random.default_rng(0)
    sizes = random.integers(10, 40, options.studies)
    experiments = [Experiment("synthetic", np.zeros((35, 3)), sigma_for(size)) for size in sizes]
    # About three standard deviations above the mean bin, so that clusters form as they do at p < 0.001.
    mean = 35 * options.studies / mask.size * 1e5
    relocation = Relocation(experiments, mask, False)
    run = partial(relocation.maxima, threshold=int(mean + 3 * (350 * mean) ** 0.5))
    drawn = random.integers(mask.size, size=(20, relocation.foci))
    run(drawn[:1])
    return lambda: list(in_threads(run, drawn[:, None]))


WORKLOADS = {job.__name__: job for job in (ale, mkda, subtraction, jackknife, neurosynth, permutations)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--permutations", type=int, default=1000)
    parser.add_argument("--studies", type=int, default=14_400)
    options = parser.parse_args()
    job = WORKLOADS[options.workload](options)
    start = time.perf_counter()
    job()
    seconds = round(time.perf_counter() - start, 3)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"workload": options.workload, "seconds": seconds, "peak_rss_mb": memory}))


if __name__ == "__main__":
    main()
