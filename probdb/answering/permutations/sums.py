"""The side of a test that stays in place, summed over the studies with the weights of each draw."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from probdb.answering.draws.evaluation import Evaluation
from probdb.answering.draws.variation import drawn_layouts
from probdb.arrays.groups import Groups, reals
from probdb.arrays.types import Floats, Ints
from probdb.engine.array_executor.executor import executor_of
from probdb.engine.array_executor.sums import Draws
from probdb.engine.runner import Runner
from probdb.logic.terms import Call, Const
from probdb.plan.arrays import MASK, VOXELS, Entry
from probdb.plan.nodes import Estimate, GroupSum, Table, Total, VoxelSum, inputs, tables_in, with_inputs
from probdb.plan.properties import columns_of
from probdb.voxels.geometry.mask import mask_of

_BLOCK_BYTES = 2**27
_MAPS_AT_ONCE = 32  # as many as the kernel adds up in one pass, if they are counts


class WeightedSums(NamedTuple):
    """`of(weights)` gives values as [draw, place], where NaN is 0, and a factor on those of each draw."""

    of: Callable[[Floats], tuple[Floats, Floats]]
    places: Ints  # of the side's keys
    block: int  # how many draws to take at a time


def weighted_sums(plan: Table, keys: Groups, choice: Table, studies: Groups, runner: Runner) -> WeightedSums:
    """`plan` has the keys, and the side's mean probability over the choice."""
    table, columns = _with_fixed_inputs(plan), keys.columns(np.arange(keys.count))
    if total := _plain_map(table):  # half the time would go on dividing the sums, and multiplying them again
        sums = executor_of(runner).sums
        sums.keys([total])

        def of_map(weights: Floats) -> tuple[Floats, Floats]:
            ((_, _, (values, *_)),) = sums.maps([(total, 0)], Draws(studies, weights))
            return values, np.ones(len(weights))

        voxels = mask_of(runner.snapshot.grid).numbers_at([reals(pa.chunked_array([c])) for c in columns])
        return WeightedSums(of_map, voxels, _MAPS_AT_ONCE)
    means = Evaluation(columns, keys.count, choice, runner).of(table, range(len(columns)), [len(columns)])
    return WeightedSums(
        lambda weights: (means.dense(Draws(studies, weights))[1][0], weights.sum(axis=1)),
        np.arange(keys.count),
        means.block(studies.count, _BLOCK_BYTES),
    )


def _plain_map(table: Table) -> VoxelSum | None:
    """The kernel's map, if the table is just that map over the number of studies."""
    layout = drawn_layouts(table, totals_only=False).get(table)
    if layout and layout.voxels is MASK and layout.columns[:-1] == columns_of(MASK, VOXELS)[:3]:
        match layout.columns[-1]:
            case Call("least", (Call("/", (Call("*", (Const(1), Entry(total, 0))), Entry(GroupSum()))), _)):
                return total if isinstance(total, VoxelSum) and not total.keys else None
    return None


def _with_fixed_inputs(root: Table) -> Table:
    """Only the last PROB rule's sums are weighted. The estimates that it reads stay those of all studies."""
    tables = tables_in(root)
    last = next((table for table in reversed(tables) if isinstance(table, Estimate)), None)
    fixed: dict[Table, Table] = {}
    weighted: dict[Table, Table] = {}
    for table in tables:
        for version in (fixed, weighted):
            is_changed = any(version[each] is not each for each in inputs(table))
            version[table] = with_inputs(table, version.__getitem__) if is_changed else table
        if isinstance(table, Estimate):
            fixed[table] = fixed[table.sources[0].table]
            weighted[table] = weighted[table.sources[0].table] if table is last else fixed[table]
        elif isinstance(total := fixed[table], Total):
            fixed[table] = replace(total, choice=None)
    return weighted[root]
