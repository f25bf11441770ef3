"""Who is using a folder: the writer's lock, readers' leases, and DuckDB clients' own locks.

The system releases all three when their process ends, however it ends.
"""

import fcntl
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from probdb.progress import progress
from probdb.store import layout

# DuckDB takes POSIX locks, which their own process can't see, and loses on closing any handle to the file.
_FIND_LOCKED = """
import fcntl, sys
for number, path in enumerate(sys.argv[1:]):
    try:
        with open(path, "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        print(number)
"""


@contextmanager
def writer_lock(root: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the folder's one writer's lock. Without `wait`, raise TimeoutError where it is taken."""
    from filelock import FileLock

    lock = FileLock(root / layout.WRITER_LOCK)
    with ExitStack() as held:
        try:
            held.enter_context(lock.acquire(blocking=False))
        except TimeoutError:
            if not wait:
                raise
            with progress("Waiting for another writer", None):
                held.enter_context(lock.acquire())
        yield


class Lease:
    """Keeps a version's files from vacuum for as long as something refers to it."""

    def __init__(self, locked_descriptor: int) -> None:
        weakref.finalize(self, os.close, locked_descriptor)


def take_lease(record: Path) -> Lease | None:
    """None if the version is gone."""
    try:
        descriptor = os.open(record, os.O_RDONLY)
    except FileNotFoundError:
        return None
    with suppress(OSError):  # storage without locks can have no writer either
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    if record.exists():
        return Lease(descriptor)
    os.close(descriptor)
    return None


def remove_unless_leased(record: Path) -> bool:
    with record.open("r+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        record.unlink()
        return True


def open_in_clients(catalogs: Sequence[Path]) -> list[Path]:
    """Those of the catalogs that a DuckDB client has open, or that can't be tested."""
    import subprocess

    if not catalogs:
        return []
    command = [sys.executable, "-I", "-S", "-c", _FIND_LOCKED, *(catalog.name for catalog in catalogs)]
    found = subprocess.run(command, cwd=catalogs[0].parent, capture_output=True, check=True)
    return [catalogs[int(number)] for number in found.stdout.split()]
