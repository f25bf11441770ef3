"""Runs a `PointSearch` in a tree of the other points, which skips those whose labels cannot match."""

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import group, reals
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats
from probdb.engine.arrow_tables import result_table
from probdb.engine.runner import Runner
from probdb.plan.nodes import PointSearch, SpatialSemiJoin
from probdb.voxels.geometry.centres import squared_bounds
from probdb.voxels.geometry.point_tree import ANY, EVERY, NEAREST, search


def point_search(node: PointSearch, runner: Runner) -> pa.Table:
    points, others = runner.fetch_coded(node.points), runner.fetch_coded(node.others)
    width = 3 + len(node.signs)
    labels = [_in_order(points.column(at), others.column(at)) for at in range(3, width)]
    own, theirs = (
        np.column_stack([*map(reals, table.columns[:3]), *(pair[side] for pair in labels)])
        for side, table in enumerate((points, others))
    )
    limits = np.full(len(points), np.nan)
    if node.closed is not None:
        radii, each = group([points.column(width)], len(points))
        radius = reals(pa.chunked_array(radii.columns(np.arange(radii.count))))
        limits = np.where(np.isnan(radius), -1, squared_bounds(radius, node.closed))[each]
    (beyond,) = squared_bounds(np.array([node.beyond]), closed=True)
    wanted = (NEAREST if node.nearest else ANY) if isinstance(node, SpatialSemiJoin) else EVERY
    rows, matches, squares = search(own, theirs, node.signs, limits, beyond, wanted, runner.deadline)
    found = [from_numpy(np.sqrt(squares))]
    if wanted == EVERY:
        require_memory(8 * len(rows) * len(node.types), "the pairs of points", "Narrow the question")
        found = others.take(from_numpy(matches)).columns
    return result_table([*points.take(from_numpy(rows)).columns, *found])


def _in_order(one: pa.ChunkedArray, other: pa.ChunkedArray) -> list[Floats]:
    """The values of two columns as numbers that compare as the values do."""
    if one.type != other.type:  # only one of them is held as codes
        one, other = one.cast(pa.string()), other.cast(pa.string())
    _, numbers = group([pa.chunked_array([*one.chunks, *other.chunks], one.type)], len(one) + len(other))
    return np.split(numbers.astype(float), [len(one)])
