"""Puts each quantifier round as little as it can.

Before: exists(s, r; s == v & R(s) & D(s, r) & T(t))
After:  R(v) & T(t) & exists(r; D(v, r))
"""

from collections.abc import Callable, Sequence

from probdb.logic.formulas import (
    Equal,
    Exists,
    Formula,
    Or,
    conjoin,
    conjuncts,
    disjoin,
    equal,
    exists,
    opened,
    substitute,
    with_parts,
)
from probdb.logic.graphs import sharing
from probdb.logic.node import per_node
from probdb.logic.terms import INT, REAL, Call, Term, Var, cast
from probdb.planner.lifted.coins import is_random


@per_node
def simplify(formula: Formula) -> Formula:
    if isinstance(formula, Exists):
        return _scoped(formula.bound, simplify(formula.body))
    return with_parts(formula, simplify)


def flattened(
    bound: Sequence[Var], body: Formula, which: Callable[[Formula], bool] = lambda _: True
) -> tuple[list[Var], list[Formula]]:
    """The variables and conjuncts, with some of the quantifiers among the conjuncts taken into them."""
    variables, parts = list(bound), list[Formula]()
    waiting = list(reversed(conjuncts(body)))
    while waiting:
        part = waiting.pop()
        if isinstance(part, Exists) and which(part):
            more, inner = opened(part, [*variables, *body.variables])
            variables += more
            waiting += reversed(conjuncts(inner))
        else:
            parts.append(part)
    return variables, parts


def _scoped(bound: Sequence[Var], body: Formula) -> Formula:
    if isinstance(body, Or) and is_random(body):
        return disjoin(simplify(exists(bound, part)) for part in body.parts)
    variables, parts = flattened(bound, body, is_random)
    local = frozenset(variables)
    for part in parts:
        if definition := _definition(part, local):
            variable, value = definition
            rest = [substitute(other, {variable: value}) for other in parts if other is not part]
            defined = [equal(value, value)] if isinstance(value, Call) else []
            return simplify(exists(variables, conjoin([*rest, *defined])))
    pieces = _sharing(parts, local)
    if len(pieces) > 1:
        return conjoin(simplify(exists(variables, conjoin(piece))) for piece in pieces)
    if not is_random(body):
        return exists(variables, conjoin(parts))
    plain = local.difference(*(part.variables for part in parts if is_random(part)))
    inner = [variable for variable in variables if variable in plain]
    return exists(variables, conjoin(exists(inner, conjoin(piece)) for piece in _sharing(parts, plain)))


def _sharing(parts: list[Formula], variables: frozenset[Var]) -> list[list[Formula]]:
    return sharing(parts, lambda part: part.variables & variables)


def _definition(part: Formula, local: frozenset[Var]) -> tuple[Var, Term] | None:
    """A quantified variable that an equality lets us do without."""
    if isinstance(part, Equal):
        for variable, value in ((part.left, part.right), (part.right, part.left)):
            if not isinstance(variable, Var) or variable not in local or variable in value.variables:
                continue
            # Where the value is computed from local variables, the equality may be what binds it.
            if isinstance(value, Call) and not local.isdisjoint(value.variables):
                continue
            if value.type == variable.type:
                return variable, value
            if (variable.type, value.type) == (REAL, INT):
                return variable, value if isinstance(value, Var) else cast(value, REAL)
    return None
