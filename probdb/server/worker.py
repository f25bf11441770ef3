"""A worker's process: takes jobs from standard input, one at a time, and writes each answer to a file."""

import gc
import os
import pickle
import sys
import threading
import traceback
import warnings
from contextlib import suppress
from queue import SimpleQueue
from typing import BinaryIO

from probdb.api import wire
from probdb.api.database import Database, open_local
from probdb.errors import Error, LimitError, ProbdbWarning
from probdb.progress import reporting_to
from probdb.results.result import Result
from probdb.server import formats, messages, tasks
from probdb.server.jobs import LENGTH, Job, Outcome, Step, framed
from probdb.server.uploads import Image, Table

_MOST_TABLE_SETS = 3


class Connections:
    """A connection for each set of clients' tables, so that no query is ever near another's."""

    def __init__(self, database: str) -> None:
        self._plain = open_local(database)
        self._recent: dict[tuple[Table | Image, ...], Database] = {}

    def having(self, tables: tuple[Table | Image, ...]) -> Database:
        if not tables:
            return self._plain
        db = self._recent.pop(tables) if tables in self._recent else self._open(tables)
        self._recent[tables] = db
        if len(self._recent) > _MOST_TABLE_SETS:
            self._recent.pop(next(iter(self._recent))).close()
        return db

    def _open(self, tables: tuple[Table | Image, ...]) -> Database:
        db = Database(self._plain.store, resident=True)
        try:
            with warnings.catch_warnings(action="ignore"):  # they were given when the table came
                for table in tables:
                    table.add_to(db)
        except BaseException:
            db.close()
            raise
        return db


def main(database: str, most_bytes: int) -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints is no reply
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_listen, args=(sys.stdin.buffer, requests), daemon=True).start()
    connections = Connections(database)
    _warm_up(connections.having(()))

    def send(reply: Outcome | Step) -> None:
        replies.write(framed(reply))
        replies.flush()

    send(Outcome([]))
    with reporting_to(lambda *step: send(Step(*step))):
        while True:
            send(_outcome(connections, pickle.loads(requests.get()), most_bytes))


def _listen(source: BinaryIO, requests: SimpleQueue[bytes]) -> None:
    try:
        while header := source.read(LENGTH.size):
            requests.put(source.read(*LENGTH.unpack(header)))
    finally:
        os._exit(0)  # the server has gone, even if a query is under way


def _warm_up(db: Database) -> None:
    """Pay for the imports and the parser's tables before the first client does."""
    with suppress(Error):
        db.query("0.5 :: ans(1)")
        tasks.sql(messages.Sql(sql="SELECT abs(1)"), db)
    gc.freeze()


def _outcome(connections: Connections, job: Job, most_bytes: int) -> Outcome:
    fault = test = None
    path = job.path
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", ProbdbWarning)
        try:
            answer = job.task(connections.having(job.tables))
            given = [str(warning.message) for warning in caught]
            if isinstance(answer, Result):
                _require_at_most(most_bytes, answer.to_arrow().nbytes)
                if job.keep:
                    formats.keep(answer, job.keep)
                formats.write(answer, job.output, given, path)
                test = answer.provenance.get("test")
            else:
                path.write_bytes(
                    formats.encoded({**answer, "warnings": [*answer.get("warnings", []), *given]})
                )
            _require_at_most(most_bytes, path.stat().st_size)
        except Error as error:
            if error.file == str(path):
                error.file = None
            fault = wire.error_fields(error)
        except MemoryError:
            fault = wire.error_fields(LimitError("the query needs more memory than it may use"))
        except Exception:
            traceback.print_exc()
            fault = {"kind": "server", "message": "probdb has failed", "hint": "The server's log says where."}
    return Outcome([str(warning.message) for warning in caught], fault, test)


def _require_at_most(most_bytes: int, size: int) -> None:
    if size > most_bytes:
        raise LimitError(
            f"the result has {size / 1e6:,.1f} MB, but this server sends at most {most_bytes / 1e6:,g} MB",
            hint="Ask for fewer rows or columns, or start the server with a larger --max-result-mb.",
        )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
