"""How probdb starts a DuckDB instance, and reads its errors."""

from functools import cache
from typing import TYPE_CHECKING

from probdb import settings
from probdb.errors import Error

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def new_instance(**options: str | int | bool) -> "DuckDBPyConnection":
    """In memory. It downloads nothing, sees no Python variable, and spills only to a `temp_directory`."""
    import duckdb

    defaults = {
        "threads": settings.threads(),
        "memory_limit": f"{settings.memory()}B",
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
    return new_instance()


def as_error(error: Exception) -> Error:
    """DuckDB's message, without the name of its exception."""
    return Error(str(error).partition(" Error: ")[2] or str(error))
