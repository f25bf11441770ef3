"""Rules with aggregates in their heads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from probdb.logic.formulas import Formula, ordered
from probdb.logic.node import walk
from probdb.logic.terms import Aggregate, Call, Term, replace_terms
from probdb.plan.nodes import Table
from probdb.plan.scalars import has_aggregate, may_be_null, test
from probdb.planner.lower.block import Block
from probdb.planner.lower.ranking import ranked
from probdb.planner.spatial.spatial_aggregates import by_kernels

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def aggregates_in(terms: Sequence[Term]) -> list[Aggregate]:
    return [node for node in walk(*terms) if isinstance(node, Aggregate)]


def counts_bindings(aggregate: Aggregate) -> bool:
    """Whether a value that comes from two bindings counts twice."""
    return aggregate.function not in ("min", "max", "rank") and not (
        aggregate.function == "count" and aggregate.args
    )


def aggregated(planner: "Planner", body: Formula, outputs: Sequence[Term]) -> Table:
    aggregates = aggregates_in(outputs)
    group = list(dict.fromkeys(term for output in outputs for term in _grouping(output)))
    keys = [planner.fresh("group", term.type) for term in group]
    values = [planner.fresh("aggregate", aggregate.type) for aggregate in aggregates]
    if aggregates[0].function == "rank":
        table = ranked(planner.rows, body, group, aggregates)
    else:
        table = by_kernels(planner, body, group, aggregates, _grouped) or _grouped(
            planner, body, group, aggregates
        )
    block = Block(planner)
    block.join(table, (*keys, *values))
    names = dict(zip([*group, *aggregates], [*keys, *values], strict=True))
    results = [replace_terms(output, names) for output in outputs]
    for output, result in zip(outputs, results, strict=True):
        if has_aggregate(output) and may_be_null(output):
            block.keep(test("present", result))
    return block.select(results)


def _grouping(term: Term) -> list[Term]:
    if not has_aggregate(term):
        return [term] if term.variables else []
    return [inner for arg in term.args for inner in _grouping(arg)] if isinstance(term, Call) else []


def _grouped(planner: "Planner", body: Formula, group: list[Term], aggregates: list[Aggregate]) -> Table:
    args = [arg for aggregate in aggregates for arg in aggregate.args]
    bindings = ordered(body.variables) if any(map(counts_bindings, aggregates)) else ()
    columns = list(dict.fromkeys([*group, *args, *bindings]))
    names = {column: planner.fresh("_", column.type) for column in columns}
    needs_set = any(aggregate.function not in ("min", "max") for aggregate in aggregates)
    table = planner.rows(body, columns, distinct=needs_set)
    block = Block(planner)
    block.join(table, tuple(names.values()))

    def renamed(aggregate: Aggregate) -> Term:
        counted = frozenset(map(columns.index, (*group, *aggregate.args)))
        if aggregate.function == "count" and planner.properties.unique(table, counted):
            return Aggregate("count", (), aggregate.type)
        return Aggregate(aggregate.function, tuple(names[arg] for arg in aggregate.args), aggregate.type)

    keys = [names[term] for term in group]
    return block.select([*keys, *map(renamed, aggregates)], group=keys, distinct=False)
