import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from probdb.data_loaders.sheets import text_columns
from probdb.data_loaders.sheets.tables import read_table
from probdb.errors import Error, LimitError
from tests.data_loaders.writing import workbook, write

HEADER = "id,name,n,p,seen\n"
BODY = "007,Zoë,3,0.25,true\n010,NA,-4,0.5,FALSE\n011,b c,,1,true\n"
CLEAN = HEADER + BODY
EXPECTED = pa.table(
    {
        "id": ["007", "010", "011"],
        "name": ["Zoë", "NA", "b c"],
        "n": [3, -4, None],
        "p": [0.25, 0.5, 1.0],
        "seen": [True, False, True],
    }
)
FORMS = {
    "clean": CLEAN,
    "bom and windows line ends": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator line": "sep=|\n" + CLEAN.replace(",", "|"),
    "tabs": CLEAN.replace(",", "\t"),
    "padding": CLEAN.replace(",", " , ").replace("\n", ",\n") + ",,,,,\n \n",
    "title": "Seeds, by hand\n\n" + CLEAN,
    "export details": "Exported:,2020-01-01\nRows,3\n" + CLEAN,
    "group names": "Who,,What,,\n" + CLEAN,
    "units": HEADER + ",,(count),%,\n" + BODY,
    "totals": CLEAN + "Total,,-1,1.75,\n",
    "footnote": CLEAN + "\nAll values are synthetic.\n",
    "spelling of numbers": CLEAN.replace("-4", "−4.0").replace("0.25", "2.5E-01").replace(",,", ",n/a,"),
}


def read(folder, text, name="table.csv"):
    return read_table(write(folder, name, text))


@pytest.mark.parametrize("form", FORMS)
def test_as_people_save_it(tmp_path, form):
    assert read(tmp_path, FORMS[form])[0] == EXPECTED


@pytest.mark.parametrize("form", FORMS)
def test_a_long_file_reads_as_a_short_one(tmp_path, form):
    lines = FORMS[form].replace("-1,1.75", "-400,700").splitlines(keepends=True)
    first = next(number for number, line in enumerate(lines) if line.startswith("007"))
    lines[first : first + 3] *= 400
    assert read(tmp_path, "".join(lines))[0] == pa.concat_tables([EXPECTED] * 400)


def test_a_long_regular_file_is_not_split_row_by_row(tmp_path, monkeypatch):
    monkeypatch.delattr(text_columns, "by_rows")
    assert read(tmp_path, "Seeds\n\n" + HEADER + BODY * 400)[0] == pa.concat_tables([EXPECTED] * 400)


@pytest.mark.parametrize(
    ("odd", "values"),
    [("", []), (",", []), ("a,b", []), ('"y\nz",2', ["y\nz"]), (' "y",2', ["y"]), ("y", ["y"])],
)
def test_an_odd_line_deep_in_a_long_file(tmp_path, odd, values):
    table, _ = read(tmp_path, "a,b\n" + "x,1\n" * 1500 + f"{odd}\nx,1\nx,1\n")
    assert table["a"].to_pylist() == ["x"] * 1500 + values + ["x", "x"] and table["b"].type == pa.int64()


@pytest.mark.parametrize(
    ("odd", "cause"), [("y,#REF!", "spreadsheet error"), ("y,0,5", "3 fields"), ('y,"2', "never closed")]
)
@pytest.mark.parametrize("below", ["", "x,1\n"])
def test_a_fault_deep_in_a_long_file_has_its_line(tmp_path, odd, cause, below):
    with pytest.raises(Error, match=cause) as caught:
        read(tmp_path, "a,b\n" + "x,1\n" * 1500 + f'\n"two\nlines",1\n{odd}\n{below}')
    assert caught.value.line == 1505


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("9065511\n9084599\n", {"column1": [9065511, 9084599]}),
        ("term\nworking memory\npain, acute\nfear\n", {"term": ["working memory", "pain, acute", "fear"]}),
        (",study\n0,a\n1,b\n", {"column1": [0, 1], "study": ["a", "b"]}),
        ("x,X,x\n1,2,3\n", {"x": [1], "X_2": [2], "x_3": [3]}),
        ("a,,c\nx,y,1\nz,w,2\n", {"a": ["x", "z"], "column2": ["y", "w"], "c": [1, 2]}),
        ("a,b\n", {"a": [], "b": []}),
        ("a,b\nx,\ny,\nz,\nw,\n", {"a": list("xyzw"), "b": [None] * 4}),
        ("a\n9007199254740993\n", {"a": [9007199254740993]}),
        ("a\n12345678901234567890123\n", {"a": ["12345678901234567890123"]}),
        ('a,b\n"1,234.5",1\n"2,000",2\n', {"a": [1234.5, 2000.0], "b": [1, 2]}),
        ("a;b\n1.234,5;0,125\n2 000;1\n", {"a": [1234.5, 2000.0], "b": [0.125, 1.0]}),
        ("a,b\nTotal,5\nx,1\nTotal,7\n", {"a": ["Total", "x", "Total"], "b": [5, 1, 7]}),
    ],
)
def test_shapes_and_types(tmp_path, text, expected):
    assert read(tmp_path, text)[0].to_pydict() == expected


def test_a_word_among_numbers_is_pointed_out(tmp_path):
    table, notes = read(tmp_path, "a,b\nx,1\ny,about 2\nz,3\n")
    assert table["b"].to_pylist() == ["1", "about 2", "3"]
    assert "line 3 has 'about 2'" in notes[0]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a;b\nx;1,234\ny;2\n", 2, "decimal mark or a thousands separator"),
        ("a;b\n0,5;1.234\n1,5;2\n", 2, "decimal mark or a thousands separator"),
        ("a,b\nx,1\ny,#DIV/0!\nz,2\n", 3, "spreadsheet error"),
        ("a,b\nx,1\ny,(2.5)\n", 3, "negative number"),
        ("a,b\nx,1\ny,0,5\n", 3, "3 fields"),
        ('a,b\n"x,1\ny,2\n', 2, "never closed"),
        ("a,b,c\nx,1,2\ny,3,4\nz,5", 4, "cut short"),
        ("\n \n", None, "empty"),
    ],
)
def test_refusals(tmp_path, text, line, cause):
    with pytest.raises(Error, match=cause) as caught:
        read(tmp_path, text)
    assert caught.value.line == line


def test_workbooks(tmp_path):
    grid = [[None], [None, *EXPECTED.column_names], *([None, *row.values()] for row in EXPECTED.to_pylist())]
    path = workbook(tmp_path, notes=[["About"], ["this"]], data=grid, other=[["a", "b"], [1, 2]])
    table, notes = read_table(path)
    assert table == EXPECTED and "'data'" in notes[0]
    assert read_table(path, "other")[0].to_pydict() == {"a": [1], "b": [2]}


def test_a_merged_cell_holds_for_all_its_rows(tmp_path):
    path = workbook(tmp_path, merge=["A2:A3"], data=[["a", "b"], ["x", 1], [None, 2]])
    assert read_table(path)[0].to_pydict() == {"a": ["x", "x"], "b": [1, 2]}


def test_parquet(tmp_path):
    pq.write_table(EXPECTED, tmp_path / "table.parquet")
    assert read_table(tmp_path / "table.parquet")[0] == EXPECTED


def test_missing_and_truncated_files(tmp_path):
    pq.write_table(EXPECTED, tmp_path / "table.parquet")
    for path in (workbook(tmp_path, data=[["a"], [1]]), tmp_path / "table.parquet"):
        path.write_bytes(path.read_bytes()[:300])
        with pytest.raises(Error, match="cut short"):
            read_table(path)
    with pytest.raises(Error, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(Error, match="not a workbook"):
        read_table(write(tmp_path, "table.csv", CLEAN), "data")


def test_dates_saved_as_day_counts_are_pointed_out(tmp_path):
    table, notes = read(tmp_path, "scan date,n\n43832,1\n")
    assert table["scan date"].to_pylist() == [43832] and "not turned into dates" in notes[0]


def test_a_stray_cell_far_away_is_refused_before_the_grid_is_filled(tmp_path):
    with pytest.raises(LimitError, match="stray cell"):
        read(tmp_path, "a,b\n" * 3000 + "," * 20_000 + "stray\n")


@pytest.mark.parametrize("other", ["PAIN", "pain.", "ｐａｉｎ"])
def test_two_spellings_of_a_value_are_pointed_out(tmp_path, other):
    table, notes = read(tmp_path, f"term,n\npain,1\n{other},2\n")
    assert table["term"].to_pylist() == ["pain", other] and f"both 'pain' and {other!r}" in notes[0]


@pytest.mark.parametrize("text", ['{\n "a": 1\n}', '[{"a": 1}, {"a": 2}]', "[[1, 2],\n [3, 4]]"])
def test_json_is_no_table(tmp_path, text):
    with pytest.raises(Error, match="JSON"):
        read_table(write(tmp_path, "rows.json", text))
