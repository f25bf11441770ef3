"""Rewrites the terms of a sum so that all that depends on both voxel and owner is in the weights of balls."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from probdb.logic.formulas import (
    TRUE,
    Atom,
    Formula,
    Not,
    Test,
    conjoin,
    ordered,
    substitute,
    variables_of,
    with_parts,
)
from probdb.logic.node import Node, walk
from probdb.logic.terms import REAL, Call, Term, Var, cast
from probdb.plan.scalars import ONE, ZERO, may_be_null, product, test
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, Factors, is_random
from probdb.planner.lower.lowering import Summand, chances, is_limited
from probdb.planner.spatial.balls import Ball, Near, near_of
from probdb.planner.spatial.fields import (
    Field,
    extreme,
    field_of,
    is_of_owner,
    pooled,
    weighed,
    with_owner_parts,
)
from probdb.planner.spatial.spreads import Spread, fits_kernel, has_one_ball_each

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


class Sum(NamedTuple):
    circuit: c.Circuit
    summed: tuple[Var, ...]


def weight_leaf(point: Sequence[Var], spread: Spread) -> c.Circuit:
    """The value of some balls as a factor. Only the kernels can read it."""
    return c.Leaf(Atom(Coin("weight", spread=spread), (*point, *spread.owners)))


def has_pairs(circuit: c.Circuit) -> bool:
    """Whether some part of it is about a voxel and an owner."""
    atoms = (node for node in walk(circuit, into=lambda node: not isinstance(node, Atom)))
    return any(isinstance(atom, Atom) and is_spread(atom.relation) for atom in atoms)


def is_spread(relation: Node) -> bool:
    return isinstance(relation, Ball) or (isinstance(relation, Coin) and relation.is_spread)


def in_balls(planner: "Planner", circuit: c.Circuit, summed: frozenset[Var]) -> c.Circuit:
    """The same numbers, with balls for the coins over pairs, and for unions over each owner's own coins."""
    match circuit:
        case c.Leaf(formula):
            return c.both([c.Leaf(_factored(formula))])
        case c.Branch(test, then, otherwise, formula):
            test, then, otherwise = (in_balls(planner, part, summed) for part in (test, then, otherwise))
            return c.Branch(test, then, otherwise, _factored(formula))
        case c.Some() if not summed.isdisjoint(circuit.variables):
            return _union_of_balls(planner, circuit) or circuit
        case c.Choose(bound, atom, picked, otherwise):
            return c.Choose(bound, atom, in_balls(planner, picked, summed), otherwise)
        case c.Both(parts):
            return c.both(in_balls(planner, part, summed) for part in parts)
        case c.Either() | c.Complement():
            return circuit.with_children(lambda part: in_balls(planner, part, summed))
    return circuit


def _factored(formula: Formula) -> Formula:
    match formula:
        case Atom(Coin(factors=Factors(head, factors)), args):
            return substitute(factors, dict(zip(head, args, strict=True)))
    return with_parts(formula, _factored) if is_random(formula) else formula


def with_numbers(planner: "Planner", circuit: c.Circuit) -> tuple[list[Formula], Term] | None:
    """A product of events as deterministic conjuncts, and a term of their variables for its probability."""
    parts, numbers, plain = list[Formula](), list[Term](), list[c.Circuit]()
    for part in c.factors(circuit):
        near = near_of(part.formula) if isinstance(part, c.Leaf) else None
        if isinstance(part, c.Leaf) and c.is_sure(part):
            parts.append(part.formula)
        elif near and not near.is_moved:
            numbers.append(value := planner.fresh("p", REAL))
            head = (*near.point, *near.spread.owners, value)
            valued = Ball(near.spread, head, Atom(near.atom.relation, head), valued=True)
            parts.append(Atom(valued, (*near.atom.args, value)))
        elif has_pairs(part):
            return None
        else:
            plain.append(part)
    if plain:
        variables = ordered(c.both(plain).variables)
        beside = [c.Leaf(p) for p in parts if p.variables <= set(variables) and not has_pairs(c.Leaf(p))]
        event = c.both([*plain, *beside])
        if not is_limited(planner, event):
            return None
        numbers.append(chance := planner.fresh("p", REAL))
        parts.append(Atom(chances(planner, event, variables), (*variables, chance)))
    return parts, product(numbers)


def _union_of_balls(planner: "Planner", some: c.Some) -> c.Circuit | None:
    """That a coin comes up at some centre near the voxel, where each centre has its own."""
    found = has_pairs(some) and with_numbers(planner, in_balls(planner, some.inner, frozenset()))
    if not found:
        return None
    parts, chance = found
    for near in filter(None, map(near_of, parts)):
        field = field_of(planner, near, [part for part in parts if part is not near.atom])
        field = field and with_owner_parts(field, [p for p in field.others if is_of_owner(p, near.point)])
        if not (field and variables_of([*near.point, *field.others]) <= some.variables):
            continue
        spread = weighed(planner, field, chance)
        owners = [owner for owner in spread.owners if owner in some.variables] if spread else []
        spread = spread and pooled(planner, spread, owners, "prob_or")
        if spread and fits_kernel(planner, spread):
            return c.both([weight_leaf(near.point, spread), *map(c.Leaf, field.others)])
    return None


def weighted_sums(
    planner: "Planner", circuit: c.Circuit, summed: Sequence[Var], summands: Sequence[Summand]
) -> dict[Sum, dict[Summand, Summand]] | None:
    """For a deterministic body: sums that the kernels can take, and what each summand becomes in its sum."""
    parts = [part.formula for part in c.factors(circuit) if isinstance(part, c.Leaf)]
    if len(parts) < len(c.factors(circuit)) or any(map(is_random, parts)):
        return None
    for near in filter(None, map(near_of, parts)):
        field = field_of(planner, near, [part for part in parts if part is not near.atom])
        if field is None or not field.named.issubset(summed) or not fits_kernel(planner, near.spread):
            continue
        is_weighted = field.names or field.conditions or any(field.varies(s.times) for s in summands)
        is_map = set(near.point).isdisjoint(summed)
        is_per_centre = is_map and variables_of(field.spread.centre).issubset(summed)
        sums = _sums(planner, near, field, summed, summands) if is_weighted or is_per_centre else None
        if sums:
            return sums
    return None


def _sums(
    planner: "Planner", near: Near, field: Field, summed: Sequence[Var], summands: Sequence[Summand]
) -> dict[Sum, dict[Summand, Summand]] | None:
    sums: dict[Sum, dict[Summand, Summand]] = {}
    for summand in summands:
        inside, times = _apart(field, _factors(summand.times))
        spread = weighed(planner, field, inside)
        if spread is None:
            return None
        centre = variables_of(spread.centre)
        is_only_summed = centre <= frozenset(summed) - variables_of([*field.others, times])
        if is_only_summed and has_one_ball_each(planner, spread):
            owners = [each for each in spread.owners if each not in centre]
            spread = pooled(planner, spread, owners, "sum") or spread
        circuit = c.both([weight_leaf(near.point, spread), *map(c.Leaf, field.others)])
        rewritten = Sum(circuit, tuple(variable for variable in summed if variable in circuit.variables))
        sums.setdefault(rewritten, {})[summand] = Summand(1, times)
    return sums


def separated(
    planner: "Planner", parts: Sequence[Formula], term: Term, keys: Sequence[Var] = (), fold: str = ""
) -> Iterator[tuple[list[c.Circuit], Term]]:
    """Ways to write a conjunction and a term as balls, and a factor that their value is multiplied by.

    This is for folds other than a sum, in which a value of 0 counts. For a `min` or a `max` by `keys`,
    an owner's balls may be merged first, which takes a case for each sign of the factor.
    """
    for near in filter(None, map(near_of, parts)):
        field = field_of(planner, near, [part for part in parts if part is not near.atom])
        if field is None or not field.named.isdisjoint(keys):
            continue
        # Splitting a longer product would round it otherwise, and an extreme may be compared for equality.
        pair = term.args if isinstance(term, Call) and (term.function, term.type) == ("*", REAL) else [term]
        inside, times = _apart(field, _factors(term) if fold == "hazard" else pair)
        spread = weighed(planner, field, inside)
        if spread is None or (inside is not ONE and fold != "hazard" and may_be_null(spread.weight or ONE)):
            continue
        cases = [(spread, TRUE)]
        needed = [owner for owner in spread.owners if owner in variables_of([*keys, *field.others])]
        if fold in ("min", "max") and len(needed) < len(spread.owners):
            # A negative factor turns the order round.
            opposite, is_negative = "min" if fold == "max" else "max", Test(test("<", times, ZERO))
            signs = [(fold, TRUE)] if times is ONE else [(fold, Not(is_negative)), (opposite, is_negative)]
            merged = [
                (each, sign) for f, sign in signs if (each := extreme(planner, field, inside, needed, f))
            ]
            cases = (
                merged
                if len(merged) == len(signs) and times.variables <= variables_of(field.others)
                else cases
            )
        beside = conjoin(field.others)
        yield (
            [c.both([weight_leaf(near.point, each), c.Leaf(beside), c.Leaf(sign)]) for each, sign in cases],
            times,
        )


def _apart(field: Field, factors: Sequence[Term]) -> tuple[Term, Term]:
    """The product of the factors that vary with both voxel and owner, and that of the others."""
    inside, outside = (
        product(cast(factor, REAL) for factor in factors if field.varies(factor) == varies)
        for varies in (True, False)
    )
    return inside, outside


def _factors(term: Term) -> list[Term]:
    if isinstance(term, Call) and term.function == "*":
        return [factor for arg in term.args for factor in _factors(arg)]
    return [] if term is ONE else [term]
