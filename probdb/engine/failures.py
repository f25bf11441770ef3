"""Runs SQL under a deadline and the memory setting, and turns DuckDB's exceptions into probdb's."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import duckdb

from probdb import settings
from probdb.duck import as_error, out_of_memory
from probdb.errors import LimitError
from probdb.interrupts import watched
from probdb.settings import Limits

_RECURSIVE = re.compile(r"\bWITH\s+RECURSIVE\b", re.IGNORECASE)
_LEAST_GROWTH = 200_000_000  # what DuckDB and Arrow may take whatever the query


@contextmanager
def guarded(connection: duckdb.DuckDBPyConnection, deadline: float, sql: str = "") -> Iterator[None]:
    """`deadline` is on time.monotonic(). `sql` is the statement that will run, if it may be recursive."""
    growth = _Growth()
    try:
        with (
            _on_one_thread(connection) if _RECURSIVE.search(sql) else nullcontext(),
            watched(connection.interrupt, lambda: time.monotonic() >= deadline or growth.is_too_large()),
        ):
            yield
    except duckdb.InterruptException:
        if growth.was_too_large:
            raise out_of_memory() from None
        if time.monotonic() < deadline:
            raise KeyboardInterrupt from None
        raise out_of_time() from None
    except duckdb.Error as error:
        raise as_error(error) from error
    except RuntimeError as error:
        if str(error) != "Query interrupted":  # what DuckDB makes of Ctrl-C under another's handler
            raise
        connection.interrupt()
        raise KeyboardInterrupt from None


@contextmanager
def _on_one_thread(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB 2.0 may never return if a recursive CTE is interrupted while a background thread runs it.

    The interrupt discards the tasks of the current round, and that thread goes on waiting for them.
    """
    with connection.cursor() as cursor:  # which works even where the connection's transaction has failed
        [(threads,)] = cursor.execute("SELECT current_setting('threads')").fetchall()
        try:
            cursor.execute("SET threads = 1")
            yield
        finally:
            cursor.execute(f"SET threads = {threads}")


class _Growth:
    """Of the process during a statement. DuckDB keeps its own work within its limit, but not a result."""

    def __init__(self) -> None:
        self.was_too_large = False
        self._start: int | None = None

    def is_too_large(self) -> bool:
        import psutil

        size = psutil.Process().memory_info().rss
        self._start = self._start or size
        self.was_too_large |= size - self._start > max(settings.memory(), _LEAST_GROWTH)
        return self.was_too_large


def out_of_time() -> LimitError:
    hint = f"Ask for less at once, or raise {Limits.variable('seconds')}."
    return LimitError("the query took longer than its limit of time", hint=hint)
