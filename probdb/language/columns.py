"""The names of a relation's columns, taken from its heads."""

from collections.abc import Iterable, Sequence

from probdb.language.clauses import label
from probdb.language.parsing.syntax import Call, Name, Node, Parameter
from probdb.language.words import MEASURES


def column_names(heads: Sequence[Call], probabilistic: bool) -> tuple[str, ...]:
    """The first head to put a variable in a column names it."""
    columns = list(zip(*(head.args for head in heads), strict=True))
    wanted = [_name(args, number) for number, args in enumerate(columns, 1)]
    # Other tools find PROB and the evidence columns by name, so a variable gives way to them.
    measures = [index for index, args in enumerate(columns) if any(map(_is_measure, args))]
    return distinct_names(wanted, probabilistic, measures)


def distinct_names(wanted: Sequence[str], probabilistic: bool, first: Sequence[int] = ()) -> tuple[str, ...]:
    """Add suffixes until no two names differ only by letter case. The columns in `first` choose first."""
    taken = {"prob"} if probabilistic else set()
    reserved = {name.casefold() for name in wanted}
    numbers: dict[str, int] = {}
    names = list(wanted)
    for index in dict.fromkeys([*first, *range(len(wanted))]):
        name = wanted[index]
        key = stem = name.casefold()
        while key in taken or (key != stem and key in reserved):
            numbers[stem] = numbers.get(stem, 1) + 1
            names[index] = f"{name}_{numbers[stem]}"
            key = names[index].casefold()
        taken.add(key)
    return tuple(names)


def clear_names(heads: Sequence[Call]) -> tuple[str | None, ...]:
    """For each column, the name by which a body may pick it: one on which all heads that give one agree."""
    columns = zip(*(head.args for head in heads), strict=True)
    spellings = [set(_variables(args)) for args in columns]
    names = [next(iter(spelled)) if len(spelled) == 1 else None for spelled in spellings]
    return tuple(name if names.count(name) == 1 else None for name in names)


def _is_measure(arg: Node) -> bool:
    return isinstance(arg, Name) and arg.name in MEASURES


def _variables(args: Iterable[Node]) -> list[str]:
    names = [label(arg.name) for arg in args if isinstance(arg, Name)]
    return [MEASURES[name][0] if name in MEASURES else name for name in names]


def _name(args: Sequence[Node], number: int) -> str:
    if names := _variables(args):
        return names[0]
    for arg in args:
        match arg:
            case Call(function, (Name(variable),)):
                return f"{function.lower()}_{variable}"
            case Call(function):
                return function.lower()
            case Parameter(name):
                return name
    return f"column_{number}"
