"""Which rows of a sheet of studies belong to which experiments, going by their names."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from probdb.data_loaders.sheets.layout import Layout

_FILE_SUFFIX = re.compile(r"\.(txt|csv|tsv)$")
_FILLERS = re.compile(r"\bet\W*al\b|\band\b")
_WORDS = re.compile(r"[^\W\d_]+|\d+|[<>+]")


@dataclass(frozen=True)
class Matching:
    """For each row: its name, made of the cells of the `key` columns, and the experiments that it names."""

    layout: Layout
    key: tuple[int, ...]
    names: list[str]
    found: list[list[str]]

    @property
    def merit(self) -> tuple[int, ...]:
        """More experiments with one row; then more rows of one experiment; then the simpler key and sheet."""
        rows: dict[str, set[tuple[str, ...]]] = {}
        for row, found in zip(self.layout.rows, self.found, strict=True):
            for experiment in found:
                rows.setdefault(experiment, set()).add(tuple(row.cells))
        alone = {found[0] for found in self.found if len(found) == 1}
        settled = sum(len(own) == 1 for own in rows.values())
        return settled, len(rows), len(alone), -len(self.key), -len(self.names)


class Names:
    """Finds experiments by name; failing that, by a looser spelling of it; and last by their paper."""

    def __init__(self, papers: Mapping[str, str], wholes: Mapping[str, str]) -> None:
        """`papers` has each experiment's paper, and `wholes` the experiment that a part was split from."""
        self._exact = _index((name, name) for name in papers)
        self._looser = [
            _index((_loose(name), name) for name in papers),
            _index((_loose(whole), name) for name, whole in wholes.items()),
            _index((_loose(paper), name) for name, paper in papers.items()),
        ]

    def find(self, name: str) -> list[str]:
        key = _loose(name)
        return self._exact.get(name) or next((index[key] for index in self._looser if key in index), [])

    def match(self, layout: Layout, roles: Mapping[str, Sequence[int]]) -> Matching:
        """By the column that names the most experiments, or by study, year and contrast together."""
        parts = product(roles["study"][:2], *([None, *roles[role][:2]] for role in ("year", "contrast")))
        keys = [tuple(column for column in key if column is not None) for key in parts]
        keys += [(column,) for column in range(len(layout.names))]

        def by(key: tuple[int, ...]) -> Matching:
            names = [" ".join(" ".join(row.cells[column] for column in key).split()) for row in layout.rows]
            return Matching(layout, key, names, list(map(self.find, names)))

        return max(map(by, dict.fromkeys(keys)), key=lambda matching: matching.merit)


def near_matches(name: str, candidates: Iterable[str]) -> str:
    """Such as " (near: 'Li 2011')", or nothing."""
    spellings = {_loose(candidate): candidate for candidate in candidates}
    near = [repr(spellings[key]) for key in difflib.get_close_matches(_loose(name), spellings, 2, 0.7)]
    return f" (near: {', '.join(near)})" if near else ""


def _loose(name: str) -> str:
    """The same for "Müller et al., 2010" and "muller_2010.txt"."""
    letters = unicodedata.normalize("NFKD", _FILE_SUFFIX.sub("", name.casefold())).replace("_", " ")
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return " ".join(_WORDS.findall(_FILLERS.sub(" ", bare)))


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for key, name in pairs:
        if key:
            index.setdefault(key, []).append(name)
    return index
