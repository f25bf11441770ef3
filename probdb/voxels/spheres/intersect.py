"""The voxels that lie inside, or outside, the runs of several groups at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Ints
from probdb.voxels.jit import kernel
from probdb.voxels.spheres.runs import PlaneRuns, plane_runs


class Region(NamedTuple):
    """For each row, the voxels of a plane that are inside its group's runs, or else those outside."""

    runs: PlaneRuns
    groups: Ints
    positive: bool


def intersection(regions: Sequence[Region], size: int) -> Region:
    region, *others = regions
    for other in others:
        rows = len(region.groups)
        most = sum(int((runs.starts[of + 1] - runs.starts[of]).sum()) for runs, of, _ in (region, other))
        starts, edges = np.zeros(rows + 1, np.int64), np.empty(most + 2 * rows + 1, region.runs.edges.dtype)
        _intersect(region, other, size, starts, edges)
        region = Region(plane_runs(starts, edges), np.arange(rows), True)
    return region


@kernel
def _intersect(one: Region, other: Region, size: int, starts: Ints, edges: NDArray[Any]) -> None:
    """Merge the two lists of edges of each row. The loop has no branches, which would be mispredicted."""
    (starts_a, edges_a), groups_a, positive_a = one
    (starts_b, edges_b), groups_b, positive_b = other
    used = 0
    for row in range(len(groups_a)):
        a, end_a = starts_a[groups_a[row]], starts_a[groups_a[row] + 1]
        b, end_b = starts_b[groups_b[row]], starts_b[groups_b[row] + 1]
        in_a, in_b = not positive_a, not positive_b
        inside = in_a & in_b
        edges[used] = 0
        used += inside
        while ((a < end_a) | (b < end_b)) & ((a < end_a) | in_a) & ((b < end_b) | in_b):
            next_a = np.int64(edges_a[np.uint64(a)]) if a < end_a else size + 1
            next_b = np.int64(edges_b[np.uint64(b)]) if b < end_b else size + 1
            turns_a, turns_b = bool(next_a <= next_b), bool(next_b <= next_a)
            a, b = a + turns_a, b + turns_b
            in_a, in_b = in_a ^ turns_a, in_b ^ turns_b
            edges[np.uint64(used)] = min(next_a, next_b)
            used += inside ^ (in_a & in_b)
            inside = in_a & in_b
        edges[used] = size
        used += inside
        starts[row + 1] = used
