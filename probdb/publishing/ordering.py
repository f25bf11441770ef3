"""The order of a stored result: keys before coordinates, so that one map of many lies in a few row groups."""

import pyarrow as pa

from probdb import settings
from probdb.arrays.arrow import from_numpy
from probdb.arrays.types import Ints
from probdb.render.roles import Role, Roles

_LARGEST_ARRAY = 2**31


def ordered(table: pa.Table) -> tuple[pa.Table, list[str]]:
    """The rows, and the columns that they are still to be sorted by."""
    roles = Roles(table)
    axes, keys = roles.coordinates(), roles.having(Role.KEY)
    if axes and table.nbytes < min(_LARGEST_ARRAY, settings.memory() // 4):
        from probdb.arrays.groups import number_tuples, rank_rows

        def ranks(*names: str) -> Ints:
            return rank_rows([table[name] for name in names], len(table))[0]

        # Maps fill much of a lattice, so ranking them needs no sort.
        maps, voxels = ranks(*keys), ranks(*axes)
        for value in [None, *roles.having(Role.VALUE)]:  # a number of no known meaning may be a key
            maps = maps if value is None else number_tuples([maps, ranks(value)], len(table))[0]
            if len(order := number_tuples([maps, voxels], len(table))[1]) == len(table):
                return table.take(from_numpy(order)), []
    return table, list(dict.fromkeys([*keys, *axes, *roles]))
