import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from probdb.data_loaders.sources import parse_columns, read_corpus
from probdb.errors import Error
from tests.data_loaders.writing import experiments, rows, workbook, write

HEADER = "study,subjects,x,y,z,space\n"
BODY = "Ito 2010,12,-3.5,4,5,MNI\nIto 2010,12,1,2,3,MNI\nLi 2011,9,4,5,-6,Tal\n"
CLEAN = HEADER + BODY
EXPECTED = [("Ito 2010", 12, [(-3.5, 4, 5), (1, 2, 3)]), ("Li 2011", 9, [(4, 5, -6)])]
GRID = [line.split(",") for line in CLEAN.splitlines()]


def read(folder, text, **options):
    return read_corpus([write(folder, "foci.csv", text)], **options)


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "title": "Table 1. Foci\n\n" + CLEAN,
    "title and no header": "Table 1. Foci\n\n" + BODY,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "padding": CLEAN.replace(",", " , "),
    "other headers": "First author,Sample size,X (mm),Y (mm),Z (mm),Template\n" + BODY,
    "unknown study header": CLEAN.replace("study", "Quelle"),
    "reversed": "\n".join(",".join(row[::-1]) for row in GRID),
    "units": HEADER + ",,mm,mm,mm,\n" + BODY,
    "two header rows": "study,subjects,Coordinates,,,space\n,,x,y,z,\n" + BODY,
    "repeated header": CLEAN.replace("Li", HEADER + "Li"),
    "totals": CLEAN + "Total,33,1.5,11,2,\n",
    "as above": CLEAN.replace("Ito 2010,12,1,2,3,MNI", ",,1,2,3,"),
    "names above": HEADER + "Ito 2010,12,,,,MNI\n,,-3.5,4,5,\n,,1,2,3,\nLi 2011,9,,,,TAL\n,,4,5,-6,\n",
    "no foci": CLEAN + "Roy 2012,8,ns,ns,ns,MNI\n",
    "statistic named Z": CLEAN.replace("space", "Z,space")
    .replace(",MNI", ",3.1,MNI")
    .replace(",Tal", ",4,Tal"),
    "author and year": CLEAN.replace("study", "author,year").replace(" 20", ",20"),
    "one cell": 'study,n,coordinates,space\nIto 2010,12,"-3.5, 4, 5",MNI\nIto 2010,12,1 2 3,MNI\n'
    'Li 2011,9,"4,5,-6",TAL\n',
}


@pytest.mark.parametrize("form", FORMS)
def test_as_people_save_it(tmp_path, form):
    corpus = read(tmp_path, FORMS[form])
    assert experiments(corpus) == EXPECTED
    assert corpus.peaks["space"].to_pylist() == ["MNI", "MNI", "TAL"]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("1,2,3", "1,,3", 3, "no y"),
        ("1,2,3", "1,na,3", 3, "not a number"),
        ("1,2,3", "(1),2,3", 3, "not a number"),
        ("1,2,3", "1,5,2,3", 3, "7 fields"),
        ("Tal", "native", 4, "not a known space"),
        ("Tal", "", 4, "--space"),
        (",9,", ",9/11,", 4, "one whole number"),
        ("Li", '"Li', 4, "never closed"),
        ("x,y,z", "MNI x,MNI y,MNI z", 4, "header of the coordinates"),
    ],
)
def test_refusals_name_the_line(tmp_path, old, new, line, cause):
    with pytest.raises(Error, match=cause) as caught:
        read(tmp_path, CLEAN.replace(old, new))
    assert caught.value.line == line


def test_nothing_carries_over_to_the_next_study(tmp_path):
    assert experiments(read(tmp_path, CLEAN.replace(",9,", ",,")))[1] == ("Li 2011", None, [(4, 5, -6)])


def test_contrasts_are_experiments_of_one_paper(tmp_path):
    text = "paper,contrast,n,x,y,z\nA,one,5,1,2,3\nA,two,5,1,2,3\nB,one,5,1,2,3\nA,one,5,4,5,6\n"
    corpus = read(tmp_path, text, space="MNI")
    assert rows(corpus.studies, "study", "paper") == [("A: one", "A"), ("A: two", "A"), ("B: one", "B")]
    assert "joined to an earlier experiment" in corpus.warnings[0]


def test_a_name_written_again_above_its_foci_is_another_experiment(tmp_path):
    corpus = read(tmp_path, "study,n,x,y,z\nA,5,1,2,3\n,,4,5,6\nA,5,7,8,9\n,,1,1,1\n", space="MNI")
    assert [(name, len(foci)) for name, _, foci in experiments(corpus)] == [("A", 2), ("A (2)", 2)]


def test_the_header_may_give_the_space(tmp_path):
    assert read(tmp_path, "Tal_X,Tal_Y,Tal_Z\n1,2,3\n").peaks["space"].to_pylist() == ["TAL"]


def test_two_sets_of_coordinates_need_a_choice(tmp_path):
    text = "study,MNI x,MNI y,MNI z,Tal x,Tal y,Tal z\nA,1,2,3,4,5,6\n"
    with pytest.raises(Error, match="--column"):
        read(tmp_path, text)
    for options in (["x=Tal x", "y=tal y", "Z = Tal z"], ["x=E", "y=F", "z=7"]):
        corpus = read(tmp_path, text, columns=parse_columns(options))
        assert rows(corpus.peaks, "space", "reported_x", "reported_z") == [("TAL", 4, 6)]


def test_columns_of_any_name(tmp_path):
    text = "wer,wieviele,links,vorn,oben\nA,5,1,2,3\nB,6,4,5,6\n"
    with pytest.raises(Error, match="--column"):
        read(tmp_path, text, space="MNI")
    columns = {"study": "wer", "subjects": "wieviele", "x": "links", "y": "vorn", "z": "oben"}
    expected = [("A", 5, [(1, 2, 3)]), ("B", 6, [(4, 5, 6)])]
    assert experiments(read(tmp_path, text, space="MNI", columns=columns)) == expected
    with pytest.raises(Error, match="no column 'wen'"):
        read(tmp_path, text, space="MNI", columns=columns | {"study": "wen"})


def test_four_numbers_without_a_header(tmp_path):
    assert experiments(read(tmp_path, "-1,2,3,4.5\n5,6,7,3.2\n", space="MNI"))[0][2] == [
        (-1, 2, 3),
        (5, 6, 7),
    ]
    with pytest.raises(Error, match="not clear"):
        read(tmp_path, "1,2,3,4\n5,6,7,3\n", space="MNI")


def test_an_export_of_peaks_is_not_converted_twice(tmp_path):
    peaks = read(tmp_path, CLEAN).peaks
    pq.write_table(peaks, tmp_path / "peaks.parquet")
    assert rows(read_corpus([tmp_path / "peaks.parquet"]).peaks, "x", "y", "z") == rows(peaks, "x", "y", "z")


def test_sheets(tmp_path):
    assert experiments(read_corpus([workbook(tmp_path, notes=[["About"]], foci=GRID)])) == EXPECTED
    path = workbook(tmp_path, first=GRID[:2], second=GRID)
    with pytest.raises(Error, match="--sheet"):
        read_corpus([path])
    assert experiments(read_corpus([path], sheet="Second")) == EXPECTED
    with pytest.raises(Error, match="Did you mean 'second'"):
        read_corpus([path], sheet="secnd")


def test_tags_and_annotations(tmp_path):
    text = (
        "study,x,y,z,tags,task,age,t\n"
        + "A,1,2,3,pain; heat,rest,20.5,3\nA,4,5,6,,rest,20.5,4\nB,1,2,3,pain,,NA,5\n"
    )
    relations = read(tmp_path, text, space="MNI").relations
    assert rows(relations["Tag"]) == [("A", "pain"), ("A", "heat"), ("B", "pain")]
    assert ("A", "task", "rest") in rows(relations["Annotation"])
    assert rows(relations["NumericAnnotation"]) == [("A", "age", 20.5)]
    assert relations["NumericAnnotation"]["value"].type == pa.float64()


def test_a_file_per_experiment(tmp_path):
    write(tmp_path, "a.csv", "\ufeffx,y,z,zstat\n1,2,3,4\n")
    write(tmp_path, "b.txt", "4 5 6\n-7  8  9 \n")
    write(tmp_path, "README.txt", "About these files")
    expected = [("a", None, [(1, 2, 3)]), ("b", None, [(4, 5, 6), (-7, 8, 9)])]
    assert experiments(read_corpus([tmp_path], space="TAL")) == expected


def test_two_spellings_of_a_study_are_pointed_out(tmp_path):
    corpus = read(tmp_path, CLEAN.replace("Ito", "ITO", 1))
    assert "'ITO 2010' and 'Ito 2010' were read as two experiments" in corpus.warnings[0]


@pytest.mark.parametrize("last", [1, 3])
def test_row_numbers_are_no_numbers_of_subjects(tmp_path, last):
    text = f"N,study,x,y,z\n1,Ito 2010,-3.5,4,5\n2,Ito 2010,1,2,3\n{last},Li 2011,4,5,-6\n"
    assert experiments(read(tmp_path, text, space="MNI")) == [
        (name, None, foci) for name, _, foci in EXPECTED
    ]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("study,n,x,y,z\nIto 2010,310,1,2,3\nIto 2010,45,4,5,6\nIto 2010,88,7,8,9\n", "from row to row"),
        (
            "study,n,side,x,y,z\nIto 2010,9,L,40,2,3\nIto 2010,9,R,40,5,6\nIto 2010,9,L,2,8,9\n",
            "1 row: line 2.",
        ),
    ],
)
def test_columns_that_contradict_the_reading_are_pointed_out(tmp_path, text, warning):
    [found] = read(tmp_path, text, space="MNI").warnings
    assert warning in found


def test_a_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, "foci.csv", CLEAN)
    assert experiments(read_corpus(["~/foci.csv"])) == EXPECTED


def foci_counts(corpus):
    return {name: len(foci) for name, _, foci in experiments(corpus)}


def with_column(header, *cells):
    """Three foci of Ito and one of Li, with a last column."""
    body = ["Ito 2010,12,1,2,3", "Ito 2010,12,4,5,6", "Ito 2010,12,7,8,9", "Li 2011,9,1,1,1"]
    lines = [f"{row},{cell}" for row, cell in zip(body, cells, strict=True)]
    return "\n".join([f"study,n,x,y,z,{header}"] * bool(header) + lines)


@pytest.mark.parametrize("header", ["", "tags"])
@pytest.mark.parametrize(
    "cells",
    [("heat", "heat", "cold", "heat"), ("heat", "", "cold", "heat"), ("heat", "cold", "heat", "heat")],
)
def test_a_tag_selects_only_its_own_foci(tmp_path, header, cells):
    corpus = read(tmp_path, with_column(header, *cells), space="MNI")
    assert foci_counts(corpus) == {"Ito 2010 [heat]": 2, "Ito 2010 [cold]": 1, "Li 2011": 1}
    assert [study for study, tag in rows(corpus.relations["Tag"]) if tag == "cold"] == ["Ito 2010 [cold]"]
    assert set(corpus.relations["SplitFrom"]["experiment"].to_pylist()) == {"Ito 2010"}
    assert len(set(corpus.studies["subject_group"].to_pylist())) == 2


def test_a_missing_tag_among_others_is_not_filled_in(tmp_path):
    text = with_column("", "pain,heat", "pain,heat", "pain,", "pain,heat")
    tags = rows(read(tmp_path, text, space="MNI").relations["Tag"])
    assert [tag for study, tag in tags if study == "Ito 2010 [untagged]"] == ["pain"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("tags", ("a; b", "b; a", "A; b", "c")),
        ("", ("insula", "insula", "cuneus", "insula")),
        ("", ("f1", "f2", "f3", "f4")),
        ("Region", ("one", "one", "two", "one")),
        ("Seite", ("L", "L", "R", "L")),
        ("kind", ("main", "sub", "main", "main")),
    ],
)
def test_what_describes_single_foci_splits_nothing(tmp_path, header, cells):
    assert foci_counts(read(tmp_path, with_column(header, *cells), space="MNI")) == {
        "Ito 2010": 3,
        "Li 2011": 1,
    }


def test_a_column_of_conditions_splits_a_study(tmp_path):
    corpus = read(tmp_path, with_column("Task,age", "go,20", "go,", "stop,", "go,30"), space="MNI")
    assert ("Ito 2010 [stop]", "Task", "stop") in rows(corpus.relations["Annotation"])
    assert ("Ito 2010 [stop]", "age", 20) in rows(corpus.relations["NumericAnnotation"])


def test_a_column_that_may_hold_contrasts_needs_a_choice(tmp_path):
    text = with_column("Reiz,Art", "warm,a", "warm,a", "kalt,a", "warm,b")
    with pytest.raises(Error, match=r"(?s)'warm' to 'kalt'.*--column contrast=Reiz") as caught:
        read(tmp_path, text, space="MNI")
    assert caught.value.line == 4
    for option, first in {
        "Reiz": "Ito 2010: warm",
        "Reiz+Art": "Ito 2010: warm, a",
        "none": "Ito 2010",
    }.items():
        assert experiments(read(tmp_path, text, space="MNI", columns={"contrast": option}))[0][0] == first


@pytest.mark.parametrize("header", ["Study_ID", "Reference"])
@pytest.mark.parametrize("ids", ["1234", ("Ito_2010_a", "Ito_2010_b", "Ito_2010_c", "Li_2011_a")])
def test_an_id_per_focus_makes_no_experiments(tmp_path, header, ids):
    corpus = read(tmp_path, with_column(header, *ids), space="MNI")
    assert foci_counts(corpus) == {"Ito 2010": 3, "Li 2011": 1}


def test_an_id_per_focus_is_known_in_rows_of_any_order(tmp_path):
    lines = [f"{name}_{x},{name},{x},2,3" for x in range(3) for name in ("Ito", "Li")]
    corpus = read(tmp_path, "\n".join(["Study ID,Author,x,y,z", *lines]), space="MNI")
    assert foci_counts(corpus) == {"Ito": 3, "Li": 3}


def test_an_id_per_focus_in_the_only_column_of_its_kind_needs_a_choice(tmp_path):
    text = with_column("Exp no", *"1231")
    with pytest.raises(Error, match="--column contrast=none"):
        read(tmp_path, text, space="MNI")
    assert len(read(tmp_path, text, space="MNI", columns={"contrast": "none"}).studies) == 2
    assert len(read(tmp_path, text, space="MNI", columns={"contrast": "Exp no"}).studies) == 4
    with pytest.raises(Error, match="each focus an experiment"):
        read(tmp_path, "study,x,y,z\nIto_2010_1,1,2,3\nIto_2010_2,4,5,6\nIto_2010_3,7,8,9\n", space="MNI")


@pytest.mark.parametrize("form", ["clean", "no header", "reversed", "one cell"])
@pytest.mark.parametrize(
    "notes",
    [
        "Checked twice by the second coder",
        "\nNotes:\nSee tables 1 2 3 of the supplement\n\nAsk before editing",
        "\nL, left; R, right; a, b, c, d, e, f, g, h",
        ",,,\n,,Coordinates are in mm,\n,* corrected",
        "\nNumber of foci,3\nMean size,10.5",
    ],
)
def test_notes_below_the_table(tmp_path, form, notes):
    corpus = read(tmp_path, FORMS[form].rstrip() + "\n" + notes)
    assert (experiments(corpus), corpus.warnings) == (EXPECTED, ())
    assert any("skipped as notes" in note for note in corpus.notes)


@pytest.mark.parametrize("last", ["Roy 2012,8,4,,,MNI", "Roy 2012,8,_4,_5,_6,MNI", ",,4,5,,"])
def test_a_damaged_last_row_is_no_note(tmp_path, last):
    with pytest.raises(Error) as caught:
        read(tmp_path, f"{CLEAN}\n{last}\n")
    assert caught.value.line == 6
