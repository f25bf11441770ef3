"""A published object's record, and its question to JSON and back."""

from dataclasses import replace
from typing import Any

from probdb.errors import Error, did_you_mean
from probdb.language import Untyped
from probdb.question import Question
from probdb.store import Published, Snapshot


def published_as(snapshot: Snapshot, name: str) -> Published:
    if name not in snapshot.published:
        raise Error(f"nothing is published as {name!r}", hint=did_you_mean(name, snapshot.published))
    return snapshot.published[name]


def recorded_parameters(question: Question) -> dict[str, Any]:
    params = question.params.items()
    return {
        "parameters": {name: _as_json(value) for name, value in params},
        "untyped": [name for name, value in params if isinstance(value, Untyped)],
    }


def question_of(published: Published) -> Question:
    record = published.provenance
    given = record["parameters"].items()
    params = {name: Untyped(value) if name in record.get("untyped", ()) else value for name, value in given}
    return replace(Question.recorded_in(record), params=params, file=f"the program of {published.name}")


def _as_json(value: Any) -> Any:
    plain = value.item() if hasattr(value, "item") else value  # from NumPy
    return plain if isinstance(plain, str | int) else float(plain)
