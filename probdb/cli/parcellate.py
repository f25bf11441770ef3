"""`probdb parcellate`."""

import re
from pathlib import Path
from typing import Any

import click

from probdb.cli import options
from probdb.cli.options import PATH


def _parts(_context: click.Context, _option: click.Parameter, text: str) -> list[int] | range:
    if span := re.fullmatch(r"\s*(\d{1,6})\s*(?:\.\.|-|–|:)\s*(\d{1,6})\s*", text):
        return range(int(span[1]), int(span[2]) + 1)
    try:
        return [int(count) for count in text.replace(",", " ").split()]
    except ValueError:
        raise click.BadParameter(f"{text!r} is not like 3, 2,4 or 2..6", param_hint="--parts") from None


@click.command()
@options.folder()
@click.option("--region", metavar="NAME", help="The region to divide.")
@click.option("--mask", type=PATH, metavar="IMAGE", help="Divide an image's non-zero voxels instead.")
@click.option("--atlas", metavar="NAME", help="The region's atlas.")
@click.option("--parts", default="2..6", metavar="K", callback=_parts, help="The numbers of parts to try.")
@click.option("--seed", type=int, default=0, help="Fixes the halves of the studies, and k-means.")
@click.option("--output", "-o", type=PATH, metavar="DIR", required=True, help="The result's folder.")
@click.option("--replace", is_flag=True, help="Write over an earlier result in that folder.")
def parcellate(db: str, output: Path, replace: bool, **question: Any) -> None:
    """Divide a region by its voxels' coactivation, and decode the parts."""
    from probdb.analyses.ale.results.folder import check_folder
    from probdb.api.database import open_local
    from probdb.cli.output import deliver

    if (question["region"] is None) == (question["mask"] is None):
        raise click.UsageError("Give exactly one of --region and --mask.")
    check_folder(output, replace)
    with open_local(db) as database:
        result = database.parcellate(**question)
    result.save(output, replace=replace)
    deliver(result.measures, None)
    click.echo(
        f"Any region splits into neighbours. {output / 'report.html'} says what these parts show.", err=True
    )
