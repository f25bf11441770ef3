"""Experiments as the readers of foci collect them, and the corpus that they make."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from probdb.arrays import arrow
from probdb.data_loaders.corpus import ABSTRACTS, STUDIES, Corpus, distinct_names, peaks_table
from probdb.data_loaders.spaces import SPACES, Space
from probdb.data_loaders.wording import counted, some

_TAGS = pa.schema({"study": pa.string(), "tag": pa.string()})
NO_SUBJECTS = "No number of subjects for"
ANNOTATIONS = pa.schema({"study": pa.string(), "key": pa.string(), "value": pa.string()})
NUMERIC_ANNOTATIONS = pa.schema({"study": pa.string(), "key": pa.string(), "value": pa.float64()})
_SPLITS = pa.schema({"study": pa.string(), "experiment": pa.string()})
_CITATION = re.compile(
    r"(?P<authors>[^\W\d_][^:;=>\d]*?)[\s,._(]*(?P<year>(?:19|20)\d\d)(?:[a-z](?![a-z]))?(?!\d)\)?"
)


class Focus(NamedTuple):
    x: float
    y: float
    z: float
    space: Space
    line: int | None = None
    flag: Literal["seed", "deactivation"] | None = None


@dataclass
class Experiment:
    """`split_from` names the experiment of the source that this one is a part of."""

    name: str = ""
    paper: str | None = None
    analysis: str | None = None
    subjects: int | None = None
    line: int | None = None
    title: str | None = None
    authors: str | None = None
    year: int | None = None
    journal: str | None = None
    doi: str | None = None
    abstract: str | None = None
    split_from: str | None = None
    foci: list[Focus] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    annotations: dict[str, str | float] = field(default_factory=dict)


def is_citation(text: str) -> bool:
    """Whether the text starts like "Smith et al., 2010"."""
    return bool(_CITATION.match(text))


def named(name: str, line: int | None = None) -> Experiment:
    """An experiment with what its name, such as "Smith, 2010: faces > houses", tells of its paper."""
    name = " ".join(name.split())
    if citation := _CITATION.match(name):
        paper, authors, year = citation[0], citation["authors"], int(citation["year"])
        analysis = name.removeprefix(paper).lstrip(" :;,._-") or None
        return Experiment(name, paper, analysis, line=line, authors=authors, year=year)
    paper, _, contrast = name.partition(":")
    return Experiment(name, paper.strip() or None, contrast.strip() or None, line=line)


def subject_group(paper: str, subjects: int | None) -> str:
    return f"{paper}, {counted(subjects, 'subject')}" if subjects else paper


def experiments_corpus(
    experiments: Sequence[Experiment],
    label: str,
    how: str,
    files: Sequence[Path],
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
) -> Corpus:
    """The corpus of the experiments that have foci. The report says that `label` was read `how`."""
    kept = [experiment for experiment in experiments if experiment.foci]
    given = [experiment.name or f"{files[0].stem} #{number}" for number, experiment in enumerate(kept, 1)]
    names = distinct_names(given)
    papers = [experiment.paper or name for experiment, name in zip(kept, names, strict=True)]
    foci = [
        (name, experiment, focus)
        for name, experiment in zip(names, kept, strict=True)
        for focus in experiment.foci
    ]
    described = ("title", "authors", "year", "journal", "doi", "subjects")
    studies = {
        "study": names,
        **{column: [getattr(experiment, column) for experiment in kept] for column in described},
        "paper": papers,
        "subject_group": [
            subject_group(paper, experiment.subjects) for paper, experiment in zip(papers, kept, strict=True)
        ],
    }
    peaks = peaks_table(
        np.array([focus[:3] for _, _, focus in foci], np.float64).reshape(-1, 3).T,
        np.array([SPACES.index(focus.space) for _, _, focus in foci], np.int32),
        study=[name for name, _, _ in foci],
        analysis=[experiment.analysis or name for name, experiment, _ in foci],
        line=[focus.line for _, _, focus in foci],
        flag=[focus.flag for _, _, focus in foci],
    )
    notes = [f"{how}, {counted(len(kept), 'experiment')}.", *notes]
    if renamed := sum(name != original for name, original in zip(names, given, strict=True)):
        notes.append(f"Repeated names were kept apart by a suffix such as (2), {counted(renamed, 'time')}.")
    return Corpus(
        studies=arrow.table(STUDIES, studies),
        peaks=peaks,
        relations=_relations(dict(zip(names, kept, strict=True))),
        notes=tuple(f"{label}: {note}" for note in notes),
        warnings=tuple(f"{label}: {warning}" for warning in (*warnings, *_gaps(experiments))),
        files=tuple(files),
    )


def _gaps(experiments: Sequence[Experiment]) -> list[str]:
    def listed(chosen: list[Experiment]) -> str:
        return some(
            [
                repr(shorten(one.name or "unnamed", 60)) + (f" (line {one.line})" if one.line else "")
                for one in chosen
            ],
            4,
        )

    gaps = []
    if empty := [one for one in experiments if not one.foci]:
        gaps.append(f"Dropped {counted(len(empty), 'experiment')} without foci: {listed(empty)}.")
    if unsized := [one for one in experiments if one.foci and one.subjects is None]:
        gaps.append(f"{NO_SUBJECTS} {counted(len(unsized), 'experiment')}: {listed(unsized)}.")
    return gaps


def _relations(experiments: dict[str, Experiment]) -> dict[str, pa.Table]:
    tags = [(name, tag) for name, one in experiments.items() for tag in dict.fromkeys(one.tags)]
    notes = [
        (name, key, value) for name, one in experiments.items() for key, value in one.annotations.items()
    ]
    relations: dict[str, tuple[pa.Schema, Sequence[tuple[object, ...]]]] = {
        "Tag": (_TAGS, tags),
        "Abstract": (ABSTRACTS, [(name, one.abstract) for name, one in experiments.items() if one.abstract]),
        "SplitFrom": (
            _SPLITS,
            [(name, one.split_from) for name, one in experiments.items() if one.split_from],
        ),
        "Annotation": (ANNOTATIONS, [note for note in notes if isinstance(note[2], str)]),
        "NumericAnnotation": (NUMERIC_ANNOTATIONS, [note for note in notes if not isinstance(note[2], str)]),
    }
    return {name: arrow.from_rows(schema, rows) for name, (schema, rows) in relations.items() if rows}
