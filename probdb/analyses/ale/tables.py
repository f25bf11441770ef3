"""The tables of an ALE: clusters, peaks, contributions and experiments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.robustness import Contributions
from probdb.arrays import arrow
from probdb.arrays.types import Floats, Ints
from probdb.data_loaders.atlases.atlas import Atlas
from probdb.data_loaders.spaces import mni_to_talairach
from probdb.voxels.clusters import Cluster
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.weighted.activation import FWHM_PER_SIGMA, Experiment

Table = dict[str, list[Any]]
_REGIONS_PER_CLUSTER = 3


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Each voxel's region, as an index into `names`. Index 0 is no region."""

    atlas: str
    names: list[str]
    regions: Ints

    @staticmethod
    def of(atlas: Atlas, grid: Grid) -> "Anatomy":
        voxels = atlas.region_voxels.filter(atlas.region_voxels["strongest"])
        names = ["", *atlas.regions["region"].to_pylist()]
        numbers = {name: number for number, name in enumerate(names)}
        steps = grid.steps(arrow.points(voxels))
        volume = np.zeros(grid.extent, np.int64)
        volume[tuple(steps.T)] = [numbers[name] for name in voxels["region"].to_pylist()]
        return Anatomy(atlas.name, names, volume[grid.world_view(grid.mask)])

    def describe(self, cluster: Cluster) -> str:
        shares = np.bincount(self.regions[cluster.voxels]) / len(cluster.voxels)
        shares[0] = 0
        main = np.argsort(-shares, kind="stable")[:_REGIONS_PER_CLUSTER]
        return "; ".join(f"{self.names[index]} ({shares[index]:.0%})" for index in main if shares[index])


def cluster_table(
    clusters: Sequence[Cluster],
    mask: Mask,
    anatomy: Anatomy | None,
    own_columns: Table,
    at_peak: Mapping[str, NDArray[Any]],
) -> Table:
    """One row per cluster, with the place of its highest peak and the values of the maps there."""
    centres = [mask.grid.coordinates()[cluster.voxels].mean(axis=0) for cluster in clusters]
    return {
        "cluster": list(range(1, len(clusters) + 1)),
        "volume_mm3": [len(cluster.voxels) * mask.voxel_mm3 for cluster in clusters],
        **own_columns,
        **_at_voxels([cluster.peaks[0] for cluster in clusters], mask, at_peak),
        **_points("centre_", np.reshape(centres, (-1, 3)).round(1)),
        **({"regions": [anatomy.describe(cluster) for cluster in clusters]} if anatomy else {}),
    }


def peak_table(
    clusters: Sequence[Cluster], mask: Mask, anatomy: Anatomy | None, maps: Mapping[str, NDArray[Any]]
) -> Table:
    peaks = [peak for cluster in clusters for peak in cluster.peaks]
    return {
        "cluster": [number for number, cluster in enumerate(clusters, 1) for _ in cluster.peaks],
        **_at_voxels(peaks, mask, maps),
        **({"region": [anatomy.names[anatomy.regions[peak]] for peak in peaks]} if anatomy else {}),
    }


def contribution_table(
    experiments: Sequence[Experiment], parts: Contributions, retained: Floats | None
) -> Table:
    """One row per cluster and experiment, with a cluster's largest shares first."""
    order = np.argsort(-parts.share, axis=1, kind="stable")
    values = {
        "foci": parts.foci,
        "share": parts.share,
        "ale_drop": parts.ale_drop,
        "retained_without": retained,
    }
    return {
        "cluster": np.repeat(np.arange(1, len(order) + 1), len(experiments)).tolist(),
        "experiment": [experiments[index].name for index in order.ravel().tolist()],
        **{
            name: np.take_along_axis(matrix, order, axis=1).ravel().tolist()
            for name, matrix in values.items()
            if matrix is not None
        },
    }


def experiment_table(experiments: Sequence[Experiment], grid: Grid) -> Table:
    return {
        "experiment": [experiment.name for experiment in experiments],
        "subjects": [experiment.subjects for experiment in experiments],
        "fwhm_mm": [experiment.sigma * FWHM_PER_SIGMA for experiment in experiments],
        "foci": [len(experiment.foci) for experiment in experiments],
        "foci_outside_mask": [int((~grid.contains(experiment.foci)).sum()) for experiment in experiments],
    }


def _at_voxels(voxels: list[int], mask: Mask, maps: Mapping[str, NDArray[Any]]) -> Table:
    places = mask.grid.coordinates()[voxels]
    return {
        **_points("", places),
        **_points("tal_", mni_to_talairach(places).round(1)),
        **{name: values[voxels].tolist() for name, values in maps.items()},
    }


def _points(prefix: str, points: Floats) -> Table:
    return {prefix + axis: (points[:, index] + 0.0).tolist() for index, axis in enumerate("xyz")}
