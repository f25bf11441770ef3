import json

import pytest

import probdb
from probdb.analyses.ale.inputs.sources import is_whole_literature
from tests.analyses.ale.synthetic import MASK_IMAGE

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")


@pytest.fixture(params=["files", "database"])
def summary(request, tmp_path):
    def analyse(name, text, **options):
        (tmp_path / name).write_text(text)
        source = {"foci": tmp_path / name}
        if request.param == "database":
            source = {"database": probdb.connect(None)}
            source["database"].load_corpus(tmp_path / name)
        return probdb.ale(**source, mask=MASK_IMAGE, correction="fdr", **options).summary

    return analyse


def test_the_parts_of_a_split_experiment_count_as_one(summary):
    text = "Ito 2010,12,1,2,3,MNI,heat\nIto 2010,12,4,5,6,MNI,cold\nLi 2011,9,1,1,1,MNI,heat\n"
    found = summary("foci.csv", text)
    assert (found["experiments"], found["foci"], found["subjects"]) == (2, 3, 21)
    assert not any("--pool" in warning for warning in found["warnings"])


def studyset():
    def study(number):
        flags = [{}, {"is_seed": number == 0}, {"deactivation": number < 2}]
        points = [{"coordinates": [number, y, 0], "space": "MNI", **flag} for y, flag in enumerate(flags)]
        analysis = {"id": f"a{number}", "points": points, "metadata": {"sample_size": 10}}
        return {"id": f"s{number}", "analyses": [analysis]}

    notes = [{"analysis": f"a{n}", "note": {"included": mark}} for n, mark in enumerate([True, 1, False, 0])]
    return json.dumps({"studies": [*map(study, range(4))], "annotations": [{"notes": notes}]})


def test_what_a_studyset_excludes_is_left_out(summary):
    found = summary("set.json", studyset())
    assert (found["experiments"], found["foci"]) == (2, 3)
    [warning] = [warning for warning in found["warnings"] if warning.startswith("Left out")]
    assert all(part in warning for part in ("2 experiments", "1 point marked as a seed", "2 points"))


def test_all_is_included_on_request(summary):
    found = summary("set.json", studyset(), include_all=True)
    assert (found["experiments"], found["foci"]) == (4, 12)


def test_a_database_tells_a_whole_literature_from_curated_experiments(demo_folder, tmp_path):
    assert is_whole_literature(probdb.connect(demo_folder))
    for name, text in {"set.json": studyset(), "foci.csv": "study,x,y,z,space\nA,1,2,3,MNI\n"}.items():
        (tmp_path / name).write_text(text)
        database = probdb.connect(None)
        database.load_corpus(tmp_path / name)
        assert not is_whole_literature(database)
