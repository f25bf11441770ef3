"""Aggregates over a join on equal values, taken before the join (Yan and Larson, 1995) or as a product."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    conjoin,
    conjuncts,
    keeping,
    ordered,
    variables_of,
)
from probdb.logic.graphs import sharing
from probdb.logic.terms import INT, REAL, Aggregate, Call, Const, Term, Var, cast
from probdb.plan.distances import has_distance
from probdb.plan.nodes import MatMul, Select, Source, Table
from probdb.plan.properties import columns_of
from probdb.plan.scalars import ONE, may_fail, product, real
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.circuit import may_be_reordered
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import GroupBy
from probdb.planner.pairs.orderings import by_cases
from probdb.planner.pairs.readings import determined, lists_pairs, over_bindings
from probdb.planner.pairs.sides import FEW_PAIRS, Sides, make_many_pairs, orderings_in, two_sides
from probdb.planner.spatial.aggregates import split_aggregates
from probdb.planner.spatial.atoms import nears_in
from probdb.planner.spheres import has_sphere

_LEAST_ROWS = 50_000  # between smaller tables, a join is quicker than taking them out of DuckDB
_LEAST_GROUPED_ROWS = 10_000  # on each side; with fewer, the join is as quick


def aggregate_before_join(context: Context, node: GroupBy) -> Table | Declined | None:
    """A value that both a voxel and a study determine becomes a key of the sum, and is matched afterwards.

    Before: count(x, y, z) by s of First(x, y, z, k) & InSphere(x, y, z, s) & Year(s, k)
    After:  Year(s, k) & count() by s and k of First(x, y, z, k) & InSphere(x, y, z, s)
    """
    if not _ties_voxel_to_study(node.body):
        return None
    for flat in over_bindings(context, node):
        known, body = [term for term in flat.group if isinstance(term, Var)], _with_few_keys(context, flat)
        more = ordered(determined(context, conjuncts(body), known).difference(known))
        group, aggregates = tuple(dict.fromkeys([*flat.group, *more])), tuple(dict.fromkeys(flat.aggregates))
        if known and isinstance(table := split_aggregates(context, GroupBy(body, group, aggregates)), Table):
            column = dict(zip([*group, *aggregates], columns_of(table), strict=True))
            return Select((Source(table),), tuple(column[term] for term in (*flat.group, *flat.aggregates)))
    return Declined("the group's keys don't determine the value that ties a voxel to a study")


def _with_few_keys(context: Context, node: GroupBy) -> Formula:
    """The body, with what only describes the voxel, such as its region, quantified."""
    parts = conjuncts(node.body)
    studies = variables_of([term for near in nears_in(parts) for term in near.group])
    linking = [part for part in parts if part.variables & studies or not isinstance(part, Atom)]
    kept = variables_of([*node.group, *node.aggregates, *linking])
    is_same = node.body.variables <= determined(context, parts, kept)
    return simplify(keeping(node.body, kept)) if is_same else node.body


def _ties_voxel_to_study(body: Formula) -> bool:
    """Whether anything but spheres and distances links their voxel with their group."""
    parts = flattened([], body)[1] if has_sphere(body) else []
    linked = sharing(
        [p for p in parts if not (has_sphere(p) or has_distance(p))], lambda part: part.variables
    )
    return any(
        variables & set(near.point) and variables & variables_of(near.group)
        for near in nears_in(parts)
        for variables in map(variables_of, linked)
    )


def partial_aggregate(context: Context, node: GroupBy) -> Table | Declined | None:
    """If each row of a join meets many others, those are aggregated for each key before the join.

    Before: count() by s of Peak(x, y, z, s) & Peak(a, b, z, o)
    After:  sum(n) by s of Peak(x, y, z, s) & (n = count() by z of Peak(a, b, z, o))
    """
    written = [] if context.unfinished else flattened([], node.body)[1]
    if not (any(_many_to_many(context, written)) or any(lists_pairs(context, part) for part in written)):
        return None
    declined = None
    for flat in over_bindings(context, node):
        parts = conjuncts(flat.body)
        for own, others in _many_to_many(context, parts) if may_be_reordered(flat.body) else ():
            sides = two_sides(context, parts, own, others)
            if not sides or any(map(orderings_in, sides.links)):
                continue
            if variables_of(flat.group) <= sides.left.variables:
                is_worth = make_many_pairs(context, sides, _LEAST_GROUPED_ROWS)
                if isinstance(found := by_cases(context, flat, sides) if is_worth else FEW_PAIRS, Table):
                    return found
                declined = found
    return declined


def _many_to_many(context: Context, parts: Sequence[Formula]) -> Iterator[tuple[frozenset[Var], ...]]:
    """For every two long tables that are not joined on a key of either, the variables of each alone."""
    least = 0 if context.target.eager else _LEAST_GROUPED_ROWS
    atoms = (part for part in parts if isinstance(part, Atom) and context.is_table(part.relation))
    tables = [atom for atom in atoms if context.properties.rows(context.table(atom.relation)) >= least]
    equal = [part.variables for part in parts if isinstance(part, Equal)]
    for pair in permutations(tables, 2):
        shared = pair[0].variables & pair[1].variables
        matched = shared.union(*(each for each in equal if all(each & table.variables for table in pair)))
        if len(matched & pair[0].variables) > 2:  # Few rows agree in three values, such as a voxel's.
            continue
        if matched and not any(each.variables <= determined(context, [each], matched) for each in pair):
            yield tuple(each.variables - shared for each in pair)


def inner_products(context: Context, node: GroupBy) -> Table | Declined | None:
    """Counts or sums of products for every two keys, such as two maps' inner product, are matrix products.

    Before: sum(a * b) by t and u of Map(t, x, a) & Map(u, x, b)
    After:  MatMul of Map with itself, over x
    """
    if len(node.group) < 2 or not all(isinstance(term, Var) for term in node.group):
        return None
    declined = None
    for flat in over_bindings(context, node):
        keys = ordered(variables_of(flat.group))
        for key in keys[1:]:
            sides = two_sides(context, conjuncts(flat.body), frozenset(keys[:1]), frozenset([key]))
            if not (sides and sides.shared and set(keys).isdisjoint(sides.shared)):
                continue
            if not may_be_reordered(flat.body):
                continue
            if make_many_pairs(context, sides, _LEAST_ROWS):
                return _multiplied(context, flat, sides)
            declined = FEW_PAIRS
    return declined


def _multiplied(context: Context, node: GroupBy, sides: Sides) -> Table | Declined:
    keys = variables_of(node.group)
    if not variables_of(sides.links) <= keys or any(isinstance(link, Equal) for link in sides.links):
        return Declined("a condition reads both sides")
    factors = {each: _factors(each, sides) for each in node.aggregates}
    pairs = list(dict.fromkeys([(ONE, ONE), *filter(None, factors.values())]))
    if not all(factors.values()):
        return Declined("an aggregate is no count, nor a sum or mean of a real product of the two sides")
    tables, own, places = [], list[Var](), []
    for side, terms in zip(sides[:2], zip(*pairs, strict=True), strict=True):
        values, named = list(dict.fromkeys(terms)), ordered(keys & side.variables)
        if not variables_of(values) <= determined(context, conjuncts(side), [*sides.shared, *named]):
            return Declined("a key may have several values in one place")
        columns = [*sides.shared, *named, *values]
        bindings = rows(context, side, [*columns, *ordered(side.variables)])
        is_narrow = len(named) == 1 and context.properties.has_few_values(bindings, len(sides.shared))
        if is_narrow and not context.target.eager:
            return Declined(f"{named[0].label} has so few values that a join is quicker")
        tables.append(Select((Source(bindings),), columns_of(bindings)[: len(columns)]))
        own += named
        places.append(list(map(values.index, terms)))
    table = MatMul(tables[0], tables[1], len(sides.shared), pairs=tuple(zip(*places, strict=True)))
    sums = {pair: context.fresh("sum", REAL) for pair in pairs}

    def value(aggregate: Aggregate) -> Term:
        total = sums[factors[aggregate] or pairs[0]]
        return (
            real("/", total, sums[pairs[0]]) if aggregate.function == "mean" else cast(total, aggregate.type)
        )

    body = conjoin([Atom(table, (*own, *sums.values())), *sides.links])
    return rows(context, body, [*node.group, *map(value, node.aggregates)], distinct=False)


def _factors(aggregate: Aggregate, sides: Sides) -> tuple[Term, Term] | None:
    """What the left side and the right side each give to the aggregate's argument."""
    if aggregate.function not in ("count", "sum", "mean") or (aggregate.args and aggregate.type == INT):
        return None
    parts = [cast(part, REAL) for arg in aggregate.args for part in _multiplicands(arg)]
    left = [part for part in parts if part.variables <= sides.left.variables]
    right = [part for part in parts if part not in left]
    is_safe = not any(map(may_fail, parts)) and variables_of(right) <= sides.right.variables
    return (product(left), product(right)) if is_safe else None


def _multiplicands(term: Term) -> list[Term]:
    match term:
        case Call("*", (one, other)) if term.type == REAL:
            return [*_multiplicands(one), *_multiplicands(other)]
        case Call("**", (base, Const(2))):
            return _multiplicands(cast(base, REAL)) * 2
    return [term]
