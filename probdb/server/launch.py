"""Listens on a port and runs the application."""

import socket
from collections.abc import Callable
from urllib.parse import urlencode

import uvicorn

from probdb.api.wire import check_token
from probdb.errors import Error
from probdb.server.app import create_app
from probdb.server.options import Options
from probdb.settings import Limits
from probdb.store import Store

_LEAST_MEMORY = 500 * 10**6
_KEEP_ALIVE_SECONDS = 75  # longer than clients keep a connection, so that none is closed as it is reused


class Server(uvicorn.Server):
    """`run` serves until `should_exit` is set or a signal comes. `ready` is given the address and token."""

    def __init__(self, database: str, options: Options, ready: Callable[[str], object]) -> None:
        check_token(options.token)
        Limits.from_environment()  # a bad setting is told now, and not to every client
        if options.memory < _LEAST_MEMORY:
            hint = f"Each needs {_LEAST_MEMORY // 10**6} MB. Lower --workers, or raise PROBDB_MEMORY."
            raise Error(f"there is too little memory for {options.workers} workers", hint=hint)
        store = Store.memory() if database == ":memory:" else Store.open(database)
        config = uvicorn.Config(
            create_app(store, options),
            loop="asyncio",  # uvloop can't give a worker a process group
            lifespan="on",
            log_level="warning",
            access_log=False,  # an address may hold the token
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        super().__init__(config)
        self._socket = _listening(options.host, options.port)
        self._options, self._ready = options, ready

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        with self._socket:
            super().run([self._socket])

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        if self.started:
            host = self._options.host
            name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
            port = self._socket.getsockname()[1]
            self._ready(f"http://{name}:{port}/?{urlencode({'token': self._options.token})}")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """A query ends when its client is gone, and nothing is lost by that: none writes."""
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        hint = "Choose another --port or --host. Port 0 is any free one."
        cause = str(error.strerror).partition(" (while")[0]
        raise Error(f"can't listen on {host}, port {port}: {cause}", hint=hint) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a short answer waits 40 ms
    return listener
