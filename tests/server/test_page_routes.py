"""What the page asks of the server, without a browser."""

import gzip
import io
import json
import time
from concurrent.futures import ThreadPoolExecutor
from zipfile import ZipFile

import nibabel as nib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import probdb
from probdb.api.wire import JOB_HEADER, NOTES_KEY, RESULT_HEADER
from probdb.voxels.geometry.grid import Grid
from tests.analyses.ale.synthetic import experiments, sleuth
from tests.server.test_analyses import send

GRID = "FROM (VALUES ('a'), ('b')) AS m(name), range(0, 26, 2) AS r(x), (SELECT 0 AS y, 0 AS z)"


def displayed(served, sql, **query):
    response = served.http.post("/api/sql", params={"format": "display", **query}, json={"sql": sql})
    table = pa.ipc.open_stream(response.content).read_all()
    return table, json.loads(table.schema.metadata[NOTES_KEY])["maps"]


def test_each_row_is_told_its_map(served):
    sql = f"SELECT name, x::DOUBLE AS x, y, z, x / 100 AS prob {GRID}"
    table, maps = displayed(served, sql)
    assert (maps["keys"], maps["labels"]) == (["name"], ["a", "b"])
    assert [maps["labels"][number] for number in table[""].to_pylist()] == table["name"].to_pylist()
    assert displayed(served, "SELECT DATE '2020-01-02' AS day")[0]["day"][0].as_py() == "2020-01-02"
    narrow, _ = displayed(served, sql, columns="prob")
    assert narrow.column_names == ["x", "y", "z", "prob", ""] and narrow["prob"].type == pa.float32()


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT 'left_insula' AS r, 0.5 AS prob", {"region": "r", "atlas": "synthetic", "keys": []}),
        ("SELECT DISTINCT ON (study) study, x, y, z FROM reported_peaks", {"region": None, "keys": []}),
        ("SELECT 'no place' AS r", None),
        ("SELECT x, y, z FROM voxels LIMIT 0", None),
    ],
)
def test_what_can_be_shown_on_a_brain(served, sql, expected):
    maps = displayed(served, sql)[1]
    assert maps is None if expected is None else expected.items() <= maps.items()


def test_a_kept_map_gives_its_clusters_and_its_files(served):
    sql = "SELECT x, y, z, 5e0 AS z_score, 1e-3 AS q_value FROM voxels WHERE abs(x) < 3 AND y = 0 AND z = 0"
    kept = "/api/results/" + served.http.post("/api/sql?keep=true", json={"sql": sql}).headers[RESULT_HEADER]
    clusters = served.http.get(kept, params={"part": "clusters"}).json()
    (row,) = clusters["rows"]
    assert dict(zip((each["name"] for each in clusters["columns"]), row, strict=True))["volume_mm3"] == 24
    with ZipFile(io.BytesIO(served.http.get(kept, params={"format": "zip"}).content)) as archive:
        assert archive.namelist() == ["result.nii.gz", "result_clusters.tsv", "result_peaks.tsv"]


def test_a_place_has_a_name_and_the_template_is_on_the_usual_grid(served):
    assert served.http.get("/api/place?x=-38&y=20&z=0").json()["region"] == "left_insula"
    template = nib.Nifti1Image.from_bytes(gzip.decompress(served.http.get("/api/template").content))
    assert template.header.get_zooms() == (2, 2, 2) and template.get_fdata().max() > 200


@pytest.mark.parametrize(
    ("subject", "program"),
    [
        ({"name": "emotion", "source": "synthetic-topics"}, "ans(s) :- AboutTopic('emotion', s)"),
        ({"name": "words"}, "ans(s) :- TermAssociation('words', s)"),
        ({"concept": "literacy"}, "ans(s) :- ConceptStudy('literacy', s)"),
    ],
)
def test_the_studies_of_a_word_come_by_weight(served, subject, program):
    rows = served.http.post("/api/studies", json={"subject": subject}).json()["rows"]
    expected = served.http.post("/api/query", json={"program": program}).json()["rows"]
    assert rows and sorted(row[:1] for row in rows) == sorted(expected)
    assert [row[1] for row in rows] == sorted((row[1] for row in rows), reverse=True)


def test_a_sent_image_is_the_relation_image(served):
    image = Grid.default().image(np.full(Grid.default().shape, 3, np.uint8))
    key = send(served, "map.nii", image.to_bytes()).json()["id"]
    body = {"program": "ans(v) :- Image(0, 0, 0, v)", "tables": [key]}
    assert served.http.post("/api/query", json=body).json()["rows"] == [[3]]


def test_a_sheet_of_studies_is_previewed_with_its_foci(served, tmp_path):
    made = experiments(3)
    sheet = pd.DataFrame({"study": [one.name for one in made], "age": [20, 30, 40]})
    foci = send(served, "foci.txt", sleuth(tmp_path / "foci.txt", made).read_bytes()).json()["id"]
    codes = send(served, "sheet.parquet", sheet.to_parquet()).json()["id"]
    read = served.http.post("/api/foci", json={"foci": [foci], "annotations": codes}).json()
    assert read["numeric"] == ["age"] and [one["codes"]["age"] for one in read["experiments"]] == [
        "20",
        "30",
        "40",
    ]
    twin = send(served, "foci.txt", b"other").json()["id"]
    refused = served.http.post("/api/ale", json={"foci": [foci], "versus": [twin]}).json()["error"]
    assert (refused["file"], refused["message"]) == ("foci.txt", "two of the files have this name")


def test_an_ale_tells_its_progress_and_serves_its_files(served, tmp_path):
    foci = send(served, "foci.txt", sleuth(tmp_path / "foci.txt", experiments(4)).read_bytes()).json()["id"]
    body, steps = {"foci": [foci], "correction": "fdr"}, set()
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(served.http.post, "/api/ale", json=body, headers={JOB_HEADER: "mine"})
        while not reply.done():
            steps.add(served.http.get("/api/progress/mine").json()["description"])
            time.sleep(0.02)
    assert "Writing the results" in steps
    assert served.http.get("/api/progress/mine").json()["description"] is None
    folder = f"/api/ale/{reply.result().json()['id']}"
    assert served.http.get(folder).json()["files"] == reply.result().json()["files"]
    report = served.http.get(f"{folder}/report.html")
    assert "Synthetic0x0" in report.text and report.headers["content-security-policy"].startswith("sandbox")
    assert served.http.get(f"{folder}/other.html").status_code == 404


def test_the_client_says_what_a_server_cannot_do(served):
    with probdb.connect(served.address) as db:
        assert repr(db) == f"RemoteDatabase('{served.base}/')"
        for call, message in {
            db.published: "needs a connection to the database's folder",
            lambda: db.sql("SELECT 1", read_only=False): "only reads",
            lambda: db.query("ans($v)", {"v": {1}}): "type set can't be sent",
            lambda: probdb.connect(served.address, create=True): "can't be created",
        }.items():
            with pytest.raises(probdb.Error, match=message):
                call()
