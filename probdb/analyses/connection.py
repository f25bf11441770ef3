"""What a database offers, whether it is a folder or a server. The analyses need nothing else of it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from probdb.render.space import Space
    from probdb.results.result import Result
    from probdb.store import Snapshot


class Connection(Protocol):
    @property
    def space(self) -> Space:
        """The grid and the atlases."""

    def source_names(self) -> Mapping[str, Sequence[str]]:
        """What `.use` can pick, by the name of its setting: atlas, topics, terms and the others.

        Under "partial" are the topic models and vocabularies that do not cover every study.
        """

    def query(self, text: str, params: Mapping[str, Any] | None = None, **options: Any) -> Result:
        """Answer a Datalog program. The options are those of `probdb.question.Options`, and `file`."""

    def explain(
        self, text: str, params: Mapping[str, Any] | None = None, *, sql: bool = False, **options: Any
    ) -> str:
        """How each probability is computed and why; or, with `sql`, a statement for any DuckDB client."""

    def sql(
        self, text: str, params: Mapping[str, Any] | Sequence[Any] | None = None, *, read_only: bool = ...
    ) -> Result:
        """Run SQL, which may hold `FROM datalog('...')`. With `read_only`, it can only query the database."""

    def add_table(
        self,
        name: str,
        data: Any,
        probability: str | None = None,
        choice: str | None = None,
        *,
        columns: Sequence[str] | None = None,
    ) -> None:
        """Make a frame, Arrow data, rows or a file a relation, for this connection only."""

    def info(self) -> str:
        """What the database holds."""

    def close(self) -> None:
        """Results stay usable afterwards."""


def source_names(snapshot: Snapshot) -> dict[str, Sequence[str]]:
    sources = snapshot.sources
    schemes = sorted({scheme for _, scheme in sources.networks})
    return {
        "atlas": sources.atlases,
        "anatomy": sources.anatomies,
        "networks": schemes,
        "topics": sources.topics,
        "terms": sources.terms,
        "ontology": sources.ontologies,
        "partial": sources.partial,
    }


def decodable_together(db: Connection) -> Sequence[str | None]:
    """Values for the `source` of `decode` that test each term and topic on all the studies that it covers."""
    names = db.source_names()
    sources = list(dict.fromkeys([*names["topics"], *names["terms"]]))
    return sources if names["partial"] or not sources else [None]
