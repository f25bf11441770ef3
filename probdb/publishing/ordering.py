"""The order of a stored result: keys before coordinates, so that one map of many lies in a few row groups."""

import numpy as np
import pyarrow as pa

from probdb import settings
from probdb.arrays.arrow import from_numpy
from probdb.render import columns

_LARGEST_ARRAY = 2**31


def ordered(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The rows, and the columns that they are still to be sorted by."""
    names, axes = table.column_names, columns.coordinates(table)
    measures = [name for name in names if columns.is_measure(name, names)]
    keys = [name for name in names if name not in (*axes, *measures)]
    if axes and table.nbytes < min(_LARGEST_ARRAY, settings.memory() // 4):
        may_end_in_a_value = bool(keys) and pa.types.is_floating(table[keys[-1]].type)
        for leading in (keys[:-1], keys) if may_end_in_a_value else (keys,):
            if (rows := _by_rank(table, [*leading, *axes])) is not None:
                return rows, []
    return table, [*keys, *axes, *measures]


def _by_rank(table: pa.Table, keys: list[str]) -> pa.Table | None:
    """None unless the keys tell the rows apart. Maps fill much of a lattice, so this needs no sort."""
    from probdb.arrays.groups import group

    distinct, ranks = group([table[name] for name in keys], len(table))
    if distinct.count < len(table):
        return None
    order = np.empty_like(ranks)
    order[ranks] = np.arange(len(ranks))
    return table.take(from_numpy(order))
