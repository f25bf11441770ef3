"""Tell the format of each source, read it, settle its space, and merge them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from probdb.arrays import arrow
from probdb.data_loaders import sdm
from probdb.data_loaders.annotations import annotated
from probdb.data_loaders.coordinate_files import read_coordinate_files
from probdb.data_loaders.corpus import Corpus, merge, peaks_table
from probdb.data_loaders.files import read_json, read_text, reading
from probdb.data_loaders.foci_columns import ROLES
from probdb.data_loaders.foci_table import read_foci_table
from probdb.data_loaders.literature import neurostore, neurosynth, nimads, nimare, pubget
from probdb.data_loaders.literature.neurostore_files import is_archive, is_neurostore
from probdb.data_loaders.sheets.cells import (
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    delimited,
    is_text,
    is_workbook,
    read_sheets,
    split_text,
)
from probdb.data_loaders.sleuth import is_sleuth, read_sleuth
from probdb.data_loaders.spaces import SPACES, Space, chosen_space
from probdb.data_loaders.wording import counted
from probdb.errors import Error, warned_on_error

_SUFFIXES = (".txt", ".csv", ".tsv", ".json", *PARQUET_SUFFIXES, *WORKBOOK_SUFFIXES)
_NOT_DATA = re.compile(r"\.|~\$|readme|licen[cs]e", re.IGNORECASE)


def read_corpus(
    sources: Sequence[str | os.PathLike[str]],
    *,
    space: str | None = None,
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
    annotations: str | os.PathLike[str] | None = None,
    beside: Sequence[str | os.PathLike[str]] = (),
) -> Corpus:
    """The studies in files and folders of any known format.

    `space` is that of the foci whose source gives none. `sheet` and `columns`, which maps roles such as
    "study" or "x" to a header or a letter, say where a table has its foci. `annotations` is a sheet of
    studies, which may also describe the sources `beside` these, such as a second group.
    """
    default = None if space is None else chosen_space(space)
    if unknown := [role for role in columns or () if role not in ROLES]:
        raise Error(f"a column can't have the role {unknown[0]!r}", hint=f"The roles are {', '.join(ROLES)}.")
    paths = [Path(source).expanduser() for source in sources]
    if not paths:
        raise Error("there is nothing to read: name a file or a folder")
    unused = {name for name, value in (("sheet", sheet), ("column", columns)) if value}
    if not isinstance(annotations, str | os.PathLike | None):
        raise Error(
            "a sheet of studies is given as the path of a file", hint="Save a DataFrame with to_csv first."
        )
    of_studies = None if annotations is None else Path(annotations).expanduser()
    read = list(_read_all(paths, sheet or None, columns or {}, unused, of_studies))
    if unused:
        kind = "workbook" if "sheet" in unused else "table"
        raise Error(f"--{max(unused)} is for a {kind} of foci, and no source is one")
    corpus = merge([own for own, _ in read])
    if not len(corpus.peaks):
        raise Error("there are no foci in it", file=", ".join(map(str, paths)))
    if of_studies:
        others = _read_all(
            [Path(own).expanduser() for own in beside], sheet or None, columns or {}, set(), of_studies
        )
        corpus = annotated(corpus, of_studies, [own for own, _ in others])
    if default is None:
        with warned_on_error(corpus.warnings if of_studies else ()):
            _require_spaces(corpus, read)
    return _summarised(_in_space(corpus, default) if default else corpus)


def parse_columns(options: Iterable[str]) -> dict[str, str]:
    """The `columns` of `read_corpus`, from options written ROLE=NAME."""
    columns = {}
    for option in options:
        role, _, name = (part.strip() for part in option.partition("="))
        if not name or role.lower() in columns:
            hint = f"Write ROLE=NAME, once for a role. The roles are {', '.join(ROLES)}."
            raise Error(f"--column {option!r} can't be used", hint=hint)
        columns[role.lower()] = name
    return columns


def _read_all(
    paths: list[Path],
    sheet: str | None,
    columns: Mapping[str, str],
    unused: set[str],
    of_studies: Path | None,
) -> Iterator[tuple[Corpus, bool]]:
    """A corpus for each source, and whether its foci need a space.

    The options that one of them uses are taken out of `unused`.
    """
    files: list[Path] = []
    for path in paths:
        with reading(path, "a folder"):
            path.stat()
            corpus = _read_folder(path) if path.is_dir() else None
            own = [] if corpus else _data_files(path, of_studies) if path.is_dir() else [path]
            bare = read_coordinate_files(own) if own and path.is_dir() and not columns else None
        if corpus := corpus or bare:
            yield corpus, corpus is bare
        else:
            files += own
    seen = set()
    for path in [*filter(Path.is_dir, paths), *files]:
        if path.resolve() in seen:
            raise Error("it is given twice, so its foci would count twice", file=str(path))
        seen.add(path.resolve())
    for corpus in _read_documents([path for path in files if path.suffix.lower() == ".json"]):
        yield corpus, False
    sdm_files = list(filter(sdm.is_sdm_file, files))
    for folder in dict.fromkeys(path.parent for path in sdm_files):
        yield sdm.read_sdm([path for path in sdm_files if path.parent == folder], whole_folder=False), False
    for path in files:
        is_sdm = sdm.is_sdm_file(path) or (path.name == sdm.TABLE and sdm_files)
        if path.suffix.lower() != ".json" and not is_sdm:
            yield _read_foci(path, sheet, columns, unused), not is_archive(path)


def _read_folder(folder: Path) -> Corpus | None:
    """The corpus of a folder that is one source, and None for a folder of separate files."""
    if neurosynth.releases(folder):
        return neurosynth.read_neurosynth(folder)
    if is_neurostore(folder):
        return neurostore.read_neurostore(folder)
    # What unpacking an archive into a new folder leaves.
    inside = [path for path in folder.iterdir() if not _NOT_DATA.match(path.name)]
    if len(inside) == 1 and is_neurostore(inside[0]):
        return neurostore.read_neurostore(inside[0])
    if pubget.is_pubget(folder):
        return pubget.read_pubget(folder)
    if files := list(filter(sdm.is_sdm_file, _data_files(folder))):
        return sdm.read_sdm(files, whole_folder=True)
    return None


def _data_files(folder: Path, apart_from: Path | None = None) -> list[Path]:
    files = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _SUFFIXES
        and not _NOT_DATA.match(path.name)
        and path.is_file()
        and not (apart_from and path.resolve() == apart_from.resolve())
    )
    if not files:
        hint = "Name a Neurosynth, NeuroQuery, pubget, NeuroStore or SDM folder, or one with files of foci."
        raise Error("this folder holds no corpus and no files of foci", file=str(folder), hint=hint)
    return files


def _read_documents(paths: list[Path]) -> Iterator[Corpus]:
    documents = {path: read_json(path) for path in paths}
    annotations = {path: document for path, document in documents.items() if nimads.is_annotation(document)}
    used: set[Path] = set()
    for path, document in documents.items():
        if nimads.is_studyset(document):
            corpus = nimads.read_nimads(path, document, annotations)
            used.update(corpus.files)
            yield corpus
        elif nimare.is_dataset(document):
            yield nimare.read_nimare(path, document)
        elif path.name == "studyset.json" and is_neurostore(path.parent):
            yield neurostore.read_neurostore(path.parent)
        elif path not in annotations:
            raise Error("it is no NIMADS studyset or annotation, and no NiMARE dataset", file=str(path))
    for path in annotations.keys() - used:
        message = "it is an annotation, and no source has the analyses that it is about"
        raise Error(message, file=str(path), hint="Name it together with its studyset.")


def _read_foci(path: Path, sheet: str | None, columns: Mapping[str, str], unused: set[str]) -> Corpus:
    if is_archive(path):
        return neurostore.read_neurostore(path)
    if neurosynth.is_release_file(path):
        raise Error("it is one file of a release", file=str(path), hint="Name the folder that holds it.")
    if is_workbook(path):
        unused.discard("sheet")
        sheets = read_sheets(path, sheet)
        lines = [(row.line, "\t".join(row.cells)) for row in sheets[0].rows] if len(sheets) == 1 else []
    elif not is_text(path):
        sheets, lines = read_sheets(path), []
    else:
        text = read_text(path)
        sheets, lines = [], list(enumerate(text.split("\n"), 1))
    if is_sleuth(line for _, line in lines):
        return read_sleuth(path, lines)
    unused.discard("column")
    return read_foci_table(sheets or [split_text(path, *delimited(path, text))], columns)


def _require_spaces(corpus: Corpus, read: list[tuple[Corpus, bool]]) -> None:
    """`corpus` has the peaks of what was `read`, in that order."""
    start = 0
    for source, needs_space in read:
        peaks = corpus.peaks.slice(start, len(source.peaks))
        start += len(peaks)
        if needs_space and "UNKNOWN" in (spaces := peaks["space"].to_pylist()):
            is_file, first = len(source.files) == 1, spaces.index("UNKNOWN")
            which = " here" if is_file else f" of {peaks['study'][first].as_py()!r}"
            raise Error(
                "no space is given for the foci" + ("" if set(spaces) == {"UNKNOWN"} else which),
                file=str(source.files[0] if is_file else source.files[0].parent),
                line=peaks["line"][first].as_py() if is_file else None,
                hint="Give --space MNI or --space TAL, or add a Reference line, or a space column to the "
                "foci or to the sheet of --annotations.",
            )


def _in_space(corpus: Corpus, space: Space) -> Corpus:
    """The corpus with `space` in place of UNKNOWN."""
    peaks, code = corpus.peaks, SPACES.index(space)
    spaces = arrow.to_numpy(
        pc.index_in(peaks["space"], value_set=arrow.from_values(SPACES, peaks["space"].type))
    )
    unknown = spaces == SPACES.index("UNKNOWN")
    if not unknown.any():
        if (spaces != code).any():
            message = f"--space is {space}, but every focus has a space of its own, and some differ"
            raise Error(message, hint="--space is for foci without one. Leave it out, or correct the file.")
        return corpus
    kept = {name: peaks[name] for name in ("study", "analysis", "line", "flag")}
    note = f"{counted(int(unknown.sum()), 'peak')} without a space got the one given, {space}."
    return replace(
        corpus,
        peaks=peaks_table(arrow.points(peaks, "reported_").T, np.where(unknown, code, spaces), **kept),
        notes=(*corpus.notes, note),
    )


def _summarised(corpus: Corpus) -> Corpus:
    counts = {
        entry["values"]: entry["counts"] for entry in pc.value_counts(corpus.peaks["space"]).to_pylist()
    }
    fates = {
        "MNI": "in MNI space",
        "TAL": "converted from Talairach",
        "BRETT": "converted from Talairach by undoing Brett's transform",
        "UNKNOWN": "of UNKNOWN space, taken as MNI",
    }
    spaces = "; ".join(f"{counts[space]:,} {fate}" for space, fate in fates.items() if space in counts)
    studies = counted(len(corpus.studies), "study", "studies")
    summary = f"{studies} with {counted(len(corpus.peaks), 'peak')}: {spaces}."
    warnings = corpus.warnings
    if "UNKNOWN" in counts and corpus.unit == "experiment":
        warnings += (
            f"No known space for {counted(counts['UNKNOWN'], 'peak')}, taken as MNI; --space sets it.",
        )
    return replace(corpus, notes=(*corpus.notes, summary), warnings=warnings)
