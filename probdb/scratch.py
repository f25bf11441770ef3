"""Temporary folders that do not outlast a killed process for good."""

import fcntl
import os
import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path


class ScratchFolder:
    """A new folder in `parent`, removed by `close`, or once nothing refers to it.

    Its owner holds a lock on it, which the system releases however the process ends. So a folder with the
    same prefix and no lock is abandoned, and is removed when the next one is made.
    """

    def __init__(self, prefix: str, parent: Path | None = None) -> None:
        parent = parent or Path(tempfile.gettempdir())
        for other in parent.glob(f"{prefix}????????"):  # as mkdtemp names them
            _remove_if_abandoned(other)
        self.path, lock = _new_locked_folder(prefix, parent)
        self.close = weakref.finalize(self, _remove, self.path, lock, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.close()


def _new_locked_folder(prefix: str, parent: Path) -> tuple[Path, int]:
    while True:  # another process may remove the folder before it is locked
        path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent))
        with suppress(FileNotFoundError):
            lock = os.open(path, os.O_RDONLY)
            with suppress(OSError):  # where there are no locks, no folder counts as abandoned
                fcntl.flock(lock, fcntl.LOCK_SH)
            if path.exists():
                return path, lock
            os.close(lock)


def _remove_if_abandoned(path: Path) -> None:
    with suppress(OSError):
        lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.fstat(lock).st_uid == os.getuid():
                shutil.rmtree(path)
        finally:
            os.close(lock)


def _remove(path: Path, lock: int, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked child
        shutil.rmtree(path, ignore_errors=True)
    os.close(lock)
