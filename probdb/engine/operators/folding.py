"""Aggregates over many maps, a map at a time. SQL joins the keys and the voxels, each on their own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.groups import Groups, group, reals
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.engine.arithmetic import computed
from probdb.engine.arrow_tables import result_table
from probdb.engine.folds import Folding, Side
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.rows import KeyMaps
from probdb.engine.operators.terms import read_terms
from probdb.engine.operators.totals import maps_by_key
from probdb.engine.runner import Runner
from probdb.logic.terms import INT, Aggregate, Term, replace_terms
from probdb.plan.nodes import Select, Source
from probdb.plan.properties import columns_of
from probdb.voxels.geometry.mask import Mask

_BLOCK = 15_000  # rows, so that intermediate arrays stay in the cache
# Each with the value that changes nothing. SQL sorts NaN last.
_STEPS: dict[str, tuple[np.ufunc, float]] = {
    "sum": (np.add, 0),
    "mean": (np.add, 0),
    "min": (np.fmin, np.nan),
    "max": (np.maximum, -np.inf),
}


class _Rows(NamedTuple):
    """A side's rows, sorted by group."""

    numbers: Ints  # of the key or the voxel
    groups: Groups
    group_numbers: Ints
    operands: dict[Term, Floats]


def folded(folding: Folding, runner: Runner) -> pa.Table:
    matrix, (terms,) = read_terms([folding.total], Geometry(runner))
    keys = _joined(folding, folding.keys, terms.keys.columns(np.arange(terms.keys.count)), runner)
    voxels = _voxel_rows(folding, matrix.mask, runner)
    outputs = folding.select.outputs
    aggregates = [each for each in outputs if isinstance(each, Aggregate) and each.args]
    steps = [_STEPS["sum"], *(_STEPS[each.function] for each in aggregates)]  # the first counts the rows
    blank = np.array([[nothing] for _, nothing in steps], float)
    size = 8 * len(steps) * keys.groups.count * voxels.groups.count
    require_memory(size, "the groups", "Ask for fewer maps at once")
    results = np.tile(blank, (keys.groups.count, 1, voxels.groups.count))
    starts = np.flatnonzero(np.diff(voxels.group_numbers, prepend=-1))

    uses = ((row, m) for m in maps_by_key(terms, matrix) for row in np.flatnonzero(keys.numbers == m.key))
    for key_group, alike in groupby(uses, lambda use: keys.group_numbers[use[0]]):
        running = np.tile(blank, len(voxels.numbers))
        for row, maps in alike:
            known = {term: values[row] for term, values in keys.operands.items()}
            _add_maps(folding, aggregates, maps, known, voxels, matrix.mask, running)
        for (step, _), result, values in zip(steps, results[key_group], running, strict=True):
            step(result, values if len(starts) == len(values) else step.reduceat(values, starts), out=result)

    key_groups, voxel_groups = np.nonzero(results[:, 0])
    counts, *numbers = (results[key_groups, place, voxel_groups] for place in range(len(steps)))
    columns = dict(zip(folding.keys.group, keys.groups.columns(key_groups), strict=True))
    columns |= zip(folding.voxels.group, voxels.groups.columns(voxel_groups), strict=True)
    for aggregate, values in zip(aggregates, numbers, strict=True):
        columns[aggregate] = from_numpy(values / counts if aggregate.function == "mean" else values)
    return result_table([columns.get(output, from_numpy(counts.astype(np.int64))) for output in outputs])


def _add_maps(
    folding: Folding,
    aggregates: Sequence[Aggregate],
    maps: KeyMaps,
    of_key: dict[Term, Any],
    voxels: _Rows,
    mask: Mask,
    running: Floats,
) -> None:
    has_row = np.zeros(mask.size, bool)
    has_row[slice(None) if maps.voxels is mask.numbers else maps.voxels] = True
    for start in range(0, len(voxels.numbers), _BLOCK):
        block = slice(start, start + _BLOCK)
        places = block if voxels.numbers is mask.numbers else voxels.numbers[block]
        counted = has_row[places]
        if not counted.any():
            continue
        known = of_key | {term: values[block] for term, values in voxels.operands.items()}
        known |= {column: sums[places] for column, sums in zip(folding.values, maps.sums, strict=True)}
        for condition in folding.where:
            counted = counted & computed(condition, known)
        running[0, block] += counted
        with np.errstate(all="ignore"):
            for aggregate, so_far in zip(aggregates, running[1:, block], strict=True):
                step, _ = _STEPS[aggregate.function]
                step(so_far, computed(aggregate.args[0], known), out=so_far, where=counted)


def _voxel_rows(folding: Folding, mask: Mask, runner: Runner) -> _Rows:
    side, axes = folding.voxels, list(map(from_numpy, mask.coordinates))
    if side.joined or side.where or side.operands or list(side.group) != list(side.columns):
        return _joined(folding, side, axes, runner)
    each_alone = Groups(mask.size, tuple(axes), (mask.numbers,) * 3)
    return _Rows(mask.numbers, each_alone, mask.numbers, {})


def _joined(folding: Folding, side: Side, columns: list[pa.Array], runner: Runner) -> _Rows:
    """`columns` have each of the maps' keys, or each voxel, once."""
    own = runner.hold(result_table([*columns, from_numpy(np.arange(len(columns[0])))]))
    own = replace(own, types=(*(column.type for column in side.columns), INT))
    *own_columns, number = columns_of(own)
    sources, moved = [Source(own)], dict(zip(side.columns, own_columns, strict=True))
    for at in side.joined:
        table = folding.select.sources[at].table
        moved |= zip(columns_of(table, at), columns_of(table, len(sources)), strict=True)
        sources.append(Source(table))
    outputs, where = (
        tuple(replace_terms(term, moved) for term in terms)
        for terms in ([*side.group, *side.operands], side.where)
    )
    *found, numbers = runner.fetch(Select(tuple(sources), (*outputs, number), where)).columns
    groups, group_numbers = group(found[: len(side.group)], len(numbers))
    places = to_numpy(numbers) if len(numbers) else group_numbers
    order = np.argsort(group_numbers * len(columns[0]) + places, kind="stable")
    values = (reals(column)[order] for column in found[len(side.group) :])
    return _Rows(places[order], groups, group_numbers[order], dict(zip(side.operands, values, strict=True)))
