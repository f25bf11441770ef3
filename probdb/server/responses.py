"""Failures as JSON, and answers streamed from the files that workers wrote."""

import asyncio
import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from probdb.server.formats import FORMATS, FormatName

STATUS = {"input": 400, "gone": 410, "limit": 422, "server": 500, "busy": 503}

_CHUNK_BYTES = 1 << 18
_STALL_SECONDS = 60
_HEADER_BYTES = 4000


def failure(fault: Mapping[str, Any], warnings: Iterable[str] = (), status: int | None = None) -> Response:
    status = status or STATUS[fault["kind"]]
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(status)
    content = json.dumps({"error": fault, "warnings": list(warnings)})
    return Response(content, status, headers, "application/json")


class Answer(Response):
    """The file's folder is removed once it has been sent. A slow reader holds no worker."""

    def __init__(self, path: Path, format_name: FormatName, warnings: list[str], test: str | None) -> None:
        self._path = path
        self._size = path.stat().st_size
        headers = {"Content-Length": str(self._size)}
        if format_name != "json":
            headers["Content-Disposition"] = f'attachment; filename="{path.name}"'
        if warnings:
            headers["Probdb-Warnings"] = _as_header(warnings)
        if test:
            headers["Probdb-Test"] = quote(test[: _HEADER_BYTES // 8], safe=" (),;")
        super().__init__(headers=headers, media_type=FORMATS[format_name].media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            with self._path.open("rb", buffering=0) as file:
                # The file is still in the page cache, so a thread would cost more than the read.
                while chunk := file.read(min(_CHUNK_BYTES, self._size)):
                    async with asyncio.timeout(_STALL_SECONDS):
                        await send({"type": "http.response.body", "body": chunk, "more_body": True})
                    await asyncio.sleep(0)
            await send({"type": "http.response.body"})
        except TimeoutError:
            pass  # the server closes a connection whose answer is unfinished
        finally:
            shutil.rmtree(self._path.parent, ignore_errors=True)


def _as_header(warnings: list[str]) -> str:
    """A JSON list, in ASCII, of as many as fit."""
    shown: list[str] = []
    for warning in warnings:
        if len(json.dumps([*shown, warning])) > _HEADER_BYTES:
            break
        shown.append(warning)
    return json.dumps(shown).replace("\x7f", "\\u007f")
