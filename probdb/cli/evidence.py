"""`probdb evidence`."""

import math
from pathlib import Path
from typing import Any

import click

from probdb.cli.options import PATH


@click.command()
@click.argument("source", type=PATH, metavar="MAP", help="An uncorrected map of p, z or ±log10 p.")
@click.option("--output", "-o", type=PATH, metavar="DIR", required=True, help="The folder for the maps.")
@click.option(
    "--from",
    "scale",
    type=click.Choice(["p", "z", "log10p"]),
    help="What the map holds. Without it: what its header says, else p.",
)
@click.option("--two-sided", is_flag=True, help="The test is two-sided, not one-sided like ALE's.")
@click.option("--n", type=float, metavar="N", help="The effective sample size, for a JAB map.")
@click.option("--mask", type=PATH, metavar="IMAGE", help="Leave out the voxels where this image is 0 or NaN.")
@click.option("--replace", is_flag=True, help="Replace the folder's evidence maps.")
def evidence(source: Path, output: Path, two_sided: bool, n: float | None, **conversion: Any) -> None:
    """Turn another tool's p, z or log-p map into maps of evidence."""
    if n is not None and not 1 <= n < math.inf:
        raise click.BadParameter("an effective sample size is finite and at least 1", param_hint="--n")
    import numpy as np

    from probdb.analyses.p_maps.convert import write_evidence_maps
    from probdb.stats.evidence_maps import GRADES

    scale, maps = write_evidence_maps(source, output, two_sided=two_sided, n=n, **conversion)
    sides = "two-sided" if two_sided else "one-sided"
    click.echo(f"Read {source} as {sides} {scale}, and wrote {', '.join(maps)} to {output}.", err=True)
    grades = maps["bfb_grade"][~np.isnan(maps["log10_bfb"])]
    click.echo(f"{'evidence, at most':<17} {'voxels':>11}")
    for word, voxels in zip(GRADES, np.bincount(grades, minlength=len(GRADES)), strict=True):
        click.echo(f"{word:<17} {voxels:>11,}")
