"""Selections from a program's own facts are made while planning, which keeps the SQL short."""

from collections.abc import Sequence
from itertools import product

from probdb.logic.terms import Call, Const, Scalar, Term
from probdb.plan.nodes import Column, Select, Table, Values
from probdb.plan.operators import constant_value
from probdb.plan.properties import is_grouped

_MOST_ROWS = 100


class _NeedsSql(Exception):
    pass


def precomputed(select: Select) -> Table:
    """The rows themselves, if the select only picks from a few constants, or joins single rows of them.

    Rules without variables, as in a Bayesian network, would otherwise take a statement each.
    """
    tables = [
        source.table.rows
        for source in select.sources
        if isinstance(source.table, Values) and source.join == "inner" and not source.on
    ]
    are_single = all(len(table) == 1 for table in tables)
    is_short = len(tables) == 1 and 0 < len(tables[0]) <= _MOST_ROWS
    if is_grouped(select) or len(tables) < len(select.sources) or not (are_single or is_short):
        return select
    try:
        rows = []
        for sources in product(*tables):
            if all(_value(condition, sources, are_single) for condition in select.where):
                rows.append(tuple([_value(output, sources, are_single) for output in select.outputs]))
    except _NeedsSql:
        return select
    return Values(tuple(dict.fromkeys(rows) if select.distinct else rows), select.types)


def _value(term: Term, rows: Sequence[tuple[Scalar, ...]], computes: bool) -> Scalar:
    if isinstance(term, (Column, Const)):
        value = rows[term.source][term.index] if isinstance(term, Column) else term.value
        if value == value:  # in SQL, NaN equals itself
            return value
    match term:
        case Call("==", (left, right)):
            return _value(left, rows, computes) == _value(right, rows, computes)
        case Call("or", args):
            return any(_value(arg, rows, computes) for arg in args)
        case Call("precedes" | "-", args) if computes:
            if (found := constant_value(term, [_value(arg, rows, computes) for arg in args])) is not None:
                return found
    raise _NeedsSql
