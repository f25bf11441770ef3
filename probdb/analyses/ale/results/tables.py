"""The tables of an ALE: clusters, peaks, contributions and experiments."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.analyses.ale.inputs.codes import columns_of, numbers, texts
from probdb.analyses.ale.inputs.groups import Group
from probdb.analyses.ale.methods.robustness import Contributions
from probdb.arrays import arrow
from probdb.arrays.types import Floats
from probdb.render.anatomy import Anatomy
from probdb.voxels.clusters import Cluster
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.geometry.talairach import mni_to_talairach
from probdb.voxels.weighted.activation import FWHM_PER_SIGMA, Experiment

Table = dict[str, list[Any]]
_LEAST_SHARE = 0.001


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
    experiments: Sequence[Experiment], parts: Contributions, retained: Floats | None, first: int = 1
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
        "cluster": np.repeat(np.arange(len(order)) + first, len(experiments)).tolist(),
        "experiment": [experiments[index].name for index in order.ravel().tolist()],
        **{
            name: np.take_along_axis(matrix, order, axis=1).ravel().tolist()
            for name, matrix in values.items()
            if matrix is not None
        },
    }


def experiment_table(group: Group, grid: Grid) -> Table:
    """With the columns of the sheet of studies after its own."""
    experiments, written = group.experiments, list(map(texts, group.codes))
    table: Table = {
        "experiment": [one.name for one in experiments],
        "subjects": [one.subjects for one in experiments],
        "fwhm_mm": [None if one.radius else one.sigma * FWHM_PER_SIGMA for one in experiments],
        "foci": [len(one.foci) for one in experiments],
        "foci_outside_mask": [int((~grid.contains(one.foci)).sum()) for one in experiments],
    }
    for column in columns_of(group.codes):
        cells, values = [own.get(column) for own in written], numbers(group.codes, column)
        if values != table["subjects"]:
            name = f"{column} (sheet)" if column in (*table, "analysis") else column
            table[name] = values if values.count(None) == cells.count(None) else cells
    return table


def table_of(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> Table:
    return {name: [row[index] for row in rows] for index, name in enumerate(columns)}


def stacked(tables: Mapping[str, Table]) -> pa.Table:
    """Tables of one kind below each other, with the name of each row's analysis, for a workbook.

    Contributions that are next to nothing are left out, as they could pass the rows that a sheet holds.
    """
    rows = [
        {"analysis": name, **dict(zip(table, row, strict=True))}
        for name, table in tables.items()
        for row in zip(*table.values(), strict=True)
    ]
    rows = [row for row in rows if "ale_drop" not in row or row["foci"] or row["share"] >= _LEAST_SHARE]
    names = dict.fromkeys(["analysis", *(name for table in tables.values() for name in table)])
    return pa.table({name: _column([row.get(name) for row in rows]) for name in names})


def _column(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values))
    if str in kinds:
        return arrow.from_values([None if value is None else str(value) for value in values], pa.string())
    return arrow.from_values(values, pa.float64() if float in kinds else pa.int64())


def _at_voxels(voxels: list[int], mask: Mask, maps: Mapping[str, NDArray[Any]]) -> Table:
    places = mask.grid.coordinates()[voxels]
    return {
        **_points("", places),
        **_points("tal_", mni_to_talairach(places).round(1)),
        **{name: values[voxels].tolist() for name, values in maps.items()},
    }


def _points(prefix: str, points: Floats) -> Table:
    return {prefix + axis: (points[:, index] + 0.0).tolist() for index, axis in enumerate("xyz")}
