"""A folder with a file of bare coordinates for each experiment, which is named by its file."""

from collections.abc import Sequence
from pathlib import Path

from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.experiments import Experiment, Focus, experiments_corpus, named
from probdb.data_loaders.files import read_text, tidy
from probdb.data_loaders.sheets.cells import is_workbook
from probdb.data_loaders.sheets.numerals import coordinate, split_coordinates

_SUFFIXES = (".txt", ".csv", ".tsv")


def read_coordinate_files(paths: Sequence[Path]) -> Corpus | None:
    """None if a file holds more than rows of x, y and z. Such files are read one by one, as any other."""
    experiments = []
    for path in paths:
        if (experiment := _experiment(path)) is None:
            return None
        experiments.append(experiment)
    label = paths[0].resolve().parent.name
    return experiments_corpus(experiments, label, "A file of coordinates for each experiment", paths)


def _experiment(path: Path) -> Experiment | None:
    if path.suffix.lower() not in _SUFFIXES or is_workbook(path):
        return None
    experiment = named(tidy(path.stem))
    for number, line in enumerate(read_text(path).split("\n"), 1):
        parts = split_coordinates(line)
        if parts == [""] or ([part.lower() for part in parts] == ["x", "y", "z"] and not experiment.foci):
            continue
        point = [value for part in parts if (value := coordinate(part)) is not None]
        if not len(point) == len(parts) == 3:
            return None
        experiment.foci.append(Focus(point[0], point[1], point[2], "UNKNOWN", number))
    return experiment
