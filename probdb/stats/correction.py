"""From a map of p-values to the clusters that survive a correction for multiple comparisons."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probdb.arrays.types import Floats
from probdb.errors import Error, LimitError
from probdb.question import whole_number
from probdb.voxels.clusters import Cluster, find_clusters
from probdb.voxels.geometry.mask import Mask

Correction = Literal["cluster-size", "cluster-mass", "voxel", "fdr"]
MAX_PERMUTATIONS = 1_000_000


@dataclass(frozen=True)
class Method:
    correction: Correction = "cluster-size"
    alpha: float = 0.05
    cluster_p: float = 0.001
    permutations: int = 1000
    seed: int = 0
    union: bool = False

    def __post_init__(self) -> None:
        if self.correction not in get_args(Correction):
            choices = ", ".join(get_args(Correction))
            raise Error(f"there is no correction {self.correction!r}", hint=f"Choose one of {choices}.")
        for name, level in (("alpha", self.alpha), ("the cluster-forming p", self.cluster_p)):
            if not (isinstance(level, Real) and 0 < level < 1):
                raise Error(f"{name} is {level!r}, but must lie between 0 and 1")
        whole_number("the seed", self.seed, 0)
        whole_number("the number of permutations", self.permutations, 1)
        if self.permutations > MAX_PERMUTATIONS:
            raise LimitError(f"{self.permutations:,} permutations pass the limit of {MAX_PERMUTATIONS:,}")
        if 1 / (1 + self.permutations) > self.alpha and self.correction != "fdr":
            raise Error(
                f"{self.permutations} permutations can't give a p-value of {self.alpha:g} or less",
                hint=f"Use at least {np.ceil(1 / self.alpha - 1):.0f}, and 1000 or more for a publication.",
            )

    @property
    def by_cluster(self) -> bool:
        return self.correction.startswith("cluster")


@dataclass(frozen=True, eq=False)
class Maxima:
    """For each permutation: the largest cluster size (voxels), cluster mass and voxel statistic."""

    size: Floats
    mass: Floats
    voxel: Floats


@dataclass(frozen=True, eq=False)
class Finding:
    """The surviving clusters, each with its corrected p-value: for a voxel-level correction, its lowest."""

    clusters: list[Cluster]
    corrected_p: list[float]


def permutation_p(observed: ArrayLike, maxima: Floats) -> Floats:
    """(1 + b) / (1 + permutations), where b permutations give at least the observed value."""
    as_large = len(maxima) - np.searchsorted(np.sort(maxima), np.asarray(observed, float))
    return np.asarray((1 + as_large) / (1 + len(maxima)))


def cluster_level(candidates: list[Cluster], weights: Floats, maxima: Maxima, method: Method) -> Finding:
    if method.correction == "cluster-size":
        p = permutation_p([len(cluster.voxels) for cluster in candidates], maxima.size)
    else:
        p = permutation_p([weights[cluster.voxels].sum() for cluster in candidates], maxima.mass)
    kept = np.flatnonzero(_survives(p, method))
    return Finding([candidates[index] for index in kept], p[kept].tolist())


def voxel_level(mask: Mask, corrected_p: Floats, heights: Floats, method: Method) -> Finding:
    clusters = find_clusters(mask, _survives(corrected_p, method), heights)
    return Finding(clusters, [float(corrected_p[cluster.voxels].min()) for cluster in clusters])


def critical_value(maxima: Floats, method: Method) -> int:
    """The smallest whole number that survives against these maxima."""
    candidates = np.sort(maxima) + 1
    return int(candidates[_survives(permutation_p(candidates, maxima), method)][0])


def _survives(corrected_p: Floats, method: Method) -> NDArray[np.bool_]:
    return corrected_p <= method.alpha
