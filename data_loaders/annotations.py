"""A sheet of studies, joined to a corpus: codes and numbers, and sample sizes and spaces that it lacks."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from probdb.arrays import arrow
from probdb.data_loaders.corpus import Corpus, peaks_table
from probdb.data_loaders.experiments import ANNOTATIONS, NO_SUBJECTS, NUMERIC_ANNOTATIONS, subject_group
from probdb.data_loaders.foci_columns import roles_by_header, space_in, subjects_in
from probdb.data_loaders.sheets.cells import Row, Sheet, read_sheets
from probdb.data_loaders.sheets.layout import Layout, find_layout
from probdb.data_loaders.sheets.matching import Matching, Names, near_matches
from probdb.data_loaders.sheets.numerals import coordinate, is_missing, subject_count
from probdb.data_loaders.sheets.tables import typed_table
from probdb.data_loaders.sheets.text_columns import TextColumns
from probdb.data_loaders.spaces import SPACES
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error

_LISTED = 30  # of the rows or experiments that a warning is about
_UNREPORTED = re.compile(
    r"unknown|unclear|missing|not (reported|available|given|stated|specified)", re.IGNORECASE
)


def annotated(corpus: Corpus, path: Path, beside: Sequence[Corpus] = ()) -> Corpus:
    """The corpus with what the sheet says of its experiments. Its warnings tell of every loose end.

    The sheet may also have rows for the experiments of the corpora `beside` it.
    """
    sheet, matching = _best_match(corpus, path)
    layout, roles = matching.layout, roles_by_header(matching.layout)
    rows = _row_of_each(sheet, matching)
    key = " and ".join(repr(layout.names[column]) for column in matching.key)
    notes = [*layout.notes, f"A sheet of studies, joined by {key} to {counted(len(rows), 'experiment')}."]
    warnings = list(
        _loose_ends(matching, corpus.studies["study"].to_pylist(), rows, list(map(_names, beside)))
    )
    for column in roles["subjects"][:1]:
        corpus = _with_subjects(corpus, sheet, rows, column, warnings)
        notes.append(f"Read numbers of subjects from {layout.names[column]!r}.")
    for column in roles["space"][:1]:
        corpus = _with_spaces(corpus, sheet, rows, column, warnings)
        notes.append(f"Read spaces from {layout.names[column]!r}.")
    skipped = {*matching.key, *roles["space"][:1]}.difference(roles["year"])
    corpus = _with_values(corpus, _values(sheet, layout, rows, skipped, notes))
    return replace(
        corpus,
        notes=(*corpus.notes, *(f"{sheet.label}: {note}" for note in notes)),
        warnings=(*corpus.warnings, *(f"{sheet.label}: {warning}" for warning in warnings)),
        files=tuple(dict.fromkeys((*corpus.files, path))),
    )


def _names(corpus: Corpus) -> Names:
    studies, papers = (corpus.studies[column].to_pylist() for column in ("study", "paper"))
    parts = corpus.relations["SplitFrom"].to_pylist() if "SplitFrom" in corpus.relations else []
    return Names(
        {study: paper or study for study, paper in zip(studies, papers, strict=True)},
        {part["study"]: part["experiment"] for part in parts},
    )


def _best_match(corpus: Corpus, path: Path) -> tuple[Sheet, Matching]:
    """The sheet of the file, and the columns of that sheet, that name the most experiments."""
    studies, names = corpus.studies["study"].to_pylist(), _names(corpus)
    sheets, found, faults = read_sheets(path), [], []
    for sheet in sheets:
        try:
            layout = find_layout(sheet)
        except Error as fault:  # it may be a sheet of notes beside the right one
            faults.append(fault)
        else:
            found.append((sheet, names.match(layout, roles_by_header(layout))))
    best = max(found, key=lambda pair: pair[1].merit, default=None)
    if best and any(best[1].found):
        return best
    if faults or not best:
        raise faults[0]
    examples = [f"{name!r}{near_matches(name, studies)}" for name in best[1].names[:3]]
    raise best[0].error(
        "no column of the sheet of studies has the name of an experiment",
        hint=f"The experiments are {some(list(map(repr, studies)), 3)}. "
        f"The sheet has {some(examples) or 'no rows'}.",
    )


def _row_of_each(sheet: Sheet, matching: Matching) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for row, found in zip(matching.layout.rows, matching.found, strict=True):
        for experiment in found:
            earlier = rows.setdefault(experiment, row)
            pairs = enumerate(zip(earlier.cells, row.cells, strict=True))
            if differing := [column for column, (a, b) in pairs if a != b and column not in matching.key]:
                raise sheet.error(
                    f"this row and line {earlier.line} both match the experiment {experiment!r}, and differ "
                    f"in {matching.layout.names[differing[0]]!r}",
                    row.line,
                    "Give each experiment one row, with its full name. Of two experiments with one name, "
                    "the second is named like 'Li 2011 (2)'.",
                )
    return rows


def _loose_ends(
    matching: Matching, studies: list[str], rows: dict[str, Row], beside: list[Names]
) -> Iterator[str]:
    entries = list(zip(matching.layout.rows, matching.names, matching.found, strict=True))
    unmatched = [entry for entry in entries if not (entry[2] or any(own.find(entry[1]) for own in beside))]
    bare = [study for study in studies if study not in rows]

    def listed(texts: list[str], count: int) -> str:
        return "; ".join(texts) + (f"; and {count - len(texts):,} more" if count > len(texts) else "") + "."

    if unmatched:
        texts = [
            f"line {r.line}, {name!r}{near_matches(name, bare or studies)}"
            for r, name, _ in unmatched[:_LISTED]
        ]
        yield f"No experiment matches {counted(len(unmatched), 'row')}: {listed(texts, len(unmatched))}"
    if shared := [entry for entry in entries if len(entry[2]) > 1]:
        texts = [
            f"line {r.line}, {name!r} ({some(list(map(repr, own)), 3)})" for r, name, own in shared[:_LISTED]
        ]
        yield f"A row that matches several experiments holds for each: {listed(texts, len(shared))}"
    if again := [(row, name, rows[own[0]]) for row, name, own in entries if own and rows[own[0]] is not row]:
        texts = [f"line {row.line}, {name!r} (as line {first.line})" for row, name, first in again[:_LISTED]]
        yield f"An experiment is matched twice, with the same values: {listed(texts, len(again))}"
    if bare:
        spare = [name for _, name, _ in unmatched] or matching.names
        texts = [f"{study!r}{near_matches(study, spare)}" for study in bare[:_LISTED]]
        yield f"No row matches {counted(len(bare), 'experiment')}: {listed(texts, len(bare))}"


def _with_subjects(
    corpus: Corpus, sheet: Sheet, rows: dict[str, Row], column: int, warnings: list[str]
) -> Corpus:
    studies, differing = corpus.studies.to_pylist(), []
    for study in studies:
        if (row := rows.get(study["study"])) is None or is_missing(cell := row.cells[column]):
            continue
        if study["subjects"] is not None:
            if subject_count(cell) != study["subjects"]:
                differing.append(f"{study['study']!r} ({study['subjects']}, not {cell} of line {row.line})")
        else:
            study["subjects"] = count = subjects_in(sheet, row, cell)
            if corpus.unit == "experiment":
                study["subject_group"] = subject_group(study["paper"], count)
    if differing:
        warnings.append(f"The foci have another number of subjects, which holds: {some(differing, _LISTED)}.")
    kept = [warning for warning in corpus.warnings if NO_SUBJECTS not in warning]
    if unsized := [repr(study["study"]) for study in studies if study["subjects"] is None]:
        warnings.append(f"{NO_SUBJECTS} {counted(len(unsized), 'experiment')}: {some(unsized, 4)}.")
    table = arrow.from_rows(corpus.studies.schema, [tuple(study.values()) for study in studies])
    return replace(corpus, studies=table, warnings=tuple(kept))


def _with_spaces(
    corpus: Corpus, sheet: Sheet, rows: dict[str, Row], column: int, warnings: list[str]
) -> Corpus:
    given = {
        study: space for study, row in rows.items() if (space := space_in(sheet, row, row.cells[column]))
    }
    peaks = corpus.peaks
    pairs = list(zip(peaks["study"].to_pylist(), peaks["space"].to_pylist(), strict=True))
    if differing := {repr(s): None for s, own in pairs if own not in ("UNKNOWN", given.get(s, own))}:
        warnings.append(
            f"The foci state another space, which holds, as they may have been converted: "
            f"{some(list(differing))}."
        )
    spaces = [SPACES.index(given.get(study, own) if own == "UNKNOWN" else own) for study, own in pairs]
    kept = {name: peaks[name] for name in ("study", "analysis", "line", "flag")}
    return replace(corpus, peaks=peaks_table(arrow.points(peaks, "reported_").T, np.array(spaces), **kept))


def _values(
    sheet: Sheet, layout: Layout, rows: dict[str, Row], skipped: set[int], notes: list[str]
) -> Iterator[tuple[str, str, str | float]]:
    """An experiment, a column and the value, for each cell that has one."""
    columns = [column for column, name in enumerate(layout.names) if name and column not in skipped]
    cells = [
        arrow.from_values(_plain_numbers(_one_spelling(layout, column, notes)), pa.string())
        for column in columns
    ]
    names, lines = [layout.names[column] for column in columns], np.array([row.line for row in layout.rows])
    table, own_notes = typed_table(TextColumns(sheet, names, cells, lines, []))
    notes += own_notes
    places = {row.line: place for place, row in enumerate(layout.rows)}
    for name, column in zip(table.column_names, table.columns, strict=True):
        values = column.to_pylist()
        for study, row in rows.items():
            value = values[places[row.line]]
            if isinstance(value, bool):
                yield study, name, str(value).lower()
            elif isinstance(value, str) and (not is_missing(value) or value.lower() == "none"):
                yield study, name, value
            elif isinstance(value, int | float) and math.isfinite(value):
                yield study, name, float(value)


def _one_spelling(layout: Layout, column: int, notes: list[str]) -> list[str]:
    """The cells, with those that differ only in case or spacing in their commonest spelling."""
    cells, usual = [" ".join(row.cells[column].split()) for row in layout.rows], dict[str, str]()
    for cell, _ in Counter(cells).most_common():
        if (spelling := usual.setdefault(cell.casefold(), cell)) != cell:
            notes.append(f"In column {layout.names[column]!r}, {cell!r} was read as {spelling!r}.")
    return [usual[cell.casefold()] for cell in cells]


def _plain_numbers(cells: list[str]) -> list[str]:
    """A column of numbers with one decimal mark, and without % or "not reported". Text stays as it is."""
    plain = ["" if is_missing(cell) or _UNREPORTED.fullmatch(cell) else cell for cell in cells]
    if all(cell.endswith("%") for cell in plain if cell):
        plain = [cell.removesuffix("%").rstrip() for cell in plain]
    if not any(plain) or any(coordinate(cell) is None for cell in plain if cell):
        return cells
    # The comma of 1,200 may separate thousands.
    if any("." in cell for cell in plain) and not any(re.search(r"[.,]\d{3}$", cell) for cell in plain):
        return [cell.replace(",", ".") for cell in plain]
    return plain


def _with_values(corpus: Corpus, values: Iterator[tuple[str, str, str | float]]) -> Corpus:
    """The sheet's values take the place of those that the foci had under the same key."""
    new, relations = list(values), dict(corpus.relations)
    replaced = {(study, key) for study, key, _ in new}
    for name, schema, kind in (
        ("Annotation", ANNOTATIONS, str),
        ("NumericAnnotation", NUMERIC_ANNOTATIONS, float),
    ):
        old = list(arrow.tuples(relations.pop(name))) if name in relations else []
        rows = [row for row in old if row[:2] not in replaced] + [
            row for row in new if isinstance(row[2], kind)
        ]
        if rows:
            relations[name] = arrow.from_rows(schema, rows)
    return replace(corpus, relations=relations)
