"""Releases are synthetic, and downloads come from a server on loopback."""

import gzip
import hashlib
import json
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import probdb
from probdb.analyses.ale.inputs.sources import is_whole_literature
from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error
from probdb.loading.fetch import fetch
from probdb.voxels.geometry.talairach import talairach_to_mni
from tests.data_loaders.writing import experiments, rows

pytestmark = pytest.mark.filterwarnings("ignore::probdb.ProbdbWarning")
INDEX = "api/neurostore-studyset-releases"
GROUP = "ParticipantDemographicsExtractor.groups"
PAPERS = [("p1", 30, [(1, 2, 3), (4, 5, 6)]), ("p2", None, [(7, 8, 9)])]


def studyset(folder, name="neurostore-studyset", first_x=1.0):
    keys = {"id": ["p1-a", "p1-b", "p2-a"], "study_id": ["p1", "p1", "p2"], "contrast_id": ["a", "b", "a"]}
    tables = {
        "studies": {
            "study_id": ["p0", "p1", "p2"],
            "name": ["No foci", "Faces", "Pain"],
            "description": [None, "About faces.", " "],
        },
        "analyses": keys,
        "coordinates": {
            **{key: [*values, values[-1]] for key, values in keys.items()},
            "x": [first_x, 4, 7, None],
            "y": [2, 5, 8, 0],
            "z": [3, 6, 9, 0],
            "space": ["MNI", "TAL", None, "MNI"],
        },
        "annotations": {
            **keys,
            f"{GROUP}[0].count": [12.0, 12.0, None],
            f"{GROUP}[1].count": [400.0, 400.0, None],
            f"{GROUP}[1].imaging_sample": ["no", "no", None],
            f"{GROUP}[10].count": ["18", "18", None],
            f"{GROUP}[10].female_count": [9.0, 9.0, None],
        },
    }
    folder.mkdir(parents=True)
    for table, columns in tables.items():
        pq.write_table(pa.table(columns), folder / f"{table}.parquet")
    manifest = {"name": name, "tables": {table: f"{table}.parquet" for table in tables}}
    (folder / "studyset.json").write_text(json.dumps(manifest))
    return folder


def packed(folder, path):
    with tarfile.open(path, "w:gz") as archive:
        archive.add(folder, folder.name)
    return path


def test_in_a_release_a_study_is_a_paper(tmp_path):
    folder = studyset(tmp_path / "unpacked" / "renamed")
    archive = packed(folder, tmp_path / "release.tar.gz")
    (tmp_path / "plain.tar").write_bytes(gzip.decompress(archive.read_bytes()))
    for source in (folder, folder.parent, folder / "studyset.json", archive, tmp_path / "plain.tar"):
        corpus = read_corpus([source])
        assert (corpus.unit, experiments(corpus)) == ("article", PAPERS)
        assert rows(corpus.peaks, "analysis", "space") == [("a", "MNI"), ("b", "TAL"), ("a", "UNKNOWN")]
        assert rows(corpus.peaks, "x", "y", "z")[1] == pytest.approx(talairach_to_mni((4, 5, 6)))
        assert rows(corpus.relations["Abstract"]) == [("p1", "About faces.")]


def test_in_a_curated_studyset_it_is_an_analysis(tmp_path):
    folder = studyset(tmp_path / "mine", name="My review")
    for source in (folder, packed(folder, tmp_path / "mine.tgz")):
        corpus = read_corpus([source])
        assert rows(corpus.studies, "study", "subjects") == [
            ("Faces: a", 30),
            ("Faces: b", 30),
            ("Pain: a", None),
        ]


def test_a_damaged_archive_is_refused(tmp_path):
    archive = packed(studyset(tmp_path / "release"), tmp_path / "release.tar.gz")
    whole = archive.read_bytes()
    flipped = whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:]
    for content in (
        b"",
        whole[:50],
        whole[: len(whole) // 2],
        whole[:-3],
        flipped,
        gzip.decompress(whole)[:5000],
    ):
        archive.write_bytes(content)
        with pytest.raises(Error, match=r"cut short|no studyset\.json"):
            read_corpus([archive])


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PROBDB_DOWNLOADS", str(tmp_path / "cache"))
    index = tmp_path / "site" / INDEX
    entries = []
    for number, version in enumerate(["2030-01", "2030-02", "nightly"], 1):
        (index / version).mkdir(parents=True)
        archive = packed(studyset(tmp_path / version, first_x=float(number)), index / version / "download")
        entries.append(
            {
                "version": version,
                "built_at": f"2030-0{number}-01T00:00:00+00:00",
                "archive_checksum": hashlib.sha256(archive.read_bytes()).hexdigest(),
                "download_path": f"/{INDEX}/{version}/download",
            }
        )
    (index / "index.html").write_text(json.dumps({"results": entries[::-1]}))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "site")) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        db, url = probdb.connect(None), f"http://127.0.0.1:{running.server_port}"

        def fetched(name, path="", **options):
            return "\n".join(fetch(db.store, [name], url + path, **options))

        yield SimpleNamespace(db=db, fetch=fetched, index=index)
        running.shutdown()


def first_x(db):
    return db.sql("SELECT x FROM peaks WHERE space = 'MNI'").to_arrow()["x"].to_pylist()


def test_fetch_takes_the_latest_monthly_release(server):
    assert "probdb load DB terms" in server.fetch("neurostore")
    assert first_x(server.db) == [2] and is_whole_literature(server.db)
    assert "already has" in server.fetch("neurostore", f"/{INDEX}")
    with pytest.raises(Error, match="--replace"):
        server.fetch("neurostore-2030-01")
    for name, x in {"neurostore-2030-01": 1, "neurostore-nightly": 3}.items():
        server.fetch(name, replace=True)
        assert first_x(server.db) == [x]


def test_fetch_names_what_is_wrong_and_changes_nothing(server):
    with pytest.raises(Error, match=r"(?s)no release 2029-12.*2030-02, 2030-01"):
        server.fetch("neurostore-2029-12")
    archive = server.index / "2030-02" / "download"
    archive.write_bytes(archive.read_bytes()[:-100])
    with pytest.raises(Error, match="checksum differs"):
        server.fetch("neurostore")
    for text in ("<html>Please log in</html>", "[]", '{"results": [{}]}'):
        (server.index / "index.html").write_text(text)
        with pytest.raises(Error, match="no index"):
            server.fetch("neurostore")
    assert first_x(server.db) == []
