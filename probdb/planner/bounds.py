"""Finds a conjunction's bounds on distances, and the conjuncts that give variables their values."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from probdb.logic.formulas import Atom, Equal, Formula, Test, conjoin, gives, is_safe
from probdb.logic.terms import REAL, Call, Const, Term, Var, cast, const
from probdb.plan.distances import is_distance
from probdb.plan.operators import constant_value


class Bound(NamedTuple):
    test: Formula
    definition: Equal | None  # if the test names the distance by a variable
    distance: Call
    radius: Term
    closed: bool


def are_exact(lengths: Iterable[float]) -> bool:
    """Short binary fractions, as of a 2 mm grid, are not rounded on the way to a squared distance."""
    return all(float(256 * length).is_integer() and abs(length) < 2**16 for length in lengths)


def distance_bounds(parts: Sequence[Formula]) -> Iterator[Bound]:
    definitions = {part.left: part for part in parts if isinstance(part, Equal) and is_distance(part.right)}
    for part in parts:
        match part:
            case Test(Call("<" | "<=" as sign, (low, high))) | Test(Call(">" | ">=" as sign, (high, low))):
                definition = definitions.get(low)
                distance = definition.right if definition else low
                if isinstance(distance, Call) and is_distance(distance):
                    yield Bound(part, definition, distance, _computed(cast(high, REAL)), closed="=" in sign)


def binders(
    parts: Sequence[Formula], needed: frozenset[Var], known: Iterable[Var] = ()
) -> list[Formula] | None:
    """Some conjuncts that together give values to the needed variables, and to all their own."""
    chosen: list[Formula] = []
    while True:
        formula = conjoin(chosen)
        given = gives(formula, frozenset(known))
        missing = (needed | formula.variables) - given
        if not missing:
            return chosen
        givers = [
            p for p in parts if isinstance(p, Atom | Equal) and p not in chosen and p.variables & missing
        ]
        if not givers:
            return None
        chosen.append(max(givers, key=lambda part: (len(gives(part, given) & missing), is_safe(part))))


def _computed(radius: Term) -> Term:
    """Work out arithmetic on constants, since the engine looks up its stored spheres by their radius."""
    if not isinstance(radius, Call):
        return radius
    numbers = [arg.value for arg in map(_computed, radius.args) if isinstance(arg, Const)]
    value = constant_value(radius, numbers) if len(numbers) == len(radius.args) else None
    return radius if value is None else const(value)
