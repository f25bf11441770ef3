"""Aggregates over voxels and studies. Each kind becomes a `Reduce`, and goes to the kernel that suits it."""

from dataclasses import replace

from probdb.logic.formulas import Equal, Formula, Test, conjoin, conjuncts, ordered, variables_of
from probdb.logic.terms import INT, REAL, Aggregate, Term, Var, cast, const, null
from probdb.plan.distances import has_distance
from probdb.plan.nodes import Table
from probdb.plan.scalars import ONE, ZERO, may_be_null, positive, real, test, when
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.aggregation import plain_group_by
from probdb.planner.lower.block import Block, selected
from probdb.planner.lower.bodies import closed
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import GroupBy, Reduce, Summand
from probdb.planner.spatial.normal_forms import chance_of, hazard
from probdb.planner.spatial.overlaps import reduce_overlaps
from probdb.planner.spatial.statements import valued_spheres
from probdb.planner.spatial.voxel_sums import reduce_at_voxels
from probdb.planner.spatial.weighted_terms import separated, weight_factor
from probdb.planner.spheres import has_sphere
from probdb.planner.target import Needs

_COUNT = Aggregate("count", (), INT)


class _Sparse(Table):
    """An aggregate's table without the groups whose value is `default`. `split_aggregates` adds them."""

    table: Table
    default: Term


def split_aggregates(context: Context, node: GroupBy) -> Table | Declined | None:
    """The aggregates of a spatial rule are computed apart, and those that are sums together.

    Before: ans(x, y, z, mean(n), median(n)) :- InSphere(x, y, z, s) & Size(s, n)
    After:  (Σ_s n) / (Σ_s 1), joined with the median over s of n
    """
    args = [arg for aggregate in node.aggregates for arg in aggregate.args]
    if not (has_sphere(node.body) or has_distance(node.body) or any(map(has_distance, args))):
        return None
    names = {term: term if isinstance(term, Var) else context.fresh("key", term.type) for term in node.group}
    named = [Equal(key, term) for term, key in names.items() if key is not term]
    body = conjoin([node.body, *named, *(Test(test("present", arg)) for arg in args if may_be_null(arg))])
    keys = ordered(names.values())
    sums = tuple(
        each for each in node.aggregates if not each.args or each.function in ("sum", "mean", "prob_or")
    )
    families = [*([sums] if sums else []), *((each,) for each in node.aggregates if each not in sums)]
    found = {family: _family(context, body, keys, family) for family in families}
    if not any(found.values()):
        return Declined("no kernel takes any of the aggregates") if has_sphere(body) else None
    block, values = Block(context), dict[Term, Term]()
    if all(isinstance(table, _Sparse) for table in found.values()):
        block.join(rows(context, closed(context, body, keys), keys), keys)
    for family, table in sorted(found.items(), key=lambda pair: isinstance(pair[1], _Sparse)):
        if isinstance(table, _Sparse):
            (value,), _ = block.lookup(table.table, keys)
            values[family[0]] = real("coalesce", value, table.default)
        else:
            table = table or plain_group_by(context, GroupBy(body, keys, family))
            columns = tuple(context.fresh("aggregate", kind) for kind in table.types[len(keys) :])
            block.join(table, keys + columns)
            values.update(zip(family, columns, strict=True))
    results = (cast(values[each], each.type) for each in node.aggregates)
    return block.select([*names.values(), *results], distinct=False)


def _family(
    context: Context, body: Formula, keys: tuple[Var, ...], family: tuple[Aggregate, ...]
) -> Table | None:
    first = family[0]
    if first.type not in (REAL, INT) or not body.variables.issuperset(keys):
        return None
    match first.function:
        case "min" | "max" | "median" | "std" as op:
            over = ordered(body.variables.difference(keys))
            return context.choose(Reduce(op, c.Leaf(body), over, (Summand(1, first.args[0]),)), Needs.KERNELS)
        case "count" if first.args:
            if not (has_sphere(body) and all(isinstance(arg, Var) for arg in first.args)):
                return None
            return _sums(context, closed(context, body, {*keys, *variables_of(first.args)}), keys, (_COUNT,))
        case "count" | "sum" | "mean" | "prob_or" if has_sphere(body):
            return _sums(context, body, keys, family)
    return None


def _sums(
    context: Context, body: Formula, keys: tuple[Var, ...], family: tuple[Aggregate, ...]
) -> Table | None:
    addends, formula = {each: _addend(each) for each in family}, simplify(body)
    sums = {times: context.fresh("sum", REAL) for times in dict.fromkeys([ONE, *addends.values()])}
    over, summands = ordered(body.variables.difference(keys)), tuple(Summand(1, times) for times in sums)
    if not formula.variables.issuperset(body.variables):
        return None
    if not (table := context.choose(Reduce("sum", c.Leaf(formula), over, summands), Needs.KERNELS)):
        return None
    # Without keys there must be one row even if nothing was summed, which SQL's aggregate gives.
    totals = {times: total if keys else Aggregate("sum", (total,), REAL) for times, total in sums.items()}
    values = [_from_sums(each, totals[addend], totals[ONE]) for each, addend in addends.items()]
    return selected(context, table, [*keys, *sums.values()], [*keys, *values])


def _addend(aggregate: Aggregate) -> Term:
    if aggregate.function == "count":
        return ONE
    number = cast(aggregate.args[0], REAL)
    if aggregate.function != "prob_or":
        return number
    is_proper = test("and", test(">=", number, ZERO), test("<=", number, ONE))
    return when(is_proper, hazard(number), float("nan"))  # It is an error only if it reaches a group.


def _from_sums(aggregate: Aggregate, total: Term, count: Term) -> Term:
    if aggregate.function == "mean":
        return real("/", total, real("nullif", count, 0))
    if aggregate.function == "prob_or":
        refused = real("error", const("prob_or: p must be between 0 and 1"))
        return when(positive(count), when(test("isnan", total), refused, chance_of(total)), null(REAL))
    return total if aggregate.type == REAL else cast(real("round", total), aggregate.type)


def sphere_extremes(context: Context, node: Reduce) -> Table | Declined | None:
    """A minimum or a maximum over spheres is taken by a kernel, at each voxel or within each region.

    Before: min over s of year, where InSphere(x, y, z, s) & Year(s, year)
    After:  the map of one group of spheres, in which the sphere with the least year wins
    """
    if node.op not in ("min", "max") or not has_sphere(node.body):
        return None
    body, term = node.body, node.summands[0].times
    if found := valued_spheres(context, body, node.keep, Aggregate(node.op, (term,), term.type)):
        event = c.both([weight_factor("", found.columns[:3], found.spheres), c.Leaf(found.condition)])
        table = reduce_at_voxels(context, Reduce("sum", event, ()))
        return _Sparse(table, ZERO) if isinstance(table, Table) else table
    for cases, times in separated(context, flattened([], body, has_sphere)[1], term, node.keep, node.op):
        if table := reduce_overlaps(context, cases, node.keep, times, "max" if node.op == "max" else "min"):
            return table
    return Declined("the spheres are few, or the term is not their weight times a number of the voxel")


def voxel_summary(context: Context, node: Reduce) -> Table | Declined | None:
    """A kernel takes the median or the standard deviation over the studies at each voxel.

    Before: median over s of n, where InSphere(x, y, z, s) & Size(s, n)
    After:  VoxelSummary of the terms n, each within the spheres of s
    """
    if node.op not in ("median", "std") or not has_sphere(node.body):
        return None
    formula, term, declined = simplify(node.body), node.summands[0].times, None
    if not formula.variables.issuperset(node.event.variables) or term.type not in (REAL, INT):
        return None
    for (event,), times in separated(context, conjuncts(formula), term):
        if event.variables.issuperset(node.keep):
            over = ordered(event.variables.difference(node.keep))
            table = reduce_at_voxels(
                context, replace(node, event=event, over=over, summands=(Summand(1, times),))
            )
            if isinstance(table, Table):
                return _Sparse(table, null(REAL)) if node.op == "std" else table
            declined = table
    return Declined("it is not taken at each voxel of one set of spheres") if declined is None else declined
