"""A sum, over the keys of a map of counts, of terms that read nothing else of the voxel.

The moments of a stratified test are such sums over the strata. The terms are computed once for each count
that a voxel could have, and the kernel looks them up. That spares the strata's maps and the work on them.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from probdb.arrays.types import Floats
from probdb.engine.array_executor.cells import Cells
from probdb.engine.array_executor.sums import Draws, Map, Sums
from probdb.logic.terms import BOOL, Aggregate
from probdb.plan.arrays import MASK, Entry
from probdb.plan.nodes import VoxelSum


def entry_of_counts(cells: Cells, sums: Sums, draws: Draws) -> Entry | None:
    """The one entry that varies by voxel, if the node is such a sum."""
    node, by_voxel = cells.node, [entry for entry in cells.entries if entry.place in cells.inner.operands]
    is_sum = all(isinstance(value, Aggregate) and value.function in ("sum", "any") for value in node.values)
    is_by_voxel = node.voxels is MASK and cells.inner.count == len(cells.inner.groups)
    if not (node.grouped and is_sum and is_by_voxel and len(by_voxel) == len(cells.inner.operands) == 1):
        return None
    (entry,) = by_voxel
    is_keyed = entry.value == 0 and entry.map in cells.outer.operands
    return (
        entry if is_keyed and isinstance(entry.array, VoxelSum) and sums.counts(entry.array, draws) else None
    )


def tabulated(
    cells: Cells, entry: Entry, rows: Sequence[int], maps: Mapping[Any, Any], sums: Sums, draws: Draws
) -> Map:
    """The result of one group, which has these outer rows. `maps` has what the other entries read."""
    assert isinstance(entry.array, VoxelSum)

    def table(at: int, largest: int) -> Floats:
        return np.stack(cells.at_values(rows[at], entry, np.arange(1.0 + largest), maps, len(draws)), -1)

    kinds = [BOOL, *(value.type for value in cells.node.values)]
    found = sums.looked_up(entry.array, [cells.map_number(entry, row) for row in rows], draws, table)
    return [values > 0 if kind == BOOL else values for kind, values in zip(kinds, found, strict=True)]
