"""The routes of the everyday questions, of files and of ALE."""

import mimetypes
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from zipfile import ZipFile

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from starlette.exceptions import HTTPException

from probdb.server import files, messages, tasks
from probdb.server.analyses import ale, everyday, requests
from probdb.server.api import BINARY, FAILURES, ROWS, UPLOAD, Sent
from probdb.server.service import service_of

# A report holds its own styles and pictures, and may do nothing else.
_REPORT_POLICY = (
    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'self'"
)
_ANY_FILE: dict[int | str, Any] = {200: {"content": {"*/*": BINARY}}}

Millimetres = Annotated[float, Query(ge=-1000, le=1000)]

router = APIRouter(prefix="/api", responses=FAILURES)


@router.post("/map", **ROWS)
async def map(request: Request, body: requests.Map, output: Sent) -> Response:
    """The forward and reverse maps of a term, a topic or a concept, with evidence."""
    return await _ask(request, "map", body, output)


@router.post("/coactivation", **ROWS)
async def coactivation(request: Request, body: requests.Coactivation, output: Sent) -> Response:
    """The map of what is reported together with a point or a region."""
    return await _ask(request, "coactivation", body, output)


@router.post("/decode", **ROWS)
async def decode(request: Request, body: requests.Decode, output: Sent) -> Response:
    """The terms and topics that go with a point, a region or an image."""
    service = service_of(request)
    if body.image is None:
        return await _ask(request, "decode", body, output)
    task = partial(everyday.decode_image, service.files.find(body.image), _given(body))
    return await service.answer(request, task, body.tables, output)


@router.post("/search", **ROWS)
async def search(request: Request, body: requests.Search, output: Sent) -> Response:
    """The terms, topics, concepts, regions and networks whose name has the text."""
    return await _ask(request, "search", body, output)


@router.post("/studies", **ROWS)
async def studies(request: Request, body: requests.Studies, output: Sent) -> Response:
    """The studies of a subject; or those behind a row of a program's result, by their share of it."""
    return await service_of(request).answer(request, partial(everyday.studies, body), body.tables, output)


@router.get("/place", response_model=requests.PlaceName)
async def place(request: Request, x: Millimetres, y: Millimetres, z: Millimetres) -> Response:
    """The name of a point, from the database's anatomy or else from its largest atlas."""
    return await service_of(request).answer(request, partial(everyday.place_name, [x, y, z]))


@router.post("/files", response_model=messages.KeptFile, openapi_extra=UPLOAD)
async def add_file(request: Request, name: str) -> Response:
    """Keep a file of foci, a sheet of studies or an image. The suffix of its name tells its format."""
    service = service_of(request)
    task = partial(tasks.check_file, service.options.unpacked_bytes)
    return await service.keep(request, service.files, task, files.plain_name(name))


@router.delete("/files/{id}", status_code=204)
async def forget_file(request: Request, id: str) -> None:
    service_of(request).files.forget(id)


@router.post("/foci", response_model=requests.FociRead)
async def read_foci(request: Request, body: requests.Foci) -> Response:
    """What is read from files of foci and a sheet of studies. No analysis is run."""
    return await service_of(request).answer(request, partial(ale.preview, body, _entries(request, body)))


@router.post("/ale", response_model=requests.Report)
async def run_ale(request: Request, body: requests.Ale) -> Response:
    """Run an ALE meta-analysis, and keep its report and files."""
    service = service_of(request)
    return await service.keep(request, service.results, partial(ale.run, body, _entries(request, body)))


@router.get("/ale/{id}")
async def list_ale_files(request: Request, id: str) -> requests.Report:
    with ZipFile(_archive(request, id)) as archive:
        return requests.Report(id=id, files=archive.namelist())


@router.get("/ale/{id}/{name:path}", response_class=Response, responses=_ANY_FILE)
async def get_ale_file(request: Request, id: str, name: str) -> Response:
    """One of an ALE's files, such as report.html; or all of them, as ale.zip."""
    if name == ale.ARCHIVE:
        return FileResponse(_archive(request, id))
    with ZipFile(_archive(request, id)) as archive:
        if name not in archive.namelist():
            raise HTTPException(404, "the ALE has no such file")
        kind = mimetypes.types_map.get(Path(name).suffix, "application/octet-stream")
        return Response(
            archive.read(name), media_type=kind, headers={"Content-Security-Policy": _REPORT_POLICY}
        )


async def _ask(request: Request, question: str, body: messages.WithTables, output: Sent) -> Response:
    task = partial(everyday.ask, question, _given(body))
    return await service_of(request).answer(request, task, body.tables, output)


def _given(body: messages.WithTables) -> dict[str, Any]:
    return body.model_dump(exclude_none=True, exclude={"tables"})


def _entries(request: Request, body: requests.Foci) -> dict[str, Path]:
    keys = [*body.foci, *body.versus, *([] if body.annotations is None else [body.annotations])]
    return {key: service_of(request).files.find(key) for key in keys}


def _archive(request: Request, key: str) -> Path:
    if not (path := service_of(request).results.find(key) / ale.ARCHIVE).exists():
        raise HTTPException(404, "this result is no ALE")
    return path
