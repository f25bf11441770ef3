"""What passes between the server and a worker."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from probdb.server.formats import JSON, Output
from probdb.server.uploads import Image, Table

if TYPE_CHECKING:
    from probdb.api.database import Database
    from probdb.results.result import Result

Task = Callable[["Database"], "Result | dict[str, Any]"]

LENGTH = struct.Struct("<Q")


@dataclass(frozen=True)
class Job:
    """The answer goes to `path`. With `keep`, the whole result also goes into that folder."""

    task: Task
    path: Path
    tables: tuple[Table | Image, ...] = ()
    output: Output = JSON
    keep: Path | None = None


class Step(NamedTuple):
    """How far a job has come. `total` is None where the amount of work is not known."""

    description: str
    done: float
    total: float | None


@dataclass(frozen=True)
class Outcome:
    """Without an `error` (the fields of a Fault), the answer is in the job's file."""

    warnings: list[str]
    error: dict[str, Any] | None = None
    test: str | None = None  # the statistical test behind the answer


def framed(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content
