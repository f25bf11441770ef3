"""The command line: a thin layer over the Python interface."""

import gc
import os
import sys
import warnings
from contextlib import nullcontext
from importlib import import_module
from typing import Any

import click

from probdb import __version__
from probdb.errors import Error, ProbdbWarning
from probdb.interrupts import interruptible

# In the order of the help. That imports every module, so each command imports what it needs inside itself.
COMMANDS = {
    "demo": "demo.demo",
    "init": "load.init",
    "load": "load.load",
    "fetch": "fetch.fetch",
    "run": "run.run",
    "explain": "run.explain",
    "map": "everyday.map_command",
    "coactivation": "everyday.coactivation",
    "decode": "everyday.decode",
    "parcellate": "parcellate.parcellate",
    "search": "everyday.search",
    "studies": "everyday.studies",
    "sql": "console.sql",
    "publish": "publish.publish",
    "published": "publish.published",
    "refresh": "publish.refresh",
    "drop": "publish.drop",
    "serve": "serve.serve",
    "ale": "ale.ale",
    "evidence": "evidence.evidence",
    "info": "upkeep.info",
    "check": "upkeep.check",
    "vacuum": "upkeep.vacuum",
}
_HANDLE_CTRL_C = ("sql", "serve")  # the console goes on after it, and the server shuts down in order


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, function = COMMANDS[cmd_name].split(".")
        command: click.Command = getattr(import_module(f"probdb.cli.{module}"), function)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["probdb.command"] = args[0] if args else None
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with nullcontext() if ctx.meta["probdb.command"] in _HANDLE_CTRL_C else interruptible():
                return super().invoke(ctx)
        except click.NoSuchCommand as error:
            raise click.NoSuchCommand(error.command_name, possibilities=COMMANDS, ctx=ctx) from None
        except click.UsageError as error:
            if isinstance(error, click.NoSuchOption) and error.option_name[1:].isdigit():
                problem = "Numbers belong to an option, with commas between them, as in --at=-42,-56,-16."
                raise click.UsageError(problem, error.ctx) from None
            if error.message.startswith("Got unexpected extra argument"):
                advice = "A name of several words needs quotes, and an option needs its --name."
                raise click.UsageError(f"{error.message}. {advice}", error.ctx) from None
            raise
        except KeyboardInterrupt:
            ctx.exit(130)  # what a shell reports for Ctrl-C; click's own 1 would mean bad input


application = _LazyGroup(
    "probdb",
    help="Ask logical questions of the neuroimaging literature, and weigh the evidence.",
    context_settings={"show_default": True, "help_option_names": ["-h", "--help"]},
)
click.version_option(__version__, message="probdb %(version)s")(application)


def main() -> None:
    gc.set_threshold(250_000)  # a small query's imports make some 100,000 objects, nearly all to keep
    sys.setswitchinterval(0.0005)  # or each call of DuckDB waits 5 ms for a thread that imports
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # else NumPy's idle threads spin for 0.1 s
    warnings.simplefilter("always", ProbdbWarning)
    warnings.formatwarning = lambda message, *_args, **_kwargs: f"warning: {message}\n"
    try:
        application(prog_name="probdb")
    except (Error, OSError) as error:
        sys.exit(f"error: {error}")
    finally:
        gc.freeze()  # there is no use in collecting garbage on the way out
