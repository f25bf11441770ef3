"""One version of a database, which never changes."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from probdb.errors import Error
from probdb.sql.functions import called_in, create_functions
from probdb.store import views
from probdb.store.anatomy import anatomies
from probdb.store.cache import Cache, cache_key
from probdb.store.damage import require_whole
from probdb.store.locks import Lease
from probdb.store.manifest import UNSCORED, File, Manifest, Published, TableInfo
from probdb.store.voxels import default_voxels_file
from probdb.voxels.geometry.grid import Grid

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@dataclass(frozen=True)
class SourceNames:
    """What `.use` can pick. A network scheme is named by its atlas and itself."""

    atlases: tuple[str, ...]
    networks: tuple[tuple[str, ...], ...]
    topics: tuple[str, ...]
    terms: tuple[str, ...]
    anatomies: tuple[str, ...]  # among the atlases; the first names places
    ontologies: tuple[str, ...]
    partial: tuple[str, ...]  # the topic models and vocabularies that do not cover every study

    @property
    def usual_atlases(self) -> tuple[str, ...]:
        """Those that Region may mean if a program picks none. An anatomy never makes it ambiguous."""
        return tuple(name for name in self.atlases if name not in self.anatomies) or self.anatomies[:1]


class Snapshot:
    """Vacuum spares its files while it is referred to, until its store is released. A copy outlasts that.

    The snapshots of one connection share `verified`: the files whose checksums it has checked.
    """

    def __init__(
        self,
        root: Path | None,
        manifest: Manifest,
        grid: Grid,
        lease: Lease | None = None,
        verified: set[File] | None = None,
    ) -> None:
        self.root = root
        self.manifest = manifest
        self.grid = grid
        self.verified = set() if verified is None else verified
        self.lease = lease

    def with_manifest(self, manifest: Manifest) -> Snapshot:
        """Another state of the same folder, for its writer, who needs no lease."""
        return Snapshot(self.root, manifest, self.grid, verified=self.verified)

    @property
    def version(self) -> str:
        return self.manifest.version

    @property
    def tables(self) -> Mapping[str, TableInfo]:
        """Every table and view, published ones too."""
        return self.manifest.tables

    @property
    def published(self) -> Mapping[str, Published]:
        return self.manifest.published

    @property
    def names(self) -> list[str]:
        """Every table, view and published macro."""
        return list({**self.tables, **self.published})

    @cached_property
    def sources(self) -> SourceNames:
        def parts(name: str) -> tuple[tuple[str, ...], ...]:
            return tuple(file.part for file in self.tables[name].files)

        atlases, topics, terms = (
            tuple(part[0] for part in parts(name)) for name in ("regions", "topics", "term_weights")
        )
        ontologies = {source.name: None for source in self.manifest.sources if source.kind == "ontology"}
        loads = ((source.name, source.options) for source in self.manifest.sources if source.kind == "atlas")
        partial = tuple(
            name for part in (parts(UNSCORED) if UNSCORED in self.tables else ()) for name in part
        )
        return SourceNames(
            atlases, parts("network_regions"), topics, terms, anatomies(loads), tuple(ontologies), partial
        )

    @cached_property
    def cache(self) -> Cache:
        return Cache(self.root, cache_key(self.manifest))

    def paths(self, name: str) -> list[Path]:
        """The Parquet files of a table; none if it is empty or live."""
        if self.root is None:
            return [default_voxels_file()] if name == "voxels" else []
        return [self.root / file.path for file in self.tables[name].files]

    def fingerprint(self, names: Iterable[str]) -> str:
        """Text that changes when the content of one of these tables does, or when one is dropped."""

        def content(name: str) -> object:
            table, published = self.tables.get(name), self.published.get(name)
            stored = table and ([file.sha256 for file in table.files], table.probability, table.choice)
            return name, stored, published and published.query

        contents = [content(name) for name in views.in_order_of_use(self.manifest, sorted(names))]
        return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]

    def is_stale(self, name: str) -> bool:
        """Whether a stored result is older than the data that it was made from."""
        published = self.published[name]
        return published.query is None and published.data_version != self.fingerprint(published.uses)

    def definition(self, name: str) -> str:
        """The statement that creates a table's view, or a live object."""
        published = self.published.get(name)
        if published and published.query:
            return views.live_object(published)
        return views.table_view(self.tables[name], self.paths(name))

    def attach(self, connection: DuckDBPyConnection, names: Iterable[str] | None = None) -> None:
        """Create or replace these views and macros (by default, all), and whatever they read or call.

        This is the way to read a stored table, as it verifies the files first.
        """
        for name in views.in_order_of_use(self.manifest, self.names if names is None else names):
            for file in self.tables[name].files if name in self.tables else ():
                assert self.root
                require_whole(self.root, file, self.verified)
            if name in self.published and (query := self.published[name].query):
                create_functions(connection, called_in(query))
            # A folder may come from anyone, and opening it must run nothing but the definition.
            statement, *others = connection.extract_statements(self.definition(name))
            if others:
                raise Error(f"the definition of {name!r} is more than one SQL statement", file=str(self.root))
            connection.execute(statement)

    def comment(self, connection: DuckDBPyConnection) -> None:
        """Give everything its description, in a connection to which everything is attached."""
        connection.execute(";".join(views.comments(self.manifest)))
