"""What is known of a table without reading it: its keys, its rough size and where its columns come from."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

from probdb.logic.node import per_node
from probdb.logic.terms import BOOL, INT, TEXT, Aggregate, Call, Const, Param, Term, Var, const
from probdb.plan.nodes import (
    Column,
    Derived,
    FalseDiscovery,
    Fixpoint,
    Lineage,
    MatMul,
    NearestJoin,
    RegionOverlap,
    Scan,
    Select,
    SpatialSemiJoin,
    Table,
    Total,
    Union,
    Values,
    VoxelMap,
    Window,
    tables_in,
)
from probdb.plan.scalars import has_aggregate, is_equality, size, test

_UNKNOWN_ROWS = 100_000
_ROWS_PER_CONSTANT = 50
_DEEPEST = 24
_LARGEST_INLINED_TERM = 6
_MOST_INLINED_CONDITIONS = 24  # or each rule of a long chain would repeat all those before it


@dataclass(frozen=True)
class StoredTable:
    """What the database declares of a table. Columns are given by position."""

    scan: Scan
    rows: int
    keys: tuple[frozenset[int], ...] = ()
    keys_where: tuple[tuple[int, frozenset[int]], ...] = ()  # keys of the rows in which a column is true
    nullable: frozenset[int] = frozenset()
    probabilities: frozenset[int] = frozenset()  # sure to lie in [0, 1]
    partition: frozenset[int] = frozenset()  # name an atlas or a model, so a constant there keeps most rows
    # Each is a column, and the table and the column that have its values.
    references: tuple[tuple[int, str, str], ...] = ()
    coarse: frozenset[int] = frozenset()  # have only a few values
    lattice: tuple[int, ...] = ()
    in_mask: bool = False
    axes: tuple[tuple[float, float], ...] = ()  # the lattice's origin and step along x, y and z


@per_node
def columns_in(term: Term) -> frozenset[Column]:
    if isinstance(term, Call | Aggregate):
        return frozenset[Column]().union(*map(columns_in, term.args))
    return frozenset([term] if isinstance(term, Column) else [])


@per_node
def is_grouped(select: Select) -> bool:
    return bool(select.group) or any(map(has_aggregate, select.outputs))


def columns_of(table: Table, source: int = 0) -> tuple[Column, ...]:
    return _columns(table.types, source)


@lru_cache(maxsize=256)
def _columns(types: tuple[str, ...], source: int) -> tuple[Column, ...]:
    return tuple([Column(source, index, kind) for index, kind in enumerate(types)])


@per_node
def is_selection(table: Table) -> bool:
    if not isinstance(table, Select) or len(table.where) > _MOST_INLINED_CONDITIONS:
        return False
    return len(table.sources) == 1 and is_row_by_row(table)


def is_row_by_row(select: Select) -> bool:
    is_light = all(size(term) <= _LARGEST_INLINED_TERM for term in select.outputs)
    return is_light and not (select.distinct or is_grouped(select))


def is_non_linear(step: Table) -> bool:
    """Whether a step of a recursion reads the tuples of all rounds, and not only those of the last."""
    tables = tables_in(step, into=lambda table: not isinstance(table, Fixpoint))
    return any(isinstance(table, Derived) and not table.recent for table in tables)


def rewritten(terms: Iterable[Term], done: dict[Term, Term]) -> tuple[Term, ...]:
    """`done` starts with a term for each variable and column, and gains what is rewritten on the way."""
    return tuple([done.get(term) or _rewritten(term, done) for term in terms])


def _rewritten(term: Term, done: dict[Term, Term]) -> Term:
    if isinstance(term, (Call, Aggregate)):
        done[term] = type(term)(term.function, rewritten(term.args, done), term.type)
        return done[term]
    assert not isinstance(term, (Var, Column)), f"{term} is not bound"
    return term


class Properties:
    def __init__(self, stored: Mapping[str, StoredTable]) -> None:
        self.stored = stored
        self._unique: dict[tuple[Table, frozenset[int]], bool] = {}
        self._rows: dict[Table, float] = {}

    def unique(self, table: Table, columns: frozenset[int], depth: int = 0) -> bool:
        """True only if no two rows agree in these columns."""
        if (table, columns) not in self._unique:
            self._unique[table, columns] = depth < _DEEPEST and self._is_unique(table, columns, depth + 1)
        return self._unique[table, columns]

    def _is_unique(self, table: Table, columns: frozenset[int], depth: int) -> bool:
        width = len(table.types)
        match table:
            case Scan(name):
                return any(key <= columns for key in self.stored[name].keys)
            case Values(rows):
                return len(set(map(itemgetter(*columns), rows))) == len(rows) if columns else len(rows) < 2
            case Select():
                return self._select_is_unique(table, columns, depth)
            case FalseDiscovery(inner) | Window(inner) | SpatialSemiJoin(inner):
                return self.unique(inner, columns.intersection(range(len(inner.types))), depth)
            case Total():
                return columns.issuperset(range(table.keys + 3 * isinstance(table, VoxelMap)))
            case RegionOverlap():
                return columns.issuperset(range(table.spheres.keys + table.keys))
            case MatMul(pairs=pairs):
                return columns.issuperset(range(width - len(pairs)))
            case NearestJoin():
                return columns.issuperset(range(width - 1))
            case Lineage():
                return columns.issuperset(range(width - 2))
        is_set = table.distinct if isinstance(table, Union) else isinstance(table, Derived | Fixpoint)
        return is_set and len(columns) == width

    def _select_is_unique(self, select: Select, columns: frozenset[int], depth: int) -> bool:
        """Follow equalities and the sources' keys from the given outputs, as far as they lead."""
        given = {select.outputs[index] for index in columns}
        fixed = {column for term in given if isinstance(column := _uncast(term), Column)}
        equalities = [
            (column, columns_in(other))
            for condition in (*select.where, *(on for s in select.sources if s.join == "left" for on in s.on))
            if is_equality(condition)
            for one, other in (condition.args, condition.args[::-1])
            if isinstance(column := _uncast(one), Column)
            and (condition in select.where or select.sources[column.source].join == "left")
            and (condition in select.where or one is condition.args[0])
        ]
        open_sources = {at: s.table for at, s in enumerate(select.sources) if s.join in ("inner", "left")}
        while True:
            before = len(fixed)
            fixed.update([column for column, needs in equalities if needs <= fixed])
            for at, table in list(open_sources.items()):
                known = frozenset(each.index for each in fixed if each.source == at)
                if self.unique(table, known, depth) or self._has_partial_key(select, at, known):
                    fixed.update(columns_of(open_sources.pop(at), at))
            if len(fixed) == before:
                break

        def settled(term: Term) -> bool:
            return term in given or columns_in(term) <= fixed

        if is_grouped(select):
            return all(map(settled, select.group))
        only_lookups = all(select.sources[at].join == "left" for at in open_sources)  # they match once
        return only_lookups or (select.distinct and all(map(settled, select.outputs)))

    def _has_partial_key(self, select: Select, at: int, columns: frozenset[int]) -> bool:
        table = select.sources[at].table
        return isinstance(table, Scan) and any(
            key <= columns and test("==", Column(at, flag, BOOL), const(True)) in select.where
            for flag, key in self.stored[table.name].keys_where
        )

    def rows(self, table: Table, depth: int = 0) -> float:
        """A guess, which may steer the choice between equivalent plans."""
        if table not in self._rows:
            self._rows[table] = self._guess(table, depth + 1) if depth < _DEEPEST else _UNKNOWN_ROWS
        return self._rows[table]

    def _guess(self, table: Table, depth: int) -> float:
        match table:
            case Scan(name):
                return self.stored[name].rows
            case Values(rows):
                return len(rows)
            case Window(inner) | SpatialSemiJoin(inner):
                return self.rows(inner, depth)
            case Union(parts):
                return sum(self.rows(part, depth) for part in parts)
            case Select(sources):
                if is_grouped(table) and not any(map(columns_in, table.group)):
                    return 1
                sizes = {at: self.rows(s.table, depth) for at, s in enumerate(sources) if s.join == "inner"}
                for condition in table.where:
                    match condition:
                        case Call("==", (Column() as column, Const() | Param())) if column.source in sizes:
                            if self._is_selective(sources[column.source].table, column):
                                sizes[column.source] /= _ROWS_PER_CONSTANT
                return max(sizes.values(), default=1)
        return _UNKNOWN_ROWS

    def _is_selective(self, table: Table, column: Column) -> bool:
        partition = self.stored[table.name].partition if isinstance(table, Scan) else frozenset[int]()
        return column.type in (TEXT, INT) and column.index not in partition

    def is_nullable(self, table: Table, index: int) -> bool:
        return isinstance(table, Scan) and index in self.stored[table.name].nullable

    def is_probability(self, table: Table, index: int) -> bool:
        origin, (at,) = _origin(table, (index,))
        return isinstance(origin, Scan) and at in self.stored[origin.name].probabilities

    def has_many_values(self, table: Table, index: int) -> bool:
        origin, (at,) = _origin(table, (index,))
        return isinstance(origin, Scan) and at not in self.stored[origin.name].coarse

    def has_few_values(self, table: Table, index: int) -> bool:
        return isinstance(_origin(table, (index,))[0], Scan) and not self.has_many_values(table, index)

    def is_within(self, table: Table, index: int, members: Table) -> bool:
        """Whether each value of a column is sure to be in a table of one column."""
        if not (isinstance(members, Select) and len(members.sources) == 1 and not members.where):
            return False
        (origin, (at,)), (target, (column,)) = _origin(table, (index,)), _origin(members, (0,))
        if not (isinstance(origin, Scan) and isinstance(target, Scan) and target is members.sources[0].table):
            return False
        return (at, target.name, target.columns[column]) in self.stored[origin.name].references

    def on_lattice(self, table: Table, point: tuple[int, ...], *, in_mask: bool) -> bool:
        origin, at = _origin(table, point)
        match origin:
            case Scan(name):
                return self.stored[name].lattice == at and (self.stored[name].in_mask or not in_mask)
            case VoxelMap():
                return at == (0, 1, 2)
            case Union(parts):
                return all(self.on_lattice(part, at, in_mask=in_mask) for part in parts)
        return False


def _origin(table: Table, indices: tuple[int, ...]) -> tuple[Table, tuple[int, ...]]:
    """The table from whose rows these columns are copied together, and their places there."""
    while True:
        if isinstance(table, FalseDiscovery | Window) and max(indices) < len(table.table.types):
            table = table.table
            continue
        if not isinstance(table, Select):
            return table, indices
        copied = [output for index in indices if isinstance(output := table.outputs[index], Column)]
        if len(copied) < len(indices) or len({column.source for column in copied}) > 1:
            return table, indices
        table, indices = table.sources[copied[0].source].table, tuple(column.index for column in copied)


def _uncast(term: Term) -> Term:
    return term.args[0] if isinstance(term, Call) and term.function == "cast" else term
