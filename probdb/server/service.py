"""What the routes share: the database, the workers and the clients' tables."""

import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from probdb.server.formats import FORMATS, JSON, Output
from probdb.server.jobs import Job, Task
from probdb.server.options import Options
from probdb.server.pool import Pool
from probdb.server.responses import Answer, failure
from probdb.server.uploads import Uploads
from probdb.store import Store


@dataclass(frozen=True)
class Service:
    store: Store
    options: Options
    folder: Path
    pool: Pool
    uploads: Uploads

    async def answer(
        self, request: Request, task: Task, tables: Iterable[str] = (), output: Output = JSON
    ) -> Response:
        """The request's body must have been read."""

        async def until_gone() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass

        job = Job(task, self.uploads.find(tables), output)
        path = Path(tempfile.mkdtemp(dir=self.folder), f"result{FORMATS[output.format].suffix}")
        try:
            outcome = await self.pool.run(job, path, until_gone)
        except BaseException:
            shutil.rmtree(path.parent, ignore_errors=True)
            raise
        if outcome.error is None:
            return Answer(path, output.format, outcome.warnings, outcome.test)
        shutil.rmtree(path.parent, ignore_errors=True)
        return failure(outcome.error, outcome.warnings)


def service_of(request: Request) -> Service:
    service: Service = request.state.service
    return service
