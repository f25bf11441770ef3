"""A database folder: its current version, and the way to the next."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

from probdb.errors import Error
from probdb.scratch import ScratchFolder
from probdb.store import catalog, layout, locks, manifest
from probdb.store.commit import commit, is_vacant, storage_errors, writing
from probdb.store.snapshot import Snapshot
from probdb.store.voxels import stored_grid
from probdb.voxels.geometry.grid import Grid

if TYPE_CHECKING:
    from probdb.store.change import Change


class Store:
    """Safe to share between threads. `path` is None for a database in memory."""

    def __init__(self, path: Path | None, new_grid: Grid | None) -> None:
        self.path = path
        self._root = path
        self._scratch: ScratchFolder | None = None
        self._guard = threading.Lock()
        self._content: bytes | None = None
        self._leased: WeakSet[Snapshot] = WeakSet()
        self._verified: set[manifest.File] = set()
        self._current = new_grid and Snapshot(None, manifest.blank(new_grid), new_grid)

    @staticmethod
    def open(path: str | os.PathLike[str], *, create: bool = False) -> Store:
        """With `create`, a missing database is empty on the default grid, and its first commit makes it."""
        root = _absolute(path)
        if create and is_vacant(root):
            return Store(root, Grid.default())
        store = Store(root, None)
        store.refresh_catalog()
        return store

    @staticmethod
    def create(path: str | os.PathLike[str], grid: Grid | None = None, *sources: manifest.Source) -> Store:
        root = _absolute(path)
        exists = Error("there is a database here already", file=str(root), hint="Choose another folder.")
        if (root / layout.MANIFEST).exists():
            raise exists
        if not is_vacant(root):
            raise Error("this is not an empty folder", file=str(root), hint="Choose a new or empty folder.")
        store = Store(root, grid or Grid.default())
        with store.commit() as change:
            if change.before.manifest.number:
                raise exists
            change.record(sources)
        return store

    @staticmethod
    def memory(grid: Grid | None = None) -> Store:
        """A database that ends with this object. What is loaded into it lies in temporary files."""
        store = Store(None, grid or Grid.default())
        if grid:
            with store.commit():
                pass
        return store

    def snapshot(self) -> Snapshot:
        """The latest version; the same object until there is a commit, by any process."""
        with self._guard:
            content = self._read_manifest()
            while content and content != self._content:
                assert self._root
                found = manifest.decode(content, self._root / layout.MANIFEST)
                lease = locks.take_lease(self._root / layout.VERSIONS / f"{found.version}.json")
                # Without a lease, a commit and a vacuum may have come between the two steps.
                if lease is None and (latest := self._read_manifest()) != content:
                    content = latest
                    continue
                grid = stored_grid(self._root, found)
                if self._current and self._current.manifest.mask == found.mask:
                    grid = self._current.grid
                self._current = Snapshot(self._root, found, grid, lease, self._verified)
                self._content = content
                self._leased.add(self._current)
            assert self._current
            return self._current

    def release(self) -> None:
        """Let go of the versions that were read, so that vacuum need not spare them for this store."""
        with self._guard:
            for snapshot in self._leased:  # some may be garbage that Python has not yet collected
                snapshot.lease = None
            if self._content:
                self._current = self._content = None

    @contextmanager
    def commit(self) -> Iterator[Change]:
        """Wait for other writers, and then make all of the block's changes or none."""
        with self._guard:
            if self._root is None:
                self._scratch = ScratchFolder("probdb-memory-")
                self._root = self._scratch.path.resolve()
        self.snapshot()  # a folder that is no database must not get so much as a lock file
        with commit(self._root, self.snapshot, with_catalog=self.path is not None) as change:
            yield change
        self.snapshot()

    def refresh_catalog(self) -> bool:
        """Rebuild catalog.duckdb after a move, a copy, an upgrade or a kill. True if it is now current.

        probdb itself needs no catalog, so read-only storage or damage is no reason to fail, nor is a writer,
        who is about to build one, a reason to wait.
        """
        root = self.path
        if root is None or catalog.is_current(root, self.snapshot().version):
            return True
        if os.access(root, os.W_OK):
            with suppress(Error), storage_errors(root), writing(root, wait=False):
                catalog.update(self.snapshot())
        return catalog.is_current(root, self.snapshot().version)

    def _read_manifest(self) -> bytes | None:
        if self._root is None:
            return None
        try:
            return (self._root / layout.MANIFEST).read_bytes() or b" "
        except (FileNotFoundError, NotADirectoryError):
            if self._current and self._content is None:
                return None
            raise _no_database(self._root) from None
        except OSError as error:
            raise Error(f"can't read the database: {error.strerror}", file=str(self._root)) from error


def _absolute(path: str | os.PathLike[str]) -> Path:
    if not os.fspath(path):
        raise Error("the name of the database is empty")
    return Path(path).expanduser().resolve()


def _no_database(root: Path) -> Error:
    if root.name == layout.CATALOG:
        return Error("a database is named by its folder", file=str(root), hint=f"Use {root.parent}.")
    if is_vacant(root):
        hint = "`probdb load` or `probdb init` makes one, and `probdb demo` makes an example."
        return Error("there is no database here", file=str(root), hint=hint)
    found = f"a folder without {layout.MANIFEST}" if root.is_dir() else "a file"
    hint = "The database comes first in a command. For a new one, name a new or empty folder."
    return Error(f"this is no probdb database, but {found}", file=str(root), hint=hint)
