"""Recording the studies that a topic model or a vocabulary does not cover."""

from collections.abc import Mapping, Sequence

from probdb.arrays import arrow
from probdb.data_loaders import corpus
from probdb.data_loaders.wording import counted
from probdb.store.change import Change
from probdb.store.manifest import UNSCORED


def stored_scoring(change: Change) -> dict[str, set[str]]:
    """The studies that each stored topic model and vocabulary covers."""
    sources, studies = change.snapshot().sources, stored_studies(change)
    return {name: studies - _studies(change, UNSCORED, name) for name in (*sources.topics, *sources.terms)}


def stored_studies(change: Change) -> set[str]:
    return _studies(change, "studies")


def record_unscored(change: Change, unscored: Mapping[str, Sequence[str]]) -> list[str]:
    """Sets them for these sources, and gives the warnings of the load."""
    for source, studies in unscored.items():
        change.clear(UNSCORED, (source,))
        if studies:
            rows = arrow.from_rows(corpus.UNSCORED, [(source, study) for study in studies])
            change.put(UNSCORED, rows, (source,))
    gaps = [
        f"{name} does not cover {counted(len(own), 'study', 'studies')}"
        for name, own in unscored.items()
        if own
    ]
    warning = (
        f"{'; '.join(gaps)}. map and decode leave those out, and the relation Unscored lists them. "
        "`probdb load DB terms` makes terms and topics for all studies that have a title or an abstract."
    )
    return [warning] if gaps else []


def _studies(change: Change, table: str, *part: str) -> set[str]:
    queries = change.stored(table, part)
    return {
        study for query in queries for (study,) in change.connection.sql(f"SELECT study {query}").fetchall()
    }
