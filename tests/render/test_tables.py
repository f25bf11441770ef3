import csv
import json
import math
import random

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import probdb
from probdb.cli.output import deliver, print_table

PROGRAM = "0.25 :: F('b')  0.5 :: F('c')  0.25 :: F('a')  1e-300 :: F($tiny)\nans(name, PROB) :- F(name)"
AWKWARD = [
    "a,b",
    'say "hi"',
    "two\nlines",
    "tab\there",
    "naïve 脳",
    "007",
    "1e5",
    "#N/A",
    "-left",
    " padded ",
]
FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "@SUM(A1)", "-SUM(1)"]


def result_of(db, **columns):
    return probdb.Result(pa.table(columns), db.store.snapshot(), {"program": "ans(1)"})


def test_arrow_is_untouched_and_a_frame_has_the_best_first(db):
    table = pa.table({"name": list("abc"), "prob": [0.1, 0.9, 0.5]})
    result = probdb.Result(table, db.store.snapshot(), {})
    assert (
        result.to_arrow()["prob"].chunk(0).buffers()[1].address == table["prob"].chunk(0).buffers()[1].address
    )
    assert (len(result), result.columns) == (3, ["name", "prob"])
    assert list(result.to_pandas().name) == ["b", "c", "a"]


def test_evidence_outranks_probability_and_nan_comes_last(db):
    result = result_of(db, name=list("abcd"), prob=[0.9, 0.1, 0.5, 1], z_score=[-3, 2, 1, math.nan])
    assert list(result.to_pandas().name) == list("bcad")


def test_the_order_ignores_arrival_and_the_last_bits(db):
    generator, orders = random.Random(0), set()
    for _ in range(5):
        names = generator.sample("abcdefgh", 8)
        probs = [0.3 + generator.uniform(-1e-16, 1e-16) for _ in names]
        orders.add("".join(result_of(db, name=names, prob=probs).to_pandas().name))
    assert orders == {"abcdefgh"}


def test_sql_keeps_its_order_and_repeated_names_are_told_apart(db):
    result = db.sql("SELECT i AS prob, i AS prob FROM range(3) t(i) ORDER BY i")
    assert result.head(None).to_pydict() == {"prob": [0, 1, 2], "prob_2": [0, 1, 2]}


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".TSV", "\t")])
def test_delimited_files_lose_nothing(db, tmp_path, suffix, delimiter):
    numbers = [random.Random(seed).random() * 10.0 ** (-30 * seed) for seed in range(len(AWKWARD))]
    result_of(db, v=AWKWARD, V=numbers).save(tmp_path / f"it's{suffix}")
    with (tmp_path / f"it's{suffix}").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    assert header == ["v", "V"]
    assert [(text, float(number)) for text, number in rows] == sorted(zip(AWKWARD, numbers, strict=True))


def test_formulas_are_disarmed_in_a_csv_file_but_exact_in_a_pipe(db, tmp_path, capfd):
    result = result_of(db, text=FORMULAS)
    with pytest.warns(probdb.ProbdbWarning, match="formula"):
        result.save(tmp_path / "a.csv")
    assert list(pd.read_csv(tmp_path / "a.csv").text) == ["'" + text for text in sorted(FORMULAS)]
    deliver(result, None)
    assert [row[0] for row in csv.reader(capfd.readouterr().out.splitlines())] == ["text", *sorted(FORMULAS)]


def test_a_workbook_keeps_text_as_text_and_every_digit(db, tmp_path):
    texts = sorted(AWKWARD + FORMULAS)
    result_of(db, **{"=text": texts}, number=[0.1 + 0.2] * 14, big=[2**60 + 1] * 14).save(tmp_path / "a.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx")["result"].rows
    assert {row[0].data_type for row in [header, *rows]} == {"s"}
    assert [[cell.value for cell in row] for row in rows] == [[t, 0.1 + 0.2, str(2**60 + 1)] for t in texts]


def test_every_table_records_how_it_was_made(db, tmp_path):
    result = db.query(PROGRAM, {"tiny": "d"})
    for suffix in ("csv", "parquet", "xlsx"):
        result.save(tmp_path / f"a.{suffix}")
    sidecar = json.loads((tmp_path / "a.csv.json").read_text())
    assert json.loads(pq.read_schema(tmp_path / "a.parquet").metadata[b"probdb"]) == sidecar
    assert (sidecar["program"], sidecar["parameters"]) == (PROGRAM, {"tiny": "d"})
    assert sidecar["probdb"] == probdb.__version__ and sidecar["sources"]
    sheet = list(openpyxl.load_workbook(tmp_path / "a.xlsx")["provenance"].values)
    assert "\n".join(text for key, text in sheet if key == "program") == PROGRAM
    assert list(pd.read_parquet(tmp_path / "a.parquet").name) == list("cabd")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "html"])
@pytest.mark.parametrize("rows", [0, 2])
def test_any_sql_type_and_no_rows_can_be_saved(db, tmp_path, suffix, rows):
    columns = "[i] l, {'a': i} s, DATE '2020-01-02' d, 1.5 n, NULL z, i::HUGEINT h, 'nan'::DOUBLE f, chr(1) c"
    result = db.sql(f"SELECT {columns} FROM range({rows}) t(i)")
    assert result.save(tmp_path / f"a.{suffix}")[0].stat().st_size > 0
    assert repr(result).endswith(f"({rows} rows)")


def test_values_that_python_or_parquet_cannot_hold(db, tmp_path):
    result = db.sql("SELECT 'infinity'::DATE d, INTERVAL 1 DAY i, union_value(n := 2) u, 0.5 prob")
    for suffix in ("csv", "xlsx", "html"):
        result.save(tmp_path / f"a.{suffix}")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx")["result"].values)[1] == (
        "infinity",
        "1 day",
        "2",
        0.5,
    )
    assert "infinity" in repr(result)
    with pytest.raises(probdb.Error, match="as Parquet"):
        result.save(tmp_path / "a.parquet")


def test_a_failed_save_leaves_the_old_file_whole(db, tmp_path):
    (tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(probdb.LimitError, match="32,767"):
        result_of(db, text=["x" * 40_000]).save(tmp_path / "a.xlsx")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.xlsx": "old"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.json", {}, "no format"),
        ("a", {}, "no suffix"),
        ("missing/a.csv", {}, "no folder"),
        ("a.csv", {"value": "prob"}, "every column"),
        ("a.nii", {"kind": "glass"}, "for a picture"),
    ],
)
def test_bad_destinations(db, tmp_path, name, options, message):
    with pytest.raises(probdb.Error, match=message):
        result_of(db, prob=[1.0]).save(tmp_path / name, **options)


def test_the_destination_is_checked_before_the_program(cli):
    assert "no format" in cli("run", ":memory:", "-", "-o", "a.docx", input="nonsense(", status=1).stderr


def test_stored_text_is_neither_markup_nor_terminal_control(db, capsys):
    result = result_of(db, text=["<script>[red]\x1b[2J"])
    assert "<script>" not in result._repr_html_()
    print_table(result.head(), 1)
    assert r"<script>[red]\x1b[2J" in capsys.readouterr().out


def test_a_narrow_terminal_drops_columns_and_never_cuts_numbers(db, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    print_table(pa.table({"name": ["a"], "count_total": [14371], "prob": [0.1234], "z_score": [-12.34]}), 1)
    shown = capsys.readouterr()
    assert shown.out.splitlines()[-1].split() == ["a", "0.1234", "-12.34"]
    assert "count_total" in shown.err
