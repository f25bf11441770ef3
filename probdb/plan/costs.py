"""Guesses which rule makes a plan slow or large, for a refusal to name."""

import math
from collections.abc import Mapping

from probdb.logic.graphs import sharing
from probdb.logic.span import Span
from probdb.logic.terms import Call
from probdb.plan.nodes import Fixpoint, Select, Table, tables_in
from probdb.plan.properties import Properties, columns_in

_RECURSION = 1e300  # more than anything, but for pairing its tuples with each other


def heaviest(root: Table, spans: Mapping[Table, Span], properties: Properties) -> tuple[Span, str]:
    """The place and the reason. `spans` has the tables of the user's rules, each after those it reads."""
    tables = tables_in(root)
    costs = {table: _cost(table, properties) for table in tables}
    worst = max(tables, key=lambda table: costs[table][0])
    owner = next(table for table in spans if worst in tables_in(table))
    return worst.span if isinstance(worst, Fixpoint) else spans[owner], costs[worst][1]


def _cost(table: Table, properties: Properties) -> tuple[float, str]:
    if isinstance(table, Fixpoint):
        return _RECURSION, "its recursion derives very many tuples"
    if not isinstance(table, Select):
        return 0, "it reads many rows"
    sizes = {at: properties.rows(each.table) for at, each in enumerate(table.sources) if each.join == "inner"}
    sides = [
        [{column.source for column in columns_in(arg)} & sizes.keys() for arg in condition.args]
        for condition in table.where
        if isinstance(condition, Call) and condition.function == "=="
    ]
    links = [left | right for left, right in sides if len(left) == len(right) == 1]
    joined = [set[int]().union(*group) for group in sharing([*({at} for at in sizes), *links], set)]
    apart = [rows for sources in joined if (rows := max(sizes[at] for at in sources)) > 1]
    if len(apart) > 1:
        pairs = math.inf if any(isinstance(each, Fixpoint) for each in tables_in(table)) else math.prod(apart)
        return pairs, "it pairs every row of one relation with every row of another"
    return sum(sizes.values()), "it joins many rows"
