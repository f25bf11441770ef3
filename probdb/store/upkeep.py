"""Verifying a database, and removing what no reader needs."""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from probdb.store import catalog, layout, locks, manifest
from probdb.store.cache import PARTIAL, cache_key
from probdb.store.commit import storage_errors, writing
from probdb.store.damage import damage
from probdb.store.folder import Store
from probdb.store.snapshot import Snapshot

_ABANDONED_SECONDS = 3600  # readers write caches without the writer's lock, so a partial one may be alive


@dataclass(frozen=True)
class Vacuumed:
    """`held` counts the old versions that stay because a reader has them open."""

    files: int
    bytes: int
    held: int


def check(snapshot: Snapshot) -> list[str]:
    """What is wrong with the snapshot's files."""
    root = snapshot.root
    if root is None:
        return []
    owners = {file: name for name, table in snapshot.tables.items() for file in table.files}
    return [
        f"{' '.join([owners.get(file, 'the mask'), *file.part])}: {problem}"
        for file in snapshot.manifest.files
        if (problem := damage(root, file))
    ]


def vacuum(store: Store) -> Vacuumed:
    root = store.snapshot().root
    if root is None:
        return Vacuumed(0, 0, 0)
    with storage_errors(root), writing(root):
        current = store.snapshot()
        if store.path:
            catalog.update(current)
        before = _sizes(root)
        held = _remove_old_versions(root, current.version)
        for path in list(_unneeded(root, [current.manifest, *held])):
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            else:
                path.unlink(missing_ok=True)
        removed = before.keys() - _sizes(root).keys()
    return Vacuumed(len(removed), sum(before[path] for path in removed), len(held))


def _remove_old_versions(root: Path, current: str) -> list[manifest.Manifest]:
    """Remove the records of the versions that nobody has open, and return the other old ones."""
    folder = root / layout.VERSIONS
    replaced = [path for path in folder.glob("*.duckdb") if path != catalog.record(root, current)]
    in_clients = locks.open_in_clients(replaced)
    for path in set(replaced) - set(in_clients):
        path.unlink()
    wanted = {path.name.partition(".")[0] for path in in_clients}
    return [
        manifest.decode(record.read_bytes(), record)
        for record in folder.glob("[0-9]*.json")
        if record.stem != current and (record.stem in wanted or not locks.remove_unless_leased(record))
    ]


def _unneeded(root: Path, kept: list[manifest.Manifest]) -> Iterator[Path]:
    needed = {root / file.path for version in kept for file in version.files}
    needed |= {root / layout.CACHE / cache_key(version) for version in kept}
    # Only names of probdb's making: a file that someone put here is not ours to remove.
    suffix = "[0-9a-f]" * 12
    for pattern in (f"{layout.DATA}/*-{suffix}.parquet", f"{layout.DATA}/mask-*.bits", f"{layout.CACHE}/*/"):
        yield from (path for path in root.glob(pattern) if path not in needed)
    for path, (_, modified) in _status(root.glob(f"{layout.CACHE}/*/{PARTIAL}-*")).items():
        if modified < time.time() - _ABANDONED_SECONDS:
            yield path


def _sizes(root: Path) -> dict[Path, int]:
    return {path: size for path, (size, _) in _status(root.rglob("*")).items()}


def _status(paths: Iterator[Path]) -> dict[Path, tuple[int, float]]:
    """The size and time of each file that is still there."""
    found = {}
    for path in paths:
        with suppress(FileNotFoundError):
            if path.is_file():
                status = path.stat()
                found[path] = status.st_size, status.st_mtime
    return found
