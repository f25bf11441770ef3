"""What a source or a sheet of studies says of each experiment, by column."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow.compute as pc

from probdb.data_loaders.corpus import Corpus
from probdb.errors import Error, did_you_mean

Value = str | float
# An experiment can have several values in a column: as tags, or where it joins parts that differ.
Codes = Mapping[str, Sequence[Value]]
RELATIONS = ("Annotation", "NumericAnnotation", "Tag")


def codes_by_study(corpus: Corpus) -> dict[str, Codes]:
    studies = corpus.studies["study"].combine_chunks()
    codes: dict[str, dict[str, list[Value]]] = {study: {} for study in studies.to_pylist()}
    for rows in (corpus.relations[name] for name in RELATIONS if name in corpus.relations):
        for row in rows.filter(pc.is_in(rows["study"], studies)).to_pylist():
            codes[row["study"]].setdefault(row.get("key", "tag"), []).append(row.get("value", row.get("tag")))
    return {study: joined([own]) for study, own in codes.items()}


def joined(parts: Iterable[Codes]) -> Codes:
    codes: dict[str, dict[Value, None]] = {}
    for part in parts:
        for column, values in part.items():
            codes.setdefault(column, {}).update(dict.fromkeys(values))
    return {column: list(values) for column, values in codes.items()}


def columns_of(codes: Iterable[Codes]) -> list[str]:
    return list(dict.fromkeys(column for own in codes for column in own))


def find_column(name: str, codes: Iterable[Codes], option: str) -> str:
    columns = columns_of(codes)
    if found := [c for c in columns if c == name] or [c for c in columns if c.casefold() == name.casefold()]:
        return found[0]
    known = f"The columns are {', '.join(map(repr, columns[:30]))}." if columns else None
    raise Error(
        f"{option} names the column {name!r}, and no experiment has a value in it",
        hint=did_you_mean(name, columns) or known or "Give a sheet of studies with --annotations.",
    )


def numbers(codes: Iterable[Codes], column: str) -> list[float | None]:
    """Each experiment's number, where it has exactly one."""
    cells = [own.get(column, ()) for own in codes]
    return [own[0] if len(own) == 1 and not isinstance(own[0], str) else None for own in cells]


def texts(codes: Codes) -> dict[str, str]:
    return {column: ", ".join(map(as_text, values)) for column, values in codes.items()}


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"
