import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from probdb.data_loaders.sheets.tables import read_table
from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error
from tests.data_loaders.writing import experiments, rows, write

SLEUTH = "//Reference=MNI\n//A\n//Subjects=5\n1 2 3\n"


def piped(text):
    """A path such as a shell's <(...) gives."""
    reader, writer = os.pipe()
    os.write(writer, text.encode())
    os.close(writer)
    return Path(f"/dev/fd/{reader}")


def test_a_pipe_is_read_from_its_start():
    assert experiments(read_corpus([piped(SLEUTH)])) == [("A", 5, [(1, 2, 3)])]
    assert experiments(read_corpus([piped("study,n,x,y,z\nA,5,1,2,3\n")], space="MNI")) == [
        ("A", 5, [(1, 2, 3)])
    ]
    assert read_table(piped("a,b\nx,1\n"))[0].to_pydict() == {"a": ["x"], "b": [1]}


def studyset(folder, point=None):
    def study(name, space):
        points = [point or {"space": space, "coordinates": [1, 2, 3]}]
        analysis = {"id": "1", "name": "pain", "points": points}
        return {
            "id": name,
            "authors": "Ito A, Li B",
            "year": 2010,
            "metadata": {"sample_size": 9},
            "analyses": [analysis],
        }

    return write(folder, "set.json", json.dumps({"studies": [study("a", "TAL"), study("b", None)]}))


def test_a_studyset_with_its_annotation(tmp_path):
    note = {"study": "b", "analysis": "1", "note": {"include": True, "age": 30, "task": "heat", "none": None}}
    annotation = write(tmp_path, "notes.json", json.dumps({"notes": [note]}))
    corpus = read_corpus([annotation, studyset(tmp_path)])
    second = "Ito A 2010 (2): pain"
    assert experiments(corpus) == [("Ito A 2010: pain", 9, [(1, 2, 3)]), (second, 9, [(1, 2, 3)])]
    assert len(set(corpus.studies["subject_group"].to_pylist())) == 2
    assert corpus.peaks["space"].to_pylist() == ["TAL", "UNKNOWN"]
    assert "taken as MNI" in corpus.warnings[-1]
    assert rows(corpus.relations["Tag"]) == [(second, "include")]
    assert rows(corpus.relations["Annotation"]) == [(second, "include", "true"), (second, "task", "heat")]
    assert rows(corpus.relations["NumericAnnotation"]) == [(second, "age", 30)]
    with pytest.raises(Error, match="with its studyset"):
        read_corpus([annotation])


def test_a_nimare_dataset(tmp_path):
    contrast = {
        "coords": {"space": "MNI", "x": [1], "y": [2], "z": [3]},
        "metadata": {"sample_sizes": [5, 6]},
    }
    corpus = read_corpus([write(tmp_path, "set.json", json.dumps({"s": {"contrasts": {"c": contrast}}}))])
    assert experiments(corpus) == [("s: c", 11, [(1, 2, 3)])]
    assert "added up" in corpus.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"studies": [', "not valid JSON"),
        ("[1]", "no NIMADS studyset"),
        ('{"studies": ["abc"]}', "nested"),
        ('{"studies": [3]}', "not a NIMADS studyset"),
        ('{"studies": []}', "no foci"),
        ('{"s": {"contrasts": {"c": {"coords": {"x": [1], "y": [], "z": []}}}}}', "differ in length"),
        ('{"studies": [{"analyses": [{"points": [{"coordinates": [1, 2]}]}]}]}', "not three numbers"),
    ],
)
def test_broken_documents(tmp_path, text, cause):
    with pytest.raises(Error, match=cause):
        read_corpus([write(tmp_path, "set.json", text)])


def test_an_sdm_folder(tmp_path):
    write(tmp_path, "sdm_table.txt", "study\tn1\tage\t\nIto\t12\t30\t\nLi\t9\tNA\t\nRoy\t7\t20\t\n")
    write(tmp_path, "Ito.spm_mni.txt", "1,2,3,4.5\r\n4,5,6,n\r\n")
    write(tmp_path, "Li.other_tal.txt", "7,8,9\n")
    write(tmp_path, "Roy.no_peaks.txt", "")
    corpus = read_corpus([tmp_path])
    assert experiments(corpus) == [("Ito", 12, [(1, 2, 3), (4, 5, 6)]), ("Li", 9, [(7, 8, 9)])]
    assert corpus.peaks["space"].to_pylist() == ["MNI", "MNI", "TAL"]
    assert rows(corpus.relations["NumericAnnotation"]) == [("Ito", "age", 30)]
    assert "1 is negative" in corpus.warnings[0] and "'Roy'" in corpus.warnings[1]
    assert experiments(read_corpus(sorted(tmp_path.iterdir()))) == experiments(corpus)


def test_a_pubget_folder(tmp_path):
    write(tmp_path, "metadata.csv", "pmcid,title,publication_year\n1,A,2020\n2,B,2021\n3,C,\n")
    write(tmp_path, "coordinates.csv", "pmcid,table_id,x,y,z\n3,t1,1,2,3\n1,t2,4,5,6\n")
    write(tmp_path, "coordinate_space.csv", "pmcid,coordinate_space\n3,TAL\n1,UNKNOWN\n")
    corpus = read_corpus([tmp_path])
    assert rows(corpus.studies, "study", "year") == [("1", 2020), ("3", None)]
    assert rows(corpus.peaks, "study", "analysis", "space") == [("3", "t1", "TAL"), ("1", "t2", "UNKNOWN")]


def test_sources_with_the_same_names_stay_apart(tmp_path):
    table = write(tmp_path, "b.csv", "study,n,x,y,z,space,tag\nA,6,4,5,6,MNI,pain\n")
    corpus = read_corpus([write(tmp_path, "a.txt", SLEUTH), table])
    assert experiments(corpus) == [("A", 5, [(1, 2, 3)]), ("A (2)", 6, [(4, 5, 6)])]
    assert rows(corpus.relations["Tag"]) == [("A (2)", "pain")]


def test_the_given_space_is_only_for_foci_without_one(tmp_path):
    corpus = read_corpus(
        [write(tmp_path, "a.txt", SLEUTH), write(tmp_path, "b.csv", "x,y,z\n1,2,3\n")], space="tal"
    )
    assert corpus.peaks["space"].to_pylist() == ["MNI", "TAL"]
    assert corpus.peaks["x"].to_pylist() == pytest.approx([1, 2.16], abs=0.01)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"space": "TAL"}, "space of its own"),
        ({"space": "native"}, "not a known space"),
        ({"sheet": "one"}, "--sheet is for a workbook"),
        ({"columns": {"x": "A"}}, "--column is for a table"),
        ({"columns": {"w": "A"}}, "role 'w'"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tmp_path, options, cause):
    with pytest.raises(Error, match=cause):
        read_corpus([write(tmp_path, "a.txt", SLEUTH)], **options)


def test_sources_that_hold_nothing_or_come_twice(tmp_path):
    with pytest.raises(Error, match="holds no corpus"):
        read_corpus([tmp_path])
    with pytest.raises(Error, match="no such file"):
        read_corpus([tmp_path / "absent"])
    with pytest.raises(Error, match="given twice"):
        read_corpus([write(tmp_path, "a.txt", SLEUTH), tmp_path])


def test_published_files(shared):
    for case in json.loads((shared / "data/foci/expected.json").read_text()):
        source, space = [shared / "data" / case["source"]], case["args"][1] if case["args"] else None
        if "error_line" in case:
            with pytest.raises(Error, match=f"line {case['error_line']}:"):
                read_corpus(source, space=space)
            continue
        corpus = read_corpus(source, space=space)
        reported = np.array(rows(corpus.peaks, "reported_x", "reported_y", "reported_z"))
        assert len(reported) == case["peaks"], case
        assert reported.sum(axis=0) == pytest.approx(case["sum_reported"], abs=0.01), case
        assert corpus.peaks["space"].to_pylist().count("TAL") == case["talairach_peaks"], case
        assert case["studies"] in (None, len(corpus.studies)), case
        assert case["subjects"] in (None, sum(filter(None, corpus.studies["subjects"].to_pylist()))), case


def test_the_releases_are_read_whole_without_pandas(shared):
    script = """
import sys
from pathlib import Path
from probdb.data_loaders.sources import read_corpus
for folder in sys.argv[1:]:
    corpus = read_corpus([folder])
    print(len(corpus.studies), len(corpus.peaks), len(corpus.topics), "pandas" in sys.modules)
"""
    folders = [shared / "data" / name for name in ("neurosynth", "neuroquery")]
    printed = subprocess.check_output([sys.executable, "-c", script, *folders], text=True)
    assert printed.splitlines() == ["14371 507891 50 False", "13459 469260 0 False"]


def test_bretts_transform_is_undone(tmp_path):
    # mni2tal of (40, -20, 50), (-30, 60, -20) and (0, 60, 1), by its published matrices
    write(tmp_path, "Ito.spm_brett.txt", "39.6,-17.076,46.915,3\n-29.7,57.288,-19.69,3\n0,58.174,-1.991,3\n")
    peaks = read_corpus([tmp_path]).peaks
    expected = [(40, -20, 50), (-30, 60, -20), (0, 60, 1)]
    assert rows(peaks, "x", "y", "z") == [pytest.approx(point, abs=0.01) for point in expected]
    assert rows(peaks, "space", "reported_x")[0] == ("BRETT", 39.6)
