import io
import shlex
import warnings

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import ndimage
from scipy.spatial.distance import cdist

import probdb
from probdb.cli import application
from probdb.data_loaders.synthetic import Size
from probdb.data_loaders.synthetic_files import write_synthetic_corpus
from probdb.errors import did_you_mean

FUSIFORM = (-42, -54, -18)


@pytest.fixture(scope="module")
def peaks(db):
    return db.sql("FROM reported_peaks").to_pandas()


@pytest.fixture(scope="module")
def words(db):
    return db.map("words")


def near(peaks, point):
    return set(peaks.study[cdist(peaks[["x", "y", "z"]], [point])[:, 0] < 10])


def weights(db, kind, name):
    query = {
        "term": "SELECT study, 1.0::DOUBLE FROM term_weights WHERE term = ? AND weight >= 0.001",
        "topic": "SELECT study, prob FROM topic_loadings WHERE topic = ?",
    }
    return dict(db.sql(query[kind], [name]).to_pandas().to_numpy())


def run(*arguments):
    done = CliRunner().invoke(application, list(map(str, arguments)), catch_exceptions=False)
    return done.exit_code, done.stdout


@pytest.mark.parametrize(("kind", "name"), [("term", "words"), ("topic", "faces")])
def test_a_map_equals_counting_by_hand(db, peaks, kind, name):
    bands = db.query("ans(s, g) :- PeakCountBand(s, g)").to_pandas().set_index("s").g
    about = pd.Series(weights(db, kind, name), dtype=float).reindex(bands.index, fill_value=0)
    frame = db.map(name, source=f"synthetic-{kind}s", prior=0.25, min_studies=0).to_pandas()
    for row in frame.iloc[:: len(frame) // 12].itertuples():
        reports = pd.Series(bands.index.isin(near(peaks, (row.x, row.y, row.z))), bands.index, float)
        k, n, m = (about * reports).sum(), about.sum(), reports.sum()
        forward, otherwise = k / n, (m - k) / (len(bands) - n)
        a, b = about.groupby(bands), reports.groupby(bands)
        score, variance = k - (a.sum() * b.mean()).sum(), (a.var() * b.var() * (a.size() - 1)).sum()
        cubes = [
            ((side - side.groupby(bands).transform("mean")) ** 3).groupby(bands).sum()
            for side in (about, reports)
        ]
        sizes = a.size()[a.size() > 2]
        u = score * (cubes[0] * cubes[1] * sizes / (sizes - 1) / (sizes - 2)).sum() / variance**2
        z = score / np.sqrt(variance) * (np.sqrt(2 * ((1 + u) * np.log1p(u) - u)) / u if u > 0 else 1)
        assert (row.count_both, row.count_given, row.count_event) == pytest.approx((k, n, m))
        assert (row.prob, row.prob_otherwise, row.prob_reverse) == pytest.approx((forward, otherwise, k / m))
        assert (row.posterior, row.z_score) == pytest.approx((forward / (forward + 3 * otherwise), z))


def test_the_defaults_show_positive_well_supported_voxels(db, words):
    frame = words.to_pandas()
    few, passing = frame.count_event < 20, frame.q_value < 0.05
    assert few.any() and frame[few][["prob_reverse", "posterior"]].isna().all().all()
    assert frame.prob.notna().all() and frame[~few].posterior.notna().all()
    np.testing.assert_array_equal(
        frame.association, frame.z_score.where(passing & ~few & (frame.z_score > 0), 0)
    )
    assert np.allclose(frame.z_score, sorted(frame.z_score)[::-1])
    assert db.map("words", negative=True).clusters.to_pandas().z_score.min() < 0


def test_clusters_equal_scipys_and_name_the_planted_region(words, tmp_path):
    words.save(tmp_path / "words.nii.gz")
    labels, _ = ndimage.label(nib.load(tmp_path / "words.nii.gz").get_fdata() > 0)
    clusters = pd.read_csv(tmp_path / "words_clusters.tsv", sep="\t")
    assert list(clusters.volume_mm3) == sorted(216 * np.bincount(labels.ravel())[1:], reverse=True)
    assert clusters.regions[0].startswith("left_fusiform")
    assert clusters.z_score[0] == words.to_pandas().z_score.max()


def test_a_cluster_lists_the_studies_of_its_peak(db, words):
    [peak] = words.clusters.head(1).select(list("xyz")).to_pylist()
    assert db.studies(words.clusters, 0).to_arrow()["study"] == db.studies(words, peak).to_arrow()["study"]


def test_a_map_without_clusters_can_be_saved(db, tmp_path):
    empty = db.map("words", min_studies=5000)
    empty.save(tmp_path / "a.html")
    assert len(empty.clusters) == 0 and "Clusters" in (tmp_path / "a.html").read_text()


def test_options_change_the_map(db, words):
    loadings = weights(db, "topic", "faces").values()
    cut = db.map("faces", source="synthetic-topics", threshold=0.3).to_pandas()
    assert cut.count_given[0] == sum(loading >= 0.3 for loading in loadings)
    assert db.map("WORDS ", strata=False).to_pandas().z_score[0] != words.to_pandas().z_score[0]


def test_decode_recovers_what_was_planted(db, peaks):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        frame = db.decode(FUSIFORM).to_pandas()
    seed = near(peaks, FUSIFORM)
    assert set(frame.name[:5]) == {"reading", "words", "letters", "orthographic"}
    assert set(frame.count_given) == {len(seed)} and (frame.z_score > 0).all()
    assert frame.set_index("name").count_both["words"] == len(seed & set(weights(db, "term", "words")))
    everything = db.decode(FUSIFORM, negative=True, source="synthetic-topics").to_pandas()
    assert len(everything) == 12 and set(everything.kind) == {"topic"}


def test_a_mask_equals_the_region_that_it_is_made_of(db):
    mask = db.query("ans(x, y, z) :- RegionVoxel('left_amygdala', x, y, z)").to_nifti()
    pd.testing.assert_frame_equal(
        db.decode(mask=mask).to_pandas(), db.decode(region="left_amygdala").to_pandas()
    )
    assert {"emotion", "memory", "reward"} <= set(db.decode(region="limbic").to_pandas().name)


def test_coactivation_finds_the_other_side(db):
    regions = db.coactivation(region="left_amygdala").clusters.to_pandas().regions
    assert {text.split()[0] for text in regions[:2]} == {"left_amygdala", "right_amygdala"}


def test_a_seed_does_not_set_the_scale_of_its_picture(db):
    result = db.coactivation(FUSIFORM)
    frame = result.to_pandas()
    far = frame.association[np.linalg.norm(frame[list("xyz")].to_numpy() - FUSIFORM, axis=1) >= 20]
    assert result.plot().axes[-1].get_xlim() == (0, far.max()) and far.max() < frame.association.max() / 2


def test_small_clusters_leave_the_association(db):
    whole, large = (db.map("words", negative=True, alpha=0.3, min_cluster=mm3) for mm3 in (0, 500))
    volumes = whole.clusters.to_pandas().volume_mm3
    assert volumes.min() < 500 and list(large.clusters.to_pandas().volume_mm3) == list(
        volumes[volumes >= 500]
    )
    assert 216 * np.count_nonzero(large.to_pandas().association) == volumes[volumes >= 500].sum()
    assert all(part in large.methods() for part in ("“words”", "10 mm", "at 0.3", "500 mm³", "stratified"))


@pytest.mark.parametrize(("kind", "name"), [("term", "words"), ("topic", "faces")])
def test_uniformity_holds_the_forward_map_against_its_mean(db, kind, name):
    frame = db.map(name, source=db.source_names()[f"{kind}s"][0]).to_pandas()
    w = np.array(list(weights(db, kind, name).values())) ** (kind == "topic")
    usual = frame.prob.sum() / len(db.space.grid().coordinates())
    error = np.sqrt(usual * (1 - usual) * (w @ w)) / w.sum()
    np.testing.assert_allclose(frame.uniformity, (frame.prob - usual) / error, atol=1e-8)


def test_search(db):
    found = db.search("Words").to_pandas()
    assert found[["name", "kind"]].to_numpy().tolist() == [["words", "term"], ["reading", "topic"]]
    assert found.studies[0] == len(weights(db, "term", "words"))
    assert set(db.search("attention").to_pandas().kind) == {"term", "topic", "network"}
    assert len(db.search("%')")) == 0


def test_search_ignores_small_words_and_how_words_are_joined(db):
    region = db.query("ans(r) :- Region(r) & contains(r, '_')").to_pandas().r[0]
    for text in (region.replace("_", " of the "), region.replace("_", "-").upper()):
        assert db.search(text).to_pandas().name[0] == region
    assert region in set(db.search(" ".join(region.split("_")[::-1])).to_pandas().name)


def test_a_terminal_shows_only_the_first_words_of_a_topic(tmp_path, monkeypatch, capsys):
    write_synthetic_corpus(tmp_path / "corpus", Size(studies=20, peaks=100, topics=2, terms=10), seed=0)
    [keys] = (tmp_path / "corpus").glob("*_keys.tsv")
    keys.write_text(keys.read_text().replace("letters", "letters" + " filler" * 100))
    with probdb.connect(tmp_path / "db", create=True) as db:
        db.load_corpus(tmp_path / "corpus")
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    application(["search", str(tmp_path / "db"), "filler"], standalone_mode=False)
    assert 0 < capsys.readouterr().out.count("filler") < 12


def test_a_name_is_offered_for_its_words_in_any_order():
    assert "9_memory_working_wm" in did_you_mean(
        "working memory", ["33_memory_retrieval", "9_memory_working_wm"]
    )


def test_a_shared_name_is_announced(db):
    with pytest.warns(probdb.ProbdbWarning, match="also a topic of synthetic-topics"):
        assert db.map("reading").provenance["parameters"]["source"] == "synthetic-terms"


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda db: db.map("wrods"), "Did you mean 'words'"),
        (lambda db: db.map("words", source="other"), "no source 'other'"),
        (lambda db: db.map("words", threshold=99), "no study"),
        (lambda db: db.map("words", prior=1), "prior must be a number above 0 and below 1"),
        (lambda db: db.map("words", negative="no"), "negative must be True or False"),
        (lambda db: db.decode({1, 2, 3}), "three numbers"),
        (lambda db: db.decode(), "exactly one"),
        (lambda db: db.decode((1, 2)), "three numbers"),
        (lambda db: db.decode((0, 0, float("nan"))), "z must be a number"),
        (lambda db: db.decode((500, 0, 0)), "no study has a peak within 10 mm"),
        (lambda db: db.decode(region="limbic", radius=4), "radius is for a point"),
        (lambda db: db.coactivation(region="amygdla"), "left_amygdala"),
        (lambda db: probdb.connect(None).map("pain"), "has no term or topic"),
    ],
)
def test_bad_questions(db, ask, message):
    with pytest.raises(probdb.Error, match=message):
        ask(db)


def test_a_printed_program_runs_to_the_same_answer(folder, tmp_path):
    _, program = run("decode", folder, "--at", "(−42, −54, −18)", "--program")
    (tmp_path / "decode.dl").write_text(program)
    _, ours = run("decode", folder, "--at=-42,-54,-18")
    _, plain = run("run", folder, tmp_path / "decode.dl", *shlex.split(program.splitlines()[0])[5:])
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(plain)), pd.read_csv(io.StringIO(ours)))
    assert len(ours.splitlines()) > 5


@pytest.mark.parametrize("options", [[], ["--permutations", 19]])
def test_a_printed_map_program_gives_no_column_that_differs(folder, tmp_path, options):
    _, program = run("map", folder, "words", *options, "--program")
    (tmp_path / "map.dl").write_text(program)
    given = shlex.split(program.splitlines()[0])[5:]
    run("map", folder, "words", *options, "-o", tmp_path / "ours.parquet")
    run("run", folder, tmp_path / "map.dl", *given, "-o", tmp_path / "plain.parquet")
    ours, plain = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("ours", "plain"))
    pd.testing.assert_frame_equal(plain, ours.drop(columns=["association"] if options else []))


def test_only_a_row_that_passes_the_false_discovery_rate_is_graded_as_an_effect(db, words):
    strict = db.decode(FUSIFORM, alpha=1e-30, negative=True)
    for result, alpha in ((words, 0.05), (strict, 1e-30)):
        frame = result.to_pandas()
        alone = probdb.evidence.evidence_grade(frame.log10_jab)
        by_chance = (frame.q_value >= alpha) & (frame.log10_jab > 0)
        assert (alone[by_chance] != "none").any() and (frame.grade == "decisive").any()
        assert list(frame.grade) == list(alone.where(~by_chance, "none"))


def test_the_command_line_lists_a_voxels_studies(db, folder, peaks):
    _, listed = run("map", folder, "words", "--studies=-43,-55,-17")
    assert set(pd.read_csv(io.StringIO(listed)).study) == near(peaks, FUSIFORM) & set(
        weights(db, "term", "words")
    )


@pytest.mark.parametrize("arguments", [[], ["--at=1,2"], ["--at=1,2,3", "--region", "limbic"]])
def test_bad_usage(folder, arguments):
    assert run("decode", folder, *arguments)[0] == 2
