"""A database as the language sees it: its tables, its sources and the functions that a program may call."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice, product
from typing import TYPE_CHECKING

from probdb.duck import new_instance
from probdb.language.schema import Signature, Sources, Table
from probdb.logic.terms import BOOL, INT, REAL, TEXT
from probdb.sql.functions import FUNCTIONS
from probdb.sql.quoting import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from probdb.engine.own_functions import OwnFunction
    from probdb.store import Snapshot, TableInfo

_INTEGER = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)")
_REAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\([\d, ]*\)")
_ENUM = re.compile(r"ENUM\(.*\)", re.DOTALL)

# These are known without DuckDB, whose list of functions takes 50 ms to read.
COMMON_SIGNATURES: dict[str, dict[tuple[str, ...], str]] = {
    **{name: {(REAL,): REAL} for name in ("exp", "ln", "log", "log2", "log10", "sqrt", "cbrt", "lgamma")},
    **{name: {(REAL,): REAL} for name in ("sin", "cos", "tan", "atan", "tanh", "floor", "ceil")},
    **{name: {(INT,): INT, (REAL,): REAL} for name in ("abs", "round")},
    **{name: {(REAL,): BOOL} for name in ("isnan", "isinf", "isfinite")},
    **{name: {(REAL, REAL): REAL} for name in ("pow", "power", "atan2")},
    **{name: {(INT, INT): INT, (REAL, REAL): REAL} for name in ("least", "greatest", "mod", "divide")},
    **{name: {(TEXT,): TEXT} for name in ("lower", "upper", "trim")},
    **{name: {(TEXT, TEXT): BOOL} for name in ("starts_with", "ends_with", "contains", "regexp_matches")},
    "sign": {(INT,): "TINYINT", (REAL,): "TINYINT"},
    "if": {(BOOL, kind, kind): kind for kind in (INT, REAL, TEXT)},
    "length": {(TEXT,): INT},
    "concat": {(TEXT,) * count: TEXT for count in (2, 3, 4)},
}

# So are these, but for their types, which its binder gives in a fraction of that time.
FAMILIAR_FUNCTIONS = """
acos acosh asin asinh atanh ceiling cosh cot degrees even factorial gamma gcd lcm pi radians sinh trunc
xor ascii chr concat_ws format printf instr strpos left right len lpad rpad ltrim rtrim prefix suffix repeat
replace reverse split_part strip_accents substr substring translate regexp_extract regexp_full_match
regexp_replace levenshtein damerau_levenshtein jaccard jaro_winkler_similarity hash md5 nullif year month
day date_diff date_part make_date strftime
""".split()  # noqa: SIM905

# DuckDB does not call these volatile, but they read the clock, the session, the settings or the catalog.
_NOT_PURE = re.compile(
    r"_.*|current_.*|get_current_.*|pg_.*|has_.*_privilege|inet_.*|json_(de)?serialize_.*|.*_description"
    r"|getenv|getvariable|in_search_path|now|today|transaction_timestamp|txid_current|age|version|alias"
    r"|user|session_user"
)
_CALLED = re.compile(r"""\b(?:select\b|current_timestamp\b|\w+(?="?\())""")
_MOST_GUESSES = 16


@lru_cache(maxsize=256)
def language_type(sql_type: str) -> str:
    if _INTEGER.fullmatch(sql_type):
        return INT
    return REAL if _REAL.fullmatch(sql_type) else TEXT if _ENUM.fullmatch(sql_type) else sql_type


class DatabaseSchema:
    """`extra_tables` belong to one connection and hide stored tables. They may change between uses."""

    def __init__(
        self,
        snapshot: Snapshot,
        extra_tables: Mapping[str, TableInfo] | None = None,
        own_functions: Mapping[str, OwnFunction] | None = None,
    ) -> None:
        self._own_functions = own_functions or {}
        self._snapshot = snapshot
        self._extra = {} if extra_tables is None else extra_tables

    @cached_property
    def sources(self) -> Sources:
        names, grid = self._snapshot.sources, self._snapshot.grid
        return Sources(
            names.atlases,
            names.networks,
            names.topics,
            names.terms,
            names.anatomies,
            names.ontologies,
            (*grid.origin, *grid.step),
        )

    def table(self, name: str) -> Table | None:
        info = self._extra.get(name) or self._snapshot.tables.get(name)
        if info is None:
            return None
        types = tuple([language_type(column.type) for column in info.columns])
        coordinates = tuple(info.lattice.columns) if info.lattice else ()
        nullable = frozenset(column.name for column in info.columns if column.nullable)
        weight = info.probability or info.choice
        return Table(name, info.column_names, types, weight, bool(info.choice), coordinates, nullable)

    def table_names(self) -> Iterable[str]:
        return {**self._snapshot.tables, **self._extra}.keys()

    def has_function(self, name: str) -> bool:
        at_hand = self._own_functions, COMMON_SIGNATURES, FAMILIAR_FUNCTIONS, _our_functions()
        return any(name in names for names in at_hand) or name in builtin_functions()

    def function_names(self) -> Iterable[str]:
        return sorted({*builtin_functions(), *_our_functions(), *self._own_functions})

    def signature(self, name: str, types: Sequence[str], texts: Sequence[str | None]) -> Signature | None:
        if own := self._own_functions.get(name):
            return _matching({own.arguments: own.result}, types)
        if name in _our_functions():
            function = FUNCTIONS[name]
            return _matching({(REAL,) * len(function.parameters): function.result_type}, types)
        types = tuple(types)
        return (
            _matching(COMMON_SIGNATURES.get(name, {}), types)
            or bound_signature(name, types, (None,) * len(types))
            or bound_signature(name, types, tuple(texts))  # a format or a pattern's flags must be constant
        )


def _matching(overloads: Mapping[tuple[str, ...], str], types: Sequence[str]) -> Signature | None:
    """The first overload that takes the types, if need be with integers as reals."""
    for arguments, result in overloads.items():
        pairs = zip(types, arguments, strict=True)
        if len(types) == len(arguments) and all(a == b or (a, b) == (INT, REAL) for a, b in pairs):
            return Signature(arguments, result, language_type(result))
    return None


@cache
def _our_functions() -> frozenset[str]:
    scalar = (function for function in FUNCTIONS.values() if function.kind == "scalar")
    return frozenset(function.name for function in scalar if not function.name.startswith("_"))


@cache
def _scratch() -> DuckDBPyConnection:
    """An empty database, so that nothing that a user has created can pass for a function."""
    connection = new_instance(threads=1, autoload_known_extensions=False)
    connection.execute("SET enable_external_access = false")
    return connection


@cache
def builtin_functions() -> frozenset[str]:
    """The scalar functions whose value depends on their arguments alone, and the macros made of those."""
    query = "SELECT lower(function_name), function_type, stability, macro_definition FROM duckdb_functions()"
    with _scratch().cursor() as cursor:
        rows = cursor.execute(query).fetchall()
    names = {name for name, kind, _, _ in rows if kind in ("scalar", "macro") and name.isidentifier()}
    refused = {name for name, kind, stability, _ in rows if kind == "aggregate" or stability == "VOLATILE"}
    refused |= {*filter(_NOT_PURE.fullmatch, names), "select", "unnest", "current_timestamp"}
    macros = [(name, set(_CALLED.findall(body.lower()))) for name, _, _, body in rows if body]
    while more := {name for name, called in macros if name not in refused and called & refused}:
        refused |= more
    return frozenset(names - refused)


@lru_cache(maxsize=4096)
def bound_signature(name: str, types: tuple[str, ...], texts: tuple[str | None, ...]) -> Signature | None:
    """Ask DuckDB's binder, which runs nothing."""
    import duckdb

    values = [f"a{index}" if text is None else literal(text) for index, text in enumerate(texts)]
    for arguments in islice(_narrowings(types), _MOST_GUESSES):
        columns = ["1", *(f"CAST(NULL AS {type_}) AS a{index}" for index, type_ in enumerate(arguments))]
        query = f"SELECT {identifier(name)}({', '.join(values)}) FROM (SELECT {', '.join(columns)})"
        with _scratch().cursor() as cursor:
            try:
                gives = str(cursor.sql(query).types[0])
            except duckdb.Error:
                continue
        return None if gives == '"NULL"' else Signature(arguments, gives, language_type(gives))
    return None


def _narrowings(types: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Some functions, such as round, take a 32-bit integer, and DuckDB never narrows one by itself."""
    return product(*((INT, "INTEGER") if type_ == INT else (type_,) for type_ in types))
