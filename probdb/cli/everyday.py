"""`probdb map`, `decode`, `coactivation`, `search` and `studies`."""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import click

from probdb.cli import options
from probdb.cli.inputs import open_for_one_question, read_program
from probdb.cli.options import PATH, given, together
from probdb.cli.output import deliver, print_notes, print_table
from probdb.render.files import check_output

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.analyses.everyday.recipe import Recipe
    from probdb.results.result import Result

_CLUSTERS_SHOWN, _PEAKS_SHOWN, _FOUND_SHOWN, _WORDS_WIDTH = 10, 15, 40, 70
_NEEDED_BY_MAPS = "probdb.engine.operators.totals", "probdb.results.clusters", "nibabel"


def _point(_context: click.Context, option: click.Parameter, text: str | None) -> list[float] | None:
    if text is None:
        return None
    try:
        x, y, z = options.numbers_in(text)
    except ValueError:
        problem = f"{text!r} is not three numbers, as in -42,-56,-16"
        raise click.BadParameter(problem, param_hint=option.opts[0]) from None
    return [x, y, z]


def _second_set(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
    """Three numbers are a point. Any other text names something."""
    with suppress(ValueError):
        if text and len(point := options.numbers_in(text)) == 3:
            return point
    return text


_source = click.option("--source", metavar="NAME", help="One vocabulary or topic model.")
_program = click.option("--program", is_flag=True, help="Print the Datalog program instead of running it.")
_seed = together(
    click.option("--at", metavar="X,Y,Z", callback=_point, help="The seed: a point in MNI mm."),
    click.option("--region", metavar="NAME", help="The seed: a region or a network."),
    click.option("--mask", type=PATH, metavar="IMAGE", help="The seed: an image's non-zero voxels."),
    click.option("--atlas", metavar="NAME", help="The region's atlas, or the network's scheme."),
)
_test = together(
    click.option(
        "--versus",
        metavar="NAME|X,Y,Z|IMAGE",
        callback=_second_set,
        help="Compare with these studies in place of all others, in both directions.",
    ),
    click.option("--radius", type=float, metavar="MM", help="How far a peak reaches.  [default: 10]"),
    click.option(
        "--min-studies",
        type=int,
        metavar="N",
        help="Leave out what fewer studies report.  [default: 20; 5 with --versus]",
    ),
    click.option("--negative", is_flag=True, help="Show negative associations too."),
    click.option(
        "--no-strata",
        "strata",
        is_flag=True,
        callback=lambda _context, _option, flag: not flag,
        help="Don't stratify the test by peak count.",
    ),
    options.correction,
)
_map = together(
    _test,
    options.cluster_p,
    click.option("--prior", type=float, help="The prior of the posterior column.  [default: 0.5]"),
    options.output,
    options.value,
    options.plot,
    options.brain,
    click.option(
        "--studies",
        "voxel",
        metavar="X,Y,Z",
        callback=_point,
        help="List the studies behind this voxel instead.",
    ),
    _program,
)


@click.command("map")
@options.db
@click.argument("name", metavar="[TERM_OR_TOPIC]", required=False, help="A name, or a topic's number.")
@click.option("--concept", metavar="NAME", help="Map a concept of the ontology instead, with its kinds.")
@_source
@click.option("--threshold", type=float, help="The least weight or loading with which a study counts.")
@_map
def map_command(**arguments: Any) -> None:
    """Map a term, topic or concept: forward and reverse, with evidence and clusters."""
    from probdb.analyses.everyday.questions import map_recipe

    if (arguments["name"] is None) == (arguments["concept"] is None):
        raise click.UsageError("Give exactly one of TERM_OR_TOPIC and --concept.")
    _deliver_map(map_recipe, **arguments)


@click.command()
@options.db
@_seed
@_map
def coactivation(**arguments: Any) -> None:
    """Map what is reported together with a seed."""
    from probdb.analyses.everyday.questions import coactivation_recipe

    _check_seed(arguments)
    _deliver_map(coactivation_recipe, **arguments)


@click.command()
@options.db
@_seed
@click.option(
    "--image", type=PATH, metavar="IMAGE", help="In place of a seed: rank by correlation with a map."
)
@_source
@_test
@options.output
@options.value
@click.option("--studies", "name", metavar="NAME", help="List the studies behind this term or topic instead.")
@_program
def decode(
    db: str, output: Path | None, value: str | None, name: str | None, program: bool, **question: Any
) -> None:
    """Find the terms and topics that go with a point, a region, a mask or a whole image."""
    from probdb.analyses.everyday.questions import answer_decode, decode_recipe

    if question["image"] is not None:
        _decode_image(db, output, value, **question, studies=name, program=program)
        return
    _check_seed(question)
    _check_program(program, output, value, name)
    check_output(output, value)
    with open_for_one_question(db) as database:
        recipe = decode_recipe(database, **given(**question))
        if program:
            print(recipe.printed(), end="")
            return
        result = answer_decode(database, recipe)
        _announce(result.provenance)
        deliver(result if name is None else database.studies(result, {"name": name}), output, value=value)


@click.command()
@options.db
@click.argument("text", help="Part of a name, in any letter case.")
@options.output
@_program
def search(db: str, text: str, output: Path | None, program: bool) -> None:
    """Find terms, topics, regions and networks by name."""
    from probdb.analyses.everyday.questions import search_recipe

    _check_program(program, output)
    check_output(output)
    with open_for_one_question(db) as database:
        if program:
            print(search_recipe(text).printed(), end="")
        elif output or not sys.stdout.isatty():
            deliver(database.search(text), output)
        else:
            _print_found(database.search(text))


@click.command()
@options.db
@options.program
@click.option("--row", metavar="COLUMN=VALUE", multiple=True, help="Names the row; give one for each key.")
@options.output
@options.query
def studies(db: str, program: str, row: tuple[str, ...], output: Path | None, **query: Any) -> None:
    """List the studies behind one row of a program's result, by their share of it."""
    keys = dict(pair.split("=", 1) for pair in row if "=" in pair)
    if len(keys) < len(row):
        raise click.BadParameter("give each column once, as COLUMN=VALUE", param_hint="--row")
    check_output(output)
    text, file = read_program(program)
    with open_for_one_question(db) as database:
        deliver(database.studies(database.query(text, file=file, **query), keys), output)


def _decode_image(db: str, output: Path | None, value: str | None, **question: Any) -> None:
    own = given(**{name: question.pop(name) for name in ("image", "source", "min_studies")})
    question["no_strata"] = not question.pop("strata")
    for name in (
        name for name, given_as in question.items() if given_as is not None and given_as is not False
    ):
        raise click.BadParameter(f"--{name.replace('_', '-')} does not go with it", param_hint="--image")
    check_output(output, value)
    with open_for_one_question(db) as database:
        result = database.decode(**own)
        _announce(result.provenance)
        deliver(result, output, value=value)


def _deliver_map(
    recipe_for: "Callable[..., Recipe]",
    db: str,
    output: Path | None,
    voxel: list[float] | None,
    program: bool,
    **question: Any,
) -> None:
    """A terminal gets the clusters, since the best voxels would all lie in one of them."""
    from probdb.analyses.everyday.questions import answer_map

    picture = {name: question.pop(name) for name in ("value", "kind", "max", "slices")}
    _check_program(program, output, voxel, question["min_cluster"], *picture.values())
    check_output(output, **picture)
    with open_for_one_question(db, *([] if program else _NEEDED_BY_MAPS)) as database:
        recipe = recipe_for(database, **given(**question))
        if program:
            print(recipe.printed(), end="")
            return
        result = answer_map(database, recipe)
        _announce(result.provenance)
        if voxel:
            nearest = result.space.grid().snap(voxel).tolist()
            behind = database.studies(result, dict(zip("xyz", nearest, strict=True)))
            deliver(behind, output, **picture)
            return
        if sys.stdout.isatty():
            _print_clusters(result)
        if output or not sys.stdout.isatty():
            deliver(result, output, **picture)
        else:
            print_notes(result)


def _print_found(result: "Result") -> None:
    """A topic has a hundred words, of which the first say enough."""
    import pyarrow as pa

    rows = result.head(_FOUND_SHOWN)
    words = [shorten(text or "", _WORDS_WIDTH, placeholder=" …") for text in rows["words"].to_pylist()]
    print_table(rows.drop_columns("words").append_column("words", pa.array(words, pa.string())), len(result))


def _print_clusters(result: "Result") -> None:
    """A large cluster spans many places, which only its local peaks tell apart."""
    from probdb.render.anatomy import NO_ANATOMY
    from probdb.results.clusters import highest_peaks

    print_table(_names_first(result.clusters.head(_CLUSTERS_SHOWN)), len(result.clusters))
    if len(result.peaks) > len(result.clusters):
        print("\nThe highest local peaks:")
        print_table(_names_first(highest_peaks(result.peaks.to_arrow(), _PEAKS_SHOWN)), len(result.peaks))
    if not result.space.anatomies():
        print(NO_ANATOMY, file=sys.stderr)


def _names_first(table: "pa.Table") -> "pa.Table":
    """A narrow terminal loses the last columns, and a place's name says more than its counts."""
    names = table.column_names
    first = [*names[: names.index("z_score") + 1], *(name for name in names if name == "region")]
    return table.select([*first, *(name for name in names if name not in first)])


def _check_seed(question: Mapping[str, Any]) -> None:
    if sum(question[name] is not None for name in ("at", "region", "mask")) != 1:
        raise click.BadParameter("give exactly one of --at, --region and --mask")


def _check_program(program: bool, *result_options: object) -> None:
    if program and any(option is not None for option in result_options):
        raise click.BadParameter("it prints the program, and gives no result", param_hint="--program")


def _announce(provenance: Mapping[str, Any]) -> None:
    from probdb.render.text import printable

    if "question" in provenance:
        print(printable(provenance["question"]), file=sys.stderr)
    if "concept_terms" in provenance:
        terms = ", ".join(f"{term} ({studies:,})" for term, studies in provenance["concept_terms"].items())
        print(printable(f"Terms, with their studies: {terms}"), file=sys.stderr)
