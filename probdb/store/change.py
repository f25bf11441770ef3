"""A change in the making: new files, and the manifest that will list them."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from probdb.arrays.arrow import from_values
from probdb.errors import Error, did_you_mean
from probdb.sql.functions import FUNCTIONS
from probdb.sql.quoting import identifier
from probdb.sql.schema import Column, standard_schemas
from probdb.store import durable, layout, parquet, views
from probdb.store.damage import require_whole
from probdb.store.manifest import ONTOLOGY_TABLES, UNSCORED, File, Published, Source, TableInfo, empty_table
from probdb.store.names import check_name
from probdb.store.profile import columns_of, count_rows, profile
from probdb.store.snapshot import Snapshot
from probdb.store.voxels import mask_bits, voxel_table

# What is loaded under a name, and the standard tables that it is a part of.
PARTS = {
    "atlas": ("regions", "region_voxels", "network_regions"),
    "ontology": ONTOLOGY_TABLES,
    "vocabulary": ("term_weights", UNSCORED),
    "topic model": ("topics", "topic_loadings", UNSCORED),
}


class Change:
    """`rows` is always an Arrow table or stream, a DuckDB relation, or a query for `connection`."""

    def __init__(self, root: Path, before: Snapshot, connection: DuckDBPyConnection) -> None:
        self.root = root
        # The writer needs no lease, and a change that outlives its block must not hold one.
        self.before = Snapshot(root, before.manifest, before.grid, verified=before.verified)
        self.grid = before.grid
        self.connection = connection
        self.tables = dict(before.tables)
        self.published = dict(before.published)
        self.sources = list(before.manifest.sources)
        self._mask = before.manifest.mask or self._store_grid()

    def snapshot(self) -> Snapshot:
        """The database as it would be if it were committed now."""
        manifest = replace(
            self.before.manifest,
            version=f"{self.before.manifest.number + 1}-{durable.token()}",
            mask=self._mask,
            tables=dict(self.tables),
            published=dict(self.published),
            sources=tuple(self.sources),
        )
        return self.before.with_manifest(manifest)

    def query(self, rows: Any) -> str:
        return parquet.as_query(self.connection, rows)

    def stored(self, name: str, part: tuple[str, ...] = ()) -> list[str]:
        """A query for each file that holds a table, or a part of it, so far."""
        files = [file for file in self.tables[name].files if file.part == part] if name in self.tables else []
        for file in files:  # or the damage would be copied into a file with a right checksum
            require_whole(self.root, file, self.before.verified)
        return [f"FROM {views.scan([self.root / file.path])}" for file in files]

    def put(self, name: str, rows: Any, part: tuple[str, ...] = (), order: Sequence[str] = ()) -> int:
        """Set a standard table, or one model, vocabulary or atlas of it, and return the number of rows.

        The caller vouches for the table's keys and lattice.
        """
        if not self.is_standard(name):  # the database is older than that table
            own = next(other for other in {**self.tables, **self.published} if other.lower() == name)
            hint = "Load that table under another name, and drop it."
            raise Error(f"this load needs the name of your table {own!r}", hint=hint)
        table = self.tables[name]
        typed = ", ".join(f"{identifier(c.name)}::{c.type} AS {identifier(c.name)}" for c in table.columns)
        path = self._write(name, f"SELECT {typed} FROM ({self.query(rows)})", order)
        count, found = count_rows(self.connection, f"FROM {views.scan([path])}", table.columns)
        self._keep(name, [file for file in table.files if file.part != part])
        table = self.tables[name]
        columns = tuple(new if new.nullable else old for new, old in zip(found, table.columns, strict=True))
        files = (*table.files, self._finish_file(path, count, part))
        self.tables[name] = replace(table, columns=columns, rows=table.rows + count, files=files)
        return count

    def clear(self, name: str, part: tuple[str, ...] = ()) -> None:
        """Empty a standard table, or remove the parts of it whose name starts with `part`."""
        if self.is_standard(name):
            self._keep(name, [file for file in self.tables[name].files if file.part[: len(part)] != part])

    def add_table(
        self, table: TableInfo, rows: Any, *, replace_old: bool = False, order: Sequence[str] = ()
    ) -> TableInfo:
        """Store a table that is not a standard one. What `table` leaves out is found from the rows."""
        self._claim(table.name, table.kind, replace_old)
        path = self._write(table.kind, f"FROM ({self.query(rows)})", order)
        table = profile(self.connection, f"FROM {views.scan([path])}", table, self.grid)
        self.tables[table.name] = replace(table, files=(self._finish_file(path, table.rows),))
        return self.tables[table.name]

    def publish_result(
        self,
        published: Published,
        rows: Any,
        *,
        replace_old: bool = False,
        order: Sequence[str] = (),
        keys: tuple[tuple[str, ...], ...] = (),
    ) -> TableInfo:
        """Store a result. Sorted by `order`, a filter on those columns reads little of it.

        The caller vouches for the `keys`. Without any, the rows are counted to find one.
        """
        table = TableInfo(published.name, "published", (), keys=keys, description=published.description)
        table = self.add_table(table, rows, replace_old=replace_old, order=order)
        self.published[published.name] = published
        return table

    def publish_live(self, published: Published, *, replace_old: bool = False) -> None:
        """Store a view, or a table macro, over the tables in `published.uses`."""
        name = published.name
        self._claim(name, "published", replace_old)
        if name in views.in_order_of_use(self.snapshot().manifest, published.uses):
            raise Error(f"{name!r} can't be live, as it would read itself", hint="Give it another name.")
        self.published[name] = published
        with parquet.connect() as connection:
            taken = "FROM duckdb_functions() WHERE lower(function_name) = lower(?)"
            if published.parameters and (
                name.lower() in FUNCTIONS or connection.execute(taken, [name]).fetchall()
            ):
                raise Error(f"{name!r} is the name of a function", hint="Give it another name.")
            self.snapshot().attach(connection, [name])
            if not published.parameters:
                columns = columns_of(connection, f"FROM {identifier(name)}")
                self.tables[name] = TableInfo(name, "published", columns, description=published.description)

    def drop(self, name: str) -> None:
        """Remove a user's table or a published object; or else an atlas, vocabulary or the like."""
        droppable = [other for other in {**self.tables, **self.published} if not self.is_standard(other)]
        loaded = self.loaded()
        if name in droppable:
            self.tables.pop(name, None)
            self.published.pop(name, None)
            self.forget("table", name)
        elif name in loaded:
            self.remove(loaded[name], name)
        elif name in standard_schemas():
            raise Error(f"{name!r} is a standard table, which every database has")
        else:
            message = (
                f"there is no table, published object, atlas, ontology, vocabulary or topic model {name!r}"
            )
            raise Error(message, hint=did_you_mean(name, [*droppable, *loaded]))

    def loaded(self) -> dict[str, str]:
        """The kind of each named part of the standard tables. Of two with one name, the first in PARTS."""
        return {
            file.part[0]: kind
            for kind, (first, *_) in reversed(PARTS.items())
            if self.is_standard(first)
            for file in self.tables[first].files
        }

    def is_standard(self, name: str) -> bool:
        return name in self.tables and self.tables[name].kind == "standard"

    def remove(self, kind: str, name: str) -> None:
        for table in PARTS[kind]:
            self.clear(table, (name,))
        self.forget("terms" if kind == "vocabulary" else kind, name)

    def record(self, sources: Iterable[Source]) -> None:
        self.sources += sources

    def forget(self, kind: str, name: str | None = None) -> None:
        self.sources = [s for s in self.sources if not (s.kind == kind and name in (None, s.name))]

    def finish(self) -> Snapshot:
        """The new version, with all its files on the disk."""
        for live in self.published.values():
            missing = [name for name in live.uses if name not in self.tables and name not in self.published]
            if live.query and missing:
                raise Error(f"the live object {live.name!r} reads {missing[0]!r}", hint="Drop it first.")
        if tuple(self.sources) != self.before.manifest.sources:
            self.put("sources", _source_table(self.sources, self.tables["sources"].columns))
        durable.sync(self.root / layout.DATA)
        return self.snapshot()

    def _claim(self, name: str, kind: str, replace_old: bool) -> None:
        check_name(name, [*self.tables, *self.published])
        if name not in self.tables and name not in self.published:
            return
        present = self.tables[name].kind if name in self.tables else "published"
        if present != kind:
            raise Error(f"{name!r} is the name of a {present} table", hint="Choose another name.")
        if not replace_old:
            raise Error(f"{name!r} is already in the database", hint="Add --replace, or choose another name.")
        self.drop(name)

    def _keep(self, name: str, files: Sequence[File]) -> None:
        table = self.tables[name] if files else empty_table(name)
        self.tables[name] = replace(table, files=tuple(files), rows=sum(file.rows for file in files))

    def _store_grid(self) -> File:
        self.put("voxels", voxel_table(self.grid))
        path = self._new_path("mask", "bits")
        path.write_bytes(mask_bits(self.grid))
        return self._finish_file(path, self.tables["voxels"].rows)

    def _new_path(self, stem: str, suffix: str) -> Path:
        return self.root / layout.DATA / f"{stem}-{durable.token()}.{suffix}"

    def _write(self, stem: str, query: str, order: Sequence[str]) -> Path:
        path = self._new_path(stem, "parquet")
        ordering = f" ORDER BY {', '.join(map(identifier, order))}" if order else ""
        parquet.write(self.connection, query + ordering, path, small_integers=stem == "derived")
        return path

    def _finish_file(self, path: Path, rows: int, part: tuple[str, ...] = ()) -> File:
        durable.sync(path)
        path = path.rename(path.with_name(path.name.replace("-", f"-{durable.quick_checksum(path)}-")))
        file = File(f"{layout.DATA}/{path.name}", path.stat().st_size, durable.checksum(path), rows, part)
        self.before.verified.add(file)
        return file


def _source_table(sources: Sequence[Source], columns: Sequence[Column]) -> Any:
    def text(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, Mapping) else value

    names = [column.name for column in columns]
    rows = [asdict(source) for source in sources]
    return pa.Table.from_arrays(
        [from_values([text(r[name]) for r in rows], pa.string()) for name in names], names
    )
