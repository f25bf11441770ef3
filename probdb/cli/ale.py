"""`probdb ale`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from probdb.cli import options
from probdb.cli.inputs import read_program
from probdb.cli.options import PATH
from probdb.errors import Error


@contextmanager
def _naming(programs: dict[str, str]) -> Iterator[None]:
    """Give an error in one of the programs, which are passed on as texts, the name of its file."""
    try:
        yield
    except Error as error:
        holders = (name for name, text in programs.items() if error.source_line in text.split("\n"))
        error.file = error.file or next((name for name in holders if name != "-"), None)
        raise


@click.command()
@click.argument("foci", type=PATH, nargs=-1, help="Sleuth files, tables, studysets or folders of them.")
@click.option("--output", "-o", type=PATH, metavar="DIR", required=True, help="The result's folder.")
@click.option(
    "--versus",
    type=PATH,
    metavar="FOCI",
    multiple=True,
    help="A second group, for a contrast and a conjunction. Repeatable.",
)
@click.option("--mask", type=PATH, metavar="IMAGE", help="The voxels to test.  [default: grey matter]")
@click.option(
    "--correction",
    type=click.Choice(["cluster-size", "cluster-mass", "voxel", "fdr"]),
    default="cluster-size",
    help="FWE by cluster size, by cluster mass or by voxel; or FDR.",
)
@click.option("--alpha", metavar="P", default=0.05, help="The corrected level.")
@click.option("--cluster-p", type=float, metavar="P", help="The cluster-forming level.  [default: 0.001]")
@click.option("--permutations", type=int, metavar="N", help="[default: 1000, and 10000 for two groups]")
@click.option("--seed", metavar="N", default=0, help="Fixes the permutations.")
@click.option("--fwhm", type=float, metavar="MM", help="One kernel width for all experiments.")
@click.option("--sample-size", type=int, metavar="N", help="The kernel of N subjects for all experiments.")
@click.option("--union", is_flag=True, help="Take the union of an experiment's foci, not their maximum.")
@click.option("--pool", is_flag=True, help="Join the experiments with the same paper and number of subjects.")
@click.option(
    "--include-all", is_flag=True, help="Keep a studyset's excluded analyses, seeds and deactivations."
)
@click.option("--leave-one-out", is_flag=True, help="Repeat the analysis without each experiment.")
@click.option(
    "--fail-safe",
    type=int,
    metavar="MOST",
    help="Find each cluster's fail-safe N, with up to MOST noise experiments.",
)
@click.option("--atlas", metavar="IMAGE|NAME", help="Name places by this atlas.  [default: the anatomy]")
@click.option("--labels", type=PATH, metavar="FILE", help="The names of the atlas's regions.")
@click.option("--space", metavar="MNI|TAL", help="The space, where the source names none.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option(
    "--column",
    metavar="ROLE=NAME",
    multiple=True,
    help="The column for study, contrast, subjects, x, y, z or space.",
)
@click.option("--database", metavar="DB", help="Take the studies from a database.")
@click.option(
    "--studies", metavar="PROGRAM", help="A Datalog file, or -, that chooses studies.  [default: all]"
)
@click.option("--versus-studies", metavar="PROGRAM", help="Chooses a second group.")
@options.params("A parameter of the programs.")
@click.option("--replace", is_flag=True, help="Write over an earlier result.")
def ale(
    foci: tuple[Path, ...],
    output: Path,
    versus: tuple[Path, ...],
    column: tuple[str, ...],
    studies: str | None,
    versus_studies: str | None,
    params: dict[str, Any],
    replace: bool,
    **method: Any,
) -> None:
    """Run an ALE meta-analysis, and write its maps, tables and report."""
    from probdb.analyses.ale.folder import check_folder

    check_folder(output, replace)
    if studies == versus_studies == "-":
        raise click.BadParameter("standard input holds one program: give the other as a file")

    from probdb.analyses.ale import workflow
    from probdb.data_loaders.sources import parse_columns
    from probdb.render.ale_report import outcome
    from probdb.render.anatomy import NO_ANATOMY

    programs = {name: read_program(name)[0] for name in (studies, versus_studies) if name is not None}
    with _naming(programs):
        result = workflow.ale(
            list(foci) or None,
            versus=list(versus) or None,
            columns=parse_columns(column),
            studies=None if studies is None else programs[studies],
            versus_studies=None if versus_studies is None else programs[versus_studies],
            params=params or None,
            **method,
        )
    result.save(output, replace=replace)
    for analysis in result.groups.values() or [result]:
        for note in analysis.summary["notes"]:
            click.echo(note, err=True)
    if result.anatomy is None:
        click.echo(NO_ANATOMY, err=True)
    click.echo(f"{outcome(result.summary)}\nSee {output / 'report.html'}.", err=True)
