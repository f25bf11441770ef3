"""What each column of a result means. It is kept in the metadata of the column's Arrow field.

A program's columns get their roles from the checked program, in `answering/roles.py`. Where there is no
program, or it does not tell, `with_roles` goes by the names that docs/how-to/results.md lists.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa


class Role(StrEnum):
    KEY = "key"  # tells the rows apart
    COORDINATE = "coordinate"
    LABEL = "label"  # text that follows from the keys and coordinates, such as a region's network
    VALUE = "value"  # any other number
    PROBABILITY = "probability"
    COUNT = "count"
    TEST = "test"
    GRADE = "grade"
    INTERVAL = "interval"


class Meaning(NamedTuple):
    """`measure` says which probability, test, axis or bound it is. An interval is `of` another column."""

    role: str
    measure: str = ""
    of: str = ""


MEASURES = {
    measure: Meaning(role, measure)
    for role, measures in {
        Role.PROBABILITY: ("prob", "prob_otherwise"),
        Role.COUNT: ("count_both", "count_given", "count_event", "count_total"),
        Role.TEST: (
            *("lrt", "dispersion", "z_score", "p_value", "log10_p", "q_value", "log10_bfb", "log10_jab"),
            *("share_significant", "p_fwe", "cluster_p_fwe"),
        ),
        Role.GRADE: ("grade",),
    }.items()
    for measure in measures
}
_KEYS = tuple(f"probdb.{name}".encode() for name in Meaning._fields)


class Roles(dict[str, Meaning]):
    """The meaning of each column of a table, by the column's name."""

    def __init__(self, table: pa.Table) -> None:
        for field in table.schema:
            if field.metadata and _KEYS[0] in field.metadata:
                self[field.name] = Meaning(*(field.metadata.get(key, b"").decode() for key in _KEYS))

    def having(self, *roles: Role) -> list[str]:
        return [name for name, meaning in self.items() if meaning.role in roles]

    def find(self, measure: str, of: str = "") -> str | None:
        """The column that holds a measure. Of several, it is the one that kept the measure's name."""
        found = [name for name, meaning in self.items() if (meaning.measure, meaning.of) == (measure, of)]
        return found[0] if len(found) == 1 else measure if measure in found else None

    def interval(self, name: str) -> list[str]:
        """The columns of the lower and the upper bound of a column, or none."""
        return self._all_of(("low", "high"), name)

    def coordinates(self) -> list[str]:
        """The columns of x, y and z, or none."""
        return self._all_of(("x", "y", "z"))

    def _all_of(self, measures: tuple[str, ...], of: str = "") -> list[str]:
        found = [name for measure in measures if (name := self.find(measure, of))]
        return found if len(found) == len(measures) else []


def is_number(kind: pa.DataType) -> bool:
    import pyarrow as pa

    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def with_roles(table: pa.Table, known: Mapping[str, Meaning]) -> pa.Table:
    """The same data with a role on every column: the `known` one, or else one that fits its name and type."""
    import pyarrow as pa

    numeric = {field.name: is_number(field.type) for field in table.schema}
    meanings = {name: _settled(name, known.get(name), numeric) for name in numeric}
    axes = _axes(meanings, numeric)
    for name, meaning in meanings.items():
        if name in axes:
            meanings[name] = Meaning(Role.COORDINATE, "xyz"[axes.index(name)])
        elif meaning.role == Role.COORDINATE:  # without the other two, or beside a second point
            meanings[name] = Meaning(Role.KEY)
    fields = [
        field.with_metadata(
            {key: part for key, part in zip(_KEYS, meanings[field.name], strict=True) if part}
        )
        for field in table.schema
    ]
    return pa.Table.from_arrays(table.columns, schema=pa.schema(fields, table.schema.metadata))


def _settled(name: str, known: Meaning | None, numeric: Mapping[str, bool]) -> Meaning:
    """A plain value or label that is named as a measure, like a `z_score` made by hand, is taken for one."""
    if known and known.role != Role.KEY and numeric[name] == (known.role in (Role.LABEL, Role.GRADE)):
        known = None  # SQL has given the column another type
    if known and known.role not in (Role.VALUE, Role.LABEL):
        return known
    measure = MEASURES.get(re.sub(r"_\d+$", "", name))  # a repeated name has a number after it
    if measure and numeric[name] == (measure.role != Role.GRADE):
        return measure
    stem, _, bound = name.rpartition("_")
    if bound in ("mean", "low", "high") and numeric[name] and numeric.get(stem):
        return Meaning(Role.INTERVAL, bound, stem)
    return known or Meaning(Role.VALUE if numeric[name] else Role.KEY)


def _axes(meanings: Mapping[str, Meaning], numeric: Mapping[str, bool]) -> list[str]:
    """The columns named x, y and z; or else those that hold the only point that the program gives."""
    for names in ("xyz", "XYZ"):
        if all(map(numeric.get, names)):
            return list(names)
    traced = sorted((m.measure, name) for name, m in meanings.items() if m.role == Role.COORDINATE)
    return [name for _, name in traced] if [axis for axis, _ in traced] == list("xyz") else []
