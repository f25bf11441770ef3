"""Rules with aggregates in their heads."""

from collections.abc import Sequence

from probdb.logic.formulas import Formula, ordered
from probdb.logic.node import walk
from probdb.logic.terms import Aggregate, Call, Term, is_rank, replace_terms
from probdb.plan.nodes import Table
from probdb.plan.scalars import has_aggregate, may_be_null, test
from probdb.planner.context import Context
from probdb.planner.lower.block import Block, selected
from probdb.planner.lower.joins import rows
from probdb.planner.lower.ranking import ranked
from probdb.planner.lower.subjects import GroupBy


def aggregates_in(terms: Sequence[Term]) -> tuple[Aggregate, ...]:
    return tuple(node for node in walk(*terms) if isinstance(node, Aggregate))


def counts_bindings(aggregate: Aggregate) -> bool:
    """Whether a value that comes from two bindings counts twice."""
    return aggregate.function not in ("min", "max", "rank") and not (
        aggregate.function == "count" and aggregate.args
    )


def aggregated(context: Context, body: Formula, outputs: Sequence[Term]) -> Table:
    """The outputs for the bindings of the body, grouped by whatever stands outside their aggregates."""
    if not any(map(has_aggregate, outputs)):
        return rows(context, body, outputs)
    group = dict.fromkeys(term for output in outputs for term in _grouping(output))
    node = GroupBy(body, tuple(group), aggregates_in(outputs))
    names = {term: context.fresh("group", term.type) for term in (*node.group, *node.aggregates)}
    block = Block(context)
    if is_rank(node.aggregates[0]):
        table = ranked(context, node)
    else:
        table = context.choose(node) or plain_group_by(context, node)
    block.join(table, tuple(names.values()))
    results = [replace_terms(output, names) for output in outputs]
    for output, result in zip(outputs, results, strict=True):
        if has_aggregate(output) and may_be_null(output):
            block.keep(test("present", result))
    return block.select(results)


def _grouping(term: Term) -> list[Term]:
    if not has_aggregate(term):
        return [term] if term.variables else []
    return [inner for arg in term.args for inner in _grouping(arg)] if isinstance(term, Call) else []


def _read(aggregate: Aggregate) -> tuple[Term, ...]:
    """The arguments that are read from the rows. SQL wants a percentile's level as a constant."""
    return aggregate.args[:1] if aggregate.function == "percentile" else aggregate.args


def plain_group_by(context: Context, node: GroupBy) -> Table:
    args = [arg for aggregate in node.aggregates for arg in _read(aggregate)]
    bindings = ordered(node.body.variables) if any(map(counts_bindings, node.aggregates)) else ()
    columns = list(dict.fromkeys([*node.group, *args, *bindings]))
    names = {column: context.fresh("_", column.type) for column in columns}
    needs_set = any(aggregate.function not in ("min", "max") for aggregate in node.aggregates)
    table = rows(context, node.body, columns, distinct=needs_set)

    def renamed(aggregate: Aggregate) -> Term:
        counted = frozenset(map(columns.index, (*node.group, *_read(aggregate))))
        if aggregate.function == "count" and context.properties.unique(table, counted):
            return Aggregate("count", (), aggregate.type)  # The values are distinct already.
        columns_read = [names[arg] for arg in _read(aggregate)]
        return Aggregate(
            aggregate.function, (*columns_read, *aggregate.args[len(columns_read) :]), aggregate.type
        )

    keys = [names[term] for term in node.group]
    return selected(context, table, names.values(), [*keys, *map(renamed, node.aggregates)], group=keys)
