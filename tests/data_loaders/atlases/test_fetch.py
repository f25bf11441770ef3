"""Downloads come from a mirror on loopback, and nilearn's atlases from a data folder made here."""

import gzip
import hashlib
import json
import socket
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import requests
from click.testing import CliRunner

from probdb.cli.fetch import fetch as fetch_command
from probdb.data_loaders.download import NEUROQUERY, NEUROSYNTH
from probdb.data_loaders.literature.checksums import published_checksums
from probdb.data_loaders.synthetic import Size
from probdb.data_loaders.synthetic_files import write_synthetic_corpus
from probdb.errors import Error, ProbdbWarning
from probdb.loading.corpus import load_corpus
from probdb.loading.fetch import fetch
from probdb.store import Store
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.talairach import talairach_to_mni
from tests.data_loaders.atlases.images import GRID, image, rows, slabs, soft_slabs

pytestmark = pytest.mark.long

SIZE = Size(studies=20, peaks=90, topics=4, terms=9)


@pytest.fixture(autouse=True)
def contained(tmp_path, monkeypatch):
    """Caches lie in the test's folder, retries don't wait, and no request leaves the machine."""
    send = requests.Session.send

    def on_loopback_only(session, request, **options):
        assert request.url.startswith("http://127.0.0.1:"), request.url
        return send(session, request, **options)

    monkeypatch.setattr(requests.Session, "send", on_loopback_only)
    monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda _seconds: None))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PROBDB_DOWNLOADS", str(tmp_path / "cache"))
    monkeypatch.setenv("NILEARN_DATA", str(tmp_path / "nilearn"))
    monkeypatch.delenv("NILEARN_SHARED_DATA", raising=False)


def publish(path, content, monkeypatch):
    """Matrices are checked by their git blob ids, as the largest of the real ones are."""
    path.write_bytes(content)
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content)
    checksum = blob if path.suffix == ".npz" else hashlib.sha256(content)
    monkeypatch.setitem(published_checksums(), path.name, checksum.hexdigest())


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves a synthetic corpus under the file names of both releases. `faults` spoil the next answers."""
    folder, synthetic = tmp_path / "mirror", tmp_path / "synthetic"
    folder.mkdir()
    write_synthetic_corpus(synthetic, SIZE)
    for release in (NEUROSYNTH, NEUROQUERY):
        names = dict.fromkeys(release.table_files(), "*")
        for features in release.features:
            names |= dict.fromkeys(
                release.feature_files(features), "*topics*" if "LDA" in features else "*terms*"
            )
        for name, pattern in names.items():
            [source] = synthetic.glob(pattern + name.rpartition("_")[2])
            publish(folder / name, source.read_bytes(), monkeypatch)
    asked, faults = [], []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if not faults:
                return super().do_GET()
            self.send_response(faults.pop())
            self.send_header("Content-Length", "1000")
            self.end_headers()
            return self.wfile.write(b"the rest never comes")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield SimpleNamespace(url=url, folder=folder, synthetic=synthetic, asked=asked, faults=faults)
        server.shutdown()


@pytest.fixture
def store(tmp_path):
    return Store.create(tmp_path / "db", GRID)


def fetched(store, *names, **options):
    return "\n".join(fetch(store, names, **options))


def stored(store, table, *columns):
    parts = [pq.read_table(path, columns=list(columns)) for path in store.snapshot().paths(table)]
    return rows(pa.concat_tables(parts), *columns)


def test_the_command_makes_the_database_and_shows_the_licence(mirror, tmp_path):
    done = CliRunner().invoke(fetch_command, [str(tmp_path / "new"), "neuroquery", "--mirror", mirror.url])
    assert "Licence: BSD" in done.stderr
    assert done.stdout == ""
    snapshot = Store.open(tmp_path / "new").snapshot()
    assert (snapshot.tables["peaks"].rows, snapshot.sources.terms) == (SIZE.peaks, ("neuroquery7547",))


def test_a_later_topic_model_is_added(store, mirror):
    assert "ODbL" in fetched(store, "neurosynth", mirror=mirror.url)
    mirror.asked.clear()
    fetched(store, "Neurosynth_LDA200", mirror=mirror.url)
    snapshot = store.snapshot()
    assert (set(snapshot.sources.topics), snapshot.sources.terms) == ({"LDA50", "LDA200"}, ("terms",))
    assert snapshot.tables["peaks"].rows == SIZE.peaks
    assert all("LDA200" in path for path in mirror.asked)
    assert "already has" in fetched(store, "neurosynth", "neurosynth-lda200", mirror=mirror.url)
    assert store.snapshot() is snapshot


def test_the_cache_serves_another_database_just_what_it_asks_for(store, mirror, tmp_path):
    fetched(store, "neurosynth", mirror=mirror.url)
    mirror.asked.clear()
    other = Store.create(tmp_path / "other", GRID)
    fetched(other, "neurosynth-terms", mirror=mirror.url)
    assert (mirror.asked, other.snapshot().sources.topics) == ([], ())
    assert other.snapshot().sources.terms == ("terms",)


def test_a_server_error_and_a_broken_transfer_are_retried(store, mirror):
    mirror.faults += [200, 503]
    fetched(store, "neuroquery", mirror=mirror.url)
    assert len(set(mirror.asked[:3])) == 1
    assert store.snapshot().tables["studies"].rows == SIZE.studies


def test_a_server_that_keeps_failing_is_named(store, mirror):
    mirror.faults += [503] * 3
    with pytest.raises(Error, match=r"127\.0\.0\.1 answered 503"):
        fetched(store, "neuroquery", mirror=mirror.url)


def test_every_file_of_the_releases_has_a_checksum():
    for release in (NEUROSYNTH, NEUROQUERY):
        names = [
            *release.table_files(),
            *(f for name in release.features for f in release.feature_files(name)),
        ]
        assert set(names) <= set(published_checksums())


@pytest.mark.parametrize("name", [NEUROQUERY.table_files()[1], *NEUROQUERY.feature_files("neuroquery7547")])
def test_a_changed_download_is_refused_and_not_kept(store, mirror, name):
    file = mirror.folder / name
    content = file.read_bytes()
    half_the_rows = name.endswith(".gz") and gzip.compress(
        b"\n".join(gzip.decompress(content).split(b"\n")[:45])
    )
    file.write_bytes(half_the_rows or content + b"\n")
    with pytest.raises(Error, match=f"{name} is not the published file"):
        fetched(store, "neuroquery", mirror=mirror.url)
    file.write_bytes(content)
    fetched(store, "neuroquery", mirror=mirror.url)
    assert store.snapshot().tables["peaks"].rows == SIZE.peaks


def test_a_file_that_was_damaged_in_the_cache_is_downloaded_again(store, mirror, tmp_path):
    fetched(store, "neuroquery", mirror=mirror.url)
    next((tmp_path / "cache").rglob("*coordinates*")).write_bytes(b"")
    fetched(store, "neuroquery", mirror=mirror.url, replace=True)
    assert store.snapshot().tables["peaks"].rows == SIZE.peaks


def test_neuroquery_gets_its_spaces_from_neurosynth(store, mirror, monkeypatch):
    own, other = (mirror.folder / release.table_files()[0] for release in (NEUROQUERY, NEUROSYNTH))
    ids = [line.split(b"\t")[0] for line in gzip.decompress(own.read_bytes()).splitlines()]
    publish(own, gzip.compress(b"\n".join(ids)), monkeypatch)
    publish(other, gzip.compress(b"id\tspace\n%s\tTAL\n%s\tMNI\n" % (ids[2], ids[1])), monkeypatch)
    fetched(store, "neuroquery", mirror=mirror.url)
    spaces = dict(stored(store, "peaks", "study", "space"))
    assert [spaces[study.decode()] for study in ids[1:4]] == ["MNI", "TAL", "UNKNOWN"]
    peaks = stored(store, "peaks", "space", "x", "y", "z", "reported_x", "reported_y", "reported_z")
    converted = np.array([peak[1:] for peak in peaks if peak[0] == "TAL"])
    np.testing.assert_allclose(converted[:, :3], talairach_to_mni(converted[:, 3:]))
    assert "Added the vocabulary" in fetched(store, "neuroquery-tfidf", mirror=mirror.url)
    with pytest.raises(Error, match="other than neurosynth"):
        fetched(store, "neurosynth", mirror=mirror.url)


def test_a_mirror_may_lack_what_was_not_asked_for_by_name(store, mirror):
    (mirror.folder / NEUROSYNTH.feature_files("terms")[1]).unlink()
    with pytest.raises(Error, match=r"there is no .*terms_vocabulary"):
        fetched(store, "neurosynth-terms", mirror=mirror.url)
    with pytest.warns(ProbdbWarning, match="lacks terms"):
        fetched(store, "neurosynth", mirror=mirror.url)
    assert (store.snapshot().sources.topics, store.snapshot().sources.terms) == (("LDA50",), ())


@pytest.mark.parametrize("name", ["neurosynth", "schaefer100"])
def test_without_a_network_it_says_how_to_load_files(tmp_path, name):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Error, match=r"(?s)no network.*probdb load DB"):
            fetched(
                Store.open(tmp_path / "new", create=True),
                name,
                mirror=f"http://127.0.0.1:{deaf.getsockname()[1]}",
            )
    assert not (tmp_path / "new").exists()


def test_another_corpus_is_replaced_only_on_request(store, mirror):
    load_corpus(store, mirror.synthetic)
    with pytest.raises(Error, match="--replace"):
        fetched(store, "neurosynth-lda50", mirror=mirror.url)
    assert mirror.asked == []
    fetched(store, "neurosynth-lda50", mirror=mirror.url, replace=True)
    assert store.snapshot().sources.topics == ("LDA50",)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["neurosynth", "neurosinth"], "Did you mean 'neurosynth'"),
        (["neurosynth", "neuroquery"], "one corpus"),
        (["neurosynth", "difumo64"], "from a mirror"),
    ],
)
def test_a_bad_request_downloads_nothing(store, mirror, names, cause):
    with pytest.raises(Error, match=cause):
        fetched(store, *names, mirror=mirror.url)
    assert mirror.asked == []


@pytest.mark.parametrize("text", ["", "data/mirror", "file:///data", "http://127.0.0.1:port/"])
def test_a_mirror_is_a_web_address(store, text):
    with pytest.raises(Error, match="not the address"):
        fetched(store, "neurosynth", mirror=text)


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        content.to_filename(path)


def lookup_table(*names, first=1):
    return "".join(f"{number}\t{name}\t1\t2\t3\t0\n" for number, name in enumerate(names, first))


def test_schaefer_has_both_schemes(store, mirror):
    for count, labels, names in [
        (7, (1, 2, 3, 0), ["LH_Vis_1", "LH_Vis_2", "RH_Cont_PFCl_1"]),
        (17, (3, 1, 2, 0), ["LH_VisPeri_1", "RH_ContB_PFCl_1", "LH_VisCent_1"]),
    ]:
        stem = f"Schaefer2018_100Parcels_{count}Networks_order"
        put(mirror.folder / f"{stem}_FSLMNI152_2mm.nii.gz", slabs(*labels))
        put(mirror.folder / f"{stem}.txt", lookup_table(*(f"{count}Networks_{name}" for name in names)))
    assert "MIT" in fetched(store, "schaefer100", mirror=mirror.url)
    assert stored(store, "network_regions", "scheme", "region", "network") == [
        ("network17", "7Networks_LH_Vis_1", "VisCent"),
        ("network17", "7Networks_LH_Vis_2", "VisPeri"),
        ("network17", "7Networks_RH_Cont_PFCl_1", "ContB"),
        ("network7", "7Networks_LH_Vis_1", "Vis"),
        ("network7", "7Networks_LH_Vis_2", "Vis"),
        ("network7", "7Networks_RH_Cont_PFCl_1", "Cont"),
    ]
    assert "already has" in fetched(store, "schaefer100", mirror=mirror.url)


@pytest.mark.filterwarnings("ignore:(?s).*look-up table")
def test_yeo_regions_are_their_networks(store, mirror, tmp_path):
    folder = tmp_path / "Yeo_JNeurophysiol11_MNI152"
    volume = image(np.asarray(slabs(1, 7, 0, 0).dataobj)[..., None])
    put(folder / "FSL_MNI152_FreeSurferConformed_1mm.nii.gz", volume)
    for count in (7, 17):
        names = (f"{count}Networks_{number}" for number in range(1, count + 1))
        put(folder / f"Yeo2011_{count}Networks_ColorLUT.txt", lookup_table("NONE", *names, first=0))
        for mask in ("", "_LiberalMask"):
            put(folder / f"Yeo2011_{count}Networks_MNI152_FreeSurferConformed1mm{mask}.nii.gz", volume)
    with zipfile.ZipFile(mirror.folder / f"{folder.name}.zip", "w") as archive:
        for file in folder.iterdir():
            archive.write(file, file.relative_to(tmp_path))
    fetched(store, "yeo", "yeo17", mirror=mirror.url)
    assert stored(store, "network_regions", "atlas", "network", "region") == [
        ("yeo17", "17Networks_1", "17Networks_1"),
        ("yeo17", "17Networks_7", "17Networks_7"),
        ("yeo7", "Default", "Default"),
        ("yeo7", "Vis", "Vis"),
    ]


def test_difumo_is_soft_and_has_networks(store, tmp_path):
    folder = tmp_path / "nilearn" / "difumo_atlases"
    put(folder / "README.md", "")
    put(folder / "64" / "2mm" / "maps.nii.gz", soft_slabs([0.5, 0], [0, 0.25]))
    labels = "Component,Difumo_names,Yeo_networks7,GM\n1,A,VisCent,0.6\n2,B,No network found,0.7\n"
    put(folder / "64" / "labels_64_dictionary.csv", labels)
    assert "non-commercial" in fetched(store, "difumo64")
    assert stored(store, "region_voxels", "region", "weight") == [("A", 0.5), ("B", 0.25)]
    assert stored(store, "network_regions", "scheme", "network", "region") == [
        ("Yeo_networks7", "VisCent", "A")
    ]


def test_harvard_oxford_hard_and_soft(store, tmp_path):
    folder = tmp_path / "nilearn" / "fsl" / "data" / "atlases"
    labels = '<atlas><label index="0">Pole</label><label index="1">Insula</label></atlas>'
    put(folder / "HarvardOxford-Cortical.xml", labels)
    put(folder / "HarvardOxford" / "HarvardOxford-cort-maxprob-thr25-2mm.nii.gz", slabs(2, 1, 0))
    put(folder / "HarvardOxford" / "HarvardOxford-cort-prob-2mm.nii.gz", soft_slabs([0, 50], [100, 0]))
    fetched(store, "harvard-oxford", "harvard-oxford-soft")
    assert stored(store, "region_voxels", "atlas", "x", "region", "weight") == [
        ("harvard-oxford", 0, "Insula", 1),
        ("harvard-oxford", 2, "Pole", 1),
        ("harvard-oxford-soft", 0, "Insula", 1),
        ("harvard-oxford-soft", 2, "Pole", 0.5),
    ]


def test_brodmann_areas_move_to_mni_space(tmp_path):
    folder, centre = tmp_path / "nilearn" / "talairach_atlas", np.array([40, -20, 50])
    put(folder / "ba.nii.gz", image(np.pad(np.ones((9, 9, 9), np.uint8), 1), step=1, origin=centre - 5))
    put(folder / "ba-labels.json", json.dumps(["Background", "Brodmann area 4"]))
    store = Store.create(tmp_path / "db", Grid.from_image(image(np.ones((30, 30, 30)), 1, centre - 15)))
    fetched(store, "brodmann")
    assert stored(store, "regions", "region") == [("Brodmann area 4",)]
    voxels = np.array(stored(store, "region_voxels", "x", "y", "z"))
    np.testing.assert_allclose(voxels.mean(axis=0), talairach_to_mni(centre), atol=0.5)


def test_a_corpus_brings_the_anatomy_unless_told_not_to(store, mirror, tmp_path):
    assert "left out: nilearn can't fetch" in fetched(store, "neurosynth", mirror=mirror.url)
    for name in ("harvard-oxford-anatomy", "brodmann"):
        put(tmp_path / "cache" / "anatomy" / f"{name}.nii.gz", slabs(1, 0))
        put(tmp_path / "cache" / "anatomy" / f"{name}.tsv", "index\tname\n1\tPole\n")
    fetched(store, "neurosynth", mirror=mirror.url, anatomy=False)
    assert store.snapshot().sources.atlases == ()
    fetched(store, "neurosynth", mirror=mirror.url)
    assert store.snapshot().sources.anatomies == ("harvard-oxford-anatomy", "brodmann")
