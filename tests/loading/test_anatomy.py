"""Atlases are synthetic, and nilearn finds them in a data folder made here."""

import json

import numpy as np
import pytest

import probdb
from probdb.analyses.everyday.region_names import fitting_regions
from probdb.analyses.everyday.subjects import find_place
from probdb.data_loaders.atlases.labels_table import Labels
from probdb.errors import Error
from probdb.loading.atlas import load_atlas
from probdb.loading.fetch import fetch
from probdb.render.anatomy import anatomy_of
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from tests.data_loaders.atlases.images import image, slabs
from tests.data_loaders.writing import rows, write

NAMES = ["Left_Amygdala", "Right_Amygdala", "Left_Frontal_Pole", "Left_Temporal_Pole"]


@pytest.fixture
def db(tmp_path):
    """Ten slabs of 2 mm. The anatomy has the first four, and the other atlas the first two."""
    store = Store.create(tmp_path / "db", Grid.from_image(slabs(*[1] * 10)))
    load_atlas(store, slabs(1, 2, 3, 4), Labels(NAMES, [[1, 2, 3, 4]]), "names", anatomy=True)
    load_atlas(store, slabs(1, 2), Labels(["Left_Amygdala", "Amygdala core"], [[1, 2]]), "parcels")
    with probdb.connect(tmp_path / "db") as db:
        yield db


def answer(db, program):
    return [value for (value,) in rows(db.query(program).to_arrow())]


def test_an_anatomy_never_makes_a_region_ambiguous(db):
    assert answer(db, "ans(count(r)) :- Region(r)") == [2]
    assert answer(db, "ans(r) :- Anatomy(r, 2, 0, 0)") == ["Right_Amygdala"]
    assert db.query("ans('Left_Amygdala', 1.0)").to_nifti().get_fdata().sum() == 4
    load_atlas(db.store, slabs(0, 1), name="later", anatomy=True)
    load_atlas(db.store, slabs(1), name="brodmann", anatomy=True)
    assert answer(db, "ans(r) :- Anatomy(r, 2, 0, 0)") == ["later"]
    assert answer(db, ".use(anatomy = 'names')\nans(r) :- Anatomy(r, 2, 0, 0)") == ["Right_Amygdala"]
    db.drop("parcels", "later")
    assert answer(db, "ans(count(r)) :- Region(r)") == [4]
    db.drop("names", "brodmann")
    with pytest.raises(Error, match=r"(?s)no anatomy is loaded.*fetch DB anatomy"):
        db.query("ans(r) :- Anatomy(r, 2, 0, 0)")


def test_a_place_outside_the_atlas_gets_the_nearest_name_or_none(db):
    load_atlas(db.store, slabs(0, 1), Labels(["Brodmann area 34"], [[1]]), "brodmann", anatomy=True)
    peaks = np.array([[2, 0, 0], [10, 0, 0], [14, 0, 0], [-500, 0, 0]], float)
    clusters = [np.array([[0, 0, 0], [2, 0, 0], [2, 2, 0], [8, 0, 0]]), np.repeat(peaks[:2], [1, 19], 0)]
    outside = ["Left_Temporal_Pole (4 mm away)", "", ""]
    assert anatomy_of(db.space).name_places(peaks, [*clusters, peaks[2:3], peaks[3:]]) == {
        "regions": ["Right_Amygdala (50%); Left_Amygdala (25%)", *outside],
        "region": ["Right_Amygdala", *outside],
        "brodmann": ["BA 34", "", "", ""],
    }


def test_a_loose_name_takes_both_sides_of_the_anatomy(db):
    load_atlas(db.store, slabs(1, 2), Labels(["Amygdala", "Pulvinar"], [[1, 2]]), "brodmann", anatomy=True)
    assert find_place(db, "pulvinar").source == find_place(db, "amygdala", "brodmann").source == "brodmann"
    place = find_place(db, "amygdala")
    assert (place.source, place.names) == ("names", ("Left_Amygdala", "Right_Amygdala"))
    assert find_place(db, "core").names == ("Amygdala core",)
    with pytest.raises(Error, match="unlike regions of names: Left_Frontal_Pole, Left_Temporal_Pole"):
        find_place(db, "pole")


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [
        ("insula", [["Left Insular Cortex", "Right Insular Cortex"]]),
        ("R. insula", [["Right Insular Cortex"]]),
        ("left and right", []),
        ("cuneus", [["Cuneal_L"]]),
        ("Precuneus", [["Precuneous-rh"]]),
        ("anterior cingulate", [["Cingulate Gyrus, anterior division"]]),
        ("BA4", [["Brodmann area 4"]]),
        ("thalamus", [["Thalamus_L"]]),
    ],
)
def test_names_as_people_type_them(wanted, expected):
    regions = ["Left Insular Cortex", "Right Insular Cortex", "Cuneal_L", "Precuneous-rh", "Thalamus_L"]
    regions += ["Cingulate Gyrus, anterior division", "Paracingulate, anterior", "Thalamus_Pulvinar_L"]
    assert fitting_regions(wanted, [*regions, "Brodmann area 4", "Brodmann area 44"]) == expected


def test_search_finds_a_region_by_the_names_that_a_seed_takes(db):
    names = ["Precuneous_L", "Cuneal Cortex (right)", "Brodmann area 4", "Brodmann area 44", "Thalamus"]
    load_atlas(db.store, slabs(1, 2, 3, 4, 5), Labels(names, [[1, 2, 3, 4, 5]]), "names", replace=True)
    cases = {"left precuneus": [0], "r cuneus": [1], "BA4": [2], "thal": [4], "music": [], "(((": []}
    for text, expected in cases.items():
        assert db.search(text).to_arrow()["name"].to_pylist() == [names[at] for at in expected]


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Harvard-Oxford's cortex is everywhere, and its subcortical atlas has a structure where x > 0."""
    monkeypatch.setenv("PROBDB_DOWNLOADS", str(tmp_path / "cache"))
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "nilearn"))
    fsl, talairach = tmp_path / "nilearn/fsl/data/atlases", tmp_path / "nilearn/talairach_atlas"
    ones = np.ones((10, 10, 10), np.uint8)
    halves = ones + (np.arange(10) >= 5).astype(np.uint8)[:, None, None]
    (fsl / "HarvardOxford").mkdir(parents=True)
    for key, file, data, names in (
        ("cortl", "Cortical-Lateralized", ones, ["Left Insular Cortex"]),
        ("sub", "Subcortical", halves, ["Left Lateral Ventrical ", "Right Putamen"]),  # as FSL spells it
    ):
        labels = "".join(f'<label index="{index}">{name}</label>' for index, name in enumerate(names))
        write(fsl, f"HarvardOxford-{file}.xml", f"<atlas>{labels}</atlas>")
        path = fsl / "HarvardOxford" / f"HarvardOxford-{key}-maxprob-thr25-2mm.nii.gz"
        image(data, 20, (-90, -90, -90)).to_filename(path)
    write(talairach, "ba-labels.json", json.dumps(["Background", "Brodmann area 13"]))
    image(ones, 20, (-90, -90, -90)).to_filename(talairach / "ba.nii.gz")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_ale_takes_a_fetched_anatomy_or_an_atlas_of_its_database(published, tmp_path, cli):
    studies = (f"// Synthetic {n}\n// Subjects=20\n-38 6 2\n24 6 0\n\n" for n in range(6))
    foci = write(tmp_path, "foci.txt", "// Reference=MNI\n" + "".join(studies))

    def named(*source, **options):
        table = probdb.ale(*source, correction="fdr", **options).tables["peaks"]
        return sorted(zip(*(table[key] for key in ("region", "brodmann") if key in table), strict=True))

    told = cli("ale", foci, "--correction", "fdr", "-o", tmp_path / "out").stderr
    assert told.count("probdb fetch DB anatomy") == 1
    db = probdb.connect(None)
    list(fetch(db.store, ["anatomy"]))
    db.load_corpus(foci)
    assert named(foci) == named(database=db) == [("Left Insular Cortex", "BA 13"), ("Right Putamen", "BA 13")]
    assert named(database=db, atlas="brodmann") == [("Brodmann area 13",)] * 2
    with pytest.raises(Error, match="--database or --decode"):
        named(foci, atlas="brodmann")
    db.load_terms(write(tmp_path, "texts.csv", "study,title\nSynthetic 0,heat pain\nSynthetic 1,pain\n"))
    assert named(foci, decode=db, atlas="brodmann") == [("Brodmann area 13",)] * 2
    with pytest.raises(Error, match="neither a file nor an atlas"):
        named(database=db, atlas="aal")
    list(fetch(db.store, ["brodmann"]))
    assert answer(db, "ans(r) :- Region(r)") == ["Brodmann area 13"]
