"""`probdb init` and `probdb load`."""

from pathlib import Path
from typing import Any

import click

from probdb.cli import options
from probdb.cli.inputs import open_store
from probdb.cli.options import PATH

_OPTIONS_OF = {
    "corpus": {"space", "append", "sheet", "column", "annotations", "replace"},
    "terms": {"topics", "name", "sheet", "replace"},
    "atlas": {"labels", "anatomy", "name", "replace"},
    "ontology": {"name", "sheet", "replace"},
    "image": {"name", "replace"},
    "table": {"name", "probability", "choice", "sheet", "replace"},
}


@click.command()
@options.folder()
@click.option(
    "--mask", type=PATH, metavar="IMAGE", help="Its grid and its non-zero voxels become the database's."
)
def init(db: str, mask: Path | None) -> None:
    """Make an empty database, on the 2 mm MNI grid or on that of a mask."""
    from probdb.loading.overview import describe_grid
    from probdb.loading.report import source_rows
    from probdb.store import Store
    from probdb.voxels.geometry.grid import Grid

    if db == ":memory:":
        raise click.BadParameter(":memory: needs no init, and ends with each command; name a folder")
    grid = Grid.from_image(mask) if mask else Grid.default()
    sources = source_rows("mask", mask.name, [mask], {}, {"voxels": int(grid.mask.sum())}) if mask else []
    snapshot = Store.create(db, grid, *sources).snapshot()
    click.echo(f"Made {db}: {describe_grid(snapshot)}.", err=True)


@click.command()
@options.folder()
@click.argument("kind", type=click.Choice(list(_OPTIONS_OF)), help="What to load.")
@click.argument(
    "sources",
    type=PATH,
    metavar="[SOURCE]...",
    nargs=-1,
    help="A corpus's files or folders; an image; an ontology; a table; for terms, abstracts or nothing.",
)
@click.option("--space", metavar="MNI|TAL", help="corpus: the space, where the source names none.")
@click.option("--append", is_flag=True, help="corpus: add to the present corpus.")
@click.option(
    "--column",
    metavar="ROLE=NAME",
    multiple=True,
    help="corpus: the column for study, contrast, subjects, x, y, z or space.",
)
@click.option("--annotations", type=PATH, metavar="FILE", help="corpus: a sheet with a row for each study.")
@click.option("--topics", type=int, metavar="N", help="terms: also make a model of N topics.")
@click.option("--sheet", help="corpus, terms, ontology, table: the sheet of a workbook.")
@click.option("--labels", type=PATH, metavar="FILE", help="atlas: the regions' names and networks.")
@click.option("--anatomy", is_flag=True, help="atlas: name the places of peaks and clusters by it.")
@click.option("--name", help="Its name; by default the file's stem, and for terms, text.")
@click.option("--probability", metavar="COLUMN", help="table: each row is true with this probability.")
@click.option("--choice", metavar="COLUMN", help="table: at most one row is true, by these weights.")
@click.option("--replace", is_flag=True, help="Take the place of what is loaded.")
def load(db: str, kind: str, sources: tuple[Path, ...], **chosen: Any) -> None:
    """Load a corpus, terms, an atlas, an ontology, an image or a table. A missing database is created."""
    chosen = {name: value for name, value in chosen.items() if value is not False and value not in (None, ())}
    _check_usage(kind, sources, set(chosen))
    store = open_store(db, create=True)
    if kind == "corpus":
        from probdb.data_loaders.sources import parse_columns
        from probdb.loading.corpus import load_corpus

        columns = parse_columns(chosen.pop("column")) if "column" in chosen else None
        report = load_corpus(store, sources, columns=columns, **chosen)
    elif kind == "terms":
        from probdb.loading.terms import load_terms

        report = load_terms(store, *sources, **chosen)
    elif kind == "ontology":
        from probdb.loading.ontology import load_ontology

        report = load_ontology(store, sources[0], **chosen)
    elif kind == "atlas":
        from probdb.loading.atlas import load_atlas

        report = load_atlas(store, sources[0], **chosen)
    elif kind == "image":
        from probdb.loading.image import load_image

        report = load_image(store, sources[0], **chosen)
    else:
        from probdb.loading.table import load_table

        report = load_table(store, sources[0], **chosen)
    click.echo(report)


def _check_usage(kind: str, sources: tuple[Path, ...], chosen: set[str]) -> None:
    if foreign := chosen - _OPTIONS_OF[kind]:
        raise click.BadParameter(f"--{min(foreign)} is no option of `load DB {kind}`")
    for first, second in (("append", "replace"), ("probability", "choice")):
        if {first, second} <= chosen:
            raise click.BadParameter(f"choose one of --{first} and --{second}")
    if kind != "terms" and not sources:
        raise click.UsageError("Missing argument 'SOURCE...'.")
    if kind != "corpus" and len(sources) > 1:
        hint = "; a labels file goes after --labels" if kind == "atlas" else ""
        raise click.BadParameter(f"`load DB {kind}` takes one file{hint}")
