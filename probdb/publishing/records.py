"""A published object's record, and its question to JSON and back."""

import re
from dataclasses import replace
from typing import Any

from probdb.errors import Error, did_you_mean
from probdb.language import Untyped
from probdb.logic.program import EVIDENCE
from probdb.question import Question
from probdb.store import Published, Snapshot


def published_as(snapshot: Snapshot, name: str) -> Published:
    if name not in snapshot.published:
        raise Error(f"nothing is published as {name!r}", hint=did_you_mean(name, snapshot.published))
    return snapshot.published[name]


def recorded_test(published: Published) -> str | None:
    """The statistical test behind an object, if it has one. Only records of 0.1.0 lack the entry."""
    record = published.provenance
    if "test" in record:
        return str(record["test"]) if record["test"] else None
    program = re.sub(r"[%#].*", "", record.get("program", ""))
    if not (record.get("evidence") or re.search(rf"\b({'|'.join(EVIDENCE).upper()})\b", program)):
        return None
    is_stratified = re.search(r"\.use\s*\([^)]*\bstrata\b", program)
    test = (
        "stratified score test without the correction for skewness"
        if is_stratified
        else "likelihood-ratio test without strata"
    )
    return f"{test}, as probdb 0.1.0 published it; `probdb refresh` with its name applies the present test"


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
