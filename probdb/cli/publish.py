"""`probdb publish`, `published`, `refresh` and `drop`."""

import sys
from typing import TYPE_CHECKING, Any

import click

from probdb.cli import options
from probdb.cli.inputs import read_program

if TYPE_CHECKING:
    from probdb.api.database import Database


@click.command()
@options.folder()
@options.program
@click.option("--as", "name", metavar="NAME", required=True, help="The name that clients read it by.")
@click.option("--live", is_flag=True, help="Store the SQL plan: a view, or with parameters a table macro.")
@click.option("--replace", is_flag=True, help="Replace what is published as NAME.")
@options.all_options
@options.params("The value of $NAME; with --live, its default.")
@click.option("--description", help="What clients show beside it; by default, the opening comment.")
def publish(db: str, program: str, **publication: Any) -> None:
    """Keep a program's result, or its plan, in the database for any DuckDB client."""
    text, file = read_program(program)
    with _connect(db) as database:
        listing = database.publish(text, file=file, **publication)
    print(f"Published {listing}.", file=sys.stderr)


@click.command()
@options.folder()
@click.argument("name", required=False, help="Print this one's program.")
def published(db: str, name: str | None) -> None:
    """List what is published, and say what is stale."""
    from probdb.publishing.objects import listing

    with _connect(db) as database:
        if name is not None:
            one = listing(database.store.snapshot(), name)
            print(f"{one}; published {one.created}", file=sys.stderr)
            print(one.program.rstrip())
        elif listings := database.published():
            print(*listings, sep="\n")
        else:
            print("Nothing is published.", file=sys.stderr)


@click.command()
@options.folder()
@click.argument("names", metavar="[NAME]...", nargs=-1, help="By default, all that are stale.")
def refresh(db: str, names: tuple[str, ...]) -> None:
    """Publish again, from the recorded programs and the present data."""
    from probdb.publishing.edges import lacks_default_edges

    with _connect(db) as database:
        lacked_edges = lacks_default_edges(database.store.snapshot())
        lines = [f"Refreshed {listing}." for listing in database.refresh(*names)]
        if lacked_edges and not lacks_default_edges(database.store.snapshot()):
            lines.insert(0, "Added the index that makes maps in SQL fast.")
    print("\n".join(lines) or "Nothing is stale.", file=sys.stderr)


@click.command()
@options.folder()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, help="What to remove.")
def drop(db: str, names: tuple[str, ...]) -> None:
    """Remove published objects, tables, atlases, ontologies, vocabularies or topic models."""
    with _connect(db) as database:
        database.drop(*names)
    print(f"Dropped {', '.join(names)}. `probdb vacuum` frees the space.", file=sys.stderr)


def _connect(db: str) -> "Database":
    from probdb.api.database import Database
    from probdb.store import Store

    return Database(Store.open(db))  # :memory: is no database to publish in
