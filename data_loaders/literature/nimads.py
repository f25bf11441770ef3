"""NIMADS studysets with their annotations, as Neurosynth Compose exports them."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from textwrap import shorten
from typing import Any, Literal

from probdb.data_loaders.corpus import INCLUDED, Corpus, distinct_names
from probdb.data_loaders.experiments import Experiment, Focus, experiments_corpus
from probdb.data_loaders.sheets.numerals import subject_count
from probdb.data_loaders.spaces import space_named
from probdb.data_loaders.wording import counted
from probdb.errors import Error

Document = Mapping[str, Any]

DEMOGRAPHICS = re.compile(
    r"ParticipantDemographicsExtractor\.groups\[(?P<group>\d+)\]\.(?P<field>count|imaging_sample)"
)
_FLAGS: dict[str, Literal["seed", "deactivation"]] = {"is_seed": "seed", "deactivation": "deactivation"}
_TRUTH = dict.fromkeys(["true", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "no", "0", "0.0"], False)


def is_studyset(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("studies"), list)


def is_annotation(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("notes"), list)


@contextmanager
def structure_of(path: Path, kind: str) -> Iterator[None]:
    """Turn a document's wrong shape into an Error."""
    try:
        yield
    except KeyError as error:
        raise Error(f"it is not {kind}: the field {error} is missing", file=str(path)) from None
    except (TypeError, AttributeError, ValueError, IndexError) as error:
        raise Error(f"it is not {kind}: {error}", file=str(path)) from None


def read_nimads(path: Path, studyset: Document, annotations: Mapping[Path, Document]) -> Corpus:
    """The studyset, with those of the annotations that are about it."""
    kind = "a NIMADS studyset"
    with structure_of(path, kind):
        studies = studyset["studies"]
        if any(isinstance(study, str) for study in studies):
            raise ValueError("it lists only the ids of its studies; export it nested")
        analyses = {
            (study.get("id"), analysis.get("id")): analysis
            for study in studies
            for analysis in study.get("analyses") or ()
        }
        by_id = {analysis_id: analysis for (_, analysis_id), analysis in analyses.items()}
    embedded = [(path, document) for document in studyset.get("annotations") or () if is_annotation(document)]
    files = {path: None}
    for source, annotation in [*embedded, *annotations.items()]:
        with structure_of(source, "a NIMADS annotation"):
            for note in annotation["notes"]:
                key = note["analysis"]
                analysis = analyses.get((note["study"], key)) if note.get("study") else by_id.get(key)
                if analysis is not None:
                    analysis["annotations"] = {**(analysis.get("annotations") or {}), **(note["note"] or {})}
                    files[source] = None
    with structure_of(path, kind):
        return studies_corpus(studies, path.name, "A NIMADS studyset", list(files))


def studies_corpus(studies: Sequence[Document], label: str, how: str, files: Sequence[Path]) -> Corpus:
    """The corpus of studies in the shape that NIMADS gives them, with an experiment for each analysis."""
    experiments, incomplete, summed = [], 0, 0
    for study, paper in zip(studies, distinct_names(map(_paper_name, studies)), strict=True):
        for analysis in study.get("analyses") or ():
            experiment = _experiment(study, paper, analysis)
            annotations = analysis.get("annotations") or {}
            sizes = _sample_sizes(analysis.get("metadata"), annotations, study.get("metadata"))
            sizes = sizes or imaged_groups(annotations)
            experiment.subjects = sum(sizes) or None
            summed += len(sizes) > 1
            foci = [_focus(point, experiment.name) for point in analysis.get("points") or ()]
            experiment.foci = [focus for focus in foci if focus]
            incomplete += foci.count(None)
            experiments.append(experiment)
    notes, warnings = [], []
    if without := sum(not study.get("analyses") for study in studies):
        notes.append(f"Dropped {counted(without, 'paper')} without analyses.")
    if incomplete:
        warnings.append(f"Dropped {counted(incomplete, 'point')} without coordinates.")
    if summed:
        warnings.append(f"The sizes of several groups were added up for {counted(summed, 'experiment')}.")
    if excluded := sum(any(one.annotations.get(key) == "false" for key in INCLUDED) for one in experiments):
        notes.append(f"Marked as not included, and kept: {counted(excluded, 'experiment')}.")
    if flagged := sum(bool(focus.flag) for one in experiments for focus in one.foci):
        notes.append(f"Marked as a seed or a deactivation, and kept: {counted(flagged, 'point')}.")
    return experiments_corpus(experiments, label, how, files, notes, warnings)


def _text(value: Any) -> str | None:
    return None if value is None else " ".join(str(value).split()) or None


def year_of(study: Document) -> int | None:
    match = re.fullmatch(r"(\d{4})(\.0)?", str(study.get("year")))
    return int(match[1]) if match else None


def _paper_name(study: Document) -> str:
    author, year = re.split("[,;]", _text(study.get("authors")) or "")[0], year_of(study)
    if author and year:
        return f"{author} {year}"
    name = _text(study.get("name")) or _text(study.get("id")) or "unnamed"
    return f"{author}, {shorten(name, 40, placeholder='…')}" if author else name


def _experiment(study: Document, paper: str, analysis: Document) -> Experiment:
    contrast = _text(analysis.get("name")) or _text(analysis.get("id"))
    experiment = Experiment(
        name=f"{paper}: {contrast}" if contrast else paper,
        paper=paper,
        analysis=_text(analysis.get("id")) or contrast,
        title=_text(study.get("name")),
        authors=_text(study.get("authors")),
        year=year_of(study),
        journal=_text(study.get("publication")),
        doi=_text(study.get("doi")),
        abstract=_text(study.get("description")),
    )
    for key, value in (analysis.get("annotations") or {}).items():
        if key in INCLUDED:
            value = _TRUTH.get(str(value).strip().lower(), value)
        if isinstance(value, bool):
            experiment.annotations[key] = json.dumps(value)
            experiment.tags += [key] if value else []
        elif isinstance(value, int | float):
            experiment.annotations |= {key: float(value)} if math.isfinite(value) else {}
        elif value:
            experiment.annotations[key] = value if isinstance(value, str) else json.dumps(value, default=str)
    return experiment


def _sample_sizes(*places: Document | None) -> list[int]:
    """The groups' sizes, from the first place that gives them."""
    for place in filter(None, places):
        for key in ("sample_sizes", "sample_size", "subjects"):
            value = place.get(key)
            parts = value if isinstance(value, list) else str(value).strip("[]").split(", ")
            sizes = [size for part in parts if (size := subject_count(str(part)))]
            if sizes and len(sizes) == len(parts):
                return sizes
    return []


def imaged_groups(features: Document) -> list[int]:
    """The sizes of the groups that NeuroStore found in a paper, less those that it says were not imaged."""
    groups: dict[str, dict[str, Any]] = {}
    for key, value in features.items():
        if match := DEMOGRAPHICS.fullmatch(key):
            groups.setdefault(match["group"], {})[match["field"]] = value
    imaged = (one for one in groups.values() if _TRUTH.get(str(one.get("imaging_sample")).lower(), True))
    return [size for group in imaged if (size := subject_count(str(group.get("count"))))]


def _focus(point: Document, experiment: str) -> Focus | None:
    values = point.get("coordinates") or [point.get(axis) for axis in "xyz"]
    if None in values:
        return None
    try:
        x, y, z = map(float, values)
    except (TypeError, ValueError):
        raise ValueError(f"{values!r}, a point of {experiment!r}, is not three numbers") from None
    space = space_named(point.get("space") or "") or "UNKNOWN"
    flag = next((flag for key, flag in _FLAGS.items() if _TRUTH.get(str(point.get(key)).lower())), None)
    return Focus(x, y, z, space, flag=flag) if math.isfinite(x + y + z) else None
