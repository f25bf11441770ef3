"""catalog.duckdb: a manifest's views, macros and functions for other DuckDB clients.

Each catalog is a hard link to a file in versions/. That name tells which version and place it was built for,
and lets vacuum find a replaced catalog that a client still has open.
"""

from __future__ import annotations

import errno
import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import probdb
from probdb.errors import Error, warn
from probdb.sql.functions import FUNCTIONS, create_functions
from probdb.sql.quoting import literal
from probdb.store import durable, layout, parquet, views
from probdb.store.damage import RESTORE, damage
from probdb.store.snapshot import Snapshot

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# As on exFAT. There, an empty record marks the catalog as current, and vacuum can't see its clients.
_NO_HARD_LINKS = {errno.EPERM, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS}


def record(root: Path, version: str) -> Path:
    """The catalog of a version, as this release and its SQL functions build it in this place."""
    release = " ".join([probdb.__version__, *(function.body for function in FUNCTIONS.values())])
    built_for = hashlib.sha256(os.fsencode(root) + release.encode()).hexdigest()[:12]
    return root / layout.VERSIONS / f"{version}.{built_for}.duckdb"


def is_current(root: Path, version: str) -> bool:
    try:
        recorded, installed = record(root, version).stat(), (root / layout.CATALOG).stat()
    except OSError:
        return False
    return os.path.samestat(recorded, installed) or recorded.st_size == 0


def build_despite_damage(snapshot: Snapshot) -> Path:
    """As `build`, with a view that fails for each damaged table, so that they can be repaired one by one."""
    import duckdb

    root = snapshot.root
    assert root
    try:
        return build(snapshot)
    except (Error, duckdb.Error):
        damaged = [
            name for name, table in snapshot.tables.items() if any(damage(root, file) for file in table.files)
        ]
        if not damaged:
            raise
    tables = {name: replace(t, files=()) if name in damaged else t for name, t in snapshot.tables.items()}
    built = build(snapshot.with_manifest(replace(snapshot.manifest, tables=tables)), damaged)
    warn(f"These tables are damaged, and can't be read: {', '.join(damaged)}. {RESTORE}")
    return built


def build(snapshot: Snapshot, damaged: Sequence[str] = ()) -> Path:
    """Write a snapshot's catalog in the staging folder."""
    import tempfile

    assert snapshot.root
    path = snapshot.root / layout.STAGING / f"{durable.token()}.duckdb"
    # DuckDB can't write a database under a path with a ?, which a user's folder may have.
    with tempfile.TemporaryDirectory(prefix="probdb-") as scratch, parquet.connect() as connection:
        draft = Path(scratch) / layout.CATALOG
        options = "STORAGE_VERSION 'v1.4.0', BLOCK_SIZE 16384"
        connection.execute(f"ATTACH {literal(str(draft))} AS catalog ({options}); USE catalog; BEGIN")
        create_functions(connection)
        for name in views.in_order_of_use(snapshot.manifest, snapshot.names):
            _create(connection, snapshot, name)
        for name in damaged:
            connection.execute(views.failing_view(snapshot.tables[name], f"{name} is damaged. {RESTORE}"))
        snapshot.comment(connection)
        connection.execute("COMMIT; CHECKPOINT catalog; USE memory; DETACH catalog")
        path.write_bytes(draft.read_bytes())
    durable.sync(path)
    return path


def install(built: Path, root: Path, version: str) -> None:
    """Make a built catalog the one that clients open. Those that have the old one open keep it."""
    recorded = record(root, version)
    recorded.parent.mkdir(exist_ok=True)
    if recorded.exists():
        recorded.replace(recorded.with_name(f"{version}.{durable.token()}.duckdb"))
    try:
        recorded.hardlink_to(built)
        linked = True
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        linked = False
    # A log that a client left by writing to the old catalog would be replayed onto the new one.
    (root / f"{layout.CATALOG}.wal").unlink(missing_ok=True)
    built.replace(root / layout.CATALOG)
    if not linked:
        recorded.touch()
    durable.sync(root)


def update(snapshot: Snapshot) -> None:
    """As the folder's writer, make sure that the catalog is that of its latest snapshot."""
    assert snapshot.root
    if not is_current(snapshot.root, snapshot.version):
        install(build(snapshot), snapshot.root, snapshot.version)


def _create(connection: DuckDBPyConnection, snapshot: Snapshot, name: str) -> None:
    import duckdb

    try:
        snapshot.attach(connection, [name])
    except duckdb.ProgrammingError as error:
        if name not in snapshot.published or not snapshot.published[name].query:
            raise Error(f"the database is damaged: {name} can't be read", hint=RESTORE) from error
        raise Error(
            f"the live object {name!r} would not work: {str(error).splitlines()[0]}",
            hint="Keep the columns that it reads, or drop it first and publish it again afterwards.",
        ) from error
