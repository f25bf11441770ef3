"""Removes what a union of conjunctive queries says twice, by homomorphisms (Chandra and Merlin, 1977).

Before: exists(x, y, u, v; R(x, y) & R(u, y) & R(u, v)) | exists(x; R(x, x))
After:  exists(u, v; R(u, v))
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from probdb.logic.formulas import (
    TRUE,
    And,
    Atom,
    Exists,
    Formula,
    Not,
    Or,
    conjoin,
    conjuncts,
    disjoin,
    exists,
    gives,
    negate,
    opened,
    substitute,
    with_parts,
)
from probdb.logic.terms import Term, Var
from probdb.planner.lifted.coins import coins_of, is_random
from probdb.planner.lifted.conditions import satisfiable
from probdb.planner.lifted.simplify import flattened

Spend = Callable[[], None]


def minimised(formula: Formula, spend: Spend) -> Formula:
    if not is_random(formula):
        return formula
    formula = with_parts(formula, lambda part: minimised(part, spend))
    match formula:
        case Or(parts):
            return disjoin(_without_redundant(parts, lambda part, other: implies(part, other, spend)))
        case And(parts):
            return conjoin(_without_redundant(parts, lambda part, other: implies(other, part, spend)))
        case Exists():
            return _core(formula, spend)
    return formula


def _without_redundant(
    parts: Sequence[Formula], covered: Callable[[Formula, Formula], bool]
) -> list[Formula]:
    kept = list(parts)
    for part in parts:
        if is_random(part) and any(other is not part and covered(part, other) for other in kept):
            kept.remove(part)
    return kept


def _core(formula: Exists, spend: Spend) -> Formula:
    """Map the query into itself so that it misses an atom, for as long as that can be done."""
    parts = conjuncts(formula.body)
    relations = Counter(part.relation for part in parts if isinstance(part, Atom))
    for spare in filter(is_random, parts):
        if isinstance(spare, Atom) and relations[spare.relation] == 1:
            continue
        rest = [part for part in parts if part is not spare]
        for mapping in _mappings(parts, formula.bound, rest, {}, spend):
            smaller = exists(formula.bound, substitute(formula.body, mapping))
            if isinstance(smaller, Exists) and len(conjuncts(smaller.body)) >= len(parts):
                continue
            return _core(smaller, spend) if isinstance(smaller, Exists) else smaller
    return formula


def implies(premise: Formula, conclusion: Formula, spend: Spend) -> bool:
    """True only if the conclusion holds in every world in which the premise does."""
    if premise is conclusion:
        return True
    if isinstance(premise, Not) and isinstance(conclusion, Not):
        return implies(conclusion.body, premise.body, spend)
    if isinstance(premise, Or):
        return all(implies(part, conclusion, spend) for part in premise.parts)
    if isinstance(conclusion, Or):
        return any(implies(premise, part, spend) for part in conclusion.parts)
    if not coins_of(conclusion) <= coins_of(premise):
        return False
    if isinstance(conclusion, And):
        return all(implies(premise, part, spend) for part in conclusion.parts)
    local, known = flattened(list(conclusion.variables), premise)
    bound, body = (
        opened(conclusion, [*local, *premise.variables])
        if isinstance(conclusion, Exists)
        else ((), conclusion)
    )
    bound_inside, wanted = flattened([*local, *premise.variables, *bound], body)
    unknown = [*bound, *bound_inside[len(local) + len(premise.variables) + len(bound) :]]
    return any(True for _ in _mappings(wanted, unknown, known, {}, spend))


def _mappings(
    wanted: Sequence[Formula],
    unknown: Sequence[Var],
    known: list[Formula],
    found: dict[Var, Term],
    spend: Spend,
) -> Iterator[dict[Var, Term]]:
    """The values of the unknown variables under which each wanted literal follows from the known ones."""
    spend()
    missing = frozenset(unknown).difference(found)
    settled = [literal for literal in wanted if missing.isdisjoint(literal.variables)]
    if not all(_follows(substitute(literal, found), known, spend) for literal in settled):
        return
    left = [literal for literal in wanted if literal not in settled]
    atoms = [
        literal for literal in left if isinstance(literal, Atom) and not missing.isdisjoint(gives(literal))
    ]
    if not left:
        yield found
    elif atoms:
        atom = min(atoms, key=lambda candidate: len(candidate.variables & missing))
        for target in known:
            if isinstance(target, Atom) and target.relation is atom.relation:
                pairs = zip(atom.args, target.args, strict=True)
                more = {arg: value for arg, value in pairs if isinstance(arg, Var) and arg in missing}
                if all(arg.type == value.type for arg, value in more.items()):
                    yield from _mappings(left, unknown, known, found | more, spend)


def _follows(literal: Formula, known: list[Formula], spend: Spend) -> bool:
    if literal is TRUE or literal in known:
        return True
    if isinstance(literal, Not) and any(
        isinstance(one, Not) and implies(one, literal, spend) for one in known
    ):
        return True
    if isinstance(literal, Exists) and any(
        isinstance(one, Exists) and implies(one, literal, spend) for one in known
    ):
        return True
    if isinstance(literal, Atom) or is_random(literal):
        return False
    return not satisfiable([negate(literal), *(one for one in known if not is_random(one))])
