"""Datalog rules that give a number to each voxel near each study: a coin's probability, or an aggregate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from probdb.logic.formulas import TRUE, Atom, Formula, conjoin, ordered, variables_of
from probdb.logic.graphs import sharing
from probdb.logic.program import Kind
from probdb.logic.terms import INT, Aggregate, Term, Var, cast, const, null, replace_terms
from probdb.plan.nodes import COUNT
from probdb.plan.scalars import ONE, has_aggregate, may_be_null, test, when
from probdb.planner.context import Context, Declined, Statements
from probdb.planner.lifted.coins import Coin, Factors, is_random, possible
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.aggregation import aggregates_in
from probdb.planner.lower.bodies import body_of, closed, head_table, typed_head
from probdb.planner.lower.coin_tables import coin_name, declare
from probdb.planner.lower.subjects import Statement
from probdb.planner.spatial.atoms import are_many, has_one_sphere_each, nears_in
from probdb.planner.spatial.weights import Split, extreme, pooled, splits, weighed
from probdb.planner.spheres import InSphere, SphereSet, has_sphere

Inlined = tuple[tuple[Term, ...], Formula]

_NO_WEIGHT = Declined("the number is not a min, max, sum, count or prob_or over the spheres of one group")


class Valued(NamedTuple):
    spheres: SphereSet
    columns: tuple[Var, ...]  # the voxel's and the group's
    condition: Formula  # what else the body asks of those columns


def factor_coin(context: Context, node: Statement) -> Inlined | Declined | None:
    """A probability that depends only on the study, or only on the voxel, needs a table of only those.

    Before: Near(x, y, z, s) :: w :- InSphere(x, y, z, s) & Quality(s, w)
    After:  a coin whose probability is that of InSphere(x, y, z, s) & Weight(s)
    """
    relation, rule, head = node.relation, node.rule, _coin_columns(context, node)
    if not (head and rule.weight):
        return None
    if any(each.function not in ("min", "max") for each in aggregates_in([rule.weight])):
        return Declined("the probability has an aggregate other than min or max")
    body, point = body_of(context, rule), frozenset(head[:3])
    linked = map(variables_of, sharing(_conjuncts(body), lambda part: part.variables.difference(head)))
    weighing = [variables for variables in linked if variables.difference(head) & rule.weight.variables]
    read = rule.weight.variables.union(*weighing).intersection(head) or frozenset(head) - point
    if not read or not (read <= point or read.isdisjoint(point)):
        return Declined("the probability depends on both the voxel and the study")
    name, columns = coin_name(relation, rule), ordered(read)
    weight = declare(context, Coin(f"{name}#weight"), Statements(relation, (rule,), head=columns))
    # Beside a random body, the coin's probability matters only where that body is possible.
    beside, inside = (body, TRUE) if is_random(body) else (TRUE, simplify(closed(context, body, head)))
    coin = Coin(name, factors=Factors(head, conjoin([inside, Atom(weight, columns)])))
    declare(context, coin, Statements(relation, (rule,), head=head))
    return rule.head, conjoin([beside, Atom(coin, head)])


def coin_as_spheres(context: Context, node: Statement) -> Inlined | Declined | None:
    """A probability that depends on the distance to the study's peaks becomes the weight of their spheres.

    Before: Near(x, y, z, s) :: max(exp(-d)) :- InSphere(x, y, z, a, b, c, s) & d == EUCLIDEAN(...)
    After:  a coin whose probability is the largest exp(-distance) among the spheres of s
    """
    relation, rule, head = node.relation, node.rule, _coin_columns(context, node)
    if not (head and rule.weight):
        return None
    body = body_of(context, rule)
    if not (found := valued_spheres(context, possible(body), head, rule.weight, one_value_of=relation.name)):
        return _NO_WEIGHT
    coin = Coin(coin_name(relation, rule), spheres=replace(found.spheres, probability_of=rule.span))
    declare(context, coin, Statements(relation, (rule,), head=found.columns))
    return rule.head, conjoin([body if is_random(body) else found.condition, Atom(coin, found.columns)])


def aggregate_as_spheres(context: Context, node: Statement) -> Inlined | Declined | None:
    """An aggregate for each voxel and study becomes the value of the study's spheres.

    Before: Peaks(x, y, z, s, count()) :- InSphere(x, y, z, a, b, c, s)
    After:  Peaks(x, y, z, s, k) :- InSphere(x, y, z, s, k), where k counts the spheres that contain the voxel
    """
    rule = node.rule
    computed = [term for term in rule.head if rule.kind is Kind.PLAIN and has_aggregate(term)]
    head = _variables([term for term in rule.head if term not in computed])
    if len(computed) != 1 or len(head) <= 3 or not has_sphere(body := body_of(context, rule)):
        return None  # With only the voxel as its key, it is a map, which fits in a table.
    if not variables_of(near.atom for near in nears_in(_conjuncts(body))).issuperset(head):
        return Declined("the head has a key that is neither the voxel's nor the spheres'")
    if not (found := valued_spheres(context, body, head, computed[0])):
        return _NO_WEIGHT
    value = context.fresh("value", computed[0].type)
    terms, columns = tuple(value if term in computed else term for term in rule.head), (*found.columns, value)
    table = Atom(head_table(context, rule, typed_head(node.relation, rule)), terms)
    relation = InSphere(found.spheres, columns, table, (body, computed[0]))
    return terms, conjoin([Atom(relation, columns), found.condition])


def valued_spheres(
    context: Context, body: Formula, head: Sequence[Var], number: Term, one_value_of: str | None = None
) -> Valued | None:
    """Spheres whose value is the number that the body gives each head tuple. It has at most one aggregate."""
    for each in splits(context, _conjuncts(body)):
        split = each.absorbing(each.about_group)
        group = [variable for variable in head if variable not in each.near.point]
        if not split or len(group) != len(head) - 3 or not set(group) <= set(split.spheres.group):
            continue
        if not variables_of(split.others) <= set(head):
            continue
        if has_aggregate(number):
            spheres = _aggregated(context, split, group, number, body.variables)
        else:
            spheres = _single_valued(context, split, group, number, one_value_of)
        if spheres and are_many(context, spheres):
            return Valued(spheres, (*split.near.point, *group), conjoin(split.others))
    return None


def _single_valued(
    context: Context, split: Split, group: list[Var], number: Term, one_value_of: str | None
) -> SphereSet | None:
    """Without an aggregate, a group's spheres must agree at each voxel. In doubt, the kernel checks."""
    spheres = extreme(context, split, number, group, "max")
    if spheres and (set(group) == set(split.spheres.group) or has_one_sphere_each(context, spheres)):
        return spheres
    is_plain = has_one_sphere_each(context, split.spheres) or split.spheres.weight is None
    return replace(spheres, one_value_of=one_value_of) if spheres and is_plain else None


def _aggregated(
    context: Context, split: Split, group: list[Var], number: Term, bindings: frozenset[Var]
) -> SphereSet | None:
    aggregate, *more = aggregates_in([number])
    if more:
        return None
    if aggregate.function in ("min", "max"):
        spheres = extreme(context, split, aggregate.args[0], group, aggregate.function)
        if spheres is None or spheres.weight is None or number is aggregate:
            return spheres
        # Arithmetic round the extreme is applied to each sphere, and the extreme still picks the sphere.
        if spheres.combine != "max" or not replace_terms(number, {aggregate: ONE}).variables <= set(group):
            return None
        weight = replace_terms(number, {aggregate: cast(spheres.weight, aggregate.type)})
        if may_be_null(spheres.weight):
            weight = when(test("present", spheres.weight), weight, null(weight.type))
        return replace(spheres, weight=weight, by=spheres.by or spheres.weight)
    is_count = aggregate is Aggregate("count", (), INT)
    is_additive = is_count or aggregate.function in ("sum", "prob_or")
    if number is not aggregate or not is_additive or not bindings.issuperset(split.spheres.group):
        return None
    spheres = weighed(context, split, const(1) if is_count else aggregate.args[0])
    spheres = spheres and pooled(
        context, spheres, group, "prob_or" if aggregate.function == "prob_or" else "sum"
    )
    if spheres and spheres.combine == "sum" and spheres.weight is const(1):
        return replace(spheres, weight=COUNT, combine="count")
    return spheres


def _coin_columns(context: Context, node: Statement) -> tuple[Var, ...]:
    """For a `::` rule over the voxels of many spheres: the variables of its head, with the voxel first."""
    head = _variables(node.rule.head) if node.rule.kind is Kind.COIN else ()
    if len(head) >= 3 and has_sphere(body := body_of(context, node.rule)):
        for near in nears_in(_conjuncts(body)):
            if set(near.point) <= set(head) and are_many(context, near.spheres):
                return (*near.point, *(variable for variable in head if variable not in near.point))
    return ()


def _variables(head: Sequence[Term]) -> tuple[Var, ...]:
    """The head's variables, or none if some argument is computed from them."""
    variables = tuple(dict.fromkeys(term for term in head if isinstance(term, Var)))
    return variables if all(isinstance(term, Var) or not term.variables for term in head) else ()


def _conjuncts(body: Formula) -> list[Formula]:
    return flattened([], body, has_sphere)[1]
