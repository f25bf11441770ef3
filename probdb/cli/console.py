"""`probdb sql`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probdb.cli import options
from probdb.cli.inputs import open_for_one_question, read_program
from probdb.cli.output import deliver
from probdb.errors import Error, warn
from probdb.render.files import check_output

if TYPE_CHECKING:
    from probdb.results.result import Result


@click.command()
@options.db
@click.argument("query", required=False, help="SQL or Datalog. Without it, standard input or the console.")
@options.output
@options.params()
@options.value
@options.plot
def sql(db: str, query: str | None, output: Path | None, params: dict[str, Any], **picture: Any) -> None:
    """Run SQL, which may hold FROM datalog('...'), or open the console."""
    from probdb.api.database import Database, connect
    from probdb.console.entries import ends_with_a_change, is_datalog, program_of

    check_output(output, **picture)
    if query is None and sys.stdin.isatty():
        if output is not None:
            raise click.BadParameter("it needs a query; in the console, use .save FILE", param_hint="-o")
        from probdb.console.loop import Console

        with connect(db) as database:
            if not isinstance(database, Database):
                raise Error("the console needs a folder", hint="Give one query, or open the server's page.")
            Console(database, params, _show).run()
        return
    text = read_program("-")[0] if query is None or query == "-" else query
    text = text.removeprefix("\ufeff")
    with open_for_one_question(db) as database:
        result = database.query(program_of(text), params) if is_datalog(text) else database.sql(text, params)
        if output is None:
            _show(result)
        else:
            deliver(result, output, **picture)
    if ends_with_a_change(text):
        warn("what SQL creates or changes is not stored; `probdb load` and `probdb publish` store tables")


def _show(result: "Result") -> None:
    if result.columns == ["explain_key", "explain_value"]:  # a drawing, which a table would break
        print(*result.to_arrow()["explain_value"].to_pylist(), sep="\n")
    else:
        deliver(result, None)
