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
@click.option("--names", nargs=2, metavar="NAME NAME", help="The two groups' names.  [default: their files']")
@click.option("--annotations", type=PATH, metavar="FILE", help="A sheet with a row for each experiment.")
@click.option(
    "--by",
    metavar="COLUMN",
    multiple=True,
    help="Analyse each group of this column, and compare it with the rest. Repeatable.",
)
@click.option(
    "--covariate", metavar="COLUMN", multiple=True, help="Test where activation varies with it. Repeatable."
)
@click.option("--decode", metavar="DB", help="Give each cluster's terms and topics in this literature.")
@click.option("--balanced", is_flag=True, help="A contrast is the mean difference of subsamples of one size.")
@click.option(
    "--strata/--no-strata", default=True, help="A contrast compares experiments of about as many foci."
)
@click.option(
    "--within-main-effects",
    is_flag=True,
    help="Keep of a contrast what lies in the favoured group's clusters.",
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
@click.option(
    "--permutations", type=int, metavar="N", help="[default: 1000; 10000 for contrasts and covariates]"
)
@click.option("--seed", metavar="N", default=0, help="Fixes the permutations.")
@click.option(
    "--null",
    type=click.Choice(["literature", "uniform"]),
    help="Other studies of --database, or scattered foci.  [default: literature, if picked from one]",
)
@click.option(
    "--kernel", type=click.Choice(["gaussian", "sphere"]), default="gaussian", help="A sphere gives MKDA."
)
@click.option("--radius", type=float, metavar="MM", help="The radius of the sphere.  [default: 10]")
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
@click.option("--stability", is_flag=True, help="Map how often each voxel survives in subsamples.")
@click.option("--subsamples", type=int, metavar="N", help="How many, for --stability.  [default: 200]")
@click.option(
    "--subsample-size",
    type=int,
    metavar="N",
    help="For --stability and --balanced.  [default: by the group's size]",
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
@click.option("--database", metavar="DB", help="Take the studies, or the literature of the null, from it.")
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
    from probdb.analyses.ale.results.folder import check_folder

    check_folder(output, replace)
    if studies == versus_studies == "-":
        raise click.BadParameter("standard input holds one program: give the other as a file")

    from probdb.analyses.ale import workflow
    from probdb.data_loaders.sources import parse_columns
    from probdb.render.ale_report import outcome, title
    from probdb.render.anatomy import NO_ANATOMY
    from probdb.render.text import printable

    programs = {name: read_program(name)[0] for name in (studies, versus_studies) if name is not None}
    stems = [Path(name).stem for name in programs if name != "-"]
    if len(set(stems)) == 2:
        method["names"] = method["names"] or stems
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
    summary = result.summary
    for group in (summary["first"], summary["second"]) if "first" in summary else [summary]:
        for note in group["notes"]:
            click.echo(note, err=True)
    if result.anatomy is None:
        click.echo(NO_ANATOMY, err=True)
    click.echo(outcome(summary), err=True)
    for part in result.parts.values():
        click.echo(printable(f"{title(part.summary)}: {outcome(part.summary)}"), err=True)
    click.echo(f"See {output / 'report.html'}.", err=True)
