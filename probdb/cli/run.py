"""`probdb run` and `probdb explain`."""

from pathlib import Path
from typing import Any

import click

from probdb.cli import options
from probdb.cli.inputs import open_for_one_question, read_program
from probdb.cli.output import deliver
from probdb.render.files import check_output

_PICTURE = (
    "value",
    "kind",
    "title",
    "label",
    "top",
    "threshold",
    "centre",
    "max",
    "slices",
    "x",
    "y",
    "colour",
)


@click.command()
@options.db
@options.program
@options.output
@options.params()
@options.all_options
@options.value
@options.plot
@click.option("--title", help="The picture's heading.")
@click.option("--label", help="The value's name in the picture.")
@click.option("--top", type=int, metavar="N", help="The number of bars in a panel.")
@click.option("--threshold", type=float, help="The least magnitude that is drawn on a brain.")
@click.option("--centre", type=float, help="The value about which a brain's colours diverge.")
@options.brain
@click.option("--x", metavar="COLUMN", help="The horizontal axis of points or lines.")
@click.option("--y", metavar="COLUMN", help="The vertical axis of points or lines.")
@click.option("--colour", metavar="COLUMN", help="What classes a scatter plot's points.")
def run(db: str, program: str, output: Path | None, min_cluster: float | None, **query: Any) -> None:
    """Answer a Datalog program."""
    picture = {name: query.pop(name) for name in _PICTURE}
    check_output(output, **picture)
    text, file = read_program(program)
    with open_for_one_question(db) as database:
        result = database.query(text, file=file, **query)
        deliver(result.without_clusters_below(min_cluster) if min_cluster else result, output, **picture)


@click.command()
@options.db
@options.program
@click.option("--sql", is_flag=True, help="Print only a statement for any DuckDB client.")
@options.query
def explain(db: str, program: str, **query: Any) -> None:
    """Say how each probability is computed, and why."""
    from probdb.api.database import connect

    text, file = read_program(program)
    with connect(db, resident=False) as database:
        print(database.explain(text, file=file, **query))
