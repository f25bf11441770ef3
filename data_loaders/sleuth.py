"""Sleuth text, the input of GingerALE: comment lines that name an experiment, and then its foci."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import numpy as np

from probdb.arrays import arrow
from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.experiments import Experiment, Focus, experiments_corpus, is_citation, named
from probdb.data_loaders.sheets.numerals import (
    coordinate,
    is_missing,
    plain,
    says_no_foci,
    split_coordinates,
    subject_count,
)
from probdb.data_loaders.spaces import Space, chosen_space, space_named
from probdb.data_loaders.wording import some
from probdb.errors import Error
from probdb.voxels.geometry.talairach import mni_to_talairach

_COMMENT = re.compile(r'["\s]*/[/\s]*')
_WORD = re.compile(r"[^\W\d_]{2}")
_SETTING = re.compile(r"(?P<key>[a-z][a-z_. ]*?)\s*(?P<sign>[=:])[=:\s]*(?P<value>.*)", re.IGNORECASE)
_BARE_SETTING = re.compile(
    r"(?P<key>subjects(?=\W*\d+$)|reference(?=\W+(?:mni|tal)\w*$))(?P<sign>\W*)(?P<value>.*)", re.IGNORECASE
)
_KEYWORDS = {
    **dict.fromkeys(["reference", "template", "space", "referencespace", "ref"], "reference"),
    **dict.fromkeys(
        ["subjects", "subj", "subs", "n", "participants", "samplesize", "numberofsubjects"], "subjects"
    ),
}


@dataclass
class _Block:
    """The lines of one experiment so far."""

    line: int
    comments: list[str] = field(default_factory=list)
    subjects: int | None = None
    has_subjects_line: bool = False
    foci: list[Focus] = field(default_factory=list)
    has_body: bool = False
    zero_subjects: tuple[int, str] | None = None  # the line that says so, which only an empty block may have

    def experiment(self) -> Experiment:
        # Remarks on the whole file may stand above the first experiment's name.
        start = next((index for index, text in enumerate(self.comments) if is_citation(text)), 0)
        experiment = named(" ".join(self.comments[start:]), self.line)
        experiment.subjects, experiment.foci = self.subjects, self.foci
        return experiment


def is_sleuth(lines: Iterable[str]) -> bool:
    """Whether the first line is a keyword, or one of the first few a comment."""
    first = list(islice((text for line in lines if (text := line.strip(' \t,;"'))), 20))
    return any(text.startswith("//") for text in first) or any(
        _setting(text.lstrip("/ ")) for text in first[:1]
    )


def read_sleuth(path: Path, lines: Iterable[tuple[int, str]]) -> Corpus:
    """The experiments in numbered lines. Foci before any Reference line have an UNKNOWN space."""
    blocks: list[_Block] = []
    space: Space = "UNKNOWN"
    after_blank, strays, switched_off = False, [], []
    logical, unmarked = _with_unmarked_names(list(_logical_lines(lines)))

    def block(line: int, starts_anew: bool) -> _Block:
        if not blocks or starts_anew:
            blocks.append(_Block(line))
        return blocks[-1]

    for number, text, is_comment in logical:
        last = blocks[-1] if blocks else _Block(number)
        keyword, value = _setting(text) or (None, "")
        try:
            if keyword == "reference":
                space = _space(value)
                if after_blank and len(blocks) == 1 and not last.has_body and not last.has_subjects_line:
                    blocks.clear()  # What came so far were remarks on the whole file.
                block(number, last.has_body)
            elif keyword == "subjects":
                current = block(number, last.has_body or last.has_subjects_line)
                current.has_subjects_line = True
                if coordinate(value) == 0:
                    current.zero_subjects = (number, text)
                else:
                    current.subjects = _subjects(value)
            elif is_comment and _is_focus(text) and (last.foci or last.has_subjects_line):
                switched_off.append(number)
            elif is_comment:
                follows_header = last.has_subjects_line and bool(
                    last.comments or after_blank or last.zero_subjects
                )
                follows_name = after_blank and is_citation(text) and any(map(is_citation, last.comments))
                block(number, last.has_body or follows_header or follows_name).comments.append(text)
            elif text:
                current = block(number, False)
                if not _says_no_foci(text):
                    if current.zero_subjects:
                        number, text = current.zero_subjects
                        raise ValueError(
                            "the number of subjects must be one whole number above 0, as foci follow"
                        )
                    if after_blank and current.foci:
                        strays.append(number)
                    current.foci.append(Focus(*_focus(text), space, number))
                current.has_body = True
        except ValueError as error:
            raise Error(str(error), file=str(path), line=number, source_line=text) from None
        after_blank = not text and not is_comment
    remarks = {
        "Text without // was read as part of a name": unmarked,
        "Foci after a blank line were kept with the experiment above": strays,
        "Foci that are commented out were skipped": switched_off,
    }
    warnings = [f"{remark}: line {some(numbers)}." for remark, numbers in remarks.items() if numbers]
    experiments = [
        one.experiment() for one in blocks if one.foci or one.has_subjects_line or any(one.comments)
    ]
    return experiments_corpus(experiments, path.name, "Sleuth text", [path], warnings=warnings)


def write_sleuth(corpus: Corpus, path: str | Path, space: str = "MNI") -> None:
    """Write every study that has peaks, in MNI or Talairach space."""
    target, peaks = chosen_space(space), corpus.peaks
    if target == "BRETT":
        raise Error("a Sleuth file is written in MNI or Talairach space, and not by Brett's transform")
    points = arrow.points(peaks)
    if target == "TAL":
        as_reported = np.array([name == "TAL" for name in peaks["space"].to_pylist()], bool)
        points = np.where(as_reported[:, None], arrow.points(peaks, "reported_"), mni_to_talairach(points))
    foci: dict[str, list[str]] = {}
    for study, point in zip(peaks["study"].to_pylist(), points.tolist(), strict=True):
        foci.setdefault(study, []).append(
            "\t".join(np.format_float_positional(value, trim="-") for value in point)
        )
    lines = [f"// Reference={'MNI' if target == 'MNI' else 'Talairach'}"]
    for study, subjects in zip(
        *(corpus.studies[name].to_pylist() for name in ("study", "subjects")), strict=True
    ):
        if study in foci:
            name = " ".join(study.split())
            lines.append(
                f"// ({name})" if _setting(bare := name.lstrip('/" ')) or _is_focus(bare) else f"// {name}"
            )
            lines += [*([f"// Subjects={subjects}"] if subjects else []), *foci[study], ""]
    try:
        Path(path).write_text("\n".join(lines), encoding="utf-8")
    except OSError as error:
        raise Error(f"it can't be written ({error.strerror})", file=str(path)) from None


def _logical_lines(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str, bool]]:
    """Each line's number, its text without a spreadsheet's quotes, and whether it is a comment."""
    in_quotes = False
    for number, line in lines:
        text = line.strip().strip(",;\t ")
        marker = _COMMENT.match(text)
        continues = in_quotes and not marker and None in map(coordinate, split_coordinates(text))
        if not marker and not continues:
            in_quotes = False
            yield number, text if text.strip('",;\t ') else "", False
            continue
        quoted = continues or text.startswith('"')
        in_quotes = (text.count('"') % 2 == 1) != continues
        text = text[marker.end() :] if marker else text
        yield number, re.sub(r'"("?)', r"\1", text).strip(",;\t ") if quoted else text, True


def _with_unmarked_names(lines: list[tuple[int, str, bool]]) -> tuple[list[tuple[int, str, bool]], list[int]]:
    """The lines, with the parts of names that lack their // in comments, and the numbers of those parts.

    Such a part follows the line of a name, or stands above a Subjects line. Among foci, text is an error.
    """
    marked: list[tuple[int, str, bool]] = []
    unmarked = []
    follows_name = follows_blank = False
    for (number, text, is_comment), above_subjects in zip(lines, _above_subjects(lines), strict=True):
        is_setting = bool(_setting(text))
        if text and not (is_comment or is_setting) and (follows_name or follows_blank):
            parts = split_coordinates(text)
            numbers = sum(bool(re.fullmatch(r"[\W_]*\d[\d.,]*\W*", part)) for part in parts)
            has_words = bool(_WORD.search(text))
            if follows_name and above_subjects:
                is_comment = has_words or numbers < 2
            else:
                is_comment = has_words and (above_subjects or (follows_name and numbers < 2))
                is_comment = is_comment and not _says_no_foci(text)
            unmarked += [number] if is_comment else []
            if is_comment and follows_name:
                number, start, _ = marked.pop()
                text = f"{start} {text}".strip()
        marked.append((number, text, is_comment))
        follows_name = is_comment and not is_setting and not _is_focus(text)
        follows_blank = not text and not is_comment
    return marked, unmarked


def _above_subjects(lines: list[tuple[int, str, bool]]) -> list[bool]:
    """For each line, whether only words without // stand between it and a Subjects line below."""
    found = [False]
    for _, text, is_comment in reversed(lines):
        setting = _setting(text)
        goes_on = found[-1] and not is_comment and bool(_WORD.search(text))
        found.append(setting[0] == "subjects" if setting else goes_on)
    return found[-2::-1]


def _says_no_foci(text: str) -> bool:
    return all(map(says_no_foci, text.split("\t"))) or all(map(is_missing, text.split()))


def _setting(text: str) -> tuple[str, str] | None:
    """The keyword and value of a line such as "Subjects=12", also if misspelt."""
    match = _SETTING.fullmatch(plain(text)) or _BARE_SETTING.fullmatch(plain(text))
    if not match:
        return None
    key, value = re.sub(r"[_. ]", "", match["key"].lower()), match["value"].strip()
    keyword = _KEYWORDS.get(key)
    if keyword is None:
        # A name may start with a similar word, as in "Objects: 3 > 1" or "Preference=high".
        similar = get_close_matches(
            key, [word for word in ("subjects", "reference") if word[0] == key[0]], 1, 0.8
        )
        keyword = similar[0] if similar else None
    if keyword is None:
        return None
    fits = subject_count(value) if keyword == "subjects" else space_named(value) and not is_citation(value)
    insists = match["sign"] == "=" or (keyword == "subjects" and (is_missing(value) or value[0].isdigit()))
    return (keyword, value) if fits or (insists and key in _KEYWORDS and key != "n") else None


def _space(value: str) -> Space:
    if (space := space_named(value)) is None:
        raise ValueError(f"{value!r} is not a known space: the Reference must be MNI or Talairach")
    return space


def _subjects(value: str) -> int | None:
    count = subject_count(value)
    if count is None and not is_missing(value):
        raise ValueError(f"the number of subjects must be one whole number above 0, not {value!r}")
    return count


def _is_focus(text: str) -> bool:
    numbers = list(map(coordinate, split_coordinates(text)))
    return len(numbers) == 3 and None not in numbers


def _focus(text: str) -> tuple[float, float, float]:
    parts = split_coordinates(text)
    numbers = [number for part in parts if (number := coordinate(part)) is not None]
    if not numbers and not any(part.lstrip("_?").isdigit() for part in parts):
        raise ValueError("this is neither a focus nor a comment, which starts with //")
    if len(numbers) < len(parts):
        odd = next(part for part in parts if coordinate(part) is None)
        cause = (
            "; an export may have replaced its minus sign" if re.fullmatch(r"[^\w]\d+|_[\d.]+", odd) else ""
        )
        raise ValueError(f"{odd!r} is not a number{cause}")
    if len(numbers) != 3:
        raise ValueError(f"a focus has three numbers, x, y and z, but this line has {len(numbers)}")
    return numbers[0], numbers[1], numbers[2]
