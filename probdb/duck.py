"""How probdb starts a DuckDB instance, and reads its errors."""

import atexit
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from probdb import settings
from probdb.errors import Error, LimitError
from probdb.scratch import ScratchFolder

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


_FROM_PYTHON = "Python exception occurred while executing the UDF: Error: "
_LEAST_MEMORY = 20_000_000  # with less, DuckDB fails to start


def new_instance(
    share: float = 1, spill: Path | None = None, **options: str | int | bool
) -> "DuckDBPyConnection":
    """It downloads nothing and sees no Python variable.

    Past its `share` of the memory setting it writes to the folder `spill`, if it has one, up to a limit.
    """
    import duckdb

    defaults: dict[str, str | int | bool] = {
        "threads": settings.threads(),
        "memory_limit": f"{max(int(share * settings.memory()), _LEAST_MEMORY)}B",
        "temp_directory": str(spill or ""),
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
    }
    connection = duckdb.connect(config={**defaults, **options})
    connection.execute("SET enable_progress_bar = false")
    if spill:
        connection.execute(f"SET max_temp_directory_size = '{settings.spill(spill)}B'")
    return connection


@cache
def shared_instance() -> "DuckDBPyConnection":
    """For small jobs that need no database, each on a cursor: starting an instance takes longer than most."""
    spill = spill_folder()
    atexit.register(spill.close)
    return new_instance(1 / 3, spill.path)


def spill_folder() -> ScratchFolder:
    return ScratchFolder("probdb-spill-")


def as_error(error: Exception) -> Error:
    """DuckDB's message, without the name of its exception."""
    import duckdb

    if isinstance(error, duckdb.OutOfMemoryException):
        return _out_of_spill() if "max_temp_directory_size" in str(error) else out_of_memory()
    return Error((str(error).partition(" Error: ")[2] or str(error)).replace(_FROM_PYTHON, ""))


def out_of_memory() -> LimitError:
    hint = "Ask for less at once, or raise PROBDB_MEMORY."
    return LimitError("the query needs more memory than it may use", hint=hint)


def _out_of_spill() -> LimitError:
    hint = "Ask for less at once, or raise PROBDB_MEMORY or PROBDB_MAX_SPILL."
    return LimitError("the query outgrew its memory, and then the disk space that it may spill to", hint=hint)
