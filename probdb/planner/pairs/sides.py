"""Divides a flat join into two sides, and the conditions that link them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from probdb.logic.formulas import (
    And,
    Equal,
    Formula,
    Not,
    Or,
    Test,
    atoms_in,
    conjoin,
    conjuncts,
    is_safe,
    keeping,
    ordered,
    variables_of,
)
from probdb.logic.node import per_node, walk
from probdb.logic.terms import ORDERINGS, REAL, Call, Term, Var, cast
from probdb.plan.scalars import may_be_null
from probdb.planner.context import Context, Declined
from probdb.planner.lower.joins import estimated_rows
from probdb.planner.lower.ranking import is_number
from probdb.planner.pairs.readings import determined

FLIPPED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


FEW_PAIRS = Declined("the join has few pairs, or is part of a recursion")


class Comparison(NamedTuple):
    """`other sign own`, where `own` is a term of the left side and `other` one of the right."""

    other: Term
    sign: str
    own: Term


class Sides(NamedTuple):
    left: Formula
    right: Formula
    links: tuple[Formula, ...] = ()  # the conditions that read both

    @property
    def shared(self) -> tuple[Var, ...]:
        return ordered(self.left.variables & self.right.variables)

    def given(self, conditions: Sequence[Formula]) -> "Sides":
        """With each of the conditions on the sides that it reads alone, or else as a link."""
        own = [[each for each in conditions if each.variables <= side.variables] for side in self[:2]]
        links = tuple(each for each in conditions if each not in own[0] and each not in own[1])
        return Sides(conjoin([self.left, *own[0]]), conjoin([self.right, *own[1]]), links)

    def joining(self, side: Formula) -> Formula:
        """The rows of one side that meet some row of the other."""
        others = [self.right if side is self.left else self.left, *self.links]
        if any(map(orderings_in, self.links)):  # `exceeds_extreme` needs both sides inside the quantifier.
            return keeping(conjoin([side, *others]), side.variables)
        return conjoin([side, keeping(conjoin(others), side.variables)])

    def comparisons(self, links: Iterable[Formula]) -> list[Comparison] | None:
        """The shared variables and these links, equalities first. None if a link is no plain comparison."""
        found = [*(Comparison(each, "==", each) for each in self.shared), *map(self._comparison, links)]
        return sorted(filter(None, found), key=lambda each: each.sign != "==") if all(found) else None

    def _comparison(self, link: Formula) -> Comparison | None:
        match link:
            case Equal(one, other):
                sign = "=="
            case Not(Equal(one, other)) if not (may_be_null(one) or may_be_null(other)):
                sign = "!="
            case Test(Call(sign, (one, other))) if sign in FLIPPED:
                pass
            case _:
                return None
        if one.type != other.type:
            one, other = cast(one, REAL), cast(other, REAL)
        for found in (Comparison(one, sign, other), Comparison(other, FLIPPED[sign], one)):
            if found.other.variables <= self.right.variables and found.own.variables <= self.left.variables:
                return found
        return None

    def without_nan(self, comparisons: Iterable[Comparison]) -> "Sides":
        numbers = [each for each in comparisons if each.sign in ORDERINGS and each.own.type == REAL]
        left = conjoin([self.left, *(is_number(each.own) for each in numbers)])
        return Sides(left, conjoin([self.right, *(is_number(each.other) for each in numbers)]), self.links)


def two_sides(
    context: Context, parts: Sequence[Formula], left: frozenset[Var], right: frozenset[Var]
) -> Sides | None:
    """Two sides that give these variables. Each table goes to the side with which it shares more of them."""
    tables = [part for part in parts if is_safe(part)]
    known, sides = [left, right], (list[Formula](), list[Formula]())
    if any(part.variables & (left - right) and part.variables & (right - left) for part in tables):
        return None
    while waiting := [part for part in tables if not any(part in side for side in sides)]:
        leanings = {part: len(part.variables & known[1]) - len(part.variables & known[0]) for part in waiting}
        if not any(leanings.values()):  # It then goes where it adds no rows.
            leanings = {
                waiting[0]: 1 if waiting[0].variables <= determined(context, waiting[:1], known[1]) else -1
            }
        for part in filter(leanings.get, waiting):
            sides[leanings[part] > 0].append(part)
        known = [variables_of(side) for side in sides]
    if not (left <= known[0] and right <= known[1] and variables_of(parts) <= known[0] | known[1]):
        return None
    return Sides(conjoin(sides[0]), conjoin(sides[1])).given(parts)


def ordered_sides(context: Context, parts: Sequence[Formula]) -> Iterator[Sides]:
    """Each way to have two sides that an ordering links."""
    tables = [part for part in parts if is_safe(part)]
    for link in (part for part in parts if not any(part.variables <= each.variables for each in tables)):
        for one, other in orderings_in(link)[:1]:
            for left, right in (one, other), (other, one):
                if sides := two_sides(context, parts, left.variables, right.variables):
                    yield sides


@per_node
def orderings_in(formula: Formula) -> tuple[tuple[Term, ...], ...]:
    """The operands of each ordering that has variables on both sides."""
    if isinstance(formula, Test) and isinstance(call := formula.term, Call) and call.function in ORDERINGS:
        return (call.args,) if all(arg.variables for arg in call.args) else ()
    return tuple(each for part in formula.subformulas for each in orderings_in(part))


def literals(formula: Formula) -> list[Formula]:
    nodes = walk(formula, into=lambda node: isinstance(node, And | Or | Not))
    return [node for node in nodes if isinstance(node, Formula) and not isinstance(node, And | Or | Not)]


def make_many_pairs(context: Context, sides: Sides, least_rows: int) -> bool:
    """Whether both sides are long, and a row of each may meet many of the other. A recursion stays a join."""
    for parts in map(conjuncts, sides[:2]):
        atoms = (atom for atom in atoms_in(*parts, negated=False) if context.is_table(atom.relation))
        if context.unfinished or variables_of(parts) <= determined(context, parts, sides.shared):
            return False
        if not (context.target.eager or any(estimated_rows(context, atom) >= least_rows for atom in atoms)):
            return False
    return True
