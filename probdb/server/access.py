"""Who may ask: the checks of Host, Origin, token and size that come before any route."""

import secrets
import socket
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import probdb
from probdb.api.wire import VERSION_HEADER, address_of, is_loopback
from probdb.server.options import Options
from probdb.server.responses import failure

_HEADERS = {
    VERSION_HEADER: probdb.__version__,
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class Access:
    """The page's files and the description of the API are public; all of the database is under /api."""

    def __init__(self, app: ASGIApp, options: Options) -> None:
        self._app, self._options = app, options
        self._is_public = not is_loopback(options.host)
        self._allowed = {name.lower() for name in options.allowed_hosts}
        own = {options.host, socket.gethostname()} if self._is_public else set()
        self._names = self._allowed | {name.lower() for name in own}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        is_api = scope["path"].startswith("/api/")
        uploads = {"/api/tables": self._options.table_bytes, "/api/files": self._options.file_bytes}
        most_bytes = uploads.get(scope["path"], self._options.request_bytes)
        received = 0

        async def receive_bounded() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > most_bytes:
                raise HTTPException(413, f"the request is larger than the limit of {most_bytes / 1e6:g} MB")
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                headers.setdefault("Cache-Control", "no-store" if is_api else "no-cache")
            await send(message)

        app = self._refusal(Request(scope), needs_token=is_api) or self._app
        return await app(scope, receive_bounded, send_with_headers)

    def _refusal(self, request: Request, *, needs_token: bool) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_own(_host_name(f"//{host}")):
            hint = "Start it with --allow-host NAME to reach it by another name."
            return _refused(403, "the server does not answer to this host name", hint)
        is_same = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        if origin is not None and not is_same and _host_name(origin) not in self._allowed:
            return _refused(403, "the request comes from a page of another site", None)
        if needs_token and not secrets.compare_digest(_token(request).encode(), self._options.token.encode()):
            hint = "Use the address that `probdb serve` printed, with its ?token=..."
            return _refused(401, "the token is missing or wrong", hint)
        return None

    def _is_own(self, name: str) -> bool:
        """Only a name can be made to point here by another site; an address can't."""
        return is_loopback(name) or name in self._names or (self._is_public and address_of(name) is not None)


def _refused(status: int, message: str, hint: str | None) -> Response:
    return failure({"kind": "access", "message": message, "hint": hint}, status=status)


def _token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else request.query_params.get("token", "")


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
