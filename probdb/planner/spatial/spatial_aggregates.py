"""Aggregates over voxels and owners. Each kind goes through the kernel that suits it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from probdb.logic.formulas import Equal, Formula, Test, conjoin, conjuncts, ordered, variables_of
from probdb.logic.terms import INT, REAL, Aggregate, Term, Var, cast, const, null
from probdb.plan.nodes import Table
from probdb.plan.scalars import ONE, ZERO, may_be_null, positive, real, test, when
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.block import Block
from probdb.planner.lower.lowering import Summand
from probdb.planner.optimize.distance import has_distance
from probdb.planner.spatial.balls import has_ball
from probdb.planner.spatial.kernels import chance_of, hazard, kernel_total
from probdb.planner.spatial.nearest import least_distance
from probdb.planner.spatial.overlaps import Fold, overlap_fold
from probdb.planner.spatial.spread_rules import spreading
from probdb.planner.spatial.voxel_sums import voxel_total
from probdb.planner.spatial.weighted_sums import separated, weight_leaf

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

Grouped = Callable[["Planner", Formula, list[Term], list[Aggregate]], Table]

_COUNT = Aggregate("count", (), INT)


class _Found(NamedTuple):
    table: Table
    otherwise: Term | None = None  # the one aggregate's value, if the table leaves out some groups


def by_kernels(
    planner: "Planner", body: Formula, group: list[Term], aggregates: list[Aggregate], in_sql: Grouped
) -> Table | None:
    """The groups and their aggregates, as `in_sql` gives them."""
    keys = [term if isinstance(term, Var) else planner.fresh("key", term.type) for term in group]
    args = [arg for aggregate in aggregates for arg in aggregate.args]
    if not (has_ball(body) or has_distance(body) or any(map(has_distance, args))):
        return None
    named = [Equal(key, term) for key, term in zip(keys, group, strict=True) if key is not term]
    body = conjoin([body, *named, *(Test(test("present", arg)) for arg in args if may_be_null(arg))])

    added = [each for each in aggregates if not each.args or each.function in ("sum", "mean", "prob_or")]
    families = [*([added] if added else []), *([each] for each in aggregates if each not in added)]
    found = [_family(planner, body, keys, family) for family in families]
    if not any(found):
        return None
    partial_ones = [each for each in found if each and each.otherwise]
    block, values = Block(planner), dict[Aggregate, Term]()
    if len(partial_ones) == len(families):
        block.join(planner.rows(planner.closed(body, keys), keys), tuple(keys))
    for family, each in sorted(zip(families, found, strict=True), key=lambda pair: pair[1] in partial_ones):
        table, otherwise = each or _Found(in_sql(planner, body, list(keys), family))
        if otherwise:
            (value,), _ = block.lookup(table, tuple(keys))
            values[family[0]] = cast(real("coalesce", value, otherwise), family[0].type)
        else:
            values |= {each: planner.fresh("aggregate", each.type) for each in family}
            block.join(table, (*keys, *(values[each] for each in family)))
    return block.select([*keys, *(values[each] for each in aggregates)], distinct=False)


def _family(planner: "Planner", body: Formula, keys: list[Var], family: list[Aggregate]) -> _Found | None:
    first, table = family[0], None
    if first.function == "min" and (table := least_distance(planner, body, keys, first.args[0])):
        return _Found(table)
    if not has_ball(body) or first.type not in (REAL, INT):
        return None
    if first.function in ("min", "max"):
        return _extreme(planner, body, keys, first)
    if first.function in ("median", "std"):
        return _summary(planner, body, keys, first)
    if first.function == "count" and first.args:
        if all(isinstance(arg, Var) for arg in first.args):
            table = _added(planner, planner.closed(body, {*keys, *variables_of(first.args)}), keys, [_COUNT])
    elif first.function != "prob_and":
        table = _added(planner, body, keys, family)
    return _Found(table) if table else None


def _added(planner: "Planner", body: Formula, keys: list[Var], aggregates: list[Aggregate]) -> Table | None:
    addends = {each: _addend(each) for each in aggregates}
    summands = [Summand(1, times) for times in dict.fromkeys([ONE, *addends.values()])]
    formula = simplify(body)
    if not formula.variables.issuperset(body.variables):
        return None
    table = kernel_total(planner, c.Leaf(formula), ordered(body.variables.difference(keys)), summands, None)
    if table is None:
        return None
    sums = [planner.fresh("sum", REAL) for _ in summands]
    block = Block(planner)
    block.join(table, (*ordered(keys), *sums))
    totals = {
        summand.times: total if keys else Aggregate("sum", (total,), REAL)
        for summand, total in zip(summands, sums, strict=True)
    }
    values = [_from_sums(each, totals[addend], totals[ONE]) for each, addend in addends.items()]
    return block.select([*keys, *values], distinct=False)


def _addend(aggregate: Aggregate) -> Term:
    if aggregate.function == "count":
        return ONE
    number = cast(aggregate.args[0], REAL)
    if aggregate.function != "prob_or":
        return number
    is_proper = test("and", test(">=", number, ZERO), test("<=", number, ONE))
    return when(is_proper, hazard(number), float("nan"))  # an error only if it reaches a group


def _from_sums(aggregate: Aggregate, total: Term, count: Term) -> Term:
    if aggregate.function == "mean":
        return real("/", total, real("nullif", count, 0))
    if aggregate.function == "prob_or":
        refused = real("error", const("prob_or: p must be between 0 and 1"))
        return when(positive(count), when(test("isnan", total), refused, chance_of(total)), null(REAL))
    return total if aggregate.type == REAL else cast(real("round", total), aggregate.type)


def _extreme(planner: "Planner", body: Formula, keys: Sequence[Var], aggregate: Aggregate) -> _Found | None:
    function: Fold = "max" if aggregate.function == "max" else "min"
    if found := spreading(planner, body, keys, aggregate):
        circuit = c.both([weight_leaf(found.columns[:3], found.spread), c.Leaf(found.condition)])
        table = voxel_total(planner, circuit, (), [Summand()], None)
        return _Found(_in_order(planner, table, ordered(keys), keys), ZERO) if table else None
    _, parts = flattened([], body, has_ball)
    for cases, times in separated(planner, parts, aggregate.args[0], keys, function):
        if table := overlap_fold(planner, cases, keys, times, function):
            return _Found(_in_order(planner, table, keys, keys, aggregate.type))
    return None


def _summary(planner: "Planner", body: Formula, keys: Sequence[Var], aggregate: Aggregate) -> _Found | None:
    formula, (arg,) = simplify(body), aggregate.args
    if not formula.variables.issuperset(body.variables) or arg.type not in (REAL, INT):
        return None
    for (circuit,), times in separated(planner, conjuncts(formula), arg):
        summed = ordered(circuit.variables.difference(keys))
        function: Literal["median", "std"] = "median" if aggregate.function == "median" else "std"
        if set(keys) <= circuit.variables and (
            table := voxel_total(planner, circuit, summed, [Summand(1, times)], None, function)
        ):
            return _Found(
                _in_order(planner, table, ordered(keys), keys), null(REAL) if function == "std" else None
            )
    return None


def _in_order(
    planner: "Planner", table: Table, columns: Sequence[Var], keys: Sequence[Var], kind: str = REAL
) -> Table:
    block = Block(planner)
    block.join(table, (*columns, value := planner.fresh("value", REAL)))
    return block.select([*keys, cast(value, kind)], distinct=False)
