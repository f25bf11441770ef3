"""The tables of an ALE: clusters, peaks, contributions and experiments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.robustness import Contributions
from probdb.arrays.types import Floats
from probdb.render.anatomy import Anatomy
from probdb.voxels.clusters import Cluster
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.geometry.talairach import mni_to_talairach
from probdb.voxels.weighted.activation import FWHM_PER_SIGMA, Experiment

Table = dict[str, list[Any]]


def cluster_table(
    clusters: Sequence[Cluster],
    mask: Mask,
    anatomy: Anatomy | None,
    own_columns: Table,
    at_peak: Mapping[str, NDArray[Any]],
) -> Table:
    """One row per cluster, with the place of its highest peak and the values of the maps there."""
    points, peaks = mask.grid.coordinates(), [cluster.peaks[0] for cluster in clusters]
    voxels = [points[cluster.voxels] for cluster in clusters]
    centres = [own.mean(axis=0) for own in voxels]
    return {
        "cluster": list(range(1, len(clusters) + 1)),
        "volume_mm3": [len(cluster.voxels) * mask.voxel_mm3 for cluster in clusters],
        **own_columns,
        **_at_voxels(peaks, mask, at_peak),
        **_points("centre_", np.reshape(centres, (-1, 3)).round(1)),
        **(anatomy.name_places(points[peaks], voxels) if anatomy else {}),
    }


def peak_table(
    clusters: Sequence[Cluster], mask: Mask, anatomy: Anatomy | None, maps: Mapping[str, NDArray[Any]]
) -> Table:
    peaks = [peak for cluster in clusters for peak in cluster.peaks]
    return {
        "cluster": [number for number, cluster in enumerate(clusters, 1) for _ in cluster.peaks],
        **_at_voxels(peaks, mask, maps),
        **(anatomy.name_places(mask.grid.coordinates()[peaks]) if anatomy else {}),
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
