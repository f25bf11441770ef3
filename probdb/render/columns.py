"""Which of a result's columns are ranked, shown and used as keys."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from probdb.errors import Error, did_you_mean
from probdb.render.roles import Role, Roles, is_number

if TYPE_CHECKING:
    import pyarrow as pa

_SCORES = ("z_score", "prob")
_FINDINGS = ("prob", "lrt", "z_score", "log10_bfb", "log10_jab")  # the other measures are by-products


def is_text(kind: pa.DataType) -> bool:
    import pyarrow as pa

    plain = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(
        pa.types.is_string(plain) or pa.types.is_large_string(plain) or pa.types.is_string_view(plain)
    )


def numbers(table: pa.Table) -> list[str]:
    return [field.name for field in table.schema if is_number(field.type)]


def score_column(table: pa.Table) -> str | None:
    """The column that ranks the rows. A rule that renames a measure gives it up as the score."""
    roles = Roles(table)
    return next((name for name in _SCORES if roles.find(name) == name), None)


def value_column(table: pa.Table, asked: str | None, usual: str | None) -> str | None:
    """The column to show: the one asked for, the usual one, or else the last number that is a finding."""
    import pyarrow as pa

    roles = Roles(table)
    candidates = [name for name in numbers(table) if roles[name].role != Role.COORDINATE]
    if asked is None:
        values = [name for name in candidates if roles[name].role != Role.KEY]
        findings = [name for name in values if roles[name].measure in ("", *_FINDINGS)]
        reals = [name for name in findings if not pa.types.is_integer(table[name].type)]
        best = [*filter(roles.interval, findings)] or reals or findings or values[:1] or candidates
        return usual if usual in values else best[-1] if best else None
    if asked not in candidates:
        listed = f"The columns of numbers are {', '.join(candidates)}." if candidates else None
        raise Error(
            f"the result has no column of numbers named {asked!r}",
            hint=did_you_mean(asked, candidates) or listed,
        )
    return asked


def distinct_names(names: Sequence[str]) -> list[str]:
    """SQL may repeat a name; a repeat gets a suffix."""
    distinct: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in distinct or (number > 1 and candidate in names):
            number += 1
            candidate = f"{name}_{number}"
        distinct.append(candidate)
    return distinct
