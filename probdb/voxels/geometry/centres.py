"""Spheres in groups. Usually a group is a study, and its spheres lie around its peaks."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from probdb.arrays.groups import Groups, group, in_groups, reals
from probdb.arrays.types import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Centres:
    """Group g has `spheres[starts[g]:starts[g + 1]]`. An extra, empty group stands for any unknown name.

    A sphere is x, y, z and a bound: it contains the voxels at which (dx² + dy²) + dz² ≤ bound.
    """

    groups: Groups
    starts: Ints
    spheres: Floats
    rows: Ints  # each sphere's row in the table that it came from

    @property
    def nbytes(self) -> int:
        return self.spheres.nbytes + self.rows.nbytes

    def only(self, wanted: Flags) -> "Centres":
        """Without the spheres that are not wanted. The groups keep their numbers."""
        kept_before = np.concatenate(([0], wanted.cumsum()))
        return replace(
            self, starts=kept_before[self.starts], spheres=self.spheres[wanted], rows=self.rows[wanted]
        )

    def with_radius(self, radius: float, closed: bool) -> "Centres":
        spheres = self.spheres.copy()
        spheres[:, 3] = squared_bounds(np.array([radius], float), closed)
        return replace(self, spheres=spheres)

    def digest(self) -> bytes:
        content = hashlib.sha256(self.starts.data)
        content.update(self.spheres.data)
        return content.digest()


def read_centres(table: pa.Table, group_columns: int, closed: bool) -> Centres:
    """The table has the columns that name the group, then x, y, z and the radius."""
    groups, numbers = group(table.columns[:group_columns], len(table))
    geometry = table.columns[group_columns : group_columns + 4]
    x, y, z, radius = map(reals, geometry)
    distinct, which = (radius[:1], 0) if (radius == radius[:1]).all() else (radius, slice(None))
    bound = np.empty(len(table))
    if len(table):
        bound[:] = squared_bounds(distinct, closed)[which]
    # SQL sorts NaN above infinity, so a distance of NaN is within nothing but a closed radius of NaN.
    undefined = np.isnan(x) | np.isnan(y) | np.isnan(z)
    bound[undefined & ~(np.isnan(radius) & closed)] = -1
    for column in geometry:
        if column.null_count:
            bound[reals(column.is_null()) != 0] = -1
    spheres = np.stack([x, y, z, bound], axis=1)
    spheres[undefined, :3] = 0
    order, starts = in_groups(numbers, groups.count + 1)
    return Centres(groups, starts, spheres.take(order, axis=0), order)


def squared_bounds(radius: Floats, closed: bool) -> Floats:
    """The largest t for which SQL finds sqrt(t) < radius (or ≤), or a negative number if there is none.

    A rounded square root never falls as t grows, so comparing with t gives SQL's answer to the last bit.
    """
    within = np.less_equal if closed else np.less
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        bound = np.where(within(0, radius), radius * radius, -1.0)
        while (beyond := (bound > 0) & ~within(np.sqrt(bound), radius)).any():
            bound[beyond] = np.nextafter(bound[beyond], 0)
        while (short := np.isfinite(bound) & within(np.sqrt(np.nextafter(bound, np.inf)), radius)).any():
            bound[short] = np.nextafter(bound[short], np.inf)
    return np.where(np.isnan(radius), np.inf, bound)
