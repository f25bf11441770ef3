import hashlib
import json
from decimal import Decimal

import duckdb
import nibabel as nib
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from probdb import Error, ProbdbWarning
from probdb.cli import application
from probdb.data_loaders.corpus import merge
from probdb.loading.atlas import load_atlas
from probdb.loading.corpus import load_corpus, store_corpus
from probdb.loading.table import load_table, prepare_table
from probdb.store import Lattice, Store, TableInfo, upkeep
from tests.store import samples
from tests.store.samples import rows


@pytest.fixture
def memory():
    store = Store.memory(samples.grid())
    store_corpus(store, samples.corpus())
    return store


def prepare(built, data, **options):
    return prepare_table(Store.open(built).snapshot(), "T", data, **options)


def test_peaks_are_kept_exact_and_snapped_once(memory):
    assert rows(memory.snapshot(), "SELECT x FROM peaks") == [(1,), (1.4,), (0,), (51,)]
    assert rows(memory.snapshot(), "FROM reported_peaks") == [
        ("synthetic-a", 2, -2, 0),
        ("synthetic-b", 0, 0, 0),
        ("synthetic-b", 52, 0, 0),
    ]
    nullable = {column.name: column.nullable for column in memory.snapshot().tables["studies"].columns}
    assert nullable["year"] and not nullable["study"]


def test_a_second_corpus_needs_append_or_replace(memory):
    with pytest.raises(Error, match="--append"):
        store_corpus(memory, samples.corpus("c", "d"))
    store_corpus(memory, samples.corpus("c", "d"), append=True)
    counts = {name: table.rows for name, table in memory.snapshot().tables.items()}
    wanted = {"studies": 4, "peaks": 8, "reported_peaks": 6, "topics": 2, "topic_loadings": 6, "Tag": 2}
    assert wanted.items() <= counts.items()
    store_corpus(memory, samples.corpus("e", "f", model="other"), replace=True)
    assert memory.snapshot().sources.topics == ("other",)
    assert rows(memory.snapshot(), "SELECT study FROM Tag") == [("e",)]
    assert memory.snapshot().tables["sources"].rows == 1


def test_no_article_counts_twice(memory):
    with pytest.raises(Error, match="count twice"):
        store_corpus(memory, samples.corpus(), append=True)
    with pytest.raises(Error, match="count twice"):
        store_corpus(memory, samples.corpus("synthetic-a", "new"), append=True)
    report = store_corpus(memory, samples.corpus(model="finer"), append=True)
    assert "Added the topic model finer." in report.lines
    snapshot = memory.snapshot()
    assert snapshot.sources.topics == ("lda", "finer") and snapshot.sources.terms == ("terms",)
    assert [snapshot.tables[name].rows for name in ("studies", "topic_loadings", "term_weights")] == [2, 6, 3]


def test_experiments_that_share_a_name_stay_apart(memory):
    plain = samples.corpus(unit="experiment")
    with pytest.warns(ProbdbWarning, match="suffix"):
        store_corpus(memory, type(plain)(plain.studies, plain.peaks), append=True)
    assert rows(memory.snapshot(), "SELECT count(DISTINCT study) FROM reported_peaks") == [(4,)]


def test_each_model_gets_its_own_file():
    store = Store.memory(samples.grid())
    store_corpus(store, merge([samples.corpus(), samples.corpus("c", "d", model="other")]))
    files = store.snapshot().tables["topic_loadings"].files
    assert [(file.part, file.rows) for file in files] == [(("lda",), 3), (("other",), 3)]
    assert rows(store.snapshot(), "SELECT topic FROM topic_loadings LIMIT 3") == [
        ("faces",),
        ("pain",),
        ("pain",),
    ]


def test_atlases_are_replaced_one_at_a_time(memory, tmp_path):
    image, labels = tmp_path / "halves.nii.gz", tmp_path / "labels.csv"
    nib.save(samples.halves(), image)
    labels.write_text("index,name,network\n1,right,one\n2,left,one\n")
    load_atlas(memory, image, labels)
    load_atlas(memory, image, labels, name="it's")
    assert memory.snapshot().sources.networks == (("halves", "network"), ("it's", "network"))
    with pytest.raises(Error, match="--replace"):
        load_atlas(memory, image)
    load_atlas(memory, image, replace=True)
    assert memory.snapshot().sources.networks == (("it's", "network"),)
    regions = "SELECT atlas, region, count(*) FROM region_voxels WHERE x > 0 GROUP BY ALL ORDER BY ALL"
    assert rows(memory.snapshot(), regions) == [("halves", "1", 49), ("it's", "right", 49)]


def test_a_table_file_is_recorded_as_a_source(memory, tmp_path):
    path = tmp_path / "Seeds.csv"
    path.write_text("study,p\n123,0.5\n456,1\n")
    assert "Seeds(study): 2 rows" in str(load_table(memory, path, probability="p"))
    assert rows(memory.snapshot(), "FROM Seeds") == [("123", 0.5), ("456", 1.0)]
    [(checksum, options)] = rows(
        memory.snapshot(), "SELECT checksum, options FROM sources WHERE name = 'Seeds'"
    )
    assert (checksum, json.loads(options)) == (
        hashlib.sha256(path.read_bytes()).hexdigest(),
        {"probability": "p"},
    )
    with pytest.raises(Error, match="--replace"):
        load_table(memory, path)
    with pytest.warns(ProbdbWarning, match="can't name"):
        load_table(memory, path, "my seeds")


@pytest.mark.parametrize(
    "data",
    [
        pd.DataFrame({"a": pd.Categorical(["x", "y"]), "b": np.float32([0.5, 1])}, index=[7, 3]),
        pd.DataFrame({"a": ["x", "y"], "b": [0.5, 1]}).set_index("a"),
        pd.Series([0.5, 1], pd.Index(["x", "y"], name="a"), name="b"),
        pa.record_batch({"a": ["x", "y"], "b": [Decimal("0.5"), Decimal(1)]}),
        {"a": np.array(["x", "y"]), "b": (0.5, 1)},
        [{"a": "x", "b": 0.5}, {"b": 1, "a": "y"}],
    ],
)
def test_every_form_of_a_table_gives_the_same(built, data):
    table = prepare(built, data, probability="B")
    assert table.rows.to_pydict() == {"a": ["x", "y"], "b": [0.5, 1]}
    assert [column.type for column in table.info.columns] == ["VARCHAR", "DOUBLE"]
    assert (table.info.keys, table.info.probability) == ((("a",),), "b")


def test_study_ids_are_text_even_where_pandas_made_them_reals(built):
    assert prepare(built, pd.DataFrame({"study": [123, None]})).rows["study"].to_pylist() == ["123", None]


def test_rows_without_names(built):
    assert prepare(built, ["x", "y"]).rows.to_pydict() == {"column1": ["x", "y"]}
    assert prepare(built, np.eye(2), columns=["a", "b"]).rows.to_pydict() == {"a": [1, 0], "b": [0, 1]}
    assert prepare(built, [], columns=["a", "p"], choice="p").info.rows == 0
    assert prepare(built, [(1, None), (1, None)]).info.keys == ()


@pytest.mark.parametrize(
    ("x", "lattice"),
    [(2, Lattice(("x", "y", "z"), True)), (40, Lattice(("x", "y", "z"), False)), (1, None), (np.inf, None)],
)
def test_a_table_on_the_lattice_is_known(built, x, lattice):
    assert prepare(built, {"x": [0, x], "y": [0, 0], "z": [-2.0, 2]}).info.lattice == lattice


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ({"a": [1, 2], "p": [0.5, 1.5]}, {"probability": "p"}, r"row 2 .* 1\.5"),
        ({"a": [1, 2], "p": [0.5, np.nan]}, {"probability": "p"}, "row 2 .* empty"),
        (pa.table({"p": [np.nan]}), {"probability": "p"}, "row 1 .* nan"),
        ({"a": [1, 2], "p": ["0.5", "high"]}, {"choice": "p"}, "row 2 .* 'high'"),
        ({"a": [1, 2], "p": [0.5, 0.6]}, {"choice": "p"}, r"sum to 1\.1"),
        ({"a": [1, 2, 1], "p": [0.5, 0.6, 0.7]}, {"probability": "p"}, "rows 1 and 3"),
        ({"p": [0.5, 0.6]}, {"probability": "p"}, "rows 1 and 2"),
        ({"prob": [1]}, {"probability": "porb"}, "Did you mean 'prob'"),
        ({"p": [1]}, {"probability": "p", "choice": "p"}, "not both"),
        ({"a": [1], "A": [2]}, {}, "ignores case"),
        ({"a": [1, "x"]}, {}, "'a' must hold values of one type"),
        ({"a": [1], "b": [1, 2]}, {}, "no table"),
        ([(1, 2), (1,)], {}, "row 2 has 1"),
        ([], {}, "no columns"),
        ({"study": [1.5]}, {}, "text or whole numbers"),
        (7, {}, "not int"),
    ],
)
def test_bad_tables(built, data, options, cause):
    with pytest.raises(Error, match=cause):
        prepare(built, data, **options)


def test_a_repeated_weighted_row_counts_once(built):
    with pytest.warns(ProbdbWarning, match="row 3, which repeats row 1"):
        table = prepare(built, {"a": [1, 2, 1], "p": [0.5] * 3}, choice="p")
    assert table.rows["a"].to_pylist() == [1, 2]


@pytest.mark.parametrize("load", [load_corpus, load_atlas, load_table])
def test_a_failed_load_leaves_things_as_they_were(built, tmp_path, load):
    before = set(built.rglob("*"))
    for folder in (built, tmp_path / "new"):
        with pytest.raises(Error, match="missing"):
            load(Store.open(folder, create=True), tmp_path / "missing.csv", replace=True)
    assert set(built.rglob("*")) == before and list(tmp_path.iterdir()) == []


def test_the_commands(tmp_path, monkeypatch):
    def run(line, status=0):
        done = CliRunner().invoke(application, line.split(), catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output

    monkeypatch.chdir(tmp_path)
    nib.save(samples.halves(), "halves.nii")
    (tmp_path / "foci.txt").write_text("// Reference=MNI\n// Synthetic: a > b\n// Subjects=9\n2\t2\t2\n")
    assert "5×5×5 voxels of 2 mm, 100 in the mask" in run("init db --mask halves.nii")
    assert "1 study with 1 peak" in run("load db corpus foci.txt")
    with pytest.raises(Error, match="already in the database"):
        run("load db corpus foci.txt --append")
    run("load db atlas halves.nii")
    assert "--labels is no option" in run("load db table foci.txt --labels x", status=2)
    assert "choose one" in run("load db corpus foci.txt --append --replace", status=2)
    assert "halves: 2 regions" in run("info db")
    assert "match their checksums" in run("check db")
    assert "Removed" in run("vacuum db")
    next(tmp_path.glob("db/data/peaks-*")).write_text("")
    with pytest.raises(Error, match=r"peaks: .* 0 bytes"):
        run("check db")


@pytest.mark.parametrize("kept", [slice(0, 20), slice(None, None, -1)], ids=["cut short", "scrambled"])
def test_damaged_tables_are_replaced_one_at_a_time(tmp_path, kept):
    store = Store.create(tmp_path / "db", samples.grid())
    with store.commit() as change:
        for name in "ab":
            change.add_table(TableInfo(name, "user", ()), "SELECT 1 AS n")
    for name in "ab":
        [path] = store.snapshot().paths(name)
        path.write_bytes(path.read_bytes()[kept])

    with pytest.warns(ProbdbWarning, match="can't be read: b"):
        load_table(store, {"n": [2]}, "a", replace=True)
    with duckdb.connect(tmp_path / "db" / "catalog.duckdb", read_only=True) as client:
        assert client.sql("FROM a").fetchall() == [(2,)]
        for query in ("FROM b", "SELECT count(*) FROM b", "FROM b WHERE n = 1"):
            with pytest.raises(duckdb.Error, match="b is damaged"):
                client.sql(query).fetchall()
    load_table(store, {"n": [3]}, "b", replace=True)
    assert upkeep.check(store.snapshot()) == []


def test_a_table_that_hides_a_relation_of_the_prelude_is_pointed_out():
    with pytest.warns(ProbdbWarning, match="the prelude's Region"):
        load_table(Store.memory(samples.grid()), {"name": ["insula"]}, "Region")
