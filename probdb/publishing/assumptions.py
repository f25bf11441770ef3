"""What a live plan has built in, and a later commit may make untrue."""

from collections.abc import Iterator

from probdb.sql.quoting import literal
from probdb.store import Published, Snapshot


def assumptions(snapshot: Snapshot, live: Published) -> Iterator[str]:
    """The assumptions, each worded to follow "it is no longer true that"."""
    sources = snapshot.sources
    schemes = [scheme for _, scheme in sources.networks]
    for source in (*sources.atlases, *schemes, *sources.topics, *sources.terms, *sources.ontologies):
        if literal(source) in (live.query or ""):
            yield is_loaded(source)
    for table in (snapshot.tables[name] for name in live.uses if name in snapshot.tables):
        if table.kind in ("user", "published"):
            roles = {table.probability: " probability", table.choice: " choice"}
            columns = (f"{column.name} {column.type}{roles.get(column.name, '')}" for column in table.columns)
            yield f"{table.name} has the columns ({', '.join(columns)})"
    for name in live.provenance.get("prelude", ()):
        if name not in snapshot.tables:
            yield f"no table is named {name}"


def is_loaded(source: str) -> str:
    return f"{source} is loaded"


def staleness(snapshot: Snapshot, published: Published) -> str | None:
    """Why a refresh is due, if one is."""
    return "it is older than its data" if snapshot.is_stale(published.name) else outdated(snapshot, published)


def outdated(snapshot: Snapshot, published: Published) -> str | None:
    """Why a live object needs a new plan, if it does."""
    if failure := published.provenance.get("failure"):
        return f"its program no longer runs: {failure}"
    lost = set(published.provenance.get("assumptions", ())).difference(assumptions(snapshot, published))
    return f"it is no longer true that {min(lost)}" if lost else None
