"""What the routes share: the database, the workers, and what the server keeps for its clients."""

import shutil
import tempfile
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from probdb.api.wire import JOB_HEADER, RESULT_HEADER
from probdb.server.formats import FORMATS, JSON, Output
from probdb.server.jobs import Job, Step, Task
from probdb.server.options import Options
from probdb.server.pool import Pool
from probdb.server.responses import Answer, failure
from probdb.server.shelf import Shelf
from probdb.server.uploads import Image, Table
from probdb.store import Store


class Service:
    """`steps` has the progress of each running job that its client has named."""

    def __init__(self, store: Store, options: Options, folder: Path, pool: Pool) -> None:
        self.store, self.options, self.pool, self._folder = store, options, pool, folder
        self.tables = Shelf(folder, options.kept_table_bytes, "table", "Send it again: POST /api/tables.")
        self.files = Shelf(folder, options.kept_file_bytes, "file", "Send it again.")
        self.results = Shelf(folder, options.kept_result_bytes, "result", "Ask the question again.")
        self.steps: dict[str, Step] = {}

    async def answer(
        self, request: Request, task: Task, tables: Iterable[str] = (), output: Output = JSON
    ) -> Response:
        """The request's body must have been read."""
        name = request.headers.get(JOB_HEADER, "")

        async def until_gone() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass

        def note(step: Step) -> None:
            self.steps[name] = step

        own_tables = tuple(
            Image(self.files.find(key)) if key in self.files else Table(self.tables.find(key))
            for key in tables
        )
        path = Path(tempfile.mkdtemp(dir=self._folder), f"result{FORMATS[output.format].suffix}")
        try:
            with self.results.adding() if output.keep else nullcontext() as keep:
                outcome = await self.pool.run(Job(task, path, own_tables, output, keep), until_gone, note)
        except BaseException:
            shutil.rmtree(path.parent, ignore_errors=True)
            raise
        finally:
            self.steps.pop(name, None)
        if outcome.error is not None:
            shutil.rmtree(path.parent, ignore_errors=True)
            return failure(outcome.error, outcome.warnings)
        response = Answer(path, output.format, outcome.warnings, outcome.test)
        if keep:
            response.headers[RESULT_HEADER] = keep.name
        return response

    async def keep(
        self, request: Request, shelf: Shelf, task: Callable[[Path, Any], Any], upload: str | None = None
    ) -> Response:
        """Run `task(entry, db)` on a new entry of a shelf, which is kept only if the task succeeds.

        `upload` names a file in the entry, which first gets the request's body.
        """
        with shelf.adding() as entry:
            if upload:
                with (entry / upload).open("wb") as file:
                    async for chunk in request.stream():
                        file.write(chunk)
            response = await self.answer(request, partial(task, entry))
        if response.status_code != 200:
            shelf.forget(entry.name)
        return response


def service_of(request: Request) -> Service:
    service: Service = request.state.service
    return service
