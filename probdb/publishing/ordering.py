"""The order of a stored result: keys before coordinates, so that one map of many lies in a few row groups."""

import numpy as np
import pyarrow as pa

from probdb import settings
from probdb.arrays.arrow import from_numpy
from probdb.render.roles import Role, Roles

_LARGEST_ARRAY = 2**31


def ordered(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The rows, and the columns that they are still to be sorted by."""
    roles = Roles(table)
    axes, keys = roles.coordinates(), roles.having(Role.KEY)
    if axes and table.nbytes < min(_LARGEST_ARRAY, settings.memory() // 4):
        values = roles.having(Role.VALUE)  # a number of which the program tells nothing may be a key
        for count in range(len(values) + 1):
            if (rows := _by_rank(table, [*keys, *values[:count], *axes])) is not None:
                return rows, []
    return table, list(dict.fromkeys([*keys, *axes, *roles]))


def _by_rank(table: pa.Table, keys: list[str]) -> pa.Table | None:
    """None unless the keys tell the rows apart. Maps fill much of a lattice, so this needs no sort."""
    from probdb.arrays.groups import group

    distinct, ranks = group([table[name] for name in keys], len(table))
    if distinct.count < len(table):
        return None
    order = np.empty_like(ranks)
    order[ranks] = np.arange(len(ranks))
    return table.take(from_numpy(order))
