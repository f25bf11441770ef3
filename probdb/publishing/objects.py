"""Publishing, listing, refreshing and dropping."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from probdb.answering.answer import answer
from probdb.engine.session import Session
from probdb.errors import Error
from probdb.language.parsing.syntax_errors import unwritable
from probdb.logic.graphs import post_order
from probdb.publishing.assumptions import is_loaded, staleness
from probdb.publishing.descriptions import described
from probdb.publishing.edges import keep_edges, lacks_default_edges
from probdb.publishing.records import published_as, question_of, recorded_parameters, recorded_test
from probdb.publishing.upkeep import keep_live
from probdb.question import Question
from probdb.store import Published, Snapshot, Store
from probdb.store.change import Change
from probdb.store.names import check_name

_Storing = Callable[[Change, bool], None]  # the work is done before the commit, and this in it


@dataclass(frozen=True)
class Listing:
    """`kind` is table, view or macro. `stale` says why a refresh is due, and is None if none is."""

    name: str
    kind: str
    parameters: tuple[str, ...]
    rows: int | None
    created: str
    stale: str | None
    description: str
    program: str
    test: str | None = None  # the statistical test behind its evidence

    def __str__(self) -> str:
        signature = f"{self.name}({', '.join(self.parameters)})" if self.parameters else self.name
        content = {"view": "a live view", "macro": "a live table macro"}.get(self.kind)
        content = content or f"a stored table of {self.rows:,} row{'s' * (self.rows != 1)}"
        notes = [self.test and f"test: {self.test}", self.stale and f"stale, as {self.stale}"]
        return "; ".join([f"{signature}: {content}", *filter(None, notes)])


def publish(
    store: Store,
    session: Session,
    question: Question,
    name: str,
    *,
    live: bool,
    replace_old: bool,
    description: str | None,
) -> Listing:
    snapshot = session.snapshot
    check_name(name, [*snapshot.names, *session.own_tables])
    if name in session.own_tables:
        raise Error(f"{name!r} is the name of a table of this connection", hint="Choose another name.")
    if name in snapshot.published and not replace_old:  # before the work, though the commit decides
        raise Error(f"{name!r} is already in the database", hint="Add --replace, or choose another name.")
    if problem := unwritable(description or ""):
        raise Error(f"the description holds {problem[1]}", hint="Give it as UTF-8 text.")
    description = _opening_comment(question.text) if description is None else description
    store_it = (_live if live else _stored)(session, question, name, description)
    with store.commit() as change:
        store_it(change, replace_old)
        keep_live(change)
        after = change.snapshot()
    return listing(after, name)


def _live(session: Session, question: Question, name: str, description: str) -> _Storing:
    from probdb.publishing.live import live_object, store_live

    live = replace(live_object(session, question, name), description=description)
    return lambda change, replace_old: store_live(change, live, replace_old=replace_old)


def _stored(session: Session, question: Question, name: str, description: str) -> _Storing:
    from probdb.publishing.ordering import ordered

    result = answer(session, question)
    rows, order = ordered(result.to_arrow())
    keys = (tuple(result.columns),)  # a relation is a set
    uses = tuple(table for table in result.provenance["tables"] if table not in session.own_tables)
    record = {"test": None, **result.provenance, **recorded_parameters(question), "roles": dict(result.roles)}
    published = Published(name, record, uses, session.snapshot.fingerprint(uses), description)

    def store_it(change: Change, replace_old: bool) -> None:
        table = change.publish_result(published, rows, replace_old=replace_old, order=order, keys=keys)
        change.tables[name] = described(table, published)

    return store_it


def listing(snapshot: Snapshot, name: str) -> Listing:
    published = published_as(snapshot, name)
    kind = "table" if published.query is None else "macro" if published.parameters else "view"
    parameters = published.parameters.items()
    required = [key for key, default in parameters if default is None]
    return Listing(
        name,
        kind,
        (*required, *(f"{key} := {default.removesuffix('e0')}" for key, default in parameters if default)),
        snapshot.tables[name].rows if kind == "table" else None,
        published.created,
        staleness(snapshot, published),
        published.description,
        published.provenance.get("program", ""),
        recorded_test(published),
    )


def refresh(store: Store, session: Session, names: Sequence[str]) -> Iterator[Listing]:
    """Publish these again; or all that are stale. Each is a commit, after those that it reads."""
    if lacks_default_edges(session.snapshot):
        with store.commit() as change:
            keep_edges(change)

    def read_by(name: str) -> list[str]:
        return [
            used for used in published_as(session.snapshot, name).uses if used in session.snapshot.published
        ]

    for name in list(post_order(names or list(session.snapshot.published), read_by)):
        session.follow(snapshot := store.snapshot())
        old = published_as(snapshot, name)
        if name in names or (not names and staleness(snapshot, old)):
            question, is_live = question_of(old), old.query is not None
            yield publish(
                store, session, question, name, live=is_live, replace_old=True, description=old.description
            )


def drop(store: Store, names: Sequence[str]) -> None:
    if not names:
        raise Error("name at least one table, atlas or published object to drop")
    with store.commit() as change:
        loaded = change.loaded()
        for name in dict.fromkeys(names):
            if name in change.tables and change.tables[name].kind == "derived":
                raise Error(f"maps in SQL read {name!r}", hint="It goes by itself when nothing needs it.")
            change.drop(name)
        _spare_live_readers(change, loaded)
        keep_edges(change)


def _spare_live_readers(change: Change, loaded_before: dict[str, str]) -> None:
    """A live object's plan has the names of its atlas, vocabulary and the like built in."""
    for source in sorted(loaded_before.keys() - change.loaded().keys()):
        for live in change.published.values():
            if is_loaded(source) in live.provenance.get("assumptions", ()):
                message = f"the live object {live.name!r} reads the {loaded_before[source]} {source!r}"
                raise Error(message, hint="Drop it first.")


def _opening_comment(program: str) -> str:
    lines = takewhile(lambda line: line.startswith(("%", "#")), map(str.strip, program.strip().splitlines()))
    return " ".join(filter(None, (line.lstrip("%# ") for line in lines)))
