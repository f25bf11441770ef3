"""A distance that is written out as a sum of squares is still a distance."""

import math
from dataclasses import replace
from typing import Any

from probdb.logic.formulas import Equal, Formula, Test, conjoin, conjuncts, substitute, variables_of
from probdb.logic.node import Node, per_node
from probdb.logic.program import Program, Rule
from probdb.logic.terms import BOOL, ORDERINGS, REAL, Call, Const, Term, Var, cast, const
from probdb.planner.context import Context, Declined


def recognise_distances(context: Context, program: Program) -> Program | Declined | None:
    """A sum of three squared differences is read as a distance.

    Before: sqrt((x - a)**2 + (y - b)**2 + (z - c)**2), or (x - a)**2 + (y - b)**2 + (z - c)**2 < 100
    After:  EUCLIDEAN(x, y, z, a, b, c), or EUCLIDEAN(x, y, z, a, b, c) < 10

    Two neighbouring doubles may have one root, so a sum that misses its bound by one rounding may equal it.
    """
    changed = {
        name: replace(relation, rules=tuple(map(_rewritten, relation.rules)))
        for name, relation in program.relations.items()
        if any(_has_squares(part) for rule in relation.rules for part in rule.parts)
    }
    if not changed:
        return None
    if all(relation.rules == program.relations[name].rules for name, relation in changed.items()):
        return Declined("the sum of squares is not under a root, nor compared with a number or a square")
    return replace(program, relations={**program.relations, **changed})


@per_node
def _has_squares(node: Node) -> bool:
    return _distance(node) is not None or any(map(_has_squares, node.children()))


def _rewritten(rule: Rule) -> Rule:
    head, weight = tuple(map(_with_distances, rule.head)), rule.weight and _with_distances(rule.weight)
    rule = replace(rule.with_sides(_with_distances), head=head, weight=weight)
    for part in conjuncts(rule.body):
        if isinstance(part, Equal) and isinstance(part.left, Var) and _distance(part.right):
            rule = _through_name(rule, part, part.left)
    return rule


def _through_name(rule: Rule, definition: Equal, name: Var) -> Rule:
    """After d == a sum of squares, d < 100 bounds a distance too. The name stays only if it is still read."""
    parts = [part for part in conjuncts(rule.body) if part is not definition]
    read: dict[Formula, Formula] = {}
    for part in parts:
        written_out = substitute(part, {name: definition.right})
        if isinstance(part, Test | Equal) and (changed := _with_distances(written_out)) is not written_out:
            read[part] = changed
    if not read:
        return rule
    rule = replace(rule, body=conjoin(read.get(part, part) for part in parts))
    is_read = name in variables_of(rule.parts)
    return replace(rule, body=conjoin([rule.body, definition])) if is_read else rule


def _with_distances(node: Node) -> Any:
    match node:
        case _ if not _has_squares(node):
            return node
        case Call("sqrt", (squares,)) | Call("**", (squares, Const(0.5))) if distance := _distance(squares):
            return distance
        case Call(ordering, sides) if ordering in ORDERINGS and any(map(_distance, sides)):
            left, right = (_distance(side) or _root(side) for side in sides)
            if left and right:
                return Call(ordering, (left, right), BOOL)
    return node.with_children(_with_distances)


def _distance(node: Node) -> Term | None:
    """The distance of which this is the square. EUCLIDEAN adds in the same order."""
    match node:
        case Call("+", (Call("+", (first, second)), third)):
            ends = [_ends(base) for base in map(_base, (first, second, third)) if base and base.type == REAL]
            if len(ends) == 3:
                return Call("euclidean", (*(end[0] for end in ends), *(end[1] for end in ends)), REAL)
    return None


def _root(bound: Term) -> Term | None:
    """The square root of a bound that can't be negative."""
    match bound, _base(bound):
        case Const(int(value) | float(value)), _ if value >= 0:
            return const(math.sqrt(value))
        case _, Const(int(value) | float(value)):
            return const(abs(float(value)))
        case _, Term() as base:
            return Call("abs", (cast(base, REAL),), REAL)
    return None


def _base(square: Term) -> Term | None:
    match square:
        case Call("cast", (inside,)) if square.type == REAL:
            return _base(inside)
        case Call("**" | "pow" | "power", (base, Const(2))):
            return base
        case Call("*", (base, again)) if base is again:
            return base
    return None


def _ends(difference: Term) -> tuple[Term, Term]:
    match difference:
        case Call("-", (one, other)):
            return one, other
        case Call("+", (one, Const(float(shift)))):
            return one, const(-shift)
    return difference, const(0.0)
