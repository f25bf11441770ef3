"""Turns whatever a conjunction says of a voxel and a sphere together into the sphere's weight.

Before: InSphere(x, y, z, a, b, c, s) & d == EUCLIDEAN(x, y, z, a, b, c) & d > 5, and the term exp(-d)
After:  spheres with the weight if(distance > 5, exp(-distance), NULL)
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from probdb.logic.formulas import (
    And,
    Equal,
    Formula,
    Not,
    Or,
    Test,
    conjoin,
    is_safe,
    ordered,
    substitute,
    variables_of,
)
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Call, Term, Var, cast, null, replace_terms
from probdb.plan.distances import is_distance, sides_of
from probdb.plan.nodes import COUNT, DISTANCE
from probdb.plan.scalars import ONE, may_be_null, may_fail, real, test, when
from probdb.planner.bounds import binders
from probdb.planner.context import Context
from probdb.planner.lifted.coins import is_random
from probdb.planner.spatial.atoms import Near, derived_from, has_one_sphere_each, nears_in
from probdb.planner.spheres import Combine, SphereSet, has_sphere


@dataclass(frozen=True)
class Split:
    """A conjunction as one atom of spheres, what depends on the place within a sphere, and the rest."""

    near: Near
    spheres: SphereSet  # the atom's, in the variables of the conjunction
    names: Mapping[Term, Term]  # the variables that depend on the place, as terms of DISTANCE or the weight
    conditions: tuple[Term, ...]  # on the place, in the same terms
    others: tuple[Formula, ...]

    @property
    def named(self) -> frozenset[Var]:
        return frozenset(name for name in self.names if isinstance(name, Var))

    @property
    def about_group(self) -> list[Formula]:
        """The other conjuncts that are deterministic and don't mention the voxel."""
        apart = (part for part in self.others if part.variables.isdisjoint(self.near.point))
        return [part for part in apart if not is_random(part) and not has_sphere(part)]

    def as_weight(self, term: Term) -> Term:
        pair = self.near.point, self.spheres.centre
        distances = {node: DISTANCE for node in walk(term) if is_distance(node) and pair in sides_of(node)}
        if not distances and self.named.isdisjoint(term.variables):
            return term
        return replace_terms(term, {**distances, **self.names})

    def varies(self, term: Term) -> bool:
        """Whether the term depends on the place within a sphere."""
        return self.as_weight(term) is not term

    def absorbing(self, parts: Sequence[Formula]) -> "Split | None":
        """The split with these conjuncts as conditions on the centres. Their variables join the group."""
        centres = conjoin([self.spheres.centres, *parts])
        group = (*self.spheres.group, *ordered(variables_of(parts).difference(self.spheres.group)))
        others = tuple(part for part in self.others if part not in parts)
        spheres = replace(self.spheres, centres=centres, group=group)
        return replace(self, spheres=spheres, others=others) if is_safe(centres) else None


def splits(context: Context, parts: Sequence[Formula]) -> Iterator[Split]:
    """The ways to split the conjuncts, at most one for each atom of spheres among them."""
    for near in nears_in(parts):
        if near.is_moved or any(isinstance(term, Call) for term in near.group):
            continue
        spheres, names = _instantiated(context, near), dict[Term, Term]()
        if near.value:
            if not isinstance(near.value, Var) or near.value in near.group or not spheres.weight:
                continue
            names[near.value] = cast(spheres.weight, near.value.type)
        split = Split(near, spheres, names, (), tuple(part for part in parts if part is not near.atom))
        while defined := _with_definition(split):
            split = defined
        tests = {part: term for part in split.others if (term := _as_term(part)) and split.varies(term)}
        others = tuple(part for part in split.others if part not in tests)
        if split.named.isdisjoint(variables_of(others)):
            yield replace(
                split, conditions=(*split.conditions, *map(split.as_weight, tests.values())), others=others
            )


def weighed(context: Context, split: Split, term: Term) -> SphereSet | None:
    """Spheres whose value is the term wherever the conjunction holds. Their group may gain variables."""
    spheres, weight = split.spheres, split.as_weight(term)
    old = spheres.weight
    if old and weight is old and not split.conditions:
        return spheres
    conditions = [*split.conditions, *([test("present", old)] if old and may_be_null(old) else [])]
    if weight is ONE and not conditions:
        return replace(spheres, weight=None, by=None, combine="max")
    if conditions:
        weight = when(test("and", *conditions), weight, null(weight.type))
    if spheres.combine == "count" and COUNT in weight.variables:
        # The kernel evaluates the weight for every count that could occur, so it must never fail.
        return (
            replace(spheres, weight=weight) if weight.variables == {COUNT} and not may_fail(weight) else None
        )
    if spheres.combine != "max" and (split.conditions or split.varies(term)):
        return None
    needed = weight.variables - spheres.centres.variables - {DISTANCE}
    givers = binders(split.about_group, needed, spheres.group)
    if givers is None or not (joined := split.absorbing(givers)):
        return None
    by = None if has_one_sphere_each(context, spheres) else spheres.by or old
    return replace(joined.spheres, weight=weight, by=by, combine="max")


def pooled(context: Context, spheres: SphereSet, group: Iterable[Var], combine: Combine) -> SphereSet | None:
    """The spheres in coarser groups, each of which combines the values of the groups that it merges."""
    kept = tuple(group)
    if set(kept) == set(spheres.group):
        return replace(spheres, group=kept)
    is_associative = spheres.combine == combine and spheres.by in (None, spheres.weight)
    if spheres.combine == "count" or not (is_associative or has_one_sphere_each(context, spheres)):
        return None
    weight = spheres.weight or (None if combine == "max" else ONE)
    return replace(spheres, group=kept, weight=weight, by=None, combine=combine)


def extreme(context: Context, split: Split, term: Term, group: Iterable[Var], op: str) -> SphereSet | None:
    """The spheres in these groups, with the term's `min` or `max` as their value."""
    spheres, kept = weighed(context, split, term), tuple(group)
    if spheres is None:
        return None
    weight = spheres.weight or ONE
    if set(kept) == set(spheres.group):
        return replace(spheres, group=kept, weight=weight)
    # A minimum is the maximum of the negated term. SQL sorts NaN last, so it wins only if nothing else does.
    number = cast(weight, REAL)
    by = weight if op == "max" else when(test("isnan", number), float("-inf"), real("negate", number))
    # Each old group picks one sphere per voxel. The new order must pick the same one, or one of equal weight.
    is_level = weight.variables <= set(spheres.group)
    is_alike = spheres.combine == "max" and (spheres.by or weight) is by
    if spheres.combine == "count" or not (is_level or is_alike or has_one_sphere_each(context, spheres)):
        return None
    return replace(spheres, group=kept, weight=weight, by=by, combine="max")


def _instantiated(context: Context, near: Near) -> SphereSet:
    """The atom's spheres, with its arguments for their group and new names for their other variables."""
    spheres = near.spheres
    names: dict[Var, Term] = {v: context.fresh(v.label, v.type) for v in ordered(spheres.centres.variables)}
    names.update(zip(spheres.group, near.group, strict=True))
    return replace(
        derived_from(spheres),
        centres=substitute(spheres.centres, names),
        centre=tuple(replace_terms(axis, names) for axis in spheres.centre),
        radius=cast(replace_terms(spheres.radius, names), REAL),
        group=tuple(dict.fromkeys(term for term in near.group if isinstance(term, Var))),
        weight=spheres.weight and replace_terms(spheres.weight, names),
        by=spheres.by and replace_terms(spheres.by, names),
    )


def _with_definition(split: Split) -> Split | None:
    """Take in one more equality that names a function of the place, such as `d == EUCLIDEAN(...)`."""
    for part in (part for part in split.others if isinstance(part, Equal)):
        for variable, term in ((part.left, part.right), (part.right, part.left)):
            taken = {*split.named, *split.near.point, *split.spheres.group, *term.variables}
            if isinstance(variable, Var) and variable not in taken and split.varies(term):
                value = split.as_weight(term)
                names = {**split.names, variable: cast(value, variable.type)}
                conditions = (*split.conditions, *[test("present", value)] * may_be_null(value))
                others = tuple(other for other in split.others if other is not part)
                return Split(split.near, split.spheres, names, conditions, others)
    return None


def _as_term(formula: Formula) -> Term | None:
    """A formula without atoms as a Boolean term."""
    match formula:
        case Equal(left, right):
            return test("==", left, right)
        case Test(term):
            return term
        case And() | Or() | Not():
            parts = list(map(_as_term, formula.subformulas))
            if parts and all(parts):
                return test({And: "and", Or: "or", Not: "not"}[type(formula)], *filter(None, parts))
    return None
