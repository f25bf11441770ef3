"""The steps of a commit. Replacing the manifest is the one that makes it happen."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from probdb.errors import Error, LimitError, warn
from probdb.interrupts import interruptible
from probdb.store import catalog, durable, layout, locks, manifest, parquet
from probdb.store.snapshot import Snapshot

if TYPE_CHECKING:
    from probdb.store.change import Change


@contextmanager
def writing(root: Path, *, wait: bool = True) -> Iterator[None]:
    """Be the writer of a database that exists."""
    with locks.writer_lock(root, wait=wait), _staging(root):
        yield


@contextmanager
def _staging(root: Path) -> Iterator[None]:
    staging = root / layout.STAGING
    try:
        staging.mkdir(exist_ok=True)
        yield
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def storage_errors(root: Path) -> Iterator[None]:
    import duckdb

    try:
        yield
    except duckdb.OutOfMemoryException as error:
        message = "the data does not fit in the memory allowed, and the database is as it was"
        raise LimitError(
            message, hint="PROBDB_MEMORY and PROBDB_MAX_SPILL set the limits.", file=str(root)
        ) from error
    except (OSError, duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        cause = getattr(error, "strerror", None) or str(error).splitlines()[0]
        raise Error(f"can't write to the database, which is as it was: {cause}", file=str(root)) from error


@contextmanager
def commit(root: Path, current: Callable[[], Snapshot], *, with_catalog: bool) -> Iterator[Change]:
    from probdb.store.change import Change

    spill = root / layout.STAGING / "spill"
    with interruptible(), storage_errors(root), _folder(root), parquet.connect(spill) as connection:
        before = current()
        present = _stored(root)
        try:
            change = Change(root, before, connection)
            yield change
            after = change.finish()
            built = catalog.build_despite_damage(after) if with_catalog else None
            _stage_manifest(root, after.manifest).replace(root / layout.MANIFEST)
        except BaseException:
            if current().version == before.version:  # Ctrl-C may come just after the swap
                for path in _stored(root) - present:
                    path.unlink()
            raise
        try:
            durable.sync(root)
            (root / layout.UNFINISHED).unlink(missing_ok=True)
            if built:
                catalog.install(built, root, after.version)
        except OSError as error:
            warn(f"the change is made, but {layout.CATALOG} lags until probdb next opens the folder: {error}")


def is_vacant(root: Path) -> bool:
    """Whether a database may be made here: the folder is missing, empty, or left by a killed first commit."""
    if not root.is_dir():
        return not root.exists()
    names = {path.name for path in root.iterdir() if not path.name.startswith(".")}
    ours = {layout.WRITER_LOCK, layout.STAGING}
    if layout.UNFINISHED in names:
        ours |= {layout.UNFINISHED, layout.DATA, layout.VERSIONS}
    return names <= ours


@contextmanager
def _folder(root: Path) -> Iterator[None]:
    """Be the writer of a folder that may be missing, and leave none behind if the first commit fails."""
    made = [folder for folder in (root, *root.parents) if not folder.exists()]
    root.mkdir(parents=True, exist_ok=True)
    try:
        with locks.writer_lock(root):
            try:
                if is_vacant(root):
                    (root / layout.UNFINISHED).touch()
                for name in (layout.DATA, layout.VERSIONS):
                    (root / name).mkdir(exist_ok=True)
                with _staging(root):
                    yield
            finally:
                if is_vacant(root):
                    for name in (layout.DATA, layout.VERSIONS):
                        shutil.rmtree(root / name, ignore_errors=True)
                    for name in (layout.UNFINISHED, layout.WRITER_LOCK):
                        (root / name).unlink(missing_ok=True)
    finally:
        for folder in made:
            with suppress(OSError):  # it is not empty
                folder.rmdir()


def _stored(root: Path) -> set[Path]:
    return {path for name in (layout.DATA, layout.VERSIONS) for path in (root / name).iterdir()}


def _stage_manifest(root: Path, new: manifest.Manifest) -> Path:
    content = manifest.encode(new)
    staged = root / layout.STAGING / layout.MANIFEST
    staged.write_bytes(content)
    durable.move_into_place(staged, root / layout.VERSIONS / f"{new.version}.json")
    staged.write_bytes(content)
    durable.sync(staged)
    return staged
