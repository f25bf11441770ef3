"""The names that the console completes and describes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from probdb.api.database import Database
from probdb.duck import new_instance
from probdb.language import AGGREGATES, KEYWORDS, MEASURES, prelude_relations
from probdb.sql.functions import FUNCTIONS

_DATALOG_CALL = "datalog('program', name := value, relation := 'ans', evidence := false)"


@dataclass(frozen=True)
class Word:
    """`kind` is table, macro, column, relation, function, builtin or keyword. A column has a `table`."""

    name: str
    kind: str
    signature: str = ""
    description: str = ""
    table: str = ""
    in_sql: bool = True
    in_datalog: bool = True

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.signature or self.name, self.description]))


def words_of(database: Database) -> list[Word]:
    """All words, with the database's own first."""
    return [*_tables(database), *_fixed_words()]


def needs_quotes(name: str) -> bool:
    return not name.isidentifier() or _keywords().get(name.upper()) in ("reserved", "type_function")


@cache
def _keywords() -> dict[str, str]:
    """SQL's keywords, each with its category."""
    with new_instance() as connection:
        query = "SELECT upper(keyword_name), keyword_category FROM duckdb_keywords()"
        return dict(connection.execute(query).fetchall())


def _tables(database: Database) -> Iterator[Word]:
    with database.session() as session:
        tables = {**session.snapshot.tables, **session.own_tables}
    for name, table in tables.items():
        yield Word(name, "table", f"{name}({', '.join(table.column_names)})", table.description)
        for column in table.columns:
            yield Word(column.name, "column", f"{name}.{column.name} {column.type}", column.description, name)
    for listing in database.published():
        if listing.parameters:
            signature = f"{listing.name}({', '.join(listing.parameters)})"
            yield Word(listing.name, "macro", signature, listing.description, in_datalog=False)
    with database.workspace() as workspace:
        made = [row for row in workspace.columns() if row[0] not in tables]
    for name in dict.fromkeys(name for name, _, _ in made):
        yield Word(name, "table", description="Made in this console.", in_datalog=False)
    for name, field, kind in made:
        yield Word(field, "column", f"{name}.{field} {kind}", table=name, in_datalog=False)


@cache
def _fixed_words() -> list[Word]:
    with new_instance() as connection:
        builtins = connection.execute(
            """SELECT function_name, coalesce(min(description), '') FROM duckdb_functions()
            WHERE regexp_full_match(function_name, '[a-z]\\w*') GROUP BY ALL ORDER BY ALL"""
        ).fetchall()
    return [
        *(Word(r.name, "relation", r.signature, r.description, in_sql=False) for r in prelude_relations()),
        Word("datalog", "function", _DATALOG_CALL, "A program's answer, as a table.", in_datalog=False),
        *(Word(f.name, "function", f.signature, f.description) for f in FUNCTIONS.values() if f.public),
        *(Word(name, "keyword", in_sql=False) for name in (*MEASURES, *KEYWORDS, *AGGREGATES, "EUCLIDEAN")),
        *(Word(name, "keyword", in_datalog=False) for name in _keywords()),
        *(Word(name, "builtin", description=description) for name, description in builtins),
    ]
