"""What passes between the server and a worker."""

import pickle
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from probdb.server.formats import JSON, Output
from probdb.server.uploads import Upload

if TYPE_CHECKING:
    from probdb.api.database import Database
    from probdb.results.result import Result

Task = Callable[["Database"], "Result | dict[str, Any]"]

LENGTH = struct.Struct("<Q")


@dataclass(frozen=True)
class Job:
    task: Task
    tables: tuple[Upload, ...] = ()
    output: Output = JSON


@dataclass(frozen=True)
class Outcome:
    """Without an `error` (the fields of a Fault), the answer is in the file that came with the job."""

    warnings: list[str]
    error: dict[str, Any] | None = None
    test: str | None = None  # the statistical test behind the answer


def framed(message: object) -> bytes:
    content = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(content)) + content
