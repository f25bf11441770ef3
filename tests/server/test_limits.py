import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import psutil
import pytest

import probdb
from tests.server.running import serving

SLEEP = "SELECT sleep_ms(600000)"


@pytest.fixture(scope="module")
def strict():
    limits = {
        "result_bytes": 10**6,
        "request_bytes": 10**5,
        "table_bytes": 10**5,
        "kept_table_bytes": 250_000,
    }
    with serving(":memory:", workers=2, waiting=1, total_memory=1400 * 10**6, **limits) as running:
        yield running


@contextmanager
def pending(running, sql):
    """A request that nobody waits for. Its client goes away at the end of the block."""
    url, body = httpx.URL(running.base), json.dumps({"sql": sql})
    head = (
        f"POST /api/sql?token={running.token} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json"
    )
    with socket.create_connection((url.host, url.port)) as connection:
        connection.sendall(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        yield


def workers():
    return {child for child in psutil.Process().children() if ":memory:" in child.cmdline()}


def test_workers_are_used_again_even_after_an_error(strict):
    before = workers()
    assert [strict.sql(sql).status_code for sql in ("SELECT 1", "SELECT x", "SELECT 2")] == [200, 400, 200]
    assert workers() == before and len(before) == 2


def test_a_runaway_query_stops_no_other_and_ends_with_its_client(strict):
    before = workers()
    with pending(strict, SLEEP):
        strict.wait_until(running=1)
        assert strict.sql("SELECT 1").json()["rows"] == [[1]]
        with ExitStack() as others:
            others.enter_context(pending(strict, SLEEP))
            strict.wait_until(running=2)
            with pending(strict, SLEEP):
                strict.wait_until(waiting=1)
                refused = strict.sql("SELECT 1")
                assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
                assert strict.http.get("/health").is_success and strict.http.get("/api/catalog").is_success
            strict.wait_until(running=2, waiting=0)
    strict.wait_until(running=0)
    assert strict.sql("SELECT 1").is_success
    assert not any(worker.is_running() for worker in before)


def test_a_client_that_does_not_read_holds_no_worker(served):
    with pending(served, "SELECT repeat('x', 30000000)"):
        assert served.sql("SELECT 1").is_success
        served.wait_until(running=0)


def test_memory(strict):
    answer = strict.sql("SELECT repeat('x', 100000 + range % 2) FROM range(1000000)")
    assert answer.status_code == 422 and "more memory" in answer.json()["error"]["message"]
    assert strict.sql("SELECT 1").is_success


def test_a_query_may_spill_to_disk(strict):
    """These 640 MB of rows are more than the two thirds of 700 MB that DuckDB may hold."""
    sql = """WITH t AS MATERIALIZED (SELECT a, a + 1 AS b, a + 2 AS c, a + 3 AS d FROM range(20000000) r(a))
        SELECT (SELECT max(a + b + c + d) FROM t), (SELECT min(a + b + c + d) FROM t)"""
    assert strict.sql(sql).json().get("rows") == [[80000002, 6]]


def test_sizes(strict):
    with probdb.connect(strict.address) as db:
        with pytest.raises(probdb.LimitError, match="sends at most 1 MB"):
            db.sql("FROM range(200000)")
        with pytest.raises(probdb.LimitError, match="larger than the limit"):
            db.query("ans(1)" + " " * 10**5)
        with pytest.raises(probdb.LimitError, match="larger than the limit"):
            db.add_table("T", range(20_000))


def test_the_client_sends_a_forgotten_table_again(strict):
    with ExitStack() as stack:
        clients = [stack.enter_context(probdb.connect(strict.address)) for _ in range(3)]
        for number, db in enumerate(clients):
            db.add_table("T", [number])
        assert [db.sql("FROM T").to_arrow()[0][0].as_py() for db in clients] == [0, 1, 2]


def test_time_even_where_nothing_can_be_interrupted():
    others = workers()
    with serving(":memory:", seconds=1) as running, probdb.connect(running.address) as db:
        with pytest.raises(probdb.LimitError, match="limit of time"):
            db.sql("SELECT sum(range) FROM range(1000000000000)")
        [worker] = workers() - others
        worker.suspend()  # like a kernel, it now heeds no interrupt
        with pytest.raises(probdb.LimitError, match="limit of time"):
            db.sql("SELECT 1")
        while not (answer := running.sql("SELECT 1")).is_success:
            assert answer.status_code == 503
        assert not worker.is_running()


def test_a_worker_that_dies_is_replaced():
    others = workers()
    with serving(":memory:") as running, ThreadPoolExecutor(1) as pool:
        reply = pool.submit(running.sql, SLEEP)
        running.wait_until(running=1)
        (worker,) = workers() - others
        worker.kill()
        assert reply.result().status_code == 422 and "ended before it could answer" in reply.result().text
        assert running.sql("SELECT 1").json()["rows"] == [[1]]
