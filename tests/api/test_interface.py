import io
import math
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import pytest

import probdb
from probdb.cli.inputs import read_program
from probdb.duck import new_instance
from probdb.engine.failures import guarded

TOPICS = "ans(t, PROB) :- TopicAssociation(t, s) // TermAssociation($term, s) & SelectedStudy(s)"
DIGITS = " ".join(f"D({digit})" for digit in range(100))
ENDLESS = DIGITS + "\nans(max(sin(a + b * c - d / (e + f + 1)))) :- D(a) & D(b) & D(c) & D(d) & D(e) & D(f)"


def rows(result):
    return sorted(tuple(row.values()) for row in result.to_arrow().to_pylist())


def test_a_pipe_gets_csv_with_the_best_row_first(cli, demo_folder):
    done = cli("run", demo_folder, "-", "--param", "term=heat", input=TOPICS)
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(table.columns) == ["t", "prob"]
    assert table.t[0] == "pain"
    assert table.prob.sum() == pytest.approx(1)


def test_the_explained_sql_runs_in_a_plain_client(demo_folder):
    with probdb.connect(demo_folder) as db:
        sql = db.explain(TOPICS, {"term": "heat"}, evidence=True, sql=True)
        ours = db.query(TOPICS, {"term": "heat"}, evidence=True).to_arrow().to_pandas()
    with duckdb.connect(demo_folder / "catalog.duckdb", read_only=True) as client:
        theirs = client.sql(sql).df()
    ours, theirs = (frame.sort_values("t", ignore_index=True) for frame in (ours, theirs))
    pd.testing.assert_frame_equal(ours, theirs, rtol=1e-9, check_dtype=False)


def test_a_library_that_reads_arrow_reads_a_result():
    with probdb.connect() as db, duckdb.connect() as client:
        result = db.query("R(2) R(5) ans(x) :- R(x)")
        assert client.from_arrow(result).sum("x").fetchall() == [(7,)]


def test_explain_says_why(demo_folder):
    words = probdb.connect(demo_folder).explain(TOPICS, {"term": "heat"})
    assert "sum over the choice SelectedStudy" in words
    assert "one SQL statement" in words


def test_a_plan_without_a_sql_form_is_refused():
    program = "0.5 :: R(1) 0.5 :: S(1, 2) 0.5 :: T(2)\nans(PROB) :- R(x) & S(x, y) & T(y)"
    with pytest.raises(probdb.Error, match="no SQL form") as caught:
        probdb.connect().explain(program, sql=True)
    assert caught.value.line == 2


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["missing.dl"], 1, "missing.dl"),
        (["-", "--param", "term"], 2, "NAME=VALUE"),
        (["-", "--param", "term=a", "--param", "term=b"], 2, "twice"),
        (["-"], 1, "line 1"),
    ],
)
def test_a_mistake_gets_one_message(cli, demo_folder, arguments, status, words):
    assert words in cli("run", demo_folder, *arguments, status=status, input=TOPICS).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_program_is_read_as_editors_save_it(tmp_path, encoding):
    (tmp_path / "saved.dl").write_bytes("% Dockès\r\nans('é')\r\n".encode(encoding))
    assert rows(probdb.connect().query(read_program(tmp_path / "saved.dl")[0])) == [("é",)]


def test_a_program_in_a_legacy_code_page_names_the_line(tmp_path):
    (tmp_path / "saved.dl").write_bytes("A(1)\nans('é')".encode("cp1252"))
    with pytest.raises(probdb.Error, match="UTF-8") as caught:
        read_program(tmp_path / "saved.dl")
    assert caught.value.line == 2


def test_a_folder_that_is_no_database_stays_as_it_was(cli, tmp_path):
    assert str(tmp_path) in cli("run", tmp_path, "-", status=1, input="ans(1)").stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["it's", 'a"b', "'); DROP TABLE studies; --", "back\\", "$x", "two\nlines", ""]
)
def test_a_parameter_stays_text(text):
    assert rows(probdb.connect().query("ans(x) :- x == $text", {"text": text})) == [(text,)]


def test_a_list_binds_a_variable():
    assert rows(probdb.connect().query("ans(y) :- y in (0, 3)")) == [(0,), (3,)]


def test_added_tables_belong_to_one_connection(demo_folder):
    with probdb.connect(demo_folder) as db, probdb.connect(demo_folder) as other:
        db.add_table("Odds", pd.DataFrame({"side": ["a", "b"], "p": [0.5, 0.25]}), probability="p")
        db.add_table("Pick", pd.DataFrame({"side": ["a", "b"], "p": [0.5, 0.25]}), choice="p")
        assert rows(db.query("ans(PROB) :- Odds(_)")) == [(0.625,)]
        assert rows(db.query("ans(PROB) :- Pick(_)")) == [(0.75,)]
        with pytest.raises(probdb.Error, match="Odds"):
            other.query("ans(PROB) :- Odds(_)")


def test_threads_may_share_a_database(demo_folder):
    terms = ["heat", "fear", "words", "motion"] * 3
    with probdb.connect(demo_folder) as db, ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda term: rows(db.query(TOPICS, {"term": term})), terms)
        best = [max(answer, key=lambda row: row[1])[0] for answer in answers]
    assert best == ["pain", "emotion", "reading", "vision"] * 3


def test_a_closed_database_says_so():
    with probdb.connect() as db:
        pass
    with pytest.raises(probdb.Error, match="closed"):
        db.query("ans(1)")


@pytest.mark.parametrize(
    "rules",
    [
        "ans(x, y) :- N(x) & ~Bad(x) & y == {value}",
        "ans(x, {value}) :- N(x) & Good(x, _)",
        "ans(x, y) :- N(x) & y == {value} & Good(x, z) & y > z",
        "Fine(x) :- N(x) & ~Bad(x)  ans(x, y) :- Fine(x) & y == {value} & y > 0",
        "Value(x, {value}) :- N(x) & ~Bad(x)  ans(x, y) :- Value(x, y) & y > 0",
        "ans(x, max(y)) :- N(x) & ~Bad(x) & y == {value}",
        "ans(x, y) :- N(x) & {value} > 0 & x * x > 0 & y == x",
        "ans(x, x) :- N(x) & Good(x, _) & Good({value}, _)",
        "ans(x, x) :- N(x) & Good(x, _) & ~Bad({value})",
        "Two(2) Two(4)  ans(x, y) :- N(x) & y == {value} & Good(x, _) & Two(y)",
        "Two(2, 2) Two(4, 4)  ans(x, x) :- N(x) & Two({value}, x)",
        "R(2)  R(x) :- R(z) & N(x) & x <= z & ~Bad(x) & {value} > 0  ans(x, {value}) :- R(x)",
    ],
)
@pytest.mark.parametrize("value", ["divide(4, x)", "ascii(chr(2 * x - 2))"])
def test_a_value_that_the_body_leaves_out_is_no_error(rules, value):
    with probdb.connect() as db:
        db.add_table("N", [(0,), (2,)], columns=["n"])
        db.add_table("Bad", [(0,), (7,)], columns=["n"])
        db.add_table("Good", [(-1, 0), (2, 0), (9, 0)], columns=["n", "least"])
        assert rows(db.query(rules.format(value=value))) == [(2, 2)]
        with pytest.raises(probdb.Error, match="line 1"):
            db.query(f"ans(x, {value}) :- N(x) & Bad(x)")


@pytest.mark.parametrize("literal", ["K(divide(4, x))", "~K(divide(4, x))", "divide(4, x) > 1 & x * x < 9"])
def test_a_guard_that_is_far_larger_still_comes_first(literal):
    facts = " ".join([*(f"A({x})" for x in range(-5, 6)), *(f"G({x})" for x in range(1, 300)), "K(2) K(4)"])
    with probdb.connect() as db:
        kept = rows(db.query(f"{facts} ans(x) :- A(x) & {literal} & G(x)"))
        assert kept == ([(3,), (4,), (5,)] if "~" in literal else [(1,), (2,)])
        with pytest.raises(probdb.Error) as caught:
            db.query(f"{facts} ans(x) :- A(x) & {literal}")
    assert caught.value.message == "Division by zero"


@pytest.mark.parametrize("hard", ["First", "Second"])
@pytest.mark.parametrize("limit", ["LINEAGE", "CIRCUIT"])
def test_a_refusal_names_the_hard_one_of_two_lineages(monkeypatch, hard, limit):
    def query(name, size):
        sides = [f"0.5 :: {name}R({x}) 0.5 :: {name}T({x})" for x in range(size)]
        ties = [f"0.5 :: {name}S({x}, {y})" for x in range(size) for y in range(size)]
        return " ".join([*sides, *ties, f"{name}(PROB) :- {name}R(x) & {name}S(x, y) & {name}T(y)"])

    lines = [query(name, 25 if name == hard else 2) for name in ("First", "Second")]
    monkeypatch.setenv(f"PROBDB_MAX_{limit}", "100")
    with probdb.connect() as db, pytest.raises(probdb.LimitError, match=f"{hard}S.x, y. ties") as caught:
        db.query("\n".join([*lines, "ans(p, q) :- First(p) & Second(q)"]))
    assert caught.value.line == 1 + (hard == "Second")


def test_limits_may_be_set_as_high_as_one_likes(monkeypatch):
    for limit in ("SECONDS", "ITERATIONS", "RECURSIVE_ROWS", "LINEAGE"):
        monkeypatch.setenv(f"PROBDB_MAX_{limit}", "9" * 400)
    with probdb.connect() as db:
        assert rows(db.query("0.5 :: N(0)  N(x + 1) :- N(x) & x < 1  ans(x) :- N(x)")) == [(0, 0.5), (1, 0.5)]


def test_an_overflow_is_an_error():
    with pytest.raises(probdb.Error, match="Overflow"):
        probdb.connect().query("N(9223372036854775807)\nans(x + 1) :- N(x)")


def test_a_query_past_its_time_is_refused_and_the_next_one_runs(monkeypatch):
    monkeypatch.setenv("PROBDB_MAX_SECONDS", "1")
    db = probdb.connect()
    with pytest.raises(probdb.LimitError, match="PROBDB_MAX_SECONDS"):
        db.query(ENDLESS)
    monkeypatch.delenv("PROBDB_MAX_SECONDS")
    assert rows(db.query("ans(1)")) == [(1,)]


NUMBERS = " ".join(f"N({number})" for number in range(20_000))


@pytest.mark.parametrize(
    ("rules", "variable", "value", "why"),
    [
        ("Hard(count(x)) :- N(x) & N(y) & N(z) & x * y == z * z + 7", "MAX_SECONDS", "1", "pairs every row"),
        ("Hard(median(x * y)) :- N(x) & N(y)", "MEMORY", "100MB", "pairs every row"),
        (
            "Path(x, y) :- N(x) & N(y) & y == x + 1  Path(x, z) :- Path(x, y) & N(z) & z == y + 1"
            "  Hard(count(x, y)) :- Path(x, y)",
            "MAX_SECONDS",
            "1",
            "recursion",
        ),
    ],
)
def test_a_refusal_for_time_or_memory_names_the_hard_rule(monkeypatch, rules, variable, value, why):
    monkeypatch.setenv(f"PROBDB_{variable}", value)
    with pytest.raises(probdb.LimitError, match=why) as refusal:
        probdb.connect().query(f"{NUMBERS}\nEasy(x) :- N(x) & x < 5\n{rules}\nans(x, n) :- Easy(x) & Hard(n)")
    assert refusal.value.line == 3
    assert f"PROBDB_{variable}" in refusal.value.hint


def test_an_interrupted_recursion_always_ends():
    """On several threads, about one such interrupt in 30 left DuckDB waiting for good."""
    sql = """WITH RECURSIVE r(a, b) AS (SELECT n, n + 1 FROM range(20000) t(n)
        UNION (SELECT a, n + 1 FROM r JOIN range(20000) t(n) ON b = n)) SELECT count(*) FROM r"""
    connection = new_instance(threads=2)
    for step in range(100):
        timer = threading.Timer(0.002 + step / 10_000, connection.interrupt)
        with pytest.raises(probdb.LimitError), guarded(connection, 0, sql):
            timer.start()
            connection.execute(sql)
        timer.join()
    assert connection.execute("SELECT current_setting('threads')").fetchall() == [(2,)]


def test_recursive_sql_runs_where_it_can_be_interrupted():
    db, sql = probdb.connect(), "WITH RECURSIVE r(n) AS (SELECT 7) SELECT {} FROM r"
    assert rows(db.sql(sql.format("current_setting('threads')"))) == [(1,)]
    assert rows(db.sql(sql.format("n"), read_only=True)) == [(7,)]


def test_ctrl_c_stops_a_query():
    script = f"""
import probdb
db = probdb.connect()
db.query("ans(sin(1))")
print("ready", flush=True)
try:
    db.query({ENDLESS!r})
except KeyboardInterrupt:
    print(len(db.query("ans(1)")), "after")
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            time.sleep(0.7)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "1 after\n"
        finally:
            process.kill()


def test_ctrl_c_waits_until_the_watcher_has_gone():
    threads, steps = threading.active_count(), []
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with duckdb.connect() as connection, pytest.raises(KeyboardInterrupt), guarded(connection, math.inf):
            signal.raise_signal(signal.SIGINT)
            steps.append("went on")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert steps and threading.active_count() <= threads


def test_a_small_query_imports_nothing_heavy():
    script = (
        "import sys, probdb; probdb.connect().query('0.5 :: A(1) ans(x) :- A(x)');"
        "print(*{'pandas', 'numba', 'scipy', 'nibabel', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "\n"
