"""Spheres whose voxels have weights, such as a Gaussian of the distance from the centre."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from probdb.arrays.types import Flags, Floats, Ints
from probdb.voxels.geometry.lattice import LatticeSpheres


@dataclass(frozen=True, eq=False)
class WeightedSpheres:
    """Where several spheres of a group contain a voxel, `combine` is applied: "max", "sum" or "prob_or"."""

    lattice: LatticeSpheres
    combine: str
    weights: Floats  # [profile, column]
    order: Floats | None = None  # if given, "max" picks the weight with the largest of these
    nulls: Flags | None = None  # where the order is NULL, if it ever is
    of_count: Floats | None = None  # if given, the weights are 1s, and this maps their sum to a value

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the largest of 0 and the weights; NaN if one is."""
        values = self.weights if self.of_count is None else self.of_count
        return values.min(initial=0), values.max(initial=0)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.span).all())

    @cached_property
    def ranks(self) -> tuple[Floats, Floats]:
        """The weights in the order of SQL's `max`, from NULL to NaN, and each one's rank among them."""
        ranks = np.zeros(self.weights.shape)
        ranks.flat[self._ascending] = np.arange(len(self._ascending))
        return self.weights.take(self._ascending), ranks

    @cached_property
    def needs_ranks(self) -> bool:
        """Whether "max" may pick another weight than `>` would."""
        if self.combine != "max" or not self.is_finite:
            return self.combine == "max"
        if self.order is None and (self.nulls is None or self.span[0] >= 0):
            return False
        return bool((np.diff(self.weights.take(self._ascending)) < 0).any())

    @cached_property
    def _ascending(self) -> Ints:
        cells = self.lattice.cells()
        nulls = np.zeros_like(cells) if self.nulls is None else self.nulls
        present, order = np.flatnonzero(cells & ~nulls), self.weights if self.order is None else self.order
        return np.concatenate([np.flatnonzero(nulls), present[np.argsort(order.take(present))]])
