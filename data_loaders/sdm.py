"""SDM's input: a file of peaks per study, named like Smith.spm_mni.txt, and the sizes in sdm_table.txt."""

import re
from collections.abc import Sequence
from pathlib import Path

from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.experiments import Experiment, Focus, experiments_corpus, named
from probdb.data_loaders.files import read_text, tidy
from probdb.data_loaders.sheets.cells import read_sheets
from probdb.data_loaders.sheets.layout import layout_from
from probdb.data_loaders.sheets.numerals import coordinate, is_missing, split_coordinates, subject_count
from probdb.data_loaders.spaces import space_named
from probdb.data_loaders.wording import counted
from probdb.errors import Error

TABLE = "sdm_table.txt"
_PEAKS_FILE = re.compile(r"(?P<study>.+)\.(?:(?:spm|fsl|other)_(?P<space>\w+)|no_peaks)\.txt", re.IGNORECASE)


def is_sdm_file(path: Path) -> bool:
    return bool(_PEAKS_FILE.fullmatch(path.name))


def read_sdm(paths: Sequence[Path], whole_folder: bool) -> Corpus:
    """The studies in files of one folder."""
    table = paths[0].with_name(TABLE)
    listed = _listed_studies(table) if table.exists() else {}
    experiments, negative = [], 0
    for path in paths:
        match = _PEAKS_FILE.fullmatch(tidy(path.name))
        assert match
        experiment = listed.pop(match["study"].casefold(), None) or named(match["study"])
        if match["space"]:
            experiment.foci, decreases = _read_peaks(path, match["space"])
            negative += decreases
        experiments.append(experiment)
    warnings = []
    if negative:
        warnings.append(f"Peaks count whatever their sign, and {counted(negative, 'is', 'are')} negative.")
    if any("n2" in experiment.annotations for experiment in experiments):
        warnings.append("The number of subjects is n1, the size of the first group; n2 is an annotation.")
    experiments += listed.values() if whole_folder else ()
    files = [*paths, table] if table.exists() else paths
    return experiments_corpus(experiments, table.resolve().parent.name, "SDM files", files, warnings=warnings)


def _read_peaks(path: Path, space_name: str) -> tuple[list[Focus], int]:
    """The foci, and how many of them are decreases."""
    if (space := space_named(space_name)) is None:
        hint = "The name must end in _mni.txt, _tal.txt or _brett.txt."
        raise Error(f"{space_name!r} is not a known space", file=str(path), hint=hint)
    foci, decreases = [], 0
    for number, line in enumerate(read_text(path).split("\n"), 1):
        parts = split_coordinates(line)
        if parts == [""] or [part.lower() for part in parts[:3]] == ["x", "y", "z"]:
            continue
        point = [value for part in parts[:3] if (value := coordinate(part)) is not None]
        if len(point) < 3 or len(parts) > 4:
            raise Error("a peak must be written x,y,z,t", file=str(path), line=number, source_line=line)
        foci.append(Focus(point[0], point[1], point[2], space, number))
        decreases += len(parts) == 4 and (parts[3].lower() == "n" or parts[3].startswith("-"))
    return foci, decreases


def _listed_studies(table: Path) -> dict[str, Experiment]:
    sheet = read_sheets(table)[0]
    layout = layout_from(sheet, 0)
    names = [name.lower() for name in layout.names]
    if "study" not in names or "n1" not in names:
        raise sheet.error("the header must have the columns study and n1", sheet.rows[0].line)
    listed = {}
    for row in layout.rows:
        cells = {
            name: cell for name, cell in zip(names, row.cells, strict=True) if name and not is_missing(cell)
        }
        cells.pop("study", None)
        experiment = named(row.cells[names.index("study")])
        if size := cells.pop("n1", None):
            experiment.subjects = subject_count(size)
            if experiment.subjects is None:
                raise sheet.error(f"n1 must be a whole number above 0, not {size!r}", row.line)
        for name, cell in cells.items():
            experiment.annotations[name] = cell if (number := coordinate(cell)) is None else number
        if experiment.name.casefold() in listed:
            raise sheet.error(f"the study {experiment.name!r} is listed twice", row.line)
        listed[experiment.name.casefold()] = experiment
    return listed
