import shutil
import warnings

import duckdb
import pytest
from click.testing import CliRunner

import probdb
from probdb.cli import application
from probdb.sql.quoting import identifier
from tests.publishing.samples import AWKWARD, client, rows, write_foci

COUNT = "% How many studies\n% there are.\nans(count(s)) :- Study(s)"


@pytest.mark.parametrize("live", [False, True])
def test_names_values_and_descriptions_stay_text(small, live):
    small.publish("ans(s, v) :- Study(s) & v == $v", AWKWARD, {"v": AWKWARD}, live=live, description=AWKWARD)
    called = identifier(AWKWARD) + "()" * live
    assert client(small, f"SELECT DISTINCT v FROM {called}") == [(AWKWARD,)]
    assert rows(small.sql(f"SELECT DISTINCT v FROM {called}")) == [(AWKWARD,)]
    listed = "duckdb_functions() WHERE function_name" if live else "duckdb_views() WHERE view_name"
    assert client(small, f"SELECT comment FROM {listed} = ?", [AWKWARD]) == [(AWKWARD,)]
    small.drop(AWKWARD)
    assert small.published() == []


def test_a_stored_result_records_how_it_was_made(small):
    listing = small.publish(COUNT, "n")
    assert (listing.kind, listing.rows, listing.program) == ("table", 1, COUNT)
    assert listing.description == "How many studies there are."
    assert [source["file"] for source in small.store.snapshot().published["n"].provenance["sources"]][
        -1
    ].endswith("foci.csv")


def test_a_stored_result_is_sorted_by_its_keys_and_described(small):
    small.publish(
        "ans(x, y, z, t, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s) & K(t)  K('b') K('a')", "m"
    )
    stored = client(small, "SELECT t, x, y, z FROM m")
    assert stored == sorted(stored) and stored[0][0] != stored[-1][0]
    [(comment,)] = client(
        small, "SELECT comment FROM duckdb_columns() WHERE table_name = 'm' AND column_name = 'prob'"
    )
    assert "probability" in comment


@pytest.mark.parametrize("key", ["'b', 'a'", "0.5, 0.25"])
def test_a_map_is_sorted_by_its_key_whatever_its_value_is_named(small, key):
    first, second = key.split(", ")
    rules = f"K({first}) K({second})  M(x, y, z, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s)"
    small.publish(rules + "\nans(x, y, z, k, v) :- M(x, y, z, v) & K(k)", "m")
    stored = client(small, "SELECT k, x, y, z FROM m")
    assert stored == sorted(stored) and len(stored) == 2 * len(small.query(rules, relation="M"))


def test_staleness_and_refresh_in_order_of_use(small, tmp_path):
    small.publish(COUNT, "z_count")
    small.publish("ans(m) :- z_count(n) & m == n * $k", "a_multiple", {"k": 2})
    small.publish(COUNT, "now", live=True)
    small.load_table([{"a": 1}], "Unrelated")
    assert small.refresh() == []
    small.load_corpus(write_foci(tmp_path / "more.csv", 2, "t"), space="MNI", append=True)
    assert [listing.name for listing in small.published() if listing.stale] == ["z_count"]
    assert client(small, "FROM z_count, now") == [(12, 24)]
    assert [listing.name for listing in small.refresh()] == ["z_count", "a_multiple"]
    assert client(small, "FROM a_multiple") == [(48,)]
    assert not any(listing.stale for listing in small.published())


def test_a_live_object_follows_a_table_and_its_meaning(small):
    small.load_table([{"a": 1, "p": 0.5}], "T", probability="p")
    small.publish("ans(PROB) :- T(_)", "any_t", live=True, description="Mine.")
    two = [{"a": 1, "p": 0.5}, {"a": 2, "p": 0.5}]
    small.load_table(two, "T", probability="p", replace=True)
    assert client(small, "FROM any_t") == [(0.75,)]
    with pytest.warns(probdb.ProbdbWarning, match="'any_t' has a new plan.*T has the columns"):
        small.load_table(two, "T", choice="p", replace=True)
    assert client(small, "FROM any_t") == [(1.0,)]
    assert [(listing.stale, listing.description) for listing in small.published()] == [(None, "Mine.")]


def test_a_live_object_follows_a_table_that_replaces_a_relation_of_the_prelude(small):
    small.publish(COUNT, "n", live=True)
    with pytest.warns(probdb.ProbdbWarning, match="new plan|takes the place"):
        small.load_table([{"s": "s1"}], "Study")
    assert client(small, "FROM n") == [(1,)]


def test_a_live_object_whose_program_no_longer_runs_fails_until_it_does(small):
    small.publish("ans(1)", "Base")
    small.publish("ans(a) :- Base(a)", "v", live=True)
    small.publish("ans(b) :- Base(a) & b == a + $k", "m", live=True)
    small.publish("ans(a) :- v(a)", "w", live=True)
    with pytest.warns(probdb.ProbdbWarning, match="gives its readers an error"):
        small.publish("ans(1, 2)", "Base", replace=True)
    for query in ("SELECT count(*) FROM v WHERE a = 7", "SELECT b FROM m(k := 1)", "FROM w"):
        with pytest.raises(duckdb.Error, match="no longer runs"):
            client(small, query)
    assert [listing.name for listing in small.published() if listing.stale] == ["m", "v"]
    with pytest.warns(probdb.ProbdbWarning, match="runs again"):
        small.publish("ans(5)", "Base", replace=True)
    assert client(small, "FROM v, m(1), w") == [(5, 6, 5)]


def test_a_live_object_fails_once_its_topic_model_is_gone(demo_folder, tmp_path):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "db")) as db:
        db.publish("ans(PROB) :- TopicAssociation($topic, s) & SelectedStudy(s)", "m", live=True)
        with pytest.warns(probdb.ProbdbWarning, match="gives its readers an error"):
            db.load_corpus(write_foci(tmp_path / "foci.csv", 1), space="MNI", replace=True)
        with pytest.raises(duckdb.Error, match=r"no longer runs.*topic model"):
            client(db, "FROM m('pain')")


def test_parameters_have_defaults_and_types(small):
    program = "ans(a, b, c, d) :- a == $free & b == $real * 2 & c == $flag & d == upper($text)"
    small.publish(program, "m", {"free": -3, "real": 0.1, "flag": True}, live=True)
    assert client(small, "FROM m('x')") == [(-3.0, 0.2, True, "X")]
    assert client(small, "FROM m(text := 'y', real := 4, flag := false)") == [(-3.0, 8.0, False, "Y")]
    assert small.published()[0].parameters[0] == "text"


def test_a_parameter_may_have_any_name(small):
    names = ["t0", "T1", "c0", "studies", "order", "value", "p"]
    params = {name: f"s{number}" for number, name in enumerate(names)}
    program = "ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) // SelectedStudy(s) & Study(s)"
    program += "".join(f" & s != ${name}" for name in names)
    small.publish(program, "m", live=True, evidence=True)
    arguments = ", ".join(f'"{name}" := ?' for name in names)
    [(count, total)] = client(small, f"SELECT count(*), sum(prob) FROM m({arguments})", list(params.values()))
    expected = small.query(program, params, evidence=True).to_pandas().prob
    assert (count, total) == (len(expected), pytest.approx(expected.sum()))


@pytest.mark.parametrize(
    ("program", "name", "params", "message"),
    [
        ("ans(a) :- Mine(a)", "m", {}, "only this connection"),
        ("ans(1)", "Mine", {}, "of this connection"),
        ("ans(1)", "Peaks", {}, "standard table"),
        ("ans(1)", "", {}, "can't be a name"),
        ("ans(a) :- a == $v", "bfb", {}, "name of a function"),
        ("ans(a, b) :- a == $v & b == $V", "m", {}, "letter case"),
        ("ans(a) :- a == $v + 1", "m", {"v": "text"}, "text"),
        ("ans(1)", "m", {"v": 1}, "no parameter"),
        (".use(dispersion = $d) ans(1)", "m", {"d": True}, "can't stay open"),
        (
            "0.5 :: E(1, 2)  P(a, b) :- E(a, b)  P(a, c) :- P(a, b) & E(b, c)  ans(PROB) :- P(_, _)",
            "m",
            {},
            "no SQL form",
        ),
    ],
)
def test_what_cannot_be_live_is_refused(db, program, name, params, message):
    db.add_table("Mine", [(1,)], columns=["a"])
    version = db.store.snapshot().version
    with pytest.raises(probdb.Error, match=message):
        db.publish(program, name, params, live=True)
    assert db.store.snapshot().version == version


def test_a_result_of_a_connections_table_can_be_stored(small):
    small.add_table("Mine", [(1,)], columns=["a"])
    small.publish("ans(a) :- Mine(a)", "m")
    assert client(small, "FROM m") == [(1,)] and not small.published()[0].stale


def test_an_empty_result_can_be_stored(small):
    assert small.publish("ans(s) :- Study(s) & s > 'z'", "m").rows == 0


def test_a_live_view_checks_its_data(small):
    small.load_table([{"a": 1, "w": 0.5}], "W")
    small.publish("T(a) :: w :- W(a, w)  ans(a, PROB) :- T(a)", "m", live=True)
    small.load_table([{"a": 1, "w": 1.5}], "W", replace=True)
    with pytest.raises(duckdb.Error, match="line 1"):
        client(small, "FROM m")


def test_replacing_and_dropping(small):
    small.load_table([{"a": 1}], "T")
    small.publish("ans(a) :- T(a)", "m", live=True)
    with pytest.raises(probdb.Error, match="already"):
        small.publish("ans(2)", "m")
    with pytest.raises(probdb.Error, match="reads 'T'"):
        small.drop("T")
    with pytest.raises(probdb.Error, match="no table"):
        small.drop("m", "nothing")
    assert rows(small.sql("FROM m")) == [(1,)]
    small.publish("ans(b) :- T(a) & b == a + $k", "m", live=True, replace=True)
    assert rows(small.sql("FROM m(2)")) == [(3,)]
    small.drop("T", "m")
    assert not {"T", "m"} & set(small.store.snapshot().names)


def test_a_database_in_memory_can_publish():
    with probdb.connect() as db:
        db.publish("ans(a) :- a == $v + 1", "m", live=True)
        assert rows(db.sql("FROM m(1)")) == [(2,)]


def test_the_commands(small):
    def run(command, *arguments, **options):
        done = CliRunner().invoke(
            application, [command, str(small.store.path), *arguments], catch_exceptions=False, **options
        )
        assert done.exit_code == 0
        return done

    program = "ans(a) :- a == $v * 2"
    run("publish", "-", "--as", "stored", "--param", "v=2", input=program)
    run("publish", "-", "--as", "live", "--live", "--param", "v=3", input=program)
    assert run("published").stdout == "live(v := 3.0): a live table macro\nstored: a stored table of 1 row\n"
    assert run("published", "live").stdout == program + "\n"
    assert "Nothing is stale" in run("refresh").stderr
    run("refresh", "stored", "live")
    assert run("sql", "FROM stored, live()").stdout.splitlines()[1] in ("4,6", "4,6.0")
    assert run("sql", "--param", "v=5", input=program + ";\n").stdout == "a\n10\n"
    assert (
        run("sql", "FROM datalog($p, v := $v)", "--param", "v=1", "--param", f"p={program}").stdout
        == "a\n2\n"
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        run("sql", "CREATE TABLE t AS SELECT 1")
    assert "not stored" in str(caught[0].message)
    run("drop", "stored", "live")
    assert run("published").stdout == ""
