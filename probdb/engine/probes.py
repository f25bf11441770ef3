"""Warnings for the constants and the columns of a program that match nothing in the database."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from probdb.errors import did_you_mean
from probdb.language.source import located
from probdb.logic.program import Probe
from probdb.sql.quoting import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from probdb.store import Snapshot, TableInfo

    Reader = Callable[[str], DuckDBPyConnection]

_MOST_VALUES = 100_000
_MOST_COLUMNS = 32
_MOST_WARNINGS = 10

# Short tables that list the same names as a long one's column.
_LISTED_IN = {("topic_loadings", "topic"): "topics", ("region_voxels", "region"): "regions"}

_cached: dict[tuple[str, str], frozenset[str]] = {}


def probe_warnings(
    probes: Iterable[Probe],
    snapshot: Snapshot,
    reader: Reader,
    extra_tables: Mapping[str, TableInfo] | None = None,
) -> list[str]:
    """One message per constant. `reader(table)` gives a connection that can read that table by name."""
    messages: dict[object, str] = {}
    for probe in probes:
        subject = (probe.kind == "unquoted", probe.values) if probe.values else (probe.table, probe.columns)
        if subject in messages or (probe.table, probe.columns) in messages:
            continue
        if probe.kind == "empty":
            message = _empty_message(probe, reader)
        elif probe.kind == "voxel":
            tables = {**snapshot.tables, **(extra_tables or {})}
            message = _voxel_message(probe, snapshot, tables[probe.table])
        elif not probe.table:
            message = _unquoted_message(probe, [str(probe.values[1])])
        else:
            table = _LISTED_IN.get((probe.table, probe.columns[0]), probe.table)
            is_stored = probe.table not in (extra_tables or ())
            probe = replace(probe, table=table)
            values = _values(probe, snapshot if is_stored else None, reader)
            is_text = probe.kind == "text"
            message = _text_message(probe, values, reader) if is_text else _unquoted_message(probe, values)
        if message and len(messages) == _MOST_WARNINGS:
            return [*messages.values(), located(probe.span, "further constants match nothing")]
        if message:
            messages[subject] = located(probe.span, message)
    return list(messages.values())


def _empty_message(probe: Probe, reader: Reader) -> str | None:
    table, column = probe.table, probe.columns[0]
    filled = f"SELECT 1 FROM {identifier(table)} WHERE {identifier(column)} IS NOT NULL LIMIT 1"
    if reader(table).execute(filled).fetchall():
        return None
    return f"{column} is NULL in every row of {table}, so this matches nothing. Leave the column out."


def _column_and_rows(probe: Probe) -> tuple[str, str]:
    column = f"CAST({identifier(probe.columns[0])} AS VARCHAR)"
    tests = [f"{column} IS NOT NULL", *(f"{identifier(name)} = {literal(str(v))}" for name, v in probe.where)]
    return column, f"FROM {identifier(probe.table)} WHERE {' AND '.join(tests)}"


def _values(probe: Probe, snapshot: Snapshot | None, reader: Reader) -> frozenset[str]:
    """Only the values of a table of `snapshot` are kept for the next query."""
    column, rows = _column_and_rows(probe)
    key = (snapshot.fingerprint([probe.table]) if snapshot else "", rows)
    values = _cached.get(key)
    if values is None:
        distinct = reader(probe.table).execute(f"SELECT DISTINCT {column} {rows} LIMIT {_MOST_VALUES}")
        values = frozenset(row[0] for row in distinct.fetchall())
        if snapshot:
            if len(_cached) >= _MOST_COLUMNS:
                _cached.clear()
            _cached[key] = values
    return values


def _unquoted_message(probe: Probe, values: Iterable[str]) -> str | None:
    """The names of topics and regions are made of several words, of which one is enough."""
    name = str(probe.values[0])
    pattern = "[-_ ]".join(map(re.escape, name.split("_")))
    if probe.table in _LISTED_IN.values():
        pattern = rf"(.*[-_ ])?{pattern}([-_ ].*)?"
    value = min(sorted(filter(re.compile(pattern, re.IGNORECASE).fullmatch, values)), key=len, default=None)
    return value and (
        f"{name} has no quotes, so it is a variable, and matches anything. "
        f"For the value, write {literal(value)}; for anything, write _."
    )


def _text_message(probe: Probe, values: frozenset[str], reader: Reader) -> str | None:
    value, (column, rows) = str(probe.values[0]), _column_and_rows(probe)
    if value in values:
        return None
    if len(values) == _MOST_VALUES:
        if reader(probe.table).execute(f"SELECT 1 {rows} AND {column} = {literal(value)} LIMIT 1").fetchall():
            return None
        values = frozenset()
    source = "".join(f", {name} {picked!r}" for name, picked in probe.where)
    listed = f"There is {', '.join(map(repr, sorted(values)))}." if 0 < len(values) <= 10 else ""
    is_searched = probe.columns[0] in ("term", "topic", "region", "network")
    hint = did_you_mean(value, sorted(values)) or listed or "`probdb search` finds names." * is_searched
    return f"{value!r} matches no {probe.columns[0]} in {probe.table}{source}. {hint}".strip()


def _voxel_message(probe: Probe, snapshot: Snapshot, table: TableInfo) -> str | None:
    import numpy as np

    grid, lattice = snapshot.grid, table.lattice
    assert lattice
    axes = [lattice.columns.index(column) for column in probe.columns]
    point = np.zeros((1, 3))
    point[0, axes] = probe.values
    if not (np.abs(point) < 1e9).all():
        return f"{_shown(probe.columns, probe.values)} is no voxel centre."
    nearest, where = grid.snap(point), ""
    if len(axes) == 3 and lattice.inside_mask and not grid.contains(nearest)[0]:
        centres = grid.coordinates()
        nearest, where = centres[[np.square(centres - point).sum(axis=1).argmin()]], " inside the mask"
    if (nearest[0, axes] == point[0, axes]).all():
        return None
    found, better = _shown(probe.columns, probe.values), _shown(probe.columns, nearest[0, axes].tolist())
    return f"{found} is no voxel centre{where}, so it matches nothing. The nearest is {better}."


def _shown(columns: tuple[str, ...], values: Iterable[object]) -> str:
    numbers = [repr(value).removesuffix(".0") for value in values]
    if len(columns) == 3:
        return f"({', '.join(numbers)})"
    return ", ".join(f"{column} = {number}" for column, number in zip(columns, numbers, strict=True))
