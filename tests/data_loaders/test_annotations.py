import pandas as pd
import pytest

import probdb
from probdb.data_loaders.sources import read_corpus
from probdb.data_loaders.spaces import talairach_to_mni

NAMES = [
    "Müller et al., 2010: faces > houses",
    "Müller et al., 2010: faces < houses",
    "Li, 2011: heat",
    "Ng 2012",
]


@pytest.fixture
def join(tmp_path):
    foci = tmp_path / "foci.txt"
    foci.write_text("// Reference=MNI\n" + "".join(f"// {name}\n1 2 3\n\n" for name in NAMES), "utf-8")

    def read(text):
        (tmp_path / "sheet.csv").write_text(text, "utf-8")
        return read_corpus([foci], annotations=tmp_path / "sheet.csv")

    return read


def values(corpus, key):
    rows = [row for name in corpus.relations for row in corpus.relations[name].to_pylist()]
    found = {row["study"]: row["value"] for row in rows if row["key"] == key}
    return [found.get(name) for name in corpus.studies["study"].to_pylist()]


@pytest.mark.parametrize(
    "text",
    [
        "task,name,age,N\na,muller 2010 faces > houses,20.5,10\nb,MULLER_2010 faces<houses,NA,10\n"
        "A ,Li (2011) heat,31,12\nnone,Ng2012,40,14",
        "author;year;contrast;task;age;sample size\nMüller;2010;faces > houses;a;20,5;10\n"
        "Müller;2010;faces < houses;b;;10\nLi;2011;heat;a;31;12\nNg;2012;;none;40;14",
    ],
)
def test_a_sheet_is_joined_however_its_names_are_spelt(join, text):
    corpus = join(text)
    assert values(corpus, "task") == ["a", "b", "a", "none"]
    assert values(corpus, "age") == [20.5, None, 31, 40]
    assert corpus.studies["subjects"].to_pylist() == [10, 10, 12, 14]
    assert not corpus.warnings


@pytest.mark.parametrize(
    ("cells", "read"),
    [
        (["45%", "50,5 %", "NA", "0%"], [45, 50.5, None, 0]),
        (["23,5", "24.1", "Not reported", "unknown"], [23.5, 24.1, None, None]),
        (["45%", "0.5", "", "1"], ["45%", "0.5", None, "1"]),
        (["left", "unknown", "", "1"], ["left", "unknown", None, "1"]),
        (["1,200", "2.5", "", "1"], [1200, 2.5, None, 1]),
    ],
)
def test_numbers_are_read_as_papers_give_them(join, cells, read):
    rows = [f"{name};{cell}" for name, cell in zip(NAMES, cells, strict=True)]
    assert values(join("\n".join(["study;share", *rows])), "share") == read


@pytest.mark.parametrize(
    ("header", "message"), [("", "no space is given"), ("// Reference=MNI\n", "subjects")]
)
def test_a_misspelt_row_is_reported_before_the_error_that_it_causes(tmp_path, header, message):
    foci, sheet = tmp_path / "foci.txt", tmp_path / "sheet.csv"
    foci.write_text(header + "// Li 2011\n1 2 3\n\n// Huang 2012\n4 5 6\n")
    sheet.write_text("study,n,space\nLi 2011,10,MNI\nHuan 2012,12,MNI\n")
    with pytest.warns(probdb.ProbdbWarning) as caught, pytest.raises(probdb.Error, match=message):
        probdb.ale(foci, annotations=sheet)
    assert any("line 3, 'Huan 2012' (near: 'Huang 2012')" in str(each.message) for each in caught)


def test_a_row_of_the_other_group_is_no_loose_end(tmp_path):
    for name in ("Li 2011", "Ng 2012"):
        (tmp_path / f"{name}.txt").write_text(f"// Reference=MNI\n// {name}\n1 2 3\n")
    (sheet := tmp_path / "sheet.csv").write_text("study,n\nLi 2011,10\nNg 2012,12\nWu 1999,9\n")
    corpus = read_corpus([tmp_path / "Li 2011.txt"], annotations=sheet, beside=[tmp_path / "Ng 2012.txt"])
    assert corpus.warnings == ("sheet.csv: No experiment matches 1 row: line 4, 'Wu 1999'.",)


def test_every_loose_end_is_reported(join):
    corpus = join("study,task\nMüller 2010,a\nLii 2011: heat,b\nNg 2012,c\nNg 2012,c")
    assert values(corpus, "task") == ["a", "a", None, "c"]
    text = " ".join(corpus.warnings)
    assert "line 3, 'Lii 2011: heat' (near: 'Li, 2011: heat')" in text
    assert "holds for each: line 2" in text and "line 5, 'Ng 2012' (as line 4)" in text
    assert "1 experiment: 'Li, 2011: heat' (near: 'Lii 2011: heat')" in text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("study,task\nNg 2012,a\nLi 2011,a\nng 2012,b", "line 4.*line 2 both match.*'task'"),
        ("study,task\nNg 2013,a\nWu 1999,b", "(?s)no column.*near: 'Ng 2012'"),
        ("study,n\nNg 2012,12\nLi 2011,many", "line 3.*'many'"),
        ("study,space\nNg 2012,MNI\nLi 2011,native", "line 3.*'native'"),
    ],
)
def test_a_sheet_that_is_unclear_is_refused(join, text, message):
    with pytest.raises(probdb.Error, match=message):
        join(text)


def test_a_folder_of_coordinates_gets_its_sizes_and_spaces_from_a_workbook(tmp_path):
    folder, book = tmp_path / "foci", tmp_path / "foci" / "studies.xlsx"
    folder.mkdir()
    (folder / "Li_2011.txt").write_text("10 20 30\n")
    (folder / "Ng_2012.csv").write_text("x,y,z\n-4,5,6\n7,8,9\n")
    sheet = pd.DataFrame({"file": ["Li_2011.txt", "Ng 2012"], "n": [12, 14], "space": ["Talairach", "MNI"]})
    with pd.ExcelWriter(book) as writer:
        pd.DataFrame({"note": ["Synthetic"]}).to_excel(writer, sheet_name="notes", index=False)
        sheet.assign(task=["a", "b"]).to_excel(writer, sheet_name="studies", index=False)
    with probdb.connect(tmp_path / "db", create=True) as db:
        db.load_corpus(folder, annotations=book)
        assert db.query("ans(s) :- Annotation(s, 'task', 'b')").to_pandas().s.tolist() == ["Ng_2012"]
        peaks = db.sql("SELECT x, y, z, subjects FROM peaks JOIN studies USING (study) ORDER BY study, x")
    assert peaks.to_pandas().to_numpy()[0] == pytest.approx([*talairach_to_mni([10, 20, 30]), 12])

    sheet.assign(space=["MNI", ""]).to_excel(book, index=False)
    with pytest.raises(probdb.Error, match="no space is given for the foci of 'Ng_2012'"):
        read_corpus([folder], annotations=book)


def test_the_foci_keep_their_own_subjects_and_space(tmp_path):
    (foci := tmp_path / "foci.txt").write_text("// Reference=MNI\n// Ng 2012\n// Subjects=12\n1 2 3\n")
    (sheet := tmp_path / "sheet.csv").write_text("study,subjects,space,blind\nNg 2012,14,Talairach,TRUE\n")
    corpus = read_corpus([foci], annotations=sheet)
    assert corpus.studies["subjects"].to_pylist() == [12] and corpus.peaks["x"].to_pylist() == [1]
    assert "(12, not 14 of line 2)" in corpus.warnings[0] and "another space" in corpus.warnings[1]
    assert values(corpus, "blind") == ["true"]
