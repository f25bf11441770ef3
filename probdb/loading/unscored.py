"""Recording the studies that a topic model or a vocabulary was never applied to."""

from collections.abc import Mapping, Sequence

from probdb.arrays import arrow
from probdb.data_loaders import corpus
from probdb.data_loaders.wording import counted
from probdb.store.change import Change
from probdb.store.manifest import UNSCORED


def stored_scoring(change: Change) -> dict[str, set[str]]:
    """The studies that each stored topic model and vocabulary was applied to."""
    sources, studies = change.snapshot().sources, stored_studies(change)
    return {name: studies - _studies(change, UNSCORED, name) for name in (*sources.topics, *sources.terms)}


def stored_studies(change: Change) -> set[str]:
    return _studies(change, "studies")


def record_unscored(change: Change, unscored: Mapping[str, Sequence[str]]) -> list[str]:
    """Sets them for these sources, and gives the warnings of the load."""
    warnings = []
    for source, studies in unscored.items():
        change.clear(UNSCORED, (source,))
        if studies:
            rows = arrow.from_rows(corpus.UNSCORED, [(source, study) for study in studies])
            change.put(UNSCORED, rows, (source,))
            warnings.append(
                f"{source} does not cover {counted(len(studies), 'study', 'studies')}, which map and decode "
                "leave out when they use it. A program of your own finds them in the relation Unscored."
            )
    return warnings


def _studies(change: Change, table: str, *part: str) -> set[str]:
    queries = change.stored(table, part)
    return {
        study for query in queries for (study,) in change.connection.sql(f"SELECT study {query}").fetchall()
    }
