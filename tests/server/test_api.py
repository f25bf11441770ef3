import gzip
import io
import json
import math
import shutil
import socket
from functools import partial

import nibabel as nib
import pandas as pd
import pyarrow as pa
import pytest

import probdb
from probdb.language import Untyped
from probdb.server.catalog import publications
from probdb.store import Published
from tests.server.running import MAP, TOPICS, serving

READING = {"program": MAP, "params": {"topic": "reading"}}


def nested(depth):
    return json.loads("[" * depth + "1" + "]" * depth)


def test_json_keeps_every_value(served):
    answer = served.sql(
        "SELECT 0.1::DOUBLE + 0.2 AS a, 'nan'::DOUBLE, -1 / 0e0, NULL, DATE '2020-01-02', [1]"
    )
    assert answer.json()["rows"] == [[0.1 + 0.2, "NaN", "-Infinity", None, "2020-01-02", [1]]]
    assert answer.json()["columns"][0] == {
        "name": "a",
        "type": "double",
        "role": "value",
        "measure": "",
        "of": "",
    }


@pytest.mark.parametrize("count", [0, 40_000])
def test_json_of_no_batch_and_of_many(served, count):
    assert served.sql(f"FROM range({count})").json()["rows"] == [[number] for number in range(count)]


def test_a_map_is_the_same_in_each_format(served):
    def content(**options):
        return served.http.post("/api/query", json=READING, params=options).raise_for_status().content

    table = pa.ipc.open_stream(content(format="arrow")).read_all()
    top = table.sort_by([("prob", "descending")]).slice(0, 1).to_pylist()[0]
    frame = pd.read_csv(io.BytesIO(content(format="csv")))
    assert len(frame) == table.num_rows > 200_000 and frame.iloc[0].to_dict() == pytest.approx(top)
    image = nib.Nifti1Image.from_bytes(gzip.decompress(content(format="nifti", column="prob")))
    assert image.shape == (91, 109, 91) and image.get_fdata().max() == pytest.approx(top["prob"])


@pytest.mark.parametrize(
    ("format_name", "read"),
    [("parquet", pd.read_parquet), ("xlsx", partial(pd.read_excel, engine="calamine"))],
)
def test_other_files(served, format_name, read):
    answer = served.http.post("/api/query", json={"program": TOPICS}, params={"format": format_name})
    assert read(io.BytesIO(answer.content))["t"][0] == "reading"
    assert answer.headers["content-disposition"] == f'attachment; filename="result.{format_name}"'


def test_warnings_of_a_file_come_in_a_header(served):
    body = {"program": MAP, "params": {"topic": "é\r\nSet-Cookie: a=b"}}
    answer = served.http.post("/api/query?format=csv", json=body)
    [warning] = json.loads(answer.headers["probdb-warnings"])
    assert "é" in warning and "set-cookie" not in answer.headers


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("query", {}, "program: Field required"),
        ("query", {"program": "ans(1)", "evidnce": True}, "evidnce"),
        ("query?format=pdf", {"program": "ans(1)"}, "format"),
        ("query?column=prob", {"program": "ans(1)"}, "only an image"),
        ("query?format=nifti", {"program": "ans(1)"}, "needs columns x, y and z"),
        ("query", {"program": "ans($a)", "params": {"a": 1}, "text_params": {"a": "1"}}, "both"),
        ("query", {"program": "ans($a)", "params": {"a": nested(400)}}, "too deeply"),
        ("sql", {"sql": "SELECT ?", "params": [nested(100)]}, "Arrow"),
        ("sql", {"sql": "SELECT 'infinity'::DATE"}, "can't be written as json"),
        ("tables?name=T", {}, "no Arrow IPC stream"),
        ("functions/bfb", {"arguments": [2]}, "bfb"),
        ("functions/bfb", {"arguments": []}, "0 arguments"),
        ("functions/select", {"arguments": []}, "no evidence function"),
        ("published/none", {}, "nothing is published"),
    ],
)
def test_a_bad_request_is_explained(served, route, body, words):
    answer = served.http.post(f"/api/{route}", json=body)
    assert answer.status_code == 400 and words in answer.json()["error"]["message"]


def test_a_check_needs_no_parameters(served):
    assert served.http.post("/api/check", json={"program": MAP}).json() == {"warnings": []}
    error = served.http.post("/api/check", json={"program": "\nans(x) :- Peek(x)"}).json()["error"]
    assert (error["line"], error["column"]) == (2, 11)


def test_evidence_functions(served):
    assert "bfb" in [function["name"] for function in served.http.get("/api/functions").json()]
    values = served.http.post("/api/functions/bfb", json={"arguments": [[0.05, None]]}).json()["values"]
    assert values == [pytest.approx(-1 / (math.e * 0.05 * math.log(0.05))), "NaN"]


def test_every_example_runs_without_a_warning(served, recwarn):
    examples = served.http.get("/api/suggestions").json()["examples"]
    assert len(examples) > 8
    with probdb.connect(served.address) as db:
        for example in examples:
            params = {name: Untyped(value) for name, value in example["params"].items()}
            if example["language"] == "sql":
                assert len(db.sql(example["text"]))
            else:
                assert db.explain(example["text"], params, evidence=example["evidence"])
    assert not recwarn.list


def test_new_commits_are_seen(demo_folder, tmp_path):
    folder = shutil.copytree(demo_folder, tmp_path / "it's [a] copy")
    with serving(folder) as running, probdb.connect(running.address) as remote, probdb.connect(folder) as db:
        for value in (1, 2):
            db.load_table({"v": [value]}, "Late", replace=True)
            assert remote.query("ans(v) :- Late(v)").to_arrow().to_pylist() == [{"v": value}]
            assert running.sql("FROM Late").json()["rows"] == [[value]]
        with db.store.commit() as change:
            query = "SELECT v * k AS w FROM Late"
            change.publish_live(Published("a/b", {}, ("Late",), "", query=query, parameters={"k": "10"}))
        assert "Late" in [table["name"] for table in running.http.get("/api/catalog").json()["tables"]]
        assert [each["name"] for each in running.http.get("/api/published").json()] == ["a/b"]
        assert running.http.get("/api/published/a/b").json()["rows"] == [[20]]
        assert running.http.post("/api/published/a/b", json={"params": {"k": 4}}).json()["rows"] == [[8]]


def test_a_live_object_that_no_longer_runs_is_listed_as_stale():
    with probdb.connect(None) as db:
        db.publish("ans(1)", "Base")
        db.publish("ans(a) :- Base(a)", "live", live=True)
        with pytest.warns(probdb.ProbdbWarning):
            db.publish("ans(1, 2)", "Base", replace=True)
        assert [each.name for each in publications(db.store.snapshot()) if each.stale] == ["live"]


def test_the_client_refuses_to_write(served):
    with probdb.connect(served.address) as db, pytest.raises(probdb.Error, match="only reads"):
        db.load_table([1], "T")


def test_the_client_names_a_server_that_is_not_there_without_its_token():
    with socket.socket() as unused, pytest.raises(probdb.Error, match="no answer came") as caught:
        unused.bind(("127.0.0.1", 0))
        probdb.connect(f"http://127.0.0.1:{unused.getsockname()[1]}/?token=secret")
    assert "secret" not in str(caught.value)
