"""Labels files: tables, FSL's and AAL's XML, lookup tables and plain lists of names."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from probdb.data_loaders.atlases.labels_table import Labels, is_header, labels_from_rows, whole_number
from probdb.data_loaders.files import read_text
from probdb.data_loaders.sheets.cells import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, Row, read_sheets
from probdb.errors import Error

_TABLE_SUFFIXES = {".csv", ".tsv", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES}
_LOOKUP_LINES = tuple(
    re.compile(pattern)
    for pattern in (
        r'(?P<number>\d+)(?:\s+[\d.]+){6}\s+"(?P<name>.*)"',  # ITK-SNAP
        r"(?P<number>\d+)\s+(?P<name>\S.*?)(?:\s+[\d.]+){4}",  # FreeSurfer and Schaefer: a colour follows
        r"(?P<number>\d+)(?:\s+[\d.]+){3}\s+(?P<name>\S.*)",  # FSLeyes
        r"(?P<number>\d+)\s+(?P<name>\S.*?)(?:\s+[\d.]+){3}",  # a colour without opacity
        r"(?P<number>\d+)\s+(?P<name>\S+)\s+(?P<code>\d{4})",  # AAL: images use either number
        r"(?P<number>\d+)\s+(?P<name>\S+_\S+)\s+(?P=number)",  # AAL3
        r"[^\s\d]\S*\t(?P<name>\S+)\t(?P<number>\d+)",  # AAL for SPM, after an abbreviation
        r"(?P<number>\d+)(?:\s*[:=]\s*|[.)]?\s+)(?P<name>[^\t]+)",
    )
)
_WITH_COLOURS = 4  # the first of those forms
_NAME_AND_MORE = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?P<name>\S.*?) {2,}(?P<rest>.+)",  # columns that are lined up
        r"(?P<name>\S.*?) (?P<rest>-?\d[\d.]*(?: -?\d[\d.]*)*)",  # numbers
        r"(?P<name>\S.*) (?P<rest>-?\d[\d.]*|#[0-9a-fA-F]{6,8})",  # a code or a colour, after "Area 4"
        r"(?P<name>\S+) (?P<rest>.+)",  # anything, after a name whose words are joined
    )
)
_JOINED = re.compile(r"\w[-_.]\w")
_WORKBENCH_COLOUR = re.compile(r"(\d+)(?:\s+\d+){4}")
_SCHAEFER_NAME = re.compile(r"(7|17)Networks_[LR]H_([A-Za-z]+)_.+")


def read_labels(path: Path) -> Labels:
    if _TABLE_SUFFIXES.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        labels = _from_table(path)
    else:
        text = read_text(path)
        labels = _from_xml(text, str(path)) if text.lstrip().startswith("<") else _from_lines(text, path)
    return labels if labels.networks else replace(labels, networks=schaefer_networks(labels.names))


def _from_table(path: Path) -> Labels:
    """The labels on the first sheet that has any."""
    sheets = [sheet.rows for sheet in read_sheets(path)]
    rows = next((rows for rows in sheets if any(is_header(row.cells) for row in rows[:10])), None)
    return labels_from_rows(rows or next(filter(None, sheets), []), str(path))


def _from_lines(text: str, path: Path) -> Labels:
    numbered = enumerate((line.strip() for line in text.split("\n")), 1)
    lines = {number: line for number, line in numbered if line and not line.startswith("#")}
    rows = _workbench_rows(lines) or _lookup_rows(lines)
    if rows:
        return labels_from_rows(rows, str(path))
    texts = list(lines.values())
    if any(len(cells := re.split(r"[\t,;]", line)) > 1 and is_header(cells) for line in texts[:1]) or any(
        re.match(r"\d+\s*[,;]|.*\t", line) for line in texts[1:2]
    ):
        return _from_table(path)
    if _mostly([bool(re.match(r"\d+\s", line)) for line in texts]):
        return _from_nearly_a_lookup(lines, str(path))
    return labels_from_rows([Row(number, [line], 1) for number, line in lines.items()], str(path))


def _lookup_rows(lines: dict[int, str]) -> list[Row]:
    """The number, name and second number of each line, if all lines are of one known form."""
    for pattern in _LOOKUP_LINES:
        matches = {number: match for number, line in lines.items() if (match := pattern.fullmatch(line))}
        if len(matches) == len(lines) and pattern is not _LOOKUP_LINES[-1]:
            fields = [field for field in ("number", "name", "code") if field in pattern.groupindex]
            return [
                Row(number, [match[field] for field in fields], len(fields))
                for number, match in matches.items()
            ]
        if len(matches) == len(lines):
            names = _without_further_columns([match["name"] for match in matches.values()])
            return [
                Row(number, [match["number"], *name], 1 + len(name))
                for (number, match), name in zip(matches.items(), names, strict=True)
            ]
        if _mostly([number in matches for number in lines]) and pattern in _LOOKUP_LINES[:_WITH_COLOURS]:
            break  # a looser form would take the colours for part of the names
    return []


def _without_further_columns(texts: list[str]) -> list[list[str]]:
    """Each name, and its code if it has one, from what follows the numbers in a file split by spaces.

    A name may hold spaces and end in a number, as "Area 4" does. So the rest of a line counts as further
    columns only where most lines have such a rest, and the names are all different without it.
    """
    for layout in _NAME_AND_MORE:
        matches = [layout.fullmatch(text) for text in texts]
        names = [match["name"] if match else text for match, text in zip(matches, texts, strict=True)]
        are_words = layout is _NAME_AND_MORE[-1] and not _mostly([bool(_JOINED.search(n)) for n in names])
        lacking = [text for match, text in zip(matches, texts, strict=True) if not match]
        fits = _mostly([*map(bool, matches)]) and all(" " not in text for text in lacking)
        if fits and len(set(names)) == len(names) and not are_words:
            codes = [match["rest"] for match in matches if match and match["rest"].isdecimal()]
            has_codes = len(codes) == len(names)
            return [[name, codes[row]] if has_codes else [name] for row, name in enumerate(names)]
    return [[text] for text in texts]


def _from_nearly_a_lookup(lines: dict[int, str], file: str) -> Labels:
    """A lookup table below a header or title; any other stray line is an error."""
    first = next(number for number, line in lines.items() if line[0].isdigit())
    body = {number: line for number, line in lines.items() if number >= first}
    if rows := _lookup_rows(body):
        return labels_from_rows(rows, file)
    usual = max(
        _LOOKUP_LINES[:-1], key=lambda form: sum(bool(form.fullmatch(line)) for line in body.values())
    )
    if not _mostly([bool(usual.fullmatch(line)) for line in body.values()]):
        usual = _LOOKUP_LINES[-1]
    stray = next(number for number, line in body.items() if not usual.fullmatch(line))
    raise Error("this line is not laid out like the others", file=file, line=stray, source_line=lines[stray])


def _workbench_rows(lines: dict[int, str]) -> list[Row]:
    """Connectome Workbench's lists give each region two lines: its name, then its number and colour."""
    numbers, texts = list(lines), list(lines.values())
    colours = [match for line in texts[1::2] if (match := _WORKBENCH_COLOUR.fullmatch(line))]
    if 2 * len(colours) != len(texts):
        return []
    entries = zip(numbers[1::2], colours, texts[::2], strict=True)
    return [Row(number, [colour[1], name], 2) for number, colour, name in entries]


def _from_xml(text: str, file: str) -> Labels:
    try:
        atlas = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise Error(
            f"it is cut short or not valid XML ({error})", file=file, line=error.position[0]
        ) from None
    # FSL numbers the volumes of a probabilistic atlas from 0, and its summary images hold that number plus 1.
    probabilistic = (atlas.findtext("header/type") or "").strip().casefold().startswith("probab")
    names, numbers = [], []
    for label in atlas.iter("label"):
        name = (label.findtext("name") or label.text or "").strip()
        number = whole_number((label.get("index") or label.findtext("index") or "").strip())
        if number is None:
            raise Error(f"the label {name!r} has no whole number as its index", file=file)
        if number + probabilistic in numbers:
            raise Error(f"more than one label has the index {number}", file=file)
        names.append(name)
        numbers.append(number + probabilistic)
    if not names:
        raise Error("it has no <label> elements, so it describes no atlas", file=file)
    return Labels(names, [numbers], percent_weights=probabilistic, file=file)


def schaefer_networks(names: list[str]) -> dict[str, list[str | None]]:
    """The networks that Schaefer's parcels carry in names such as 7Networks_LH_Vis_1."""
    matches = [_SCHAEFER_NAME.fullmatch(name) for name in names]
    return {
        f"network{count}": [match[2] if match and match[1] == count else None for match in matches]
        for count in sorted({match[1] for match in matches if match})
    }


def _mostly(flags: list[bool]) -> bool:
    return 2 * sum(flags) > len(flags)
