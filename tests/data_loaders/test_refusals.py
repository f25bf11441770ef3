"""Files that can't be read as they are get a message that names the cause. All are synthetic."""

import pytest

from probdb.data_loaders.atlases.labels import read_labels
from probdb.data_loaders.sheets.tables import read_table
from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error
from tests.data_loaders.writing import rows, write

PEAKS = {"Ng.spm_mni.txt": "1,2,3,4"}


@pytest.mark.parametrize(
    ("files", "message", "line"),
    [
        ({"Ng.spm_abc.txt": "1,2,3,4"}, "'abc' is not a known space", None),
        ({"Ng.spm_mni.txt": "1,2,3,4\n1,2"}, "must be written x,y,z,t", 2),
        ({**PEAKS, "sdm_table.txt": "name\tsize\nNg\t12"}, "the columns study and n1", 1),
        ({**PEAKS, "sdm_table.txt": "study\tn1\nNg\tmany"}, "n1 must be a whole number", 2),
        ({**PEAKS, "sdm_table.txt": "study\tn1\nNg\t12\nng\t14"}, "listed twice", 3),
        ({"a.csv": "x,y,z,subjects\n1,2,3,10\n4,5,6,12"}, "no column is known to name the study", 3),
        ({"a.csv": "study,coordinates\nNg,1 2 3\nNg,4 5"}, "'4 5' is not three numbers", 3),
    ],
)
def test_foci(tmp_path, files, message, line):
    for name, text in files.items():
        write(tmp_path, name, text)
    with pytest.raises(Error, match=message) as raised:
        read_corpus([tmp_path], space="MNI")
    assert raised.value.line == line and raised.value.file.endswith(name)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xlsx", "", "empty, damaged or not a workbook"),
        ("a.csv", "<!DOCTYPE html><p>Sign in", "a web page, not a table"),
        ("a.csv", "\0\1\2\3" * 99, "not a text file"),
        ("a.csv", f'a,b\n1,"{"x" * 200_000}\n2,3', "never closed"),
        ("a.csv", "a,b\nfirst,second\n1,2\n3,4\n5,6", "a second header"),
    ],
    ids=lambda value: value[:20],
)
def test_tables(tmp_path, name, text, message):
    with pytest.raises(Error, match=message):
        read_table(write(tmp_path, name, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"a";"b"\n"1";"u";5\n"2";"v";6', [("u", 5), ("v", 6)]),  # R has no header above its row names
        ("a;b\n0,5;1,250\n0,25;2,500", [(0.5, 1.25), (0.25, 2.5)]),
        ("a;b\n0.5;1.250\n0.25;2.500", [(0.5, 1.25), (0.25, 2.5)]),
        ("Results,,\na,b,c\n1,2,3\n4,5,6", [(1, 2), (4, 5)]),
    ],
)
def test_what_the_rest_of_a_table_settles(tmp_path, text, expected):
    assert rows(read_table(write(tmp_path, "a.csv", text))[0], "a", "b") == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", '<atlas><label index="one">A</label></atlas>', "no whole number as its index"),
        ("a.xml", '<atlas><label index="1">A</label><label index="1">B</label></atlas>', "more than one"),
        ("a.csv", "index,name,network,network\n1,A,u,v\n2,B,u,v", "two columns are named 'network'"),
    ],
)
def test_labels(tmp_path, name, text, message):
    with pytest.raises(Error, match=message):
        read_labels(write(tmp_path, name, text))
