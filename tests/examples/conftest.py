"""Runs the commands of examples/README.md as they are written there, on the real data."""

import re
import shlex
import warnings
from pathlib import Path
from string import Template

import pytest

import probdb
from probdb.cli import application
from probdb.results.result import Result

EXAMPLES = Path(__file__).parents[2] / "examples"
README = (EXAMPLES / "README.md").read_text(encoding="utf-8").replace("\\\n", " ")
SCHAEFER, DIFUMO = (
    dict(pair.split("=") for pair in line.split()) for line in re.findall(r"^TOPICS=.*", README, re.MULTILINE)
)


def load(folder, corpus, data):
    with probdb.connect(folder, create=True) as db:
        db.load_corpus(corpus)
        db.load_ontology(data / "ontologies")
        db.load_atlas(data / "atlases/schaefer400.nii.gz", data / "atlases/schaefer400_labels.tsv")
        db.load_atlas(data / "atlases/difumo64.nii.gz", data / "atlases/difumo64_labels.csv")


@pytest.fixture(scope="session")
def folder(shared, tmp_path_factory):
    """The databases and files that the README names.

    The 50 topics stand in for the paper's larger models, under their names, and DiFuMo-64 for DiFuMo-256.
    """
    data, folder = shared / "data", tmp_path_factory.mktemp("examples")
    (folder / "download").mkdir()
    for file in (data / "neurosynth").iterdir():
        for name in {file.name.replace("LDA50", model) for model in ("LDA50", "LDA100", "LDA200")}:
            (folder / "download" / name).symlink_to(file.resolve())
    for path in (EXAMPLES, data / "gingerale/finger_tapping_73.txt", data / "evidence/published_t_tests.csv"):
        (folder / path.name).symlink_to(path.resolve())
    with warnings.catch_warnings(action="ignore", category=probdb.ProbdbWarning):
        load(folder / "neurosynth", folder / "download", data)
        load(folder / "neuroquery", data / "neuroquery", data)
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    """run(text) runs the README's one command that has the text, and gives the rows that it saved."""
    monkeypatch.chdir(folder)
    save, saved = Result.save, []

    def save_and_keep(result, path, *arguments, **options):
        saved.append(result)
        return save(result, path, *arguments, **options)

    monkeypatch.setattr(Result, "save", save_and_keep)

    def run(text, difumo=False):
        (line,) = [line for line in README.splitlines() if line.startswith("probdb ") and text in line]
        line = Template(line).substitute(DIFUMO if difumo else SCHAEFER)
        words = shlex.split(line.replace("--subsamples 1000", "--subsamples 40"))
        assert not application(words[1:], standalone_mode=False)
        return saved.pop().to_pandas() if saved else None

    return run
