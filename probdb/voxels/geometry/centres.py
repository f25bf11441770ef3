"""The centres of balls, by owner."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.groups import Groups, group, in_groups, reals
from probdb.arrays.memory import recall, remember
from probdb.arrays.types import Floats, Ints
from probdb.engine.runner import Runner
from probdb.plan.nodes import Spheres


@dataclass(frozen=True, eq=False)
class Centres:
    """Owner o has the balls `starts[o]:starts[o + 1]`. A last owner, with none, stands for any stranger.

    A ball is x, y, z and a bound: it holds the voxels at which (dx² + dy²) + dz² ≤ bound.
    """

    owners: Groups
    starts: Ints
    balls: Floats
    rows: Ints  # each ball's row in the table that it came from

    @property
    def nbytes(self) -> int:
        return self.balls.nbytes + self.rows.nbytes

    def only(self, wanted: NDArray[np.bool_]) -> "Centres":
        """Without the balls that are not wanted. The owners keep their numbers."""
        kept_before = np.concatenate(([0], wanted.cumsum()))
        return replace(
            self, starts=kept_before[self.starts], balls=self.balls[wanted], rows=self.rows[wanted]
        )

    def digest(self) -> bytes:
        content = hashlib.sha256(self.starts.data)
        content.update(self.balls.data)
        return content.digest()


def centres_of(node: Spheres, runner: Runner) -> Centres:
    """Those of the corpus are read once, whatever the radius."""
    if node.corpus_radius is None:
        return read_centres(runner.fetch(node.centres), node.keys, node.closed)
    key = Centres, runner.snapshot.cache.key
    known: Centres = recall(key) or remember(key, read_centres(runner.fetch(node.centres), 1, node.closed))
    balls = known.balls.copy()
    balls[:, 3] = squared_bounds(np.array([node.corpus_radius]), node.closed)
    return replace(known, balls=balls)


def read_centres(table: pa.Table, owner_columns: int, closed: bool) -> Centres:
    """From the owner's columns, x, y, z and the radius."""
    owners, numbers = group(table.columns[:owner_columns], len(table))
    geometry = table.columns[owner_columns : owner_columns + 4]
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
    balls = np.stack([x, y, z, bound], axis=1)
    balls[undefined, :3] = 0
    order, starts = in_groups(numbers, owners.count + 1)
    return Centres(owners, starts, balls.take(order, axis=0), order)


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
