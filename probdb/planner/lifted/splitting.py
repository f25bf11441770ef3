"""Rewrites that cut a quantifier's range into parts, so that the parts rest on different coins.

Each returns the formula itself where it does not apply.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

from probdb.logic.formulas import (
    Atom,
    Exists,
    Formula,
    Or,
    conjoin,
    conjuncts,
    disjoin,
    equal,
    exists,
    negate,
    opened,
    with_parts,
)
from probdb.logic.graphs import sharing
from probdb.logic.node import Node
from probdb.logic.terms import Term, Var
from probdb.planner.lifted.coins import Coin, is_random, key_of
from probdb.planner.lifted.conditions import precedes, satisfiable
from probdb.planner.lifted.independence import Facts, guards_in, may_meet, occurrences

Place = tuple[Node, int]
Cases = Callable[[Atom, tuple[Var, ...]], list[Formula]]


def distributed(formula: Formula) -> Formula:
    """`exists(x; A & (B | C))` becomes `exists(x; A & B) | exists(x; A & C)`."""
    if not is_random(formula):
        return formula
    if not isinstance(formula, Exists):
        return with_parts(formula, distributed)
    parts = conjuncts(formula.body)
    for part in parts:
        if isinstance(part, Or) and is_random(part):
            rest = [other for other in parts if other is not part]
            return _union(formula.bound, rest, list(part.parts))
    return formula


def shattered(formula: Formula, facts: Facts) -> Formula:
    """Beside R('a'), `exists(x; R(x))` becomes `R('a') | exists(x; x != 'a' & R(x))`."""
    for one, other in _meetings(formula, facts):
        for place, (fixed, varying) in enumerate(zip(key_of(one), key_of(other), strict=True)):
            if fixed.variables <= formula.variables and not varying.variables <= formula.variables:

                def cases(
                    atom: Atom, bound: tuple[Var, ...], at: int = place, value: Term = fixed
                ) -> list[Formula]:
                    same = equal(atom.args[at], value)
                    return [same, negate(same)] if atom.args[at] in bound else []

                if (split := _split(formula, one.relation, cases, facts)) is not formula:
                    return split
    return formula


def undecided_pair(formula: Formula, facts: Facts) -> tuple[Term, Term] | None:
    """Two known terms, such as head variables, on whose equality it hangs whether two atoms are one coin."""
    for one, other in _meetings(formula, facts):
        for left, right in zip(key_of(one), key_of(other), strict=True):
            if left is not right and left.variables | right.variables <= formula.variables:
                return left, right
    return None


def ranked(formula: Formula, facts: Facts) -> Formula:
    """Where joins tie two columns of a relation together, R(x, y) is split on x < y, x == y and x > y."""
    for relation, first, second in _tied_columns(formula):

        def cases(atom: Atom, bound: tuple[Var, ...], i: int = first, j: int = second) -> list[Formula]:
            left, right = atom.args[i], atom.args[j]
            if left is right or left not in bound or right not in bound:
                return []
            return [precedes(left, right), equal(left, right), precedes(right, left)]

        if (split := _split(formula, relation, cases, facts)) is not formula:
            return split
    return formula


def _meetings(formula: Formula, facts: Facts) -> Iterator[tuple[Atom, Atom]]:
    for one, other in combinations(occurrences(formula), 2):
        if one.atom.relation is other.atom.relation and may_meet(one, other, facts):
            yield one.atom, other.atom
            yield other.atom, one.atom


def _tied_columns(formula: Formula) -> Iterator[tuple[Node, int, int]]:
    joined = [places for part in _quantifiers(formula) for places in _places(part)]
    for group in sharing(joined, lambda places: places):
        places = dict.fromkeys(place for places in group for place in places)
        for (relation, first), (other, second) in combinations(places, 2):
            if relation is other:
                yield relation, first, second


def _quantifiers(formula: Formula) -> Iterator[Exists]:
    if isinstance(formula, Exists):
        yield formula
    for part in filter(is_random, formula.subformulas):
        yield from _quantifiers(part)


def _places(formula: Exists) -> Iterator[list[Place]]:
    """For each variable, the columns that it stands in."""
    atoms = [found.atom for found in occurrences(formula.body) if isinstance(found.atom.relation, Coin)]
    for variable in formula.bound:
        yield [
            (atom.relation, at) for atom in atoms for at, arg in enumerate(key_of(atom)) if arg is variable
        ]


def _split(formula: Formula, relation: Node, cases: Cases, facts: Facts) -> Formula:
    """Split each outermost quantifier on the cases of an atom in it, unless one case is sure already."""
    if not is_random(formula):
        return formula
    if not isinstance(formula, Exists):
        inner = facts + guards_in(formula)
        return with_parts(formula, lambda part: _split(part, relation, cases, inner))
    taken = formula.variables.union(*(fact.variables for fact in facts))
    bound, body = opened(formula, taken)
    for found in occurrences(body):
        if found.atom.relation is relation:
            open_cases = [
                case for case in cases(found.atom, bound) if satisfiable([case, *found.guards, *facts])
            ]
            if len(open_cases) > 1:
                return _union(bound, list(conjuncts(body)), cases(found.atom, bound))
    return formula


def _union(bound: tuple[Var, ...], parts: list[Formula], cases: list[Formula]) -> Formula:
    bodies = (conjoin([*parts, case]) for case in cases)
    sound = (body for body in bodies if satisfiable(part for part in conjuncts(body) if not is_random(part)))
    return disjoin(exists(bound, body) for body in sound)
