"""Sums over studies in which one factor is a long stored table, which the engine can keep as a matrix.

Before: Total(study, network, topic, w * loading  of  Weights JOIN topic_loadings ON study)
After:  Product((study, network, w) of Weights, (study, topic, loading) of topic_loadings)
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

from probdb.logic.node import Node
from probdb.logic.terms import Call, Const, Term
from probdb.planner.block import is_selection, rewritten
from probdb.planner.plan import Column, Plan, Product, Scan, Select, Source, Table, Total, tables_in
from probdb.planner.properties import columns_in, columns_of, is_grouped
from probdb.planner.scalars import ALL, positive


def with_matrices(plan: Plan, is_long: Callable[[Scan], bool], is_kept: Callable[[Select], bool]) -> Plan:
    """`is_kept` says whether a selection from a long table is worth keeping as a matrix."""
    done: dict[Node, Node] = {}
    for table in tables_in(plan.result):
        if isinstance(table, Total) and (product := _as_product(table, is_long, is_kept)):
            done[table] = product
    if not done:
        return plan

    def rewrite(node: Node) -> Node:
        if node not in done:
            done[node] = node if isinstance(node, Term) else node.with_children(rewrite)
        return done[node]

    for table in tables_in(plan.result):  # from below, so that long chains need no deep recursion
        rewrite(table)
    result = done[plan.result]
    assert isinstance(result, Table)
    return replace(plan, result=result)


def _as_product(
    total: Total, is_long: Callable[[Scan], bool], is_kept: Callable[[Select], bool]
) -> Table | None:
    join = _join(total.terms)
    if not (join and total.choice) or total.covers or len(total.terms.types) != total.picks + total.keys + 1:
        return None
    tables = [source.table for source in join.sources]
    at = next((at for at, table in enumerate(tables) if isinstance(table, Scan) and is_long(table)), None)
    if at is None:
        return None

    def is_stored(term: Term) -> bool:
        return {column.source for column in columns_in(term)} == {at}

    def is_other(term: Term) -> bool:
        return all(column.source != at for column in columns_in(term))

    *keys, value = join.outputs[total.picks :]
    match [condition for condition in join.where if not (is_stored(condition) or is_other(condition))]:
        case [Call("==", (Column(), Column()) as link)]:
            factors = value.args if isinstance(value, Call) and value.function == "*" else (value,)
        case _:
            return None
    is_apart = all(is_stored(term) or is_other(term) for term in (*keys, *factors))
    if not (is_apart and any(map(is_stored, keys)) and all(_is_positive(each, join) for each in factors)):
        return None

    def side(sources: Iterable[int], belongs: Callable[[Term], bool]) -> Select | None:
        own = [factor for factor in factors if belongs(factor)] or [ALL]
        outputs = [*filter(belongs, link), *filter(belongs, keys), *own]
        return _part(join, list(sources), outputs, filter(belongs, join.where)) if len(own) == 1 else None

    left = side((place for place in range(len(tables)) if place != at), is_other)
    right = side([at], is_stored)
    if not (left and right and is_kept(right)):
        return None
    product = Product(left, right, 1, keeps_right=True)
    order = [*filter(is_other, keys), *filter(is_stored, keys)]
    *columns, sums = columns_of(product)
    return Select((Source(product),), (*(columns[order.index(key)] for key in keys), sums))


def _join(terms: Table) -> Select | None:
    """The terms as one inner join, looking through a reordering of its columns."""
    if isinstance(terms, Select) and is_selection(terms) and not terms.where:
        inner = _join(source := terms.sources[0].table)
        renamed = inner and dict[Term, Term](zip(columns_of(source), inner.outputs, strict=True))
        return replace(inner, outputs=rewritten(terms.outputs, renamed)) if inner and renamed else None
    if not isinstance(terms, Select) or terms.distinct or is_grouped(terms) or len(terms.sources) < 2:
        return None
    return terms if all(source.join == "inner" for source in terms.sources) else None


def _is_positive(factor: Term, join: Select) -> bool:
    return float(factor.value) > 0 if isinstance(factor, Const) else positive(factor) in join.where


def _part(join: Select, places: list[int], outputs: list[Term], where: Iterable[Term]) -> Select:
    moved: dict[Term, Term] = {}
    for new, old in enumerate(places):
        table = join.sources[old].table
        moved.update(zip(columns_of(table, old), columns_of(table, new), strict=True))
    sources = tuple(join.sources[place] for place in places)
    return Select(sources, rewritten(outputs, moved), rewritten(where, moved))
