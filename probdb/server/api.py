"""The routes under /api."""

from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

import probdb
from probdb.server import catalog, examples, messages, tasks
from probdb.server.formats import FORMATS, Output
from probdb.server.service import service_of
from probdb.server.uploads import ROWS_FILE
from probdb.voxels.geometry.grid import Grid, nilearn_template

_CAUSES = {
    400: "A mistake in the request, the program or the SQL",
    401: "The token is missing or wrong",
    403: "The Host or the Origin is not the server's",
    404: "There is no such route",
    410: "The server has forgotten a table, a file or a result",
    413: "The request is too large",
    422: "The query passed a limit of time, memory or size",
    503: "Too many queries are waiting",
}
FAILURES: dict[int | str, Any] = {
    code: {"model": messages.Failure, "description": words} for code, words in _CAUSES.items()
}
BINARY = {"schema": {"type": "string", "format": "binary"}}
ROWS: dict[str, Any] = {
    "response_model": messages.Rows,
    "responses": {200: {"content": {f.media_type: BINARY for name, f in FORMATS.items() if name != "json"}}},
}

UPLOAD = {"requestBody": {"required": True, "content": {"application/octet-stream": BINARY}}}

Sent = Annotated[Output, Query()]

router = APIRouter(prefix="/api", responses=FAILURES)


@router.post("/query", **ROWS)
async def query(request: Request, body: messages.Query, output: Sent) -> Response:
    """Answer a Datalog program."""
    task = partial(tasks.query, body)
    return await service_of(request).answer(request, task, body.tables, output)


@router.post("/sql", **ROWS)
async def sql(request: Request, body: messages.Sql, output: Sent) -> Response:
    """Run SQL that only reads. It may hold `FROM datalog('...')`."""
    task = partial(tasks.sql, body)
    return await service_of(request).answer(request, task, body.tables, output)


@router.post("/explain", response_model=messages.Text)
async def explain(request: Request, body: messages.Explain) -> Response:
    """Say how each probability is computed, or give the plan as SQL."""
    return await service_of(request).answer(request, partial(tasks.explain, body), body.tables)


@router.post("/check", response_model=messages.Checked)
async def check(request: Request, body: messages.Program) -> Response:
    """Find a program's first error, or its warnings, without running it. Parameters may be left out."""
    return await service_of(request).answer(request, partial(tasks.check, body), body.tables)


@router.post("/parameters", response_model=messages.Parameters)
async def parameters(request: Request, body: messages.Draft) -> Response:
    """The parameters of a program or of SQL."""
    return await service_of(request).answer(request, partial(tasks.parameters, body))


@router.get("/results/{id}", **ROWS)
async def kept_result(request: Request, id: str, output: Sent) -> Response:
    """A result that was asked for with keep=true, in any format. Nothing is run again."""
    service = service_of(request)
    return await service.answer(request, partial(tasks.kept_result, service.results.find(id)), output=output)


@router.get("/progress/{job}")
async def progress(request: Request, job: str) -> messages.Progress:
    """How far the request has come that has this name in its header Probdb-Job."""
    step = service_of(request).steps.get(job)
    return messages.Progress(**step._asdict() if step else {})


@router.post("/tables", response_model=messages.Kept, openapi_extra=UPLOAD)
async def add_table(
    request: Request, name: str, probability: str | None = None, choice: str | None = None
) -> Response:
    """Keep a table, sent as an Arrow IPC stream, for the queries that list its id."""
    service, options = service_of(request), {"name": name, "probability": probability, "choice": choice}
    return await service.keep(request, service.tables, partial(tasks.check_table, options), ROWS_FILE)


@router.delete("/tables/{id}", status_code=204)
async def forget_table(request: Request, id: str) -> None:
    service_of(request).tables.forget(id)


@router.get("/catalog")
def get_catalog(request: Request) -> messages.Catalog:
    """The tables, the prelude and the grid, at the latest commit."""
    store = service_of(request).store
    return catalog.catalog(store.snapshot(), store.path.name if store.path else ":memory:")


@router.get("/info", response_model=messages.Text)
async def info(request: Request) -> Response:
    """What `probdb info` prints."""
    return await service_of(request).answer(request, tasks.info)


@router.get("/suggestions", response_model=messages.Suggestions)
async def suggestions(request: Request) -> Response:
    """Example queries for this database, and its names of topics, terms, regions and networks."""
    return await service_of(request).answer(request, examples.suggestions)


@router.get("/published")
def list_published(request: Request) -> list[messages.Publication]:
    return catalog.publications(service_of(request).store.snapshot())


@router.get("/published/{name:path}", **ROWS)
async def read_published(request: Request, name: str, output: Sent) -> Response:
    """The rows of a published result."""
    task = partial(tasks.published, name, {})
    return await service_of(request).answer(request, task, output=output)


@router.post("/published/{name:path}", **ROWS)
async def call_published(
    request: Request, name: str, body: messages.MacroArguments, output: Sent
) -> Response:
    """The rows of a live result, for these parameters."""
    task = partial(tasks.published, name, body.params)
    return await service_of(request).answer(request, task, output=output)


@router.get("/functions")
async def list_functions() -> list[messages.Function]:
    """The evidence functions."""
    return catalog.functions()


@router.post("/functions/{name}", response_model=messages.Values)
async def call_function(request: Request, name: str, body: messages.FunctionArguments) -> Response:
    """Apply an evidence function to numbers or lists of numbers."""
    return await service_of(request).answer(request, partial(tasks.function, name, body.arguments))


@router.get("/status")
async def status(request: Request) -> messages.Status:
    service = service_of(request)
    pool, workers = service.pool, service.options.workers
    return messages.Status(
        probdb=probdb.__version__, workers=workers, running=pool.running, waiting=pool.waiting
    )


@router.get("/mask", response_class=Response, responses={200: {"content": {"application/gzip": BINARY}}})
def mask(request: Request) -> Response:
    """The database's mask, as .nii.gz."""
    from probdb.render.nifti import nifti_bytes

    grid = service_of(request).store.snapshot().grid
    return Response(nifti_bytes(grid.image(grid.mask)), media_type="application/gzip")


@router.get("/template", response_class=Response, responses={200: {"content": {"application/gzip": BINARY}}})
def template() -> Response:
    """The MNI152 T1 template at 2 mm, as .nii.gz."""
    return Response(_template(), media_type="application/gzip")


@cache
def _template() -> bytes:
    from probdb.render.nifti import nifti_bytes

    brightness = (255 * nilearn_template("t1")).round().astype("uint8")
    return nifti_bytes(Grid.default().image(brightness))
