"""The clusters of a map that has a test, and their local peaks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, from_values
from probdb.arrays.groups import in_groups
from probdb.arrays.types import Flags, Floats, Ints
from probdb.errors import Error
from probdb.render.anatomy import Anatomy, anatomy_of
from probdb.render.maps import are_ascending, floats, key_columns, numbered, points
from probdb.render.roles import Roles
from probdb.render.significance import ALPHA, Criterion, criterion_of
from probdb.render.space import Space
from probdb.stats.false_discovery import q_values
from probdb.voxels.clusters import PEAK_DISTANCE_MM, Cluster, find_clusters
from probdb.voxels.geometry.mask import Mask, mask_of

_AT_PEAK = (
    *("z_score", "cluster_p_fwe", "p_fwe", "q_value"),
    *("prob", "prob_otherwise", "posterior", "count_both", "count_event"),
)


@dataclass(frozen=True, eq=False)
class Clusters:
    """The voxels and peaks of each cluster are rows of `table`. `keys` tell its maps apart.

    Each map's clusters have `numbers` from 1, by falling size, or those that a test of clusters gave them.
    """

    table: pa.Table
    keys: list[str]
    found: list[Cluster]
    numbers: Ints
    voxel_mm3: float
    space: Space
    atlas: str | None  # names the places if the database has no anatomy

    def members(self) -> Flags:
        """Which rows lie in a cluster."""
        inside = np.zeros(len(self.table), bool)
        for cluster in self.found:
            inside[cluster.voxels] = True
        return inside

    def cluster_table(self) -> pa.Table:
        rows = np.array([cluster.peaks[0] for cluster in self.found], np.int64)
        volumes = np.array([len(cluster.voxels) for cluster in self.found], float) * self.voxel_mm3
        own = {"cluster": self.numbers, "volume_mm3": volumes}
        return self._at(rows, own, [cluster.voxels for cluster in self.found])

    def peak_table(self) -> pa.Table:
        rows = np.array([peak for cluster in self.found for peak in cluster.peaks], np.int64)
        numbers = self.numbers.repeat([len(cluster.peaks) for cluster in self.found])
        return self._at(rows, {"cluster": numbers}, None)

    @cached_property
    def _anatomy(self) -> Anatomy | None:
        return anatomy_of(self.space, otherwise=self.atlas)

    def _at(self, rows: Ints, own: Mapping[str, Floats | Ints], members: list[Ints] | None) -> pa.Table:
        roles = Roles(self.table)
        values = [name for measure in _AT_PEAK if (name := roles.find(measure) or measure) in roles]
        table = self.table.select([*self.keys, *roles.coordinates(), *values]).take(from_numpy(rows))
        for place, (name, column) in enumerate(own.items(), len(self.keys)):
            table = table.add_column(place, name, from_numpy(column))
        if anatomy := self._anatomy:
            xyz = points(self.table, roles.coordinates())
            names = anatomy.name_places(xyz[rows], None if members is None else [xyz[own] for own in members])
            for name, texts in names.items():
                table = table.append_column(name, from_values(texts, pa.string()))
        return table


def clusters_of(table: pa.Table, space: Space, heights: Floats, provenance: Mapping[str, Any]) -> Clusters:
    """Of the rows whose height is not 0. Those above and below 0 form separate clusters.

    A cluster that was tested stays one where rows of it are left out, since its p-value is of the whole.
    """
    tested, min_mm3 = _tested_clusters(table, provenance), provenance.get("min_cluster", 0)
    mask, axes = mask_of(space.grid()), Roles(table).coordinates()
    xyz = points(table, axes)
    rows = np.flatnonzero(np.nan_to_num(heights))
    rows = rows[mask.grid.contains(xyz[rows])]
    keys = _keys(table, mask)
    labels, maps = numbered(table, keys)
    order, starts = in_groups(maps[rows], max(1, len(labels)))
    found, numbers = list[Cluster](), list[int]()
    for own in np.split(rows[order], starts[1:-1]):
        clusters = sorted(
            (
                cluster
                for sign in (1, -1)
                for cluster in _of_one_sign(mask, own, xyz[own], sign * heights[own], tested)
                if len(cluster.voxels) * mask.voxel_mm3 >= min_mm3
            ),
            key=lambda cluster: (-len(cluster.voxels), -abs(heights[cluster.peaks[0]])),
        )
        if tested is None:
            numbers += range(1, len(clusters) + 1)
        else:
            clusters.sort(key=lambda cluster: tested[cluster.peaks[0]])
            numbers += [tested[cluster.peaks[0]] for cluster in clusters]
        found += clusters
    return Clusters(
        table, keys, found, np.array(numbers, np.int64), mask.voxel_mm3, space, provenance.get("atlas")
    )


def passing_z(table: pa.Table, space: Space, provenance: Mapping[str, Any]) -> Floats:
    """The z score of the rows that pass the correction, and 0 for the others.

    Without a corrected p-value, q is computed here. A rule may have kept only the best rows, so each voxel
    that a map lacks counts as a test with p = 1.
    """
    z = floats(table, Roles(table).find("z_score") or "z_score")
    if criterion := criterion_of(table, provenance):
        return np.where(criterion.passing(table), z, 0.0)
    from scipy.special import erfc

    mask = mask_of(space.grid())
    maps = max(1, len(numbered(table, _keys(table, mask))[0]))
    p = np.pad(erfc(np.abs(z) / np.sqrt(2)), (0, max(0, maps * mask.size - len(z))), constant_values=1)
    return np.where(q_values(p)[: len(z)] < ALPHA, z, 0.0)


def highest_peaks(peaks: pa.Table, count: int) -> pa.Table:
    """By the magnitude of z, whatever their cluster."""
    return peaks.take(from_numpy(np.argsort(-np.abs(floats(peaks, "z_score")), kind="stable")[:count]))


def check_volume(mm3: Any) -> float:
    if isinstance(mm3, bool) or not isinstance(mm3, Real) or not 0 <= float(mm3) < np.inf:
        raise Error(f"min_cluster is a volume of 0 mm³ or more, not {mm3!r}")
    return float(mm3)


def clustering_in_words(table: pa.Table, provenance: Mapping[str, Any]) -> str:
    criterion = criterion_of(table, provenance) or Criterion("q_value", "", ALPHA)
    least = provenance.get("min_cluster")
    return (
        f"Clusters are the face-connected voxels of one sign with {criterion}"
        + (f", if they fill at least {least:,g} mm³" if least else "")
        + f". Their local peaks lie at least {PEAK_DISTANCE_MM:g} mm apart, and coordinates are in MNI space."
    )


def _tested_clusters(table: pa.Table, provenance: Mapping[str, Any]) -> Ints | None:
    """Each row's cluster, if the correction is by cluster."""
    criterion, column = criterion_of(table, provenance), Roles(table).find("cluster")
    if column and criterion and criterion.measure == "cluster_p_fwe":
        return floats(table, column).astype(np.int64)
    return None


def _keys(table: pa.Table, mask: Mask) -> list[str]:
    """The columns that tell the maps apart. That there is only one map is quick to see."""
    roles, grid = Roles(table), mask.grid
    if are_ascending(table, roles.coordinates()):
        return []
    steps = grid.steps(points(table, roles.coordinates()))
    if np.bincount(np.ravel_multi_index(tuple(steps.T), grid.extent, mode="clip")).max(initial=0) <= 1:
        return []
    return key_columns(table, roles.coordinates(), roles.find("z_score"), strict=False)


def _of_one_sign(
    mask: Mask, rows: Ints, xyz: Floats, heights: Floats, tested: Ints | None
) -> Iterator[Cluster]:
    if not (heights > 0).any():
        return
    voxels, as_map, row_at = mask.numbers_at(xyz.T), np.zeros(mask.size), np.zeros(mask.size, np.int64)
    as_map[voxels], row_at[voxels] = heights, rows
    for cluster in find_clusters(mask, as_map > 0, as_map, None if tested is None else tested[row_at]):
        yield Cluster(row_at[cluster.voxels], row_at[cluster.peaks])
