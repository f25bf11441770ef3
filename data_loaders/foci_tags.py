"""What the further columns of a table of foci say of its experiments: tags, annotations and conditions."""

import re
from dataclasses import replace
from itertools import groupby, pairwise

from probdb.data_loaders.experiments import Experiment
from probdb.data_loaders.foci_columns import FociColumns, header_key
from probdb.data_loaders.sheets.cells import Row, Sheet
from probdb.data_loaders.sheets.numerals import coordinate, is_missing
from probdb.data_loaders.wording import counted, some

_TAG_HEADER = re.compile(r"tags?\d*")
_JALE_HEADER = re.compile(r"(articles?|authors?) subjects x y z (coordinate)?space( .*)?")
_CONDITION_HEADER = re.compile(
    r"task|stimul|condition|direction|contrast|paradigm|modality|valence|domain|^(sub)?group|^sign$"
)
_FOCUS_HEADER = re.compile(
    r"region|area|anatom|structure|lobe|gyrus|locat|label|brodmann|hemi|lateral|cluster|peak|focus|voxel|"
    r"network|atlas|stat|value|score|thresh|correct|signif|comment|note|remark|table|page|check|coder|"
    r"^(ba|roi|aal|hem|side|lr|rl|[ptzk])$"
)
_PLACE = re.compile(
    r"(?<![a-z])(l|r|lh|rh|left|right|bilateral|ba|[a-z]{0,2}pfc|acc|pcc|sma|[ism][ft]g|ipl|tpj|ofc)(?![a-z])|"
    r"gyr(us|i)|sulc|cort(ex|ical)|lob(e|ule)|nucle|frontal|parietal|temporal|occipital|cingul|insula|cuneus|"
    r"thalam|putamen|caudate|striat|pallid|amygdala|hippocamp|cerebell|fusiform|brainstem",
    re.IGNORECASE,
)


def with_tags(
    sheet: Sheet, columns: FociColumns, experiments: list[Experiment], rows_of: list[list[Row]]
) -> tuple[list[Experiment], list[str]]:
    """The experiments with their tags and annotations, and notes for the report.

    An experiment whose rows differ in their tags or conditions is split, so that a tag selects only the foci
    that carry it.
    """
    used = {*columns.axes, *(found[0] for found in columns.roles.values() if found)}
    further = [column for column in range(len(columns.layout.names)) if column not in used]
    tags = [column for column in further if _holds_tags(columns, column, rows_of)]
    others = [column for column in further if column not in tags]
    splitting = sorted([*tags, *_conditions(sheet, columns, others, rows_of)])
    written_once = {column for column in splitting if not _repeats_down(column, rows_of)}
    parts = []
    for experiment, rows in zip(experiments, rows_of, strict=True):
        for role in ("title", "journal", "doi"):
            for column in columns.roles[role][:1]:
                setattr(experiment, role, next(iter(_cells(rows, column)), None))
        groups = _rows_by_marks(rows, splitting, written_once)
        parts += [(part, own, rows) for part, own in _split(experiment, groups, splitting, tags)]
    annotations = [column for column in further if _annotate(parts, columns, column)]
    filled = [column for column in further if _cells(columns.layout.rows, column)]
    uses = {
        "Kept as tags": tags,
        "Kept as annotations": annotations,
        "Left out, as they vary": [column for column in filled if column not in (*tags, *annotations)],
    }
    notes = [f"{use}: {some([*map(columns.describe, found)], 12)}." for use, found in uses.items() if found]
    if wholes := [repr(name) for name in dict.fromkeys(part.split_from for part, _, _ in parts) if name]:
        notes.append(
            f"Split {counted(len(wholes), 'experiment')} whose rows differ in tags or conditions: "
            f"{some(wholes, 3)}. The parts share their subjects, so ALE takes them as one."
        )
    return [part for part, _, _ in parts], notes


def names_places(cells: list[str]) -> bool:
    """Whether most of the cells name a side or a part of the brain."""
    return 2 * sum(bool(_PLACE.search(cell)) for cell in cells) > len(cells)


def _cells(rows: list[Row], column: int) -> list[str]:
    """The different cells of a column that are not blank."""
    return list(dict.fromkeys(row.cells[column] for row in rows if row.cells[column]))


def _is_numeric(cells: list[str]) -> bool:
    return all(coordinate(cell) is not None or is_missing(cell) for cell in cells)


def _varying(column: int, rows_of: list[list[Row]]) -> list[list[str]]:
    """The column's filled cells in each experiment in which they differ."""
    filled = ([cell.casefold() for row in rows if (cell := row.cells[column])] for rows in rows_of)
    return [cells for cells in filled if len(set(cells)) > 1]


def _repeats_down(column: int, rows_of: list[list[Row]]) -> bool:
    return any(
        row.cells[column] and row.cells[column] == above.cells[column]
        for rows in rows_of
        for above, row in pairwise(rows)
    )


def _describes_foci(columns: FociColumns, column: int, rows_of: list[list[Row]]) -> bool:
    """Whether a column that varies within experiments tells of single foci, as a region's name does."""
    key, varying = header_key(columns.layout.names[column]), _varying(column, rows_of)
    if not varying or _CONDITION_HEADER.search(key):
        return False
    cells = [cell for own in varying for cell in own]
    has_one_per_focus = len(cells) > max(2, len(columns.layout.rows) / 2) and all(
        len(set(own)) == len(own) for own in varying
    )
    return bool(_FOCUS_HEADER.search(key)) or names_places(cells) or has_one_per_focus


def _holds_tags(columns: FociColumns, column: int, rows_of: list[list[Row]]) -> bool:
    keys = [header_key(name) for name in columns.layout.names]
    if _is_numeric(_cells(columns.layout.rows, column)):
        return False
    if _TAG_HEADER.fullmatch(keys[column]):
        return True
    by_position = not keys[column] or _JALE_HEADER.fullmatch(" ".join(keys))
    return bool(by_position) and not _describes_foci(columns, column, rows_of)


def _conditions(sheet: Sheet, columns: FociColumns, others: list[int], rows_of: list[list[Row]]) -> list[int]:
    """In a table without a column of contrasts, the columns such as `task` that tell a study's apart."""
    if columns.roles["contrast"] or "contrast" in columns.given:
        return []
    conditions, doubtful = [], []
    for column in others:
        varying = _varying(column, rows_of)
        if varying and _CONDITION_HEADER.search(header_key(columns.layout.names[column])):
            conditions.append(column)
        elif varying and not _is_numeric(_cells(columns.layout.rows, column)):
            in_blocks = all(len(list(groupby(cells))) == len(set(cells)) for cells in varying)
            is_coarse = 3 * sum(len(set(cells)) for cells in varying) <= 2 * sum(map(len, varying))
            if in_blocks and is_coarse and not _describes_foci(columns, column, rows_of):
                doubtful.append(column)
    if doubtful and not conditions:
        column = doubtful[0]
        rows = next(rows for rows in rows_of if _varying(column, [rows]))
        first, second = _cells(rows, column)[:2]
        raise sheet.error(
            f"{columns.describe(column)} changes from {first!r} to {second!r} within a study, "
            "and it is not clear whether that starts another experiment",
            next(row.line for row in rows if row.cells[column] == second),
            f"If it does, give {columns.option('contrast', column)}. If not, give --column contrast=none.",
        )
    return conditions


def _words(cell: str) -> list[str]:
    return [word.strip() for word in re.split("[,;]", cell) if word.strip()]


def _rows_by_marks(rows: list[Row], splitting: list[int], written_once: set[int]) -> list[list[Row]]:
    """An experiment's rows, grouped by their cells in the columns `splitting`, with blank cells filled in."""
    groups: dict[frozenset[str], list[Row]] = {}
    above = dict.fromkeys(splitting, "")
    for row in rows:
        own = {column: row.cells[column] for column in splitting}
        changed = [column for column, cell in own.items() if cell and cell != above[column]]
        # A blank cell means "as above", unless the row shows that it has tags of its own.
        if any(own.values()):
            carried = [column for column in written_once if column < min(changed, default=len(row.cells))]
            above = own | {column: own[column] or above[column] for column in carried}
        marks = frozenset(word.casefold() for cell in above.values() for word in _words(cell))
        cells = [above.get(column, cell) for column, cell in enumerate(row.cells)]
        groups.setdefault(marks, []).append(row._replace(cells=cells))
    return list(groups.values())


def _split(
    experiment: Experiment, groups: list[list[Row]], splitting: list[int], tags: list[int]
) -> list[tuple[Experiment, list[Row]]]:
    """An experiment, with its tags, for each group of rows that has foci."""
    focus_on = {focus.line: focus for focus in experiment.foci}
    with_foci = [rows for rows in groups if any(row.line in focus_on for row in rows)] or groups[:1]
    differing = [column for column in splitting if len({rows[0].cells[column] for rows in with_foci}) > 1]
    parts = []
    for rows in with_foci:
        part = replace(
            experiment,
            foci=[focus_on[row.line] for row in rows if row.line in focus_on],
            tags=[tag for column in tags for cell in _cells(rows, column) for tag in _words(cell)],
            annotations={},
        )
        if len(with_foci) > 1:
            marks = ", ".join(filter(None, (rows[0].cells[column] for column in differing)))
            part.name = f"{experiment.name} [{marks or 'untagged'}]"
            part.split_from, part.line = experiment.name, rows[0].line
        parts.append((part, rows))
    return parts


def _annotate(
    parts: list[tuple[Experiment, list[Row], list[Row]]], columns: FociColumns, column: int
) -> bool:
    """Keep a column as an annotation if it has one value per experiment, and tell whether it has.

    Each part comes with its own rows and those of the whole experiment, where a value may stand just once.
    """
    name = columns.layout.names[column]
    values = [
        _cells(own, column) or (shared if len(shared := _cells(rows, column)) == 1 else [])
        for _, own, rows in parts
    ]
    if not name or not any(values) or any(len(cells) > 1 for cells in values):
        return False
    is_numeric = _is_numeric([cell for cells in values for cell in cells])
    for (part, _, _), cells in zip(parts, values, strict=True):
        if cells and (value := coordinate(cells[0]) if is_numeric else cells[0]) is not None:
            part.annotations[name] = value
    return True
