"""A long list of facts as columns, with no node for each constant."""

from contextlib import suppress

from probdb.language.parsing.syntax import Constant, FactList, Statement
from probdb.logic.terms import Scalar

_LARGEST = 2**62  # nearer the end of the integers, each number needs a look of its own


def as_list(first: Statement, count: int, leaves: list[str], weights: list[str] | None) -> Statement | None:
    """`leaves` spells the arguments of `count` facts, each fact's followed by ")".

    None unless they are constants that agree in their number and types, and the weights are probabilities.
    """
    arity = len(first.head.args)
    if not arity or len(leaves) != count * (arity + 1) or set(leaves[arity :: arity + 1]) != {")"}:
        return None
    columns = [_column(leaves[place :: arity + 1]) for place in range(arity)]
    chances = list(map(float, weights)) if weights else None
    if not all(columns) or (chances and max(chances) > 1):
        return None
    args = tuple(Constant(column[0], arg.at) for column, arg in zip(columns, first.head.args, strict=True))
    return first._replace(head=first.head._replace(args=args), listed=FactList(columns, chances))


def unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])


def _column(spellings: list[str]) -> list[Scalar]:
    """Empty unless all are constants of one type."""
    starts = {spelling[0] for spelling in spellings}
    if starts <= set("'\""):
        return list(map(unquoted, spellings))
    if starts <= set("-.0123456789"):
        for kind in (int, _real):
            with suppress(ValueError):
                numbers = list(map(kind, spellings))
                return [*numbers] if max(map(abs, numbers)) < _LARGEST else []
    return [spelling == "true" for spelling in spellings] if set(spellings) <= {"true", "false"} else []


def _real(spelling: str) -> float:
    """`-0` is an integer, and so has no sign."""
    return float(spelling) or (0.0 if spelling[1:].isdigit() else float(spelling))
