"""How probdb starts a DuckDB instance, and reads its errors."""

import atexit
import shutil
import tempfile
from functools import cache
from typing import TYPE_CHECKING

from probdb import settings
from probdb.errors import Error, LimitError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


_LEAST_MEMORY = 20_000_000  # with less, DuckDB fails to start


def new_instance(share: float = 1, **options: str | int | bool) -> "DuckDBPyConnection":
    """It downloads nothing and sees no Python variable. Past its `share` of the memory setting, it spills to
    a `temp_directory` if it has one.
    """
    import duckdb

    defaults: dict[str, str | int | bool] = {
        "threads": settings.threads(),
        "memory_limit": f"{max(int(share * settings.memory()), _LEAST_MEMORY)}B",
        "temp_directory": "",
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    connection = duckdb.connect(config={**defaults, **options})
    connection.execute("SET enable_progress_bar = false")
    return connection


@cache
def shared_instance() -> "DuckDBPyConnection":
    """For small jobs that need no database, each on a cursor: starting an instance takes longer than most."""
    spill = tempfile.mkdtemp(prefix="probdb-")
    atexit.register(shutil.rmtree, spill, ignore_errors=True)
    return new_instance(1 / 3, temp_directory=spill)


def as_error(error: Exception) -> Error:
    """DuckDB's message, without the name of its exception."""
    import duckdb

    if isinstance(error, duckdb.OutOfMemoryException):
        return out_of_memory()
    return Error(str(error).partition(" Error: ")[2] or str(error))


def out_of_memory() -> LimitError:
    hint = "Ask for less at once, or raise PROBDB_MEMORY."
    return LimitError("the query needs more memory than it may use", hint=hint)
