import numpy as np
import pytest

from probdb.data_loaders.sleuth import write_sleuth
from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error
from probdb.voxels.geometry.talairach import mni_to_talairach, talairach_to_mni
from tests.data_loaders.writing import experiments, rows, workbook, write

CLEAN = """// Reference=MNI
// Müller, 2010: self-reference = high
// Subjects=12
-3.5\t4\t5
1\t2\t3

// Li, 2011: other’s face
// Subjects=9
4\t5\t-6
"""
EXPECTED = [
    ("Müller, 2010: self-reference = high", 12, [(-3.5, 4, 5), (1, 2, 3)]),
    ("Li, 2011: other’s face", 9, [(4, 5, -6)]),
]


def read(folder, text, encoding="utf-8", **options):
    return read_corpus([write(folder, "foci.txt", text, encoding)], **options)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r"),
        ("\n", "\t\t\r\n"),
        ("\n", ",,\n"),
        ("\n\n", "\n"),
        ("\n", "\n\n"),
        ("\t", "  "),
        ("\t", "\t\t"),
        ("\t", ","),
        ("\t", ", "),
        ("\t", " ; "),
        ("\t", "\xa0"),
        ("-3.5", "−3.5"),
        ("-3.5", "– 3,5"),
        ("1\t2\t3", '"1,2,3"'),
        ("1\t2\t3", "(1, 2, 3)"),
        ("// Li", "/Li"),
        ("// Li", "\ufeff//Reference=MNI\n//Li"),
        ("// Li, 2011: other’s face", '"//Li, 2011:\nother’s face"\t\t'),
        ("// Li, 2011: other", "// Li, 2011:\n// other"),
        ("Reference=MNI", "Template = mni152"),
        ("Reference=MNI", "Refrence: MNI"),
        ("// Reference=MNI", "// Made by a search of 2020\n\n// Reference=MNI"),
        ("Subjects=12", "subject : 12"),
        ("Subjects=12", "Sujects=12 (6 female)"),
        ("Subjects=12", "Subjects 12"),
        ("Subjects=12", "N = 12"),
        ("// Subjects=12", "Subjects=12"),
        ("ü", "u\u0308"),
    ],
)
def test_as_people_save_it(tmp_path, old, new):
    assert experiments(read(tmp_path, CLEAN.replace(old, new))) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252", "mac-roman"])
def test_encodings(tmp_path, encoding):
    assert experiments(read(tmp_path, CLEAN, encoding)) == EXPECTED


def test_in_a_workbook(tmp_path):
    path = workbook(tmp_path, foci=[line.split("\t") for line in CLEAN.splitlines()])
    assert experiments(read_corpus([path])) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("1\t2\t3", "1\t2", 5, "has 2"),
        ("1\t2\t3", "1\t2\t3\t4.1", 5, "has 4"),
        ("1\t2\t3", "1,5\t2", 5, "has 2"),
        ("1\t2\t3", "_38\t2\t3", 5, "minus sign"),
        ("1\t2\t3", "1\t2\t3²", 5, "not a number"),
        ("1\t2\t3", "1\tnan\t3", 5, "not a number"),
        ("1\t2\t3", "left insula", 5, "neither a focus"),
        ("MNI", "native", 1, "not a known space"),
        ("MNI", "MNI or Talairach", 1, "not a known space"),
        ("// Reference=MNI", "", 4, "--space"),
        ("=12", "=12+14", 3, "one whole number"),
        ("=12", "=0", 3, "one whole number"),
    ],
)
def test_refusals_name_the_line(tmp_path, old, new, line, cause):
    with pytest.raises(Error, match=cause) as caught:
        read(tmp_path, CLEAN.replace(old, new))
    assert caught.value.line == line


def test_experiments_with_one_name_or_none_stay_apart(tmp_path):
    names = ["A", "A", "A (2)", "", ""]
    corpus = read(
        tmp_path, "//Reference=MNI\n" + "".join(f"//{name}\n//Subjects=5\n1 2 3\n" for name in names)
    )
    assert corpus.studies["study"].to_pylist() == ["A", "A (3)", "A (2)", "foci #4", "foci #5"]
    assert corpus.peaks["study"].to_pylist() == corpus.studies["study"].to_pylist()
    assert len(set(corpus.studies["subject_group"].to_pylist()[3:])) == 2


def test_contrasts_of_one_paper_and_size_share_a_subject_group(tmp_path):
    headers = [("Li 2011: a", 9), ("Li 2011; b", 9), ("Li 2011: patients", 7), ("Li 2011b: a", 9)]
    corpus = read(tmp_path, "".join(f"//{name}\n//Subjects={n}\n1 2 3\n" for name, n in headers), space="MNI")
    groups = corpus.studies["subject_group"].to_pylist()
    assert groups[0] == groups[1] and len(set(groups)) == 3
    assert corpus.studies["paper"].to_pylist() == ["Li 2011"] * 3 + ["Li 2011b"]


def test_what_is_dropped_or_missing_is_reported(tmp_path):
    text = "//Reference=MNI\n//A\n//Subjects=5\n//B\n//Subjects=6\nNA\n//C\n1 2 3\n\n1 2 3\n"
    corpus = read(tmp_path, text)
    assert experiments(corpus) == [("C", None, [(1, 2, 3), (1, 2, 3)])]
    report = "\n".join(corpus.warnings)
    assert "without foci: 'A' (line 1), 'B' (line 4)" in report
    assert "above: line 10" in report and "No number of subjects for 1 experiment: 'C'" in report


@pytest.mark.parametrize("name", ["Reference: Talati 2005", "Objects=3", "Space: near > far", "Subjects"])
def test_a_name_that_resembles_a_keyword(tmp_path, name):
    corpus = read(tmp_path, f"//Reference=MNI\n//{name}\n//Subjects=5\n1 2 3\n")
    assert experiments(corpus) == [(name, 5, [(1, 2, 3)])]
    assert corpus.peaks["space"].to_pylist() == ["MNI"]


def test_the_space_may_change_and_conversion_leaves_a_trace(tmp_path):
    corpus = read(tmp_path, CLEAN.replace("// Li", "// Reference=Talaraich\n// Li"))
    assert corpus.peaks["space"].to_pylist() == ["MNI", "MNI", "TAL"]
    assert experiments(corpus) == EXPECTED
    x, y, z = rows(corpus.peaks, "x", "y", "z")[2]
    assert 0.9357 * x + 0.0029 * y - 0.0072 * z - 1.0423 == pytest.approx(4)
    assert -0.0065 * x + 0.9396 * y - 0.0726 * z - 1.3940 == pytest.approx(5)
    assert 0.0103 * x + 0.0752 * y + 0.8967 * z + 3.6475 == pytest.approx(-6)


def test_conversions_are_inverse():
    points = np.random.default_rng(0).uniform(-90, 90, (20, 3))
    np.testing.assert_allclose(mni_to_talairach(talairach_to_mni(points)), points)


@pytest.mark.parametrize("space", ["MNI", "TAL"])
def test_written_files_read_back(tmp_path, space):
    table = 'study,n,x,y,z,space\n"Subjects=3",8,1,2,3,MNI\n"two\nlines",,0.1,-2,3,TAL\n'
    corpus = read_corpus([write(tmp_path, "foci.csv", table)])
    write_sleuth(corpus, tmp_path / "out.txt", space)
    back = read_corpus([tmp_path / "out.txt"])
    assert rows(back.studies, "study", "subjects") == [("(Subjects=3)", 8), ("two lines", None)]
    assert set(back.peaks["space"].to_pylist()) == {space}
    np.testing.assert_allclose(rows(back.peaks, "x", "y", "z"), rows(corpus.peaks, "x", "y", "z"))


@pytest.mark.parametrize("above", ["-3.5", "1\t2", "\n// Li"])
def test_a_focus_that_is_commented_out_starts_no_experiment(tmp_path, above):
    corpus = read(tmp_path, CLEAN.replace(above, "// 7 8 -9\n" + above))
    assert experiments(corpus) == EXPECTED and "commented out" in corpus.warnings[0]


@pytest.mark.parametrize(
    "block",
    ["// Subjects=0\n\n", "// Subjects=0\n", "// Roy, 2012\n// Subjects=0\n", "// Subjects = 0\nNA\n\n"],
)
def test_an_empty_block_may_have_no_subjects(tmp_path, block):
    corpus = read(tmp_path, CLEAN.replace("// Li", block + "// Li") + "\n" + block)
    assert experiments(corpus) == EXPECTED
    assert "Dropped 2 experiments" in corpus.warnings[0]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("self-reference = high", "self-reference\n= high"),
        (": self-reference =", ":\nself-reference\n="),
        ("Li, 2011", "Li,\n2011"),
        ("// Li", "Li"),
    ],
)
def test_a_name_may_lack_its_slashes(tmp_path, old, new):
    corpus = read(tmp_path, CLEAN.replace(old, new))
    found = [(name.replace(",", ""), *rest) for name, *rest in experiments(corpus)]
    assert found == [(name.replace(",", ""), *rest) for name, *rest in EXPECTED]
    assert "part of a name" in corpus.warnings[0]


@pytest.mark.parametrize(
    "header",
    [
        "// Li, 2011:\nload 3 vs 0\nin adults\n// Subjects=9",
        "// Subjects=9\n// Li, 2011: load 3 vs 0\nin adults",
    ],
)
def test_a_name_may_wrap_several_times_or_below_its_subjects(tmp_path, header):
    corpus = read(tmp_path, f"// Reference=MNI\n{header}\n1 2 3\n")
    assert experiments(corpus) == [("Li, 2011: load 3 vs 0 in adults", 9, [(1, 2, 3)])]


@pytest.mark.parametrize("row", ["insula 4 5 6", "4 5 x", "_4 _5 _6"])
def test_a_damaged_focus_below_a_name_is_no_part_of_it(tmp_path, row):
    with pytest.raises(Error, match="not a number"):
        read(tmp_path, f"// Reference=MNI\n// Li, 2011\n{row}\n1 2 3\n")
