"""The web application."""

import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

import probdb
from probdb.api import wire
from probdb.errors import Error
from probdb.server import api, messages
from probdb.server.access import Access
from probdb.server.analyses import routes as analyses
from probdb.server.options import Options
from probdb.server.pool import Abandoned, Busy, Pool
from probdb.server.responses import failure
from probdb.server.service import Service
from probdb.store import Store

_STATIC = Path(__file__).with_name("static")
# The editor makes its own style sheet, with images in data: addresses. An ALE's report is in a frame.
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' data:; "
    "connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)


def create_app(store: Store, options: Options) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[dict[str, Service]]:
        with tempfile.TemporaryDirectory(prefix="probdb-server-", ignore_cleanup_errors=True) as scratch:
            folder = Path(scratch)
            pool = Pool(str(store.path or ":memory:"), options, folder)
            try:
                await pool.open()
                yield {"service": Service(store, options, folder, pool)}
            finally:
                await pool.close()

    app = FastAPI(
        title="probdb",
        version=probdb.__version__,
        summary="Probabilistic Datalog and SQL over one database of neuroimaging studies.",
        lifespan=lifespan,
        docs_url=None,  # these pages load their scripts from the internet
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(api.router)
    app.include_router(analyses.router)
    app.add_api_route("/health", health)
    app.add_api_route("/", page, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (Error, RequestValidationError, HTTPException, Abandoned, ClientDisconnect):
        app.add_exception_handler(kind, _explained)
    app.add_middleware(Access, options=options)
    _describe_token(app.openapi())
    return app


async def health() -> messages.Health:
    """Needs no token."""
    return messages.Health()


def page() -> Response:
    nonce = secrets.token_urlsafe()
    text = (_STATIC / "index.html").read_text(encoding="utf-8").replace("{nonce}", nonce)
    headers = {"Content-Security-Policy": _PAGE_POLICY.format(nonce=nonce), "Cache-Control": "no-store"}
    return HTMLResponse(text, headers=headers)


async def _explained(_request: Request, error: Exception) -> Response:
    match error:
        case Busy():
            return failure({**wire.error_fields(error), "kind": "busy"})
        case Error():
            return failure(wire.error_fields(error))
        case RequestValidationError():
            first = error.errors()[0]
            place = ".".join(part for part in first["loc"][1:] if isinstance(part, str)) or first["loc"][0]
            hint = "Send a JSON object, with Content-Type: application/json." if place == "body" else None
            cause = "there is no such option" if first["type"] == "extra_forbidden" else first["msg"]
            return failure({"kind": "input", "message": f"{place}: {cause}", "hint": hint})
        case HTTPException(status_code=status):
            fault = {"kind": "limit" if status == 413 else "input", "message": error.detail}
            response = failure(fault, status=status)
            response.headers.update(error.headers or {})
            return response
    return failure({"kind": "input", "message": "the client closed its connection"})


def _describe_token(description: dict[str, Any]) -> None:
    """Access checks it before any route runs, so FastAPI does not know of it."""
    description["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for path, operations in description["paths"].items():
        for operation in operations.values() if path.startswith("/api/") else ():
            operation["security"] = [{"token": []}]
