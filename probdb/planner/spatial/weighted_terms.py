"""Moves the factors of a term that depend on both the voxel and the study into the weights of spheres."""

from collections.abc import Iterator, Sequence

from probdb.logic.formulas import TRUE, Atom, Formula, Not, Test, ordered, variables_of
from probdb.logic.terms import REAL, Call, Term, Var, cast
from probdb.plan.scalars import ONE, ZERO, may_be_null, product, test
from probdb.planner.context import Context
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin
from probdb.planner.lower.probabilities import is_limited, probability_table
from probdb.planner.spatial.atoms import name_of, near_of
from probdb.planner.spatial.weights import Split, extreme, splits, weighed
from probdb.planner.spheres import InSphere, SphereSet


def weighted_event(context: Context, split: Split, spheres: SphereSet) -> c.Circuit:
    """The split conjunction, with the value of these spheres as a factor. Only a kernel can evaluate it."""
    return c.both(
        [weight_factor(name_of(context, split.near), split.near.point, spheres), *map(c.Leaf, split.others)]
    )


def weight_factor(name: str, point: Sequence[Var], spheres: SphereSet) -> c.Circuit:
    return c.Leaf(Atom(Coin(f"{name}#weight", spheres=spheres), (*point, *spheres.group)))


def with_numbers(context: Context, event: c.Circuit) -> tuple[list[Formula], Term] | None:
    """A product of events as deterministic conjuncts, and its probability as a term of their variables."""
    parts, numbers, plain = list[Formula](), list[Term](), list[c.Circuit]()
    for part in c.factors(event):
        near = near_of(part.formula) if isinstance(part, c.Leaf) else None
        if isinstance(part, c.Leaf) and c.is_sure(part):
            parts.append(part.formula)
        elif near and not near.is_moved:
            numbers.append(value := context.fresh("p", REAL))
            head = (*near.point, *near.spheres.group, value)
            valued = InSphere(near.spheres, head, Atom(near.atom.relation, head))
            context.sphere_names[valued] = name_of(context, near)
            parts.append(Atom(valued, (*near.atom.args, value)))
        elif c.spatial_atoms(part):
            return None
        else:
            plain.append(part)
    if plain:
        variables = ordered(c.both(plain).variables)
        beside = [c.Leaf(p) for p in parts if p.variables <= set(variables) and not c.spatial_atoms(p)]
        rest = c.both([*plain, *beside])
        if not is_limited(context, rest):
            return None
        numbers.append(chance := context.fresh("p", REAL))
        parts.append(Atom(probability_table(context, rest, variables), (*variables, chance)))
    return parts, product(numbers)


def separated(
    context: Context, parts: Sequence[Formula], term: Term, keys: Sequence[Var] = (), op: str = ""
) -> Iterator[tuple[list[c.Circuit], Term]]:
    """The ways to write a term over a conjunction as the value of weighted spheres, times another factor.

    This serves the aggregates other than a sum, for which a value of 0 counts. For a `min` or a `max` by
    `keys`, the spheres of a group may be merged first, which takes one case for each sign of the factor.
    """
    # Regrouping a longer product would change its last bit, and an extreme may be compared for equality.
    pair = term.args if isinstance(term, Call) and (term.function, term.type) == ("*", REAL) else [term]
    for split in splits(context, parts):
        if not split.named.isdisjoint(keys):
            continue
        inside, times = apart(split, factors_of(term) if op == "hazard" else pair)
        spheres = weighed(context, split, inside)
        if spheres is None or (inside is not ONE and op != "hazard" and may_be_null(spheres.weight or ONE)):
            continue
        cases = [(spheres, TRUE)]
        needed = [each for each in spheres.group if each in variables_of([*keys, *split.others])]
        if op in ("min", "max") and len(needed) < len(spheres.group):
            # A negative factor turns the order round.
            opposite, is_negative = "min" if op == "max" else "max", Test(test("<", times, ZERO))
            signs = [(op, TRUE)] if times is ONE else [(op, Not(is_negative)), (opposite, is_negative)]
            merged = [
                (each, sign) for f, sign in signs if (each := extreme(context, split, inside, needed, f))
            ]
            if len(merged) == len(signs) and times.variables <= variables_of(split.others):
                cases = merged
        yield [c.both([weighted_event(context, split, each), c.Leaf(sign)]) for each, sign in cases], times


def apart(split: Split, factors: Sequence[Term]) -> tuple[Term, Term]:
    """The product of the factors that depend on the place within a sphere, and that of the others."""
    inside = product(cast(factor, REAL) for factor in factors if split.varies(factor))
    return inside, product(cast(factor, REAL) for factor in factors if not split.varies(factor))


def factors_of(term: Term) -> list[Term]:
    if isinstance(term, Call) and term.function == "*":
        return [factor for arg in term.args for factor in factors_of(arg)]
    return [] if term is ONE else [term]
