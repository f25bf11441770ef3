"""What a query can't do. Every path is in the test's own folders."""

import json

import pytest

import probdb

REFUSED = [
    "COPY (SELECT 1) TO '{new}'",
    "COPY (SELECT 1) TO '{data}' (USE_TMP_FILE false)",
    "WITH c AS (COPY (SELECT 1) TO '{data}' (USE_TMP_FILE false)) SELECT 1",
    "WITH rename AS (SELECT 1), c AS (COPY rename TO '{data}' (USE_TMP_FILE false)) SELECT 1",
    "WITH c AS MATERIALIZED (/* */ COPY studies TO '{root}/new.csv') SELECT 1",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO '{data}' (USE_TMP_FILE false)",
    "EXPLAIN (ANALYZE) COPY (SELECT 1) TO '{data}' (USE_TMP_FILE false)",
    "EXPLAIN (ANALYZE) CREATE TABLE left_behind AS SELECT 1",
    "SELECT 1; COPY (SELECT 1) TO '{new}'",
    "FROM query('WITH c AS (COPY (SELECT 1) TO ''{data}'') SELECT 1')",
    "FROM json_execute_serialized_sql(json_serialize_sql('SELECT 1'))",
    "EXPORT DATABASE '{new}'",
    "CREATE TABLE left_behind AS SELECT 1",
    "CREATE TEMP MACRO bfb(p) AS 1",
    "DROP VIEW studies",
    "ATTACH '{new}'",
    "ATTACH ':memory:' AS other",
    "INSTALL '{new}.duckdb_extension'",
    "LOAD '{new}.duckdb_extension'",
    "SET enable_external_access = true",
    "SET VARIABLE left_behind = 1",
    "RESET lock_configuration",
    "PRAGMA threads = 1",
    "CALL enable_logging()",
    "FROM enable_profiling()",
    "SELECT setseed(0.5)",
    "SELECT getenv('PATH')",
    "SELECT current_setting('secret_directory')",
    'FROM system.main."DUCKDB_SETTINGS" /* */ ()',
    "FROM pg_catalog.pg_settings",
    "FROM duckdb_extensions()",
    "FROM read_text('{secret}')",
    "FROM '{secret}'",
    "FROM '{root}/data/../../{secret.name}'",
    "FROM query_table('{secret}')",
    "FROM fdr('{secret}', 'p')",
    "FROM glob('{secret.parent}/*')",
    "FROM '{secret.parent}/*.csv'",
    "FROM datalog('ans($v)', v := (FROM '{secret}'))",
]


def files_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if "cache" not in path.parts}


@pytest.mark.parametrize("statement", REFUSED)
def test_sql_only_reads_the_database(served, demo_folder, statement):
    around = demo_folder.parent
    secret = around / "private.csv"
    secret.write_text("p\n0.123456\n")
    before = files_of(around)
    data = next((demo_folder / "data").glob("topics-*"))
    answer = served.sql(statement.format(new=around / "new", root=demo_folder, data=data, secret=secret))
    assert answer.status_code == 400 and "123456" not in answer.text
    assert files_of(around) == before


@pytest.mark.parametrize(
    "statement",
    [
        "DESCRIBE studies",
        "SHOW TABLES",
        "SUMMARIZE topics",
        "EXPLAIN FROM studies",
        "PIVOT (SELECT year > 2010 AS late FROM studies) ON late",
        "SELECT 'COPY x TO y; read_text(z)', replace('a', 'a', 'b'), (replace('a', 'a', 'b'))",
        "WITH t AS (SELECT 0.5 AS p) FROM fdr('t', 'p')",
        "SELECT 'a' GLOB 'a'",
    ],
)
def test_harmless_sql_runs(served, statement):
    assert served.sql(statement).json()["rows"]


@pytest.mark.parametrize("call", ["getenv('PATH')", "current_setting('threads')", "read_text('x')"])
def test_a_program_reads_nothing_but_its_relations(served, call):
    answer = served.http.post("/api/query", json={"program": f"ans(v) :- v == {call}"})
    assert answer.status_code == 400 and answer.json()["error"]["line"] == 1


def test_clients_never_see_each_others_tables(served):
    with probdb.connect(served.address) as first, probdb.connect(served.address) as second:
        first.add_table("Mine", ["first's"])
        first.add_table("Private", ["first's"])
        assert (
            len(first.query("ans(v) :- Private(v)")) == len(first.sql("FROM Private, datalog('ans(1)')")) == 1
        )
        for own in ([], ["Mine"]):
            for name in own:
                second.add_table(name, ["second's"])
            with pytest.raises(probdb.Error, match="unknown relation Private"):
                second.query("ans(v) :- Private(v)")
            listed = second.sql("SELECT table_name FROM information_schema.tables").to_arrow()
            assert {"Mine", "Private"} & set(listed[0].to_pylist()) == set(own)
        for db, value in [(first, "first's"), (second, "second's"), (first, "first's")]:
            assert db.query("ans(v) :- Mine(v)").to_arrow()["v"].to_pylist() == [value]
        assert "Private" not in json.dumps(served.http.get("/api/catalog").json()["tables"])


@pytest.mark.parametrize("key", ["0" * 32, "../manifest.json"])
def test_an_unknown_table_is_gone(served, key):
    assert served.sql("SELECT 1", tables=[key]).status_code == 410
