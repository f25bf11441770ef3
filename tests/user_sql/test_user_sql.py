import pytest

import probdb
from probdb.language import Untyped
from probdb.store.upkeep import check
from tests.publishing.samples import AWKWARD, rows

COUNT = "ans(count(s)) :- Study(s)"


def test_tables_functions_and_descriptions_are_there(db):
    assert rows(db.sql("SELECT count(*), round(BFB(0.05), 3) FROM Studies")) == [(12, 2.456)]
    assert rows(db.sql("SELECT count(*) FROM query_table('stud' || 'ies')")) == [(12,)]
    described = "SELECT comment FROM duckdb_columns() WHERE table_name = 'studies' AND column_name = 'doi'"
    assert rows(db.sql(described)) == [("The digital object identifier.",)]


def test_a_small_query_creates_only_what_it_names(db):
    db.sql("SELECT count(*) FROM studies")
    with db.workspace() as workspace:
        assert {table for table, _, _ in workspace.columns()} == {"studies"}


@pytest.mark.parametrize(
    ("sql", "params", "expected"),
    [
        ("FROM datalog('ans(x) :- x == ''é; ''')", None, [("é; ",)]),
        ("FROM DATALOG ( /* c */ $$ans(x) :- x == $v * 2$$, v := 0.25)", None, [(0.5,)]),
        ("FROM datalog('R(1) S(2)', relation => 'S')", None, [(2,)]),
        ("FROM datalog('ans(x) :- x == $relation', \"$relation\" := 'r')", None, [("r",)]),
        ("SELECT ?, *, ? FROM datalog(?, v := ?)", [1, 2, "ans(x) :- x == $v", AWKWARD], [(1, AWKWARD, 2)]),
        ("FROM datalog('ans(x) :- x == $v', v := $a + 1) WHERE x > $a", {"a": 1}, [(2,)]),
        ("FROM datalog('ans(x) :- x == $v', v := (FROM datalog('ans(7)')))", None, [(7,)]),
        ("WITH t AS (FROM datalog('ans(1) ans(2)')) SELECT count(*) FROM t a, t b", None, [(4,)]),
        ("SELECT 'FROM datalog(' AS datalog -- FROM datalog('x')", None, [("FROM datalog(",)]),
        ("SET VARIABLE v = 3; FROM datalog('ans(x) :- x == $v', v := getvariable('v'));;", None, [(3,)]),
        (
            "SELECT count(*) FROM studies JOIN datalog('ans(s) :- Peak(_, _, _, s)') AS d ON d.s = study",
            None,
            [(12,)],
        ),
    ],
)
def test_datalog_calls(db, sql, params, expected):
    assert rows(db.sql(sql, params)) == expected


def test_text_from_a_form_becomes_a_number_only_where_it_must(db):
    params = {"a": Untyped("007"), "b": Untyped("2.5"), "c": Untyped("3")}
    assert rows(db.sql("SELECT $a, $b + $c", params)) == [("007", 5.5)]


def test_an_error_in_a_computed_program_has_its_place_in_that_program(db):
    with pytest.raises(probdb.Error, match=r"the program of datalog\(...\), line 1, column 11"):
        db.sql("FROM datalog('ans(x) :- ' || 'Nope(x)')")


def test_a_statement_that_is_no_query_gives_no_table(db, tmp_path):
    for sql in ("SET VARIABLE v = 1", "CREATE TABLE mine (a INT)"):
        result = db.sql(sql)
        assert (result.columns, repr(result).strip()) == ([], "(0 rows)")
    with pytest.raises(probdb.Error, match="nothing to save"):
        db.sql("BEGIN; COMMIT").save(tmp_path / "a.csv")
    assert rows(db.sql("INSERT INTO mine VALUES (5), (6)")) == [(2,)]
    assert db.sql('SELECT a AS "Count" FROM mine LIMIT 0').columns == ["Count"]


def test_programs_without_a_sql_form_run_too(db):
    program = """0.5 :: Edge(1, 2)  0.5 :: Edge(2, 3)  0.5 :: Edge(1, 3)
        Path(a, b) :- Edge(a, b)
        Path(a, c) :- Path(a, b) & Edge(b, c)
        ans(a, b, PROB) :- Path(a, b)"""
    assert rows(db.sql("SELECT prob FROM datalog(?) WHERE a = 1 AND b = 3", [program])) == [(0.625,)]


def test_evidence_is_an_argument(db):
    program = "A(s) :- Study(s) & s < 's5'  ans(PROB) :- A(s) // Study(s) & s > 's2' & SelectedStudy(s)"
    assert "z_score" in db.sql("FROM datalog(?, evidence := true)", [program]).columns


@pytest.mark.parametrize(
    ("sql", "at", "message"),
    [
        ("SELECT 'é',\n  nope FROM studies", "nope", "not found"),
        ("SELECT 1;\nFROM studys", "studys", 'Did you mean "studies"'),
        ("FROM datalog('\nans(x) :- x == 1') WHERE nope", "nope", "not found"),
        (
            "SELECT 1\nFROM datalog('ans(x) :- x == ''a''\n & x != ''b'' & Nope(x)')",
            "Nope",
            "unknown relation",
        ),
        ("FROM datalog($p$ans(x) :- Nope(x)$p$)", "Nope", "unknown relation"),
        ("FROM datalog('ans(x) :- x == $v')", "$v", "name := value"),
        ("FROM datalog('ans(1)', 5)", "5", "needs a name"),
        ("FROM datalog('ans(1)', v := 5)", "datalog", "no parameter"),
        ("FROM datalog('ans(1)', evidence := 'yes')", "'yes'", "true or false"),
        ("FROM datalog('ans(1)', v := nope)", "nope", "not found"),
        ("FROM datalog('ans($v)', v := 1, \"$v\" := 2)", '"$v"', "given twice"),
        ("FROM datalog('ans($v)', v := NULL)", "NULL", "is NULL"),
        ("FROM datalog('ans($v)', v := unnest([1, 2]))", "unnest", "one value"),
        ("FROM datalog(NULL)", "NULL", "must be text"),
        ("FROM datalog()", "datalog", "needs a program"),
        ("FROM datalog('ans(1)'", "(", "never closed"),
        ("SELECT 'open", "'", "unterminated"),
        ("SELECT \0", "\0", "NUL"),
    ],
)
def test_errors_say_where(db, sql, at, message):
    with pytest.raises(probdb.Error) as caught:
        db.sql(sql)
    before = sql[: sql.index(at)].split("\n")
    assert (caught.value.line, caught.value.column) == (len(before), len(before[-1]) + 1)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("sql", "params"), [(" -- nothing", None), ("SELECT 1", {"a": 1}), ("SELECT $a", {})]
)
def test_missing_and_unused_parts_are_refused(db, sql, params):
    with pytest.raises(probdb.Error):
        db.sql(sql, params)


def test_sql_never_changes_a_datalog_answer(db):
    db.add_table("Mine", [("A",), ("a",)], columns=["name"])
    program = "ans(count(n), 7 / 2) :- Mine(n) & Study(_)"
    before = rows(db.query(program))
    db.sql("""SET GLOBAL default_collation = nocase; SET GLOBAL integer_division = true;
        CREATE MACRO count(x) AS 0; DELETE FROM main.Mine; DROP VIEW main.studies; ATTACH ':memory:' AS other;
        USE other; BEGIN""")
    assert rows(db.query(program)) == before


@pytest.mark.parametrize(
    "sql",
    [
        "COPY (SELECT 1) TO '{file}'",
        "WITH c AS (COPY (SELECT 1) TO '{file}') SELECT 1",
        "WITH rename AS (SELECT 1), c AS (COPY rename TO '{file}' (USE_TMP_FILE false)) SELECT 1",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{file}'",
        "COPY (SELECT 1) TO ('{file}' || '')",
        "COPY (SELECT 1 a, 2 b) TO '{root}/..' (PARTITION_BY a, OVERWRITE)",
        "EXPORT DATABASE '{root}'",
        "ATTACH '{root}/catalog.duckdb' AS c",
        "DROP VIEW IF EXISTS studies",
        'CREATE OR REPLACE TEMP TABLE "Studies" AS SELECT 1',
        "CREATE OR REPLACE MACRO bfb(p) AS 1",
    ],
)
def test_sql_cannot_change_what_is_stored(db, sql):
    snapshot = db.store.snapshot()
    file, root = (str(path).replace("'", "''") for path in (snapshot.paths("studies")[0], snapshot.root))
    with pytest.raises(probdb.Error, match=r"can't write|plain text|part of the database"):
        db.sql(sql.format(file=file, root=root))
    assert check(snapshot) == []


def test_copy_writes_elsewhere(db, tmp_path):
    db.sql(f"COPY (FROM datalog('ans(x) :- x == 5')) TO '{tmp_path}/out.csv' (HEADER false)")
    assert rows(db.sql("FROM read_csv(?)", [f"{tmp_path}/out.csv"])) == [(5,)]


def test_what_sql_makes_lasts_through_commits_and_rollbacks(small):
    small.sql(f"CREATE VIEW mine AS SELECT * FROM datalog('{COUNT}'), (SELECT count(*) FROM studies)")
    small.sql("BEGIN; SELECT count(*) FROM peaks; ROLLBACK")
    small.load_table([{"a": 1}], "Later")
    assert rows(small.sql("FROM mine")) == [(12, 12)]
    assert rows(small.sql("SELECT a FROM Later, peaks LIMIT 1")) == [(1,)]


@pytest.mark.filterwarnings("ignore:A program can't name")
@pytest.mark.parametrize("read_only", [False, True])
def test_sql_follows_commits_and_added_tables(small, read_only):
    for value in (1, 2):
        small.load_table([{"a": value}], AWKWARD, replace=True)
        small.add_table("Mine", [(value,)], columns=["b"])
        quoted = AWKWARD.replace('"', '""')
        assert rows(small.sql(f'FROM "{quoted}", mine', read_only=read_only)) == [(value, value)]


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE TABLE t (a INT)",
        "SELECT 1; SET threads = 1",
        "EXPLAIN ANALYZE CREATE TABLE t AS SELECT 1",
        "WITH c AS (COPY (SELECT 1) TO '{folder}/out.csv') SELECT 1",
        "WITH rename AS (SELECT 1), c AS (COPY rename TO '{folder}/out.csv') SELECT 1",
        "EXPLAIN (ANALYZE) WITH c AS (COPY Mine TO '{folder}/out.csv') SELECT 1",
        "EXPLAIN ANALYZE (WITH c AS (DELETE FROM Mine) SELECT 1)",
        "PIVOT (WITH c AS (DELETE FROM Mine) SELECT 1 AS a) ON a",
        "FROM datalog((WITH c AS (DELETE FROM Mine) SELECT 'ans(1)'))",
        "WITH c AS (SELECT 1) DELETE FROM Mine",
        "FROM enable_logging()",
        "FROM read_text('{folder}/note.txt')",
        "FROM glob('{folder}/*')",
        "FROM datalog((SELECT content FROM read_text('{folder}/note.txt')))",
    ],
)
def test_read_only_sql_reads_the_database_and_nothing_else(db, tmp_path, sql):
    (tmp_path / "note.txt").write_text("ans(1)")
    db.add_table("Mine", [(1,)], columns=["a"])
    with pytest.raises(probdb.Error, match="read-only"):
        db.sql(sql.format(folder=tmp_path), read_only=True)
    assert not (tmp_path / "out.csv").exists()


def test_read_only_sql_takes_names_that_look_like_statements(db):
    assert rows(
        db.sql("SELECT max(update), min(copy) FROM (SELECT 1 AS update, 2 AS copy)", read_only=True)
    ) == [(1, 2)]


@pytest.mark.parametrize(
    "sql",
    [
        "EXPLAIN (FORMAT json) FROM studies",
        "EXPLAIN ANALYZE (SELECT 1) UNION (SELECT 2)",
        "WITH RECURSIVE t(n) AS (SELECT 1 UNION SELECT n + 1 FROM t WHERE n < 3) FROM t",
        "FROM (PIVOT (SELECT 1 a, 2 b, 3 c, 4 d) ON a + 1, b IN (2), abs(c) USING sum(d)) ORDER BY ALL",
        "SELECT *, 1 FROM datalog('ans(1)') LIMIT ?",
    ],
)
def test_read_only_sql_takes_every_form_of_query(db, sql):
    assert len(db.sql(sql, [1] * sql.count("?"), read_only=True))


def test_a_result_that_arrow_cannot_hold_is_an_error(db):
    with pytest.raises(probdb.Error, match="no form in Arrow"):
        db.sql(f"SELECT {'[' * 100}1{']' * 100}")


def test_read_only_sql_in_a_folder_named_like_a_pattern(tmp_path):
    with probdb.connect(tmp_path / "a[1]*", create=True) as db:
        db.load_table([{"a": 1}], "t")
        assert rows(db.sql("FROM t", read_only=True)) == [(1,)]


def test_the_time_limit_holds(db, monkeypatch):
    monkeypatch.setenv("PROBDB_MAX_SECONDS", "1")
    with pytest.raises(probdb.errors.LimitError):
        db.sql("SELECT sleep_ms(50) FROM range(1000)")
    assert rows(db.sql("SELECT 1")) == [(1,)]
