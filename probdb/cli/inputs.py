"""The programs and stores that arguments name."""

import sys
import threading
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from probdb.errors import Error

if TYPE_CHECKING:
    from probdb.api.database import Database
    from probdb.api.remote import RemoteDatabase
    from probdb.store import Store


def read_program(program: str | Path) -> tuple[str, str | None]:
    """The text, and the file's name for messages."""
    import json

    from probdb.data_loaders.files import read_bytes, tidy

    if Path(program).is_dir():
        raise Error("this is a folder, and no program", hint="The database comes first.", file=str(program))
    content, file = (
        (sys.stdin.buffer.read(), None) if program == "-" else (read_bytes(Path(program)), str(program))
    )
    try:
        return tidy(content.decode(json.detect_encoding(content))), file
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Error(
            "this line is not Unicode text", hint="Save the program as UTF-8.", file=file, line=line
        ) from None


def open_for_one_question(db: str, *modules: str) -> "Database | RemoteDatabase":
    """The command will need the `modules` later, so a thread imports them while the database opens."""
    from concurrent.futures import ThreadPoolExecutor

    import duckdb  # noqa: F401

    from probdb import settings
    from probdb.duck import shared_instance

    settings.threads()  # a bad setting is an error here, and would be a traceback in the thread
    settings.memory()
    # The instance that sorts and writes the result starts on another core while the engine is imported.
    threading.Thread(target=shared_instance).start()
    from probdb.api.database import connect

    importer = ThreadPoolExecutor(1)
    for module in ("pyarrow", *modules):
        importer.submit(import_module, module)
    importer.shutdown(wait=False)
    return connect(db, resident=False)


def open_store(db: str, create: bool = False) -> "Store":
    from probdb.store import Store

    return Store.memory() if db == ":memory:" else Store.open(db, create=create)
