import json

import numpy as np
import pytest
from click.testing import CliRunner

import probdb
from probdb.analyses.ale.inputs.sources import database_name
from probdb.cli.ale import ale
from tests.analyses.ale import synthetic
from tests.analyses.ale.synthetic import LEFT, MASK_IMAGE, RIGHT

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")

ON_LEFT, ON_RIGHT = synthetic.experiments(noise=0), synthetic.experiments(18, [RIGHT], noise=0, seed=1)
NEAR = "ans(s) :- Peak(x, y, z, s) & EUCLIDEAN(x, y, z, $x, 0, 4) < 14"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ale")
    MASK_IMAGE.to_filename(folder / "mask.nii")
    with probdb.connect(folder / "lit", create=True) as db:
        db.load_corpus(synthetic.sleuth(folder / "foci.txt", ON_LEFT + ON_RIGHT))
    return folder


def test_a_program_chooses_the_studies(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "near.dl").write_text(NEAR)
    options = f"--database lit --studies near.dl --param x={LEFT[0]} --mask mask.nii --permutations 19 -o out"
    done = CliRunner().invoke(ale, options.split(), catch_exceptions=False)
    assert (done.exit_code, done.stdout) == (0, "") and "1 cluster survives" in done.stderr
    summary = json.loads((folder / "out" / "summary.json").read_text())
    assert (summary["experiments"], summary["studies"]) == (20, NEAR)
    assert summary["notes"] == ["20 studies from a database of foci.txt."]
    assert summary["max_ale"] == pytest.approx(synthetic.ale_map(ON_LEFT).max())
    with pytest.raises(probdb.Error, match="not empty"):
        CliRunner().invoke(ale, options.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [("--database lit --studies wrong.dl", "wrong.dl, line 1"), ("lit", "Name it after --database")],
)
def test_a_mistake_is_traced_to_its_file(folder, monkeypatch, options, message):
    monkeypatch.chdir(folder)
    (folder / "wrong.dl").write_text("ans(s) :- Peek(_, _, _, s)\n")
    with pytest.raises(probdb.Error, match=message):
        CliRunner().invoke(ale, [*options.split(), "--mask=mask.nii", "-o", "no"], catch_exceptions=False)


def test_the_summary_holds_no_token():
    assert database_name("http://me:pw@localhost:8000/?token=secret") == "http://localhost:8000/"


def test_two_programs_give_a_contrast(folder):
    programs = {"studies": NEAR, "versus_studies": NEAR.replace("$x", "16"), "params": {"x": -16}}
    result = probdb.ale(
        database=folder / "lit", mask=MASK_IMAGE, **programs, correction="voxel", permutations=19
    )
    expected = synthetic.ale_map(ON_LEFT) - synthetic.ale_map(ON_RIGHT)
    np.testing.assert_allclose(result.maps["ale"], expected, atol=1e-8)
    whole, second = (
        (result.save(folder / "two", replace=True) / own / "report.html") for own in ("", "second")
    )
    assert "$x" in whole.read_text("utf-8") and "$x" not in second.read_text("utf-8")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("Coin(s) :: 0.5 :- Study(s)\nans(s, PROB) :- Coin(s)", "Threshold them"),
        ("ans(s, x) :- Peak(x, _, _, s)", "one column"),
        ("ans(x) :- Peak(x, _, _, _)", "no studies of the database"),
        ("ans(s) :- Peak(x, _, _, s) & x > 500", "no study"),
    ],
)
def test_a_program_that_is_no_choice_of_studies_is_refused(folder, program, message):
    with pytest.raises(probdb.Error, match=message):
        probdb.ale(database=folder / "lit", studies=program, mask=MASK_IMAGE)
