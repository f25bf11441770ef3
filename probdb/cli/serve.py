"""`probdb serve`."""

from contextlib import suppress
from typing import Any

import click

from probdb.cli import options


@click.command()
@options.folder("The database's folder, or :memory:.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", default=8642, help="0 is any free port.")
@click.option(
    "--token", envvar="PROBDB_TOKEN", show_envvar=True, help="What clients must show. By default, a new one."
)
@click.option(
    "--allow-host",
    "allowed_hosts",
    metavar="NAME",
    multiple=True,
    help="Another host name by which clients come.",
)
@click.option(
    "--workers",
    type=click.IntRange(1),
    metavar="N",
    help="Queries at once. By default, 2 to 8, by cores and memory.",
)
@click.option(
    "--max-waiting",
    "waiting",
    type=click.IntRange(0),
    metavar="N",
    default=64,
    help="Queries that may wait for a worker.",
)
@click.option(
    "--max-seconds",
    "seconds",
    type=click.IntRange(1),
    metavar="N",
    default=300,
    envvar="PROBDB_MAX_SECONDS",
    show_envvar=True,
    help="The time that one query may take.",
)
@click.option(
    "--max-result-mb",
    type=click.IntRange(1),
    metavar="N",
    default=1000,
    help="The size of the largest result.",
)
def serve(db: str, host: str, max_result_mb: int, **setup: Any) -> None:
    """Serve a database over HTTP, with an explorer and a workbench for the browser."""
    from probdb.api.wire import is_loopback
    from probdb.server.launch import Server
    from probdb.server.options import Options

    def announce(address: str) -> None:
        click.echo(f"Serving {db}. Open this address, or give it to probdb.connect. Ctrl-C stops.", err=True)
        click.echo(address)
        if not is_loopback(host):
            click.echo(
                "warning: HTTP is not encrypted. Outside a trusted network, use a TLS proxy.", err=True
            )

    with suppress(KeyboardInterrupt):
        Server(
            db, Options(host, result_bytes=max_result_mb * 10**6, **options.given(**setup)), announce
        ).run()
