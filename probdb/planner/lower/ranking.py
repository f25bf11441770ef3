"""Rules with `rank` in their heads."""

from probdb.logic.formulas import Formula, Test, conjoin
from probdb.logic.terms import INT, REAL, Aggregate, Const, Term
from probdb.plan.nodes import Select, Source, Table, Window
from probdb.plan.properties import columns_of
from probdb.plan.scalars import test
from probdb.planner.context import Context
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import GroupBy


def ranked(context: Context, node: GroupBy) -> Table:
    """The groups and their ranks. What is ranked are the distinct tuples of the groups and the arguments."""
    group, arguments = node.group, list(map(_keys_and_values, node.aggregates))
    columns = list(dict.fromkeys([*group, *(term for keys, values in arguments for term in keys + values)]))
    numbers = [is_number(value) for _, values in arguments for value in values if value.type == REAL]
    table = rows(context, conjoin([node.body, *numbers]), columns)
    for keys, values in arguments:
        order = tuple((columns.index(value), True) for value in values)
        table = Window(table, tuple(map(columns.index, keys)), order, (Aggregate("rank", (), INT),))
    found = columns_of(table)
    return Select((Source(table),), found[: len(group)] + found[len(columns) :])


def is_number(term: Term) -> Formula:
    """No ordering holds for NaN, whereas sorting would make it the greatest."""
    return Test(test("not", test("isnan", term)))


def _keys_and_values(rank: Aggregate) -> tuple[list[Term], list[Term]]:
    count, *args = rank.args
    assert isinstance(count, Const)
    return args[: int(count.value)], args[int(count.value) :]
