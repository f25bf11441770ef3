"""The arguments and options that several modules' commands share."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

from probdb.question import OPTIONS, PLAN_OPTIONS, option_type

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _NamedPath(click.Path):
    """An empty name, which a shell gives for a variable that is not set, would mean the current folder."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the name is empty", param, ctx)
        return super().convert(value, param, ctx)


PATH = _NamedPath(path_type=Path)


def together(*decorators: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, decorate: decorate(inner), reversed(decorators), command)


def given(**options: Any) -> dict[str, Any]:
    """Without those that were left out, so that the Python interface's defaults hold."""
    return {name: value for name, value in options.items() if value is not None}


def params(text: str = "The value of $NAME.") -> Decorator:
    return click.option("--param", "params", metavar="NAME=VALUE", multiple=True, callback=_parse, help=text)


def _parse(_context: click.Context, _option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for pair in pairs:
        from probdb.language import Untyped

        name, sign, text = pair.partition("=")
        if not sign or (name := name.strip().removeprefix("$")) in values:
            problem = f"{name} is given twice" if sign else f"{pair!r} is not NAME=VALUE"
            raise click.BadParameter(problem, param_hint="--param")
        values[name] = Untyped(text)
    return values


def folder(text: str = "The database's folder.") -> Decorator:
    return click.argument("db", callback=_refuse_an_address, help=text)


def _refuse_an_address(_context: click.Context, _argument: click.Parameter, db: str) -> str:
    if "://" in db:
        raise click.BadParameter("this command needs the database's folder, not an address")
    return db


db = click.argument("db", help="The database's folder, a server's address, or :memory:.")
program = click.argument("program", help="A file of Datalog, or - for standard input.")


def _flag(name: str) -> Decorator:
    option, kind = OPTIONS[name], option_type(name)
    return click.option(
        f"--{name.replace('_', '-')}",
        type=kind,
        is_flag=kind is bool,
        default=option.default,
        metavar=option.metadata["metavar"],
        help=option.metadata["description"],
    )


all_options = together(*map(_flag, OPTIONS))
correction = together(*map(_flag, ("permutations", "correction", "alpha", "seed")))
cluster_p = _flag("cluster_p")
query = together(params(), *map(_flag, PLAN_OPTIONS))

output = click.option(
    "--output",
    "-o",
    type=PATH,
    help="A .csv, .tsv, .parquet, .xlsx, .nii[.gz], .png, .svg, .pdf or .html file.",
)
value = click.option("--value", metavar="COLUMN", help="The column that an image or picture shows.")
plot = click.option(
    "--plot", "kind", metavar="KIND", help="The picture: bars, lines, scatter, slices, glass or surface."
)


def numbers_in(text: str) -> list[float]:
    """Also as papers print them: in brackets, with spaces, or with a true minus sign or a dash."""
    return [float(word) for word in text.translate(str.maketrans("−–,;()[]", "--      ")).split()]


def _heights(_context: click.Context, _option: click.Parameter, text: str | None) -> list[float] | None:
    try:
        return None if text is None else numbers_in(text)
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is no list of numbers, as in -12,4,40", param_hint="--slices"
        ) from None


brain = together(
    click.option("--max", type=float, metavar="VALUE", help="The value at which a brain's colours end."),
    click.option("--slices", metavar="Z,Z,...", callback=_heights, help="The heights of the slices, in mm."),
    click.option(
        "--min-cluster", type=click.FloatRange(0), metavar="MM3", help="Leave out a map's smaller clusters."
    ),
)
