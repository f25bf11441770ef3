"""Recognises the part of a plan that reads all loadings of a topic model with a cached matrix."""

from probdb import settings
from probdb.logic.terms import REAL, TEXT, Call, Const, Term
from probdb.plan.nodes import Column, Scan, Select, Source, Table
from probdb.store import Snapshot
from probdb.store.cache import matrix_cells, topic_matrix_names

_BYTES_PER_CELL = 24  # with what it takes to build


def cached_loadings(snapshot: Snapshot, table: Table) -> tuple[str, list[str]] | None:
    """The model and the columns of the keys, if the table is (study, keys, loading) of a cached model."""
    match table:
        case Select((Source(Scan("topic_loadings", columns)),), outputs, (first, second), (), False):
            model, prob = Column(0, columns.index("model"), TEXT), Column(0, columns.index("prob"), REAL)
        case _:
            return None
    read = [columns[output.index] if isinstance(output, Column) else "" for output in outputs]
    if (
        read[:1] != ["study"]
        or read[-1] != "prob"
        or sorted(read[1:-1]) not in (["topic"], ["model", "topic"])
    ):
        return None
    for picks, keeps in ((first, second), (second, first)):
        if keeps == Call("precedes", (Const(0.0, REAL), prob), keeps.type) and (
            name := _value_of(model, picks)
        ):
            return (name, read[1:-1]) if _has_matrix(snapshot, name) else None
    return None


def _has_matrix(snapshot: Snapshot, model: str) -> bool:
    """Whether the cache has the model's matrix, or there is memory to build it when it is read."""
    file = topic_matrix_names(snapshot.manifest).get(model)
    fits = matrix_cells(snapshot.manifest, model) * _BYTES_PER_CELL <= settings.memory()
    return bool(file and (fits or snapshot.cache.find(file)))


def _value_of(column: Column, condition: Term) -> str | None:
    match condition:
        case Call("or", (only,)):
            return _value_of(column, only)
        case Call("==", (compared, Const(str(value)))) if compared == column:
            return value
    return None
