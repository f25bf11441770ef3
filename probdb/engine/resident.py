"""Copies of the standard tables in memory, with names coded as small integers.

Joins and groups on codes are about three times as quick as on text from Parquet. The copies are only
a faster way to read the same rows: they are dropped when one of those tables changes.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence

from duckdb import DuckDBPyConnection

from probdb import settings
from probdb.engine.failures import guarded
from probdb.logic.terms import INT, Call, Const, Term
from probdb.plan.nodes import Column, Kept, Scan, Select, Source, Table, tables_in
from probdb.plan.scalars import is_equality, test
from probdb.sql.quoting import identifier
from probdb.store import Snapshot, TableInfo

# For each coded column, the table that has all its values.
_DOMAINS = {
    "study": "studies",
    "model": "topics",
    "topic": "topics",
    "vocabulary": "term_weights",
    "term": "term_weights",
    "atlas": "regions",
    "region": "regions",
    "scheme": "network_regions",
    "network": "network_regions",
}
_BY_FEATURE = ("topic_loadings", "term_weights")  # their files are sorted by topic or term
_VOXEL = "voxel#"
_MOST_ROWS_AT_ONCE = 3_000_000  # a larger table is copied when a second query reads all of it
_SHARE_OF_MEMORY = 4
_BYTES_PER_MATRIX_ROW = 110  # with the copy, and what it takes to build
_MOST_SELECTIONS = 100
_MOST_KEPT = 8


class Resident:
    def __init__(self, snapshot: Snapshot, provide: Callable[[Iterable[str]], DuckDBPyConnection]) -> None:
        self._snapshot = snapshot
        self._provide = provide
        self._copies: dict[str, Scan] = {}
        self._kept: dict[Kept, Scan] = {}
        self._types: list[str] = []
        self._first_readers: dict[str, Hashable] = {}
        self._selections: set[Select] = set()

    def follow(self, snapshot: Snapshot) -> None:
        names = [*self._copies, *_DOMAINS.values()]
        if snapshot.fingerprint(names) != self._snapshot.fingerprint(names):
            for copy in (*self._copies.values(), *self._kept.values()):
                self._provide([]).execute(f"DROP TABLE {identifier(copy.name)}")
            for column in self._types:
                self._provide([]).execute(f"DROP TYPE {_coded(column)}")
            self._copies, self._kept, self._types = {}, {}, []
        self._snapshot = snapshot

    def copies_for(self, tables: Sequence[Table], query: Hashable, deadline: float) -> dict[Table, Scan]:
        """A copy for those stored tables of a statement that are worth one. `query` tells queries apart."""
        read_whole = {
            source.table
            for select in tables
            if isinstance(select, Select)
            for at, source in enumerate(select.sources)
            if not any(
                _picks_features(condition, source.table, at) for condition in (*select.where, *source.on)
            )
        }
        scans = (scan for scan in tables if isinstance(scan, Scan))
        return {
            scan: copy for scan in scans if (copy := self._copy_of(scan, query, scan in read_whole, deadline))
        }

    def _copy_of(self, scan: Scan, query: Hashable, is_read_whole: bool, deadline: float) -> Scan | None:
        table = self._snapshot.tables.get(scan.name)
        if table is None or table.kind != "standard" or not table.files:
            return None
        is_read_again = is_read_whole and self._first_readers.setdefault(table.name, query) != query
        is_due = table.rows <= _MOST_ROWS_AT_ONCE or is_read_again
        fits = table.rows * len(table.columns) * 8 <= settings.memory() // _SHARE_OF_MEMORY
        if table.name not in self._copies and is_due and fits:
            with guarded(self._provide([]), deadline):
                self._copies[table.name] = self._copy(table, scan)
        return self._copies.get(table.name)

    def kept(self, table: Kept, query: Callable[[], str], deadline: float) -> Scan | None:
        """Its rows, which `query` gives the first time. They are dropped with the copies that they read."""
        if table not in self._kept and len(self._kept) < _MOST_KEPT:
            sql, name = query(), f"corpus#{len(self._kept)}"
            if all(each.name in self._copies for each in tables_in(table) if isinstance(each, Scan)):
                with guarded(connection := self._provide([]), deadline):
                    # Sorted, it is grouped and joined with fewer misses of the processor's cache.
                    connection.execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS {sql} ORDER BY ALL")
                self._kept[table] = Scan(name, tuple(f"c{at}" for at in range(len(table.types))), table.types)
        return self._kept.get(table)

    def keeps_matrix(self, scan: Scan, selection: Select) -> bool:
        return self.may_be_matrix(scan) and self.is_read_again(selection)

    def has_seen(self, scan: Scan, selection: Select) -> bool:
        """What `keeps_matrix` would say. Asking this does not count as reading the selection."""
        return self.may_be_matrix(scan) and selection in self._selections

    def may_be_matrix(self, scan: Scan) -> bool:
        table = self._snapshot.tables.get(scan.name)
        if table is None or table.kind != "standard":
            return False
        return table.rows <= settings.memory() // _BYTES_PER_MATRIX_ROW

    def is_read_again(self, selection: Select) -> bool:
        """A matrix takes longer to build than one join, so a threshold that changes each time gets none."""
        if selection in self._selections:
            return True
        if len(self._selections) == _MOST_SELECTIONS:
            self._selections.clear()
        self._selections.add(selection)
        return False

    def with_voxel_numbers(self, select: Select, copies: Mapping[Table, Scan]) -> Select:
        """Where x, y and z are matched with a voxel's, match one small integer in their place."""
        places = {}
        for at, source in enumerate(select.sources):
            table = source.table
            is_copied = table in copies and source.join == "inner"
            if (
                is_copied
                and isinstance(table, Scan)
                and (lattice := self._snapshot.tables[table.name].lattice)
            ):
                places[at] = [table.columns.index(axis) for axis in lattice.columns], lattice.inside_mask
        where: list[Term] = list(select.where)
        for one, (axes, inside) in places.items():
            for other, (other_axes, other_inside) in places.items():
                pairs = zip(axes, other_axes, strict=True)
                wanted = [((one, a), (other, b)) for a, b in pairs]
                found = [condition for condition in where if _compared(condition) in wanted]
                if len(found) == 3 and (inside or other_inside):
                    numbers = (_number(select.sources[at], at) for at in (one, other))
                    where = [
                        *(condition for condition in where if condition not in found),
                        test("==", *numbers),
                    ]
        return Select(select.sources, select.outputs, tuple(where), select.group, select.distinct)

    def _copy(self, table: TableInfo, scan: Scan) -> Scan:
        columns = []
        for column in table.column_names:
            if column in _DOMAINS and column not in self._types:
                values = f"SELECT DISTINCT {column} FROM {_DOMAINS[column]} ORDER BY {column}"
                self._provide([_DOMAINS[column]]).execute(f"CREATE TYPE {_coded(column)} AS ENUM ({values})")
                self._types.append(column)
            columns.append(f"{column}::{_coded(column)} AS {column}" if column in _DOMAINS else column)
        if table.lattice:
            columns.append(f"{self._voxel_number(table.lattice.columns)} AS {identifier(_VOXEL)}")
        name = f"{table.name}#resident"
        query = f"SELECT {', '.join(columns)} FROM {table.name}"
        if table.name in _BY_FEATURE and table.rows <= _MOST_ROWS_AT_ONCE:
            # Joins gain more by this order than picking one topic from so few rows loses.
            query += " ORDER BY study"
        self._provide([table.name]).execute(f"CREATE OR REPLACE TABLE {identifier(name)} AS {query}")
        return Scan(name, (*scan.columns, _VOXEL), (*scan.types, INT))

    def _voxel_number(self, point: tuple[str, ...]) -> str:
        """NULL for a point beyond the image."""
        grid, number = self._snapshot.grid, "0"
        for axis, origin, step, extent in zip(point, grid.origin, grid.step, grid.extent, strict=True):
            place = f"round(({axis} - '{origin!r}'::DOUBLE) / '{step!r}'::DOUBLE)"
            number = f"({number}) * {extent} + CASE WHEN {place} BETWEEN 0 AND {extent - 1} THEN {place} END"
        return f"({number})::INTEGER"


def _picks_features(condition: Term, table: Table, at: int) -> bool:
    """Whether it names topics or terms of this source. A file is sorted by those, so little of it is read."""
    match condition:
        case Call("or", parts):
            return all(_picks_features(part, table, at) for part in parts)
        case Call("==", (Column(source, index), Const())) if source == at and isinstance(table, Scan):
            return table.columns[index] in ("topic", "term")
    return False


def _coded(column: str) -> str:
    return identifier(f"{column}#coded")


def _number(source: Source, at: int) -> Column:
    return Column(at, len(source.table.types), INT)


def _compared(condition: Term) -> tuple[tuple[int, int], ...]:
    if is_equality(condition):
        return tuple((arg.source, arg.index) for arg in condition.args if isinstance(arg, Column))
    return ()
