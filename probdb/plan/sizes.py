"""Low guesses at the sizes of tables, so that a quick step is seldom called slow."""

import math
from collections.abc import Mapping

from probdb.logic.terms import BOOL, REAL, Call, Term
from probdb.plan.distances import MASK
from probdb.plan.nodes import (
    Column,
    FalseDiscovery,
    Scan,
    Select,
    Table,
    Union,
    Values,
    VoxelMap,
    Window,
    tables_in,
)
from probdb.plan.properties import StoredTable, columns_in, is_grouped
from probdb.plan.scalars import is_equality

_FEW_VALUES = 10  # of a column that is not known to have many
_KEPT_BY_A_CONSTANT, _KEPT_BY_A_CONDITION = 1 / 400, 1 / 4


class Sizes:
    """Unlike `Properties.rows`, it takes a table of which little is known to be short."""

    def __init__(self, stored: Mapping[str, StoredTable]) -> None:
        self._stored = stored
        self._known: dict[Table, tuple[float, tuple[float, ...]]] = {}

    def of_sources(self, select: Select) -> dict[int, float]:
        """The rows of each inner source that pass the conditions on it alone."""
        rows = {at: self._of(each.table)[0] for at, each in enumerate(select.sources) if each.join == "inner"}
        for condition in select.where:
            columns = columns_in(condition)
            if len(sources := {column.source for column in columns}) == 1 and sources <= rows.keys():
                (at,), table = sources, select.sources[min(sources)].table
                if (
                    isinstance(table, Scan)
                    and {c.index for c in columns} <= self._stored[table.name].partition
                ):
                    continue
                is_match = isinstance(condition, Call) and condition.function in ("==", "or")
                is_flag = all(column.type == BOOL for column in columns)
                rows[at] *= 1 if is_flag else _KEPT_BY_A_CONSTANT if is_match else _KEPT_BY_A_CONDITION
        return {at: max(count, 1) for at, count in rows.items()}

    def of_join(self, select: Select) -> float:
        """The rows that its equalities pair. A column whose values can't be counted is taken for a key."""
        rows = math.prod(self.of_sources(select).values())
        for condition in filter(is_equality, select.where):
            if len({column.source for column in columns_in(condition)}) > 1:
                rows /= max(self._values(select, column) for column in columns_in(condition))
        return rows

    def _values(self, select: Select, column: Column) -> float:
        rows, values = self._of(select.sources[column.source].table)
        return values[column.index] if values[column.index] > _FEW_VALUES else max(rows, 1)

    def _of(self, root: Table) -> tuple[float, tuple[float, ...]]:
        """The number of rows, and the number of values in each column."""
        if root in self._known:
            return self._known[root]
        for table in tables_in(root, into=lambda each: each not in self._known):
            if table not in self._known:
                rows, values = self._guess(table)
                padded = (*values, *[_FEW_VALUES] * (len(table.types) - len(values)))
                self._known[table] = rows, tuple(min(count, rows) for count in padded)
        return self._known[root]

    def _guess(self, table: Table) -> tuple[float, tuple[float, ...]]:
        match table:
            case Scan(name, columns):
                stored = self._stored[name]
                counts = {at: self._stored[other].rows for at, other, _ in stored.references}
                if name == "topic_loadings":
                    counts[columns.index("topic")] = self._stored["topics"].rows
                counts |= dict.fromkeys(stored.lattice, self._stored[MASK].rows ** (1 / 3))
                counts |= {min(key): stored.rows for key in stored.keys if len(key) == 1}
                reals = (stored.rows if kind == REAL else _FEW_VALUES for kind in table.types)
                return stored.rows, tuple(counts.get(at, count) for at, count in enumerate(reals))
            case Values(listed):
                return len(listed), ()
            case VoxelMap():
                return self._stored[MASK].rows, (self._stored[MASK].rows ** (1 / 3),) * 3
            case FalseDiscovery(inner) | Window(inner):
                return self._known[inner]
            case Union(parts):
                return max(self._known[part] for part in parts)
            case Select(sources, outputs):

                def values_of(term: Term) -> float:
                    read = (self._known[sources[c.source].table][1][c.index] for c in columns_in(term))
                    return max(read, default=1)

                rows = max(self.of_sources(table).values(), default=1)
                if is_grouped(table) or table.distinct:
                    rows = min(rows, math.prod(map(values_of, table.group if is_grouped(table) else outputs)))
                return rows, tuple(map(values_of, outputs))
        return _FEW_VALUES, ()
