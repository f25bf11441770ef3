"""The routes of the everyday questions, of files and of ALE, and the results that the server keeps."""

import gzip
import inspect
import io
import struct
from zipfile import ZIP_DEFLATED, ZipFile

import nibabel as nib
import numpy as np
import pytest

import probdb
from probdb.analyses.everyday import questions
from probdb.data_loaders.synthetic import DEMO, synthetic_corpus
from probdb.loading.corpus import store_corpus
from probdb.server import files
from probdb.server.analyses import everyday, requests
from probdb.store import Store
from tests.analyses.ale.synthetic import experiments, sleuth
from tests.server.running import TOPICS


def send(served, name, content):
    return served.http.post("/api/files", params={"name": name}, content=content)


@pytest.mark.parametrize("question", ["map", "coactivation", "decode"])
def test_a_route_takes_every_option_of_its_question(served, question):
    keywords = inspect.signature(getattr(questions, f"{question}_recipe")).parameters.values()
    named = {each.name for each in keywords if each.kind != each.VAR_KEYWORD} - {"db", "mask"}
    schemas = served.http.get("/openapi.json").json()["components"]["schemas"]
    assert named <= schemas[question.title()]["properties"].keys()


def test_a_kept_result_is_not_computed_again(served):
    first = served.http.post("/api/sql?keep=true", json={"sql": "SELECT random() AS r"})
    again = served.http.get(f"/api/results/{first.headers['Probdb-Result']}")
    assert again.json()["rows"] == first.json()["rows"]
    assert served.http.get("/api/results/unknown").status_code == 410
    assert served.http.get(f"/api/ale/{first.headers['Probdb-Result']}").status_code == 404


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("datalog", "% $a\nans('$b', $c) :- TermWeight($word, s, $c", {"c": None, "word": "term"}),
        ("sql", "SELECT $topic, '$a', $$ $b $$ -- $c", {"topic": "topic"}),
    ],
)
def test_the_parameters_of_a_draft(served, language, text, expected):
    found = served.http.post("/api/parameters", json={"language": language, "text": text}).json()[
        "parameters"
    ]
    assert {each["name"]: each["kind"] for each in found} == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ({}, "either a subject"),
        ({"subject": {"name": "words", "region": "left_insula"}}, "exactly one"),
        ({"program": TOPICS, "row": {"t": 3}}, "values of type"),
    ],
)
def test_a_bad_request_for_studies(served, body, message):
    assert message in served.http.post("/api/studies", json=body).json()["error"]["message"]


@pytest.mark.parametrize(
    ("file", "has_ids"), [("data-neurosynth_version-7.tsv", True), ("metadata.csv", False)]
)
def test_a_number_is_a_pubmed_id_only_where_the_source_says_so(tmp_path, file, has_ids):
    (tmp_path / file).touch()
    corpus = synthetic_corpus(DEMO, 0)
    store = Store.open(tmp_path / "db", create=True)
    store_corpus(store, type(corpus)(corpus.studies, corpus.peaks, corpus.unit, files=(tmp_path / file,)))
    with store.commit() as change:
        for table in ("studies", "reported_peaks"):
            change.put(table, f"SELECT * REPLACE ('10' || study[-6:] AS study) {change.stored(table)[0]}")
    with probdb.connect(tmp_path / "db") as db:
        listed = everyday.studies(requests.Studies(subject=requests.Subject(at=[0, 0, 0])), db).to_pandas()
    assert len(listed) and (listed.pubmed == listed.study).all() == has_ids


def packed_zeros(size):
    content = io.BytesIO()
    with ZipFile(content, "w", ZIP_DEFLATED) as archive:
        archive.writestr("sheet", bytes(size))
    return content.getvalue()


def header_of_a_huge_image():
    content = bytearray(nib.Nifti1Image(np.zeros((2, 2, 2), np.float32), np.eye(4)).to_bytes())
    struct.pack_into("<3h", content, 42, 2000, 2000, 2000)
    return bytes(content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("foci.txt.gz", gzip.compress(bytes(3_000_000))),
        ("sheet.xlsx", packed_zeros(3_000_000)),
        ("sheet.txt", packed_zeros(3_000_000)),
        ("image.nii", header_of_a_huge_image()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(probdb.LimitError, match="unpacked, it is larger than the limit of 1 MB"):
        files.require_small(tmp_path / name, 10**6)


def test_the_server_applies_the_limits_of_a_file(served):
    assert send(served, "image.nii", header_of_a_huge_image()).status_code == 422
    assert send(served, "foci.txt", (bytes(10**6) for _ in range(101))).status_code == 413
    assert send(served, "x" * 300, b"").status_code == 400


@pytest.mark.parametrize(
    ("name", "kept"), [("../up.txt", "_._up.txt"), ("~", "_"), ("a\n<b>.txt", "a_<b>.txt")]
)
def test_a_file_s_name_stays_a_name(served, name, kept):
    key = send(served, name, b"no foci here").json()["id"]
    assert served.http.post("/api/foci", json={"foci": [key]}).json()["error"]["file"] == kept


def test_the_client_runs_an_ale_on_the_server(served, tmp_path):
    foci = sleuth(tmp_path / "foci.txt", experiments(6, centres=[(-38, 20, 0)]))
    with probdb.connect(served.address) as db, pytest.warns(probdb.ProbdbWarning, match="only 6"):
        folder = db.ale(foci, tmp_path / "out", correction="fdr")
    assert "foci.txt" in (folder / "report.html").read_text()
    assert "left_insula" in (folder / "clusters.tsv").read_text()
    assert "probdb-server" not in (folder / "summary.json").read_text()
