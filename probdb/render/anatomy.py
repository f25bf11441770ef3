"""Naming places in the brain, for every table of peaks or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probdb.arrays import arrow
from probdb.arrays.types import Floats, Ints
from probdb.data_loaders.atlases.anatomy_files import BRODMANN
from probdb.render.space import Space
from probdb.voxels.geometry.grid import Grid

NO_ANATOMY = "Places have no anatomical names. `probdb fetch DB anatomy` gets an atlas for that."
_FARTHEST_MM = 6
_REGIONS_PER_CLUSTER = 3
_LEAST_SHARE = 0.01
_MOST_OUTSIDE = 0.9  # or a cluster in the cerebellum would be named after the cortex that it grazes


@dataclass(frozen=True, eq=False)
class Regions:
    """An atlas as a volume whose axes ascend along x, y and z. It holds indices into `names`; 0 is none."""

    atlas: str
    grid: Grid
    names: list[str]
    volume: Ints

    @staticmethod
    def of(atlas: str, voxels: pa.Table, grid: Grid) -> "Regions":
        """`voxels` has a row (region, x, y, z) for each voxel of the grid that is in a region."""
        regions = voxels["region"].cast(pa.string())
        names = sorted(pc.unique(regions).to_pylist())
        numbers = arrow.to_numpy(pc.index_in(regions, arrow.from_values(names, pa.string())))
        volume = np.zeros(grid.extent, np.int64)
        volume[tuple(grid.steps(arrow.points(voxels)).T)] = numbers + 1
        return Regions(atlas, grid, ["", *names], volume)

    def at(self, points: Floats) -> list[str]:
        """Each point's region; or else the nearest one with its distance; or else no name."""
        reach = [np.arange(-(count := int(_FARTHEST_MM // step)), count + 1) for step in self.grid.step]
        offsets = np.stack(np.meshgrid(*reach, indexing="ij"), axis=-1).reshape(-1, 3)
        distances = np.linalg.norm(offsets * self.grid.step, axis=1)
        nearest_first = np.argsort(distances, kind="stable")[: np.count_nonzero(distances <= _FARTHEST_MM)]
        offsets, distances = offsets[nearest_first], distances[nearest_first]
        names = []
        for steps in self.grid.steps(points):
            around = self._numbers(steps + offsets)
            first = np.argmax(around > 0)
            names.append(self.names[around[first]] + (f" ({distances[first]:.2g} mm away)" if first else ""))
        return names

    def shares(self, points: Floats) -> str:
        """The regions with the most points, each with its share of them; none, if nearly all lie outside."""
        shares = np.bincount(self._numbers(self.grid.steps(points))) / len(points)
        if shares[0] > _MOST_OUTSIDE:
            return ""
        shares[0] = 0
        main = np.argsort(-shares, kind="stable")[:_REGIONS_PER_CLUSTER]
        return "; ".join(f"{self.names[at]} ({shares[at]:.0%})" for at in main if shares[at] >= _LEAST_SHARE)

    def _numbers(self, steps: Ints) -> Ints:
        inside = ((steps >= 0) & (steps < self.volume.shape)).all(axis=1)
        numbers = np.zeros(len(steps), np.int64)
        numbers[inside] = self.volume[tuple(steps[inside].T)]
        return numbers


@dataclass(frozen=True)
class Anatomy:
    regions: Regions
    brodmann: Regions | None = None

    @property
    def atlas(self) -> str:
        return self.regions.atlas

    def name_places(self, peaks: Floats, clusters: Sequence[Floats] | None = None) -> dict[str, list[str]]:
        """The columns that name peaks (n×3, in mm) and their clusters, each given as its voxels' centres."""
        at_peaks = self.regions.at(peaks)
        columns = {}
        if clusters is not None:
            pairs = zip(clusters, at_peaks, strict=True)
            columns["regions"] = [self.regions.shares(voxels) or name for voxels, name in pairs]
        columns["region"] = at_peaks
        if self.brodmann:
            columns["brodmann"] = [name.replace("Brodmann area ", "BA ") for name in self.brodmann.at(peaks)]
        return columns


def anatomy_of(space: Space, atlas: str | None = None, *, otherwise: str | None = None) -> Anatomy | None:
    """By the database's `atlas`, its anatomy, the atlas `otherwise` or the largest: the first that it has."""
    sizes = {name: len(regions) for name, regions in space.regions().items()}
    if not sizes:
        return None
    atlas = atlas or next(iter(space.anatomies()), otherwise) or max(sizes, key=sizes.__getitem__)

    def regions(name: str) -> Regions:
        return Regions.of(name, space.region_voxels(name), space.grid())

    return Anatomy(regions(atlas), regions(BRODMANN) if BRODMANN in sizes and atlas != BRODMANN else None)
