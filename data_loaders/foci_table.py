"""A table with a row per focus, as CSV, TSV, Parquet or a sheet of a workbook."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.experiments import Experiment, Focus, experiments_corpus, is_citation, named
from probdb.data_loaders.foci_columns import (
    NAME_THE_COLUMNS,
    FociColumns,
    find_columns,
    guess_columns,
    header_key,
    space_in,
    subjects_in,
)
from probdb.data_loaders.foci_tags import names_places, with_tags
from probdb.data_loaders.sheets.cells import Row, Sheet, lookalikes
from probdb.data_loaders.sheets.numerals import (
    coordinate,
    says_no_foci,
    split_coordinates,
)
from probdb.data_loaders.spaces import Space
from probdb.data_loaders.wording import counted, some
from probdb.errors import Error

_SIDE_HEADER = re.compile(r"hemi(sphere)?|hem|side|laterality|lr|rl")
_SIDES = {"l": -1, "lh": -1, "left": -1, "r": 1, "rh": 1, "right": 1}
_MIDLINE_MM = 10
_ID_HEADER = re.compile(r".*(id|no|nr|number)|")


@dataclass(frozen=True)
class _Context:
    """What a row says of its experiment, once its blank cells are filled in from above."""

    study: tuple[str, ...] = ()
    year: str = ""
    contrast: tuple[str, ...] = ()
    subjects: int | None = None
    space: Space | None = None


def read_foci_table(sheets: Sequence[Sheet], given: Mapping[str, str]) -> Corpus:
    """The experiments on the one sheet that holds foci. Foci without a space have an UNKNOWN one."""
    sheet, columns = _sheet_of_foci(sheets, given)
    columns, ignored = _without_ids_of_foci(sheet, columns)
    experiments, rows_of, warnings = _experiments(sheet, columns)
    roles = {"coordinates": columns.axes, **columns.roles}
    read = [
        f"{role} from {', '.join(map(columns.describe, found))}" for role, found in roles.items() if found
    ]
    notes = [*columns.layout.notes, f"Read {'; '.join(read)}.", *ignored]
    if any(not row.cells[column] for column in columns.roles["study"][:1] for row in columns.layout.rows):
        notes.append('Blank cells were read as "as above".')
    if pair := lookalikes(experiment.name for experiment in experiments):
        warnings.append(f"{pair[0]!r} and {pair[1]!r} were read as two experiments.")
    warnings += [*_split_by_size(experiments), *_on_the_wrong_side(sheet, columns)]
    if not columns.roles["study"] and not columns.roles["contrast"]:
        if len(experiments) > 1:
            message = "the number of subjects changes, but no column is known to name the study"
            raise sheet.error(message, rows_of[1][0].line, "Name it with --column study=NAME.")
        notes.append("No column names a study, so the file is one experiment; --column study=NAME names one.")
    experiments, kept = with_tags(sheet, columns, experiments, rows_of)
    notes += kept
    return experiments_corpus(experiments, sheet.label, "A table of foci", [sheet.path], notes, warnings)


def _sheet_of_foci(sheets: Sequence[Sheet], given: Mapping[str, str]) -> tuple[Sheet, FociColumns]:
    path = str(sheets[0].path)
    for find in (find_columns, guess_columns):
        found = [(sheet, columns) for sheet in sheets if (columns := find(sheet, given))]
        found = [(sheet, columns) for sheet, columns in found if columns.layout.rows] or found
        if len(found) > 1:
            names = some([repr(sheet.name) for sheet, _ in found])
            raise Error(f"several sheets hold foci: {names}", file=path, hint="Pick one with --sheet.")
        if found:
            return found[0]
    wanted = ", ".join(repr(given.get(axis, axis)) for axis in "xyz")
    raise Error(
        f"it is no Sleuth file, and no table with the columns {wanted}", file=path, hint=NAME_THE_COLUMNS
    )


def _without_ids_of_foci(sheet: Sheet, columns: FociColumns) -> tuple[FociColumns, list[str]]:
    """The columns less those that seem to name experiments but name single foci, and notes on them."""
    notes = []
    for role in ("contrast", "study"):
        for column in reversed([] if role in columns.given else columns.roles[role]):
            if not _changes_with_each_focus(sheet, columns, role, column):
                continue
            rest = [other for other in columns.roles[role] if other != column]
            cells = [row.cells[column] for row in columns.layout.rows]
            is_id = _ID_HEADER.fullmatch(header_key(columns.layout.names[column]))
            if role == "contrast" and not is_id:
                continue  # The header says that these are contrasts, and a contrast may have one focus.
            if not rest and not (role == "contrast" and names_places(cells)):
                raise sheet.error(
                    f"{columns.describe(column)} has another value in each row of what seems to be one "
                    "study, which would make each focus an experiment",
                    columns.layout.rows[0].line,
                    f"If each is one, give {columns.option(role, column)}. If not, name the right column "
                    f"with --column {role}=NAME, or give --column {role}=none.",
                )
            columns = replace(columns, roles=columns.roles | {role: rest})
            notes.append(f"{columns.describe(column)} changes with each focus, so it names no experiment.")
    return columns, notes


def _changes_with_each_focus(sheet: Sheet, columns: FociColumns, role: str, column: int) -> bool:
    """Whether a column differs in nearly every row of a study, as all other columns tell the studies."""
    rows = [row for row in columns.layout.rows if _point(sheet, row, columns)]
    cells = [row.cells[column] for row in rows]
    if len(rows) < 3 or not all(cells):
        return False
    roles = ("study", "year", "subjects", *(["contrast"] if role == "contrast" else []))
    others = [other for name in roles for other in columns.roles[name] if other != column]
    studies, above = [], [""] * len(others)
    for row, cell in zip(rows, cells, strict=True):
        above = [row.cells[other] or was for other, was in zip(others, above, strict=True)]
        studies.append((tuple(above), named(cell).paper if is_citation(cell) else None))
    if 10 * len(set(zip(studies, cells, strict=True))) < 9 * len(rows):
        return False
    if any(paper for _, paper in studies) or any(other != column for other in columns.roles["study"]):
        return 2 * len(set(studies)) <= len(rows)
    # A year and a size alone tell a study only in rows that follow each other.
    return 1 < len(list(groupby(studies))) <= len(rows) / 2


def _experiments(sheet: Sheet, columns: FociColumns) -> tuple[list[Experiment], list[list[Row]], list[str]]:
    """The experiments, the rows of each, and warnings."""
    naming = columns.roles["study"] + columns.roles["contrast"]
    labels = [[row.cells[column] for column in naming] for row in columns.layout.rows]
    # Where names are written once, above their foci, a name that comes again starts another experiment.
    repeats = sum(any(label) and label == above for above, label in pairwise(labels))
    written_once = sum(not any(label) for label in labels) > repeats
    found: dict[tuple[_Context, int], tuple[Experiment, list[Row]]] = {}
    context, block, previous = _Context(), 0, None
    without_focus, scattered = [], []
    for row, label in zip(columns.layout.rows, labels, strict=True):
        point = _point(sheet, row, columns)
        context = _fill_in(sheet, row, columns, context)
        block += written_once and any(label)
        key = (replace(context, space=None), block)
        if key not in found:
            found[key] = (_experiment(sheet, row, columns, context), [])
        elif key != previous:
            scattered.append(row.line)
        experiment, rows = found[previous := key]
        rows.append(row)
        if point:
            space = context.space or columns.space or "UNKNOWN"
            experiment.foci.append(Focus(point[0], point[1], point[2], space, row.line))
        elif any(row.cells[column] for column in columns.axes) or (not written_once and any(label)):
            without_focus.append(row.line)
    warnings = []
    if without_focus:
        warnings.append(
            f"Skipped {counted(len(without_focus), 'row')} without a focus: line {some(without_focus)}."
        )
    if scattered:
        warnings.append(
            f"Rows were joined to an earlier experiment of the same name and size: line {some(scattered)}. "
            "If they are other experiments, give them other names."
        )
    # A row that only names the study, above the rows that name its contrasts, is no experiment.
    with_foci = {key.study for (key, _), (experiment, _) in found.items() if experiment.foci}
    kept = [
        (experiment, rows)
        for (key, _), (experiment, rows) in found.items()
        if experiment.foci or key.contrast or (key.study and key.study not in with_foci)
    ]
    return [experiment for experiment, _ in kept], [rows for _, rows in kept], warnings


def _split_by_size(experiments: list[Experiment]) -> list[str]:
    """A number that changes with each focus, such as a cluster's size, is no number of subjects."""
    lone = [
        experiment.line
        for above, experiment in pairwise(experiments)
        if (above.name, len(above.foci)) == (experiment.name, 1) and above.subjects != experiment.subjects
    ]
    if len(lone) * 3 <= len(experiments):
        return []
    return [
        "The number of subjects changes from row to row of one study, so each is an experiment: "
        f"line {some(lone)}. If that column counts something else, name another with --column subjects=NAME."
    ]


def _on_the_wrong_side(sheet: Sheet, columns: FociColumns) -> list[str]:
    """Some papers leave out the sign of x, or give it in the radiological convention."""
    keys = map(header_key, columns.layout.names)
    sides = [column for column, key in enumerate(keys) if _SIDE_HEADER.fullmatch(key)]
    lines = [
        row.line
        for column in sides[:1]
        for row in columns.layout.rows
        if (point := _point(sheet, row, columns))
        and point[0] * _SIDES.get(row.cells[column].lower(), 0) < -_MIDLINE_MM
    ]
    if not lines:
        return []
    return [
        f"The sign of x contradicts {columns.describe(sides[0])} in {counted(len(lines), 'row')}: "
        f"line {some(lines)}. The foci were read as they stand, with left as negative."
    ]


def _point(sheet: Sheet, row: Row, columns: FociColumns) -> list[float] | None:
    cells = [row.cells[column] for column in columns.axes]
    parts = cells if len(cells) == 3 else split_coordinates(cells[0])
    point = [number for part in parts if (number := coordinate(part)) is not None]
    if len(point) == len(parts) == 3:
        return point
    if all(map(says_no_foci, cells)):
        return None
    if len(parts) != 3:
        raise sheet.error(f"{cells[0]!r} is not three numbers, x, y and z", row.line)
    axis, cell = next(
        (axis, part) for axis, part in zip("xyz", parts, strict=True) if coordinate(part) is None
    )
    raise sheet.error(
        f"{axis} is {cell!r}, which is not a number" if cell else f"the focus has no {axis}", row.line
    )


def _fill_in(sheet: Sheet, row: Row, columns: FociColumns, above: _Context) -> _Context:
    """A blank cell means "as above", but nothing carries over from one study to the next."""

    def cells(role: str) -> tuple[str, ...]:
        return tuple(" ".join(row.cells[column].split()) for column in columns.roles[role])

    def changes(new: tuple[str, ...], old: tuple[str, ...]) -> bool:
        return any(new) and (not old or any(cell and cell != was for cell, was in zip(new, old, strict=True)))

    context = _Context(study=cells("study")) if changes(cells("study"), above.study) else above
    if year := next(iter(cells("year")), ""):
        year = year.removesuffix(".0")
        context = replace(context, year=year) if context.year in ("", year) else _Context(context.study, year)
    if changes(cells("contrast"), context.contrast):
        context = replace(context, contrast=cells("contrast"))
    if subjects := next(iter(cells("subjects")), ""):
        context = replace(context, subjects=subjects_in(sheet, row, subjects))
    if name := next(iter(cells("space")), ""):
        space = space_in(sheet, row, name)
        if space and columns.space and space != columns.space:
            message = f"the space is {name!r}, but the header of the coordinates says {columns.space}"
            raise sheet.error(message, row.line, "If they were converted, delete the column with the space.")
        context = replace(context, space=space)
    return context


def _experiment(sheet: Sheet, row: Row, columns: FociColumns, context: _Context) -> Experiment:
    def most_readable(cells: tuple[str, ...]) -> str:
        return min(filter(None, cells), key=lambda cell: coordinate(cell) is not None, default="")

    study, contrast = most_readable(context.study), most_readable(context.contrast)
    if "contrast" in columns.given:
        contrast = ", ".join(filter(None, context.contrast))
    if study and context.year not in study:
        study = f"{study} {context.year}"
    experiment = named(": ".join(filter(None, [study, contrast])) or sheet.path.stem, row.line)
    if study and contrast:
        experiment.paper, experiment.analysis = study, contrast
    if re.fullmatch(r"\d{4}[a-z]?", context.year):
        experiment.year = int(context.year[:4])
    experiment.subjects = context.subjects
    return experiment
