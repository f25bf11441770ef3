"""The median or the standard deviation of the terms at each voxel, from lists made a plane at a time."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.memory import require_memory
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.operators.factors import Product
from probdb.engine.operators.rows import Maps
from probdb.engine.operators.terms import Terms
from probdb.plan.nodes import VoxelSummary
from probdb.plan.scalars import may_be_null
from probdb.voxels.geometry.planes import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.weighted.stamps import stamp, stamp_rows


def summary_map(terms: Terms, key: int, product: Product) -> Maps:
    (factor,), (summand,) = product.factors, terms.summands(terms.of_key(key))
    order = np.lexsort((summand.rows, summand.values))  # so that, without weights, each list is sorted
    owners, values = factor.owners[summand.rows[order]], summand.values[order]
    assert isinstance(terms.node, VoxelSummary)
    weight, is_median = terms.node.neighbourhoods[0].spheres.weight, terms.node.statistic == "median"

    def listed(plane: Plane) -> tuple[Ints, Floats]:
        if factor.runs:
            return _lists(plane, owners, *factor.runs.planes[plane.number], np.zeros(0), values)
        assert factor.weighted and weight
        sizes, places, weights = [], [], []
        for some in chunks(len(owners), stamp_rows(plane)):
            stamped = stamp(factor.weighted, owners[some.start : some.stop], True, product.planes, plane)
            kept = np.flatnonzero((stamped.values[: stamped.starts[-1]] != 0) | (not may_be_null(weight)))
            sizes.append(np.diff(np.searchsorted(kept, stamped.starts)))
            places.append(stamped.places[kept])
            weights.append(stamped.values[kept])
        starts = np.concatenate([[0], *sizes]).cumsum()
        rows = np.arange(len(owners))
        return _lists(plane, rows, starts, np.concatenate(places), np.concatenate(weights), values)

    def summarise(plane: Plane) -> tuple[Floats, Ints]:
        starts, lists = listed(plane)
        sizes, found = np.diff(starts), np.zeros(plane.size)
        places = np.flatnonzero(sizes >= (1 if is_median else 2))
        if is_median:
            for place in places if weight else ():
                lists[starts[place] : starts[place + 1]].sort()
            low, high = (lists[starts[places] + (sizes[places] - odd) // 2] for odd in (1, 0))
            with np.errstate(invalid="ignore"):
                found[places] = np.where(low == high, low, low / 2 + high / 2)
        else:
            _deviations(starts, lists, found)
        return found, plane.first + places

    found, voxels = zip(*in_threads(summarise, product.planes, product.deadline), strict=True)
    return Maps(key, [np.concatenate(found)], np.concatenate(voxels))


def _lists(
    plane: Plane, owners: Ints, starts: Ints, edges: NDArray[Any], weights: Floats, values: Floats
) -> tuple[Ints, Floats]:
    """Where each voxel's list starts, and the lists. With `weights`, each edge is a run of one voxel."""
    visit = partial(_visit, owners, starts, edges, weights, values)
    changes = np.zeros(plane.size + 1, np.int64)
    visit(changes, np.zeros(0))
    list_starts = np.concatenate(([0], changes[:-1].cumsum().cumsum()))
    require_memory(8 * list_starts[-1], "the values at each voxel", "Use a smaller radius or fewer studies")
    lists = np.empty(list_starts[-1] + 1)
    visit(list_starts.copy(), lists)
    return list_starts, lists


@kernel
def _visit(
    owners: Ints,
    starts: Ints,
    edges: NDArray[Any],
    weights: Floats,
    values: Floats,
    ends: Ints,
    lists: Floats,
) -> None:
    """Add each value to its voxels' lists; or, without lists, mark in `ends` how their sizes step."""
    for row, owner in enumerate(owners):
        for edge in range(starts[owner], starts[owner + 1], 1 if len(weights) else 2):
            start = np.uint64(edges[edge])
            stop = start + np.uint64(1) if len(weights) else np.uint64(edges[edge + 1])
            if not len(lists):
                ends[start] += 1
                ends[stop] -= 1
                continue
            value = values[row] * weights[edge] if len(weights) else values[row]
            for place in range(start, stop):
                lists[np.uint64(ends[place])] = value
                ends[place] += 1


@kernel
def _deviations(starts: Ints, lists: Floats, found: Floats) -> None:
    """Measured from a list's own middle, the sums can't cancel by much, and equal values give exactly 0."""
    for place in range(len(found)):
        count, total, squares = starts[place + 1] - starts[place], 0.0, 0.0
        middle = lists[starts[place] + count // 2]
        for index in range(np.uint64(starts[place]), np.uint64(starts[place + 1])):
            total += lists[index] - middle
            squares += (lists[index] - middle) * (lists[index] - middle)
        found[place] = np.sqrt((squares - total * total / count) / (count - 1))
