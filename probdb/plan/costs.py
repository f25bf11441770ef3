"""Guesses which steps of a plan are slow, for an explanation or a refusal to name."""

import math
from collections.abc import Mapping

from probdb.logic.graphs import sharing
from probdb.logic.span import Span
from probdb.logic.terms import Call
from probdb.plan.distances import CORPUS_PEAKS, MASK, has_distance
from probdb.plan.nodes import (
    Fixpoint,
    Lineage,
    NearestJoin,
    Plan,
    RegionOverlap,
    Scan,
    Select,
    Table,
    Total,
    tables_in,
)
from probdb.plan.properties import Properties, columns_in

_RECURSION = 1e300  # more than any other step, except for pairing a recursion's tuples with each other
_MANY_PAIRS = 1e8
_PAIRS = "it pairs every row of one relation with every row of another"


def why_slow(table: Table, properties: Properties) -> str | None:
    if isinstance(table, Lineage):
        return "has no safe plan, so its time can grow exponentially with the number of coins"
    if _joins_voxels_with_peaks(table):
        return "lists the voxels near each peak in SQL, which takes long if there are many of both"
    cost, reason = _cost(table, properties)
    conditions = table.where if isinstance(table, Select) else ()
    compares = any(
        len({column.source for column in columns_in(condition)}) > 1
        for condition in conditions
        if isinstance(condition, Call) and condition.function != "=="
    )
    is_slow = compares and reason == _PAIRS and cost >= _MANY_PAIRS
    return "compares every row of one relation with every row of another" if is_slow else None


def makes_pairs(plan: Plan) -> bool:
    """Whether SQL lists the voxels near each peak, which on a whole corpus takes a minute or more."""
    return any(
        map(_joins_voxels_with_peaks, tables_in(plan.result, *(check.faults for check in plan.checks)))
    )


def _joins_voxels_with_peaks(table: Table) -> bool:
    if not (isinstance(table, Select) and any(map(has_distance, table.where))):
        return False
    below = tables_in(table, into=lambda each: not isinstance(each, NearestJoin | RegionOverlap | Total))
    read = {each.name for each in below if isinstance(each, Scan)}
    return bool(read & {MASK, "region_voxels"} and read & {CORPUS_PEAKS, "peaks"})


def heaviest(root: Table, spans: Mapping[Table, Span], properties: Properties) -> tuple[Span, str]:
    """The rule that is likely to cost most, and why. `spans` lists each rule's table after those it reads."""
    tables = tables_in(root)
    costs = {table: _cost(table, properties) for table in tables}
    worst = max(tables, key=lambda table: costs[table][0])
    holder = next(table for table in spans if worst in tables_in(table))
    return worst.span if isinstance(worst, Fixpoint) else spans[holder], costs[worst][1]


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
        return pairs, _PAIRS
    return sum(sizes.values()), "it joins many rows"
