"""One `Select` as a sqlglot tree, in which a costly term that is used twice is computed once."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from probdb.logic.node import walk
from probdb.logic.terms import BOOL, INT, Aggregate, Call, Term
from probdb.plan.nodes import Column, Select, Table, Window
from probdb.plan.properties import columns_in, columns_of, is_grouped
from probdb.plan.scalars import may_fail, size
from probdb.sql.expressions import Known, Tree, all_of, column, decoded, expression, function, name, typed
from probdb.sql.functions import FUNCTIONS

Named = tuple[Tree, Sequence[str]]  # a table in FROM, and the names of its columns

_LARGEST_REPEATED_TERM = 4
_MOST_OPEN_LAYERS = 3


def aliased(tree: Tree, label: str) -> Tree:
    return exp.Alias(this=tree, alias=name(label))


def numbered(outputs: Iterable[Tree]) -> list[Tree]:
    return [aliased(output, f"c{place}") for place, output in enumerate(outputs)]


def subquery(query: Tree, alias: str) -> Tree:
    return exp.Subquery(this=query, alias=exp.TableAlias(this=name(alias)))


def select(node: Select, source: Callable[[Table, str], Named], *, careful: bool = False) -> exp.Select:
    tables = [source(each.table, f"t{place}") for place, each in enumerate(node.sources)]

    known = _columns_of(tables)
    late = [each for each in node.where if may_fail(each)] if careful else []
    early = [each for each in node.where if each not in late]
    if len(late) > 1:  # one may leave out the rows on which another fails
        early += [Call("unless_false", (each,), BOOL) for each in late if _can_be_tried(each)]
    query = _joined(
        replace(node, where=tuple(early)) if late else node, [table for table, _ in tables], known
    )
    if late or (careful and any(map(may_fail, node.outputs))):
        query, known = _layered(query, known, [*node.outputs, *node.group, *late], [[]], fenced=True)
        if late:
            query.set("where", exp.Where(this=all_of(expression(each, known) for each in late)))
    layers = [] if is_grouped(node) else _layers(node.outputs)
    if layers:
        query, known = _layered(query, known, node.outputs, layers)
    query.set("expressions", numbered([expression(output, known) for output in node.outputs] or [exp.true()]))
    if keys := [expression(term, known) for term in node.group if columns_in(term)]:
        query.set("group", exp.Group(expressions=keys))
    elif node.group:
        has_rows = exp.GT(this=function("count", exp.Star()), expression=exp.Literal.number(0))
        query.set("having", exp.Having(this=has_rows))
    if node.distinct:
        query.set("distinct", exp.Distinct())
    if len(layers) > _MOST_OPEN_LAYERS:
        _fence(query)  # or every layer would be expanded into each filter
    return query


def window(node: Window, source: Callable[[Table, str], Named]) -> exp.Select:
    table, fields = source(node.table, "t0")
    columns, known = columns_of(node.table), _columns_of([(table, fields)])

    def running(aggregate: Aggregate) -> Tree:
        order = [
            exp.Ordered(this=decoded(columns[at], known), desc=down, nulls_first=not down)
            for at, down in node.order
        ]
        value = exp.Window(
            this=function(aggregate.function, *(decoded(arg, known) for arg in aggregate.args)),
            partition_by=[known(columns[at]) for at in node.partition],
            order=exp.Order(expressions=order) if order else None,
            over="OVER",
        )
        return typed(value, INT) if aggregate.type == INT else value

    outputs = [*(expression(each, known) for each in columns), *map(running, node.aggregates)]
    return exp.Select(expressions=numbered(outputs), from_=exp.From(this=table))


def _columns_of(tables: Sequence[Named]) -> Known:
    def known(term: Term) -> Tree | None:
        if isinstance(term, Column):
            return column(f"t{term.source}", tables[term.source][1][term.index])
        return None

    return known


def _fence(query: exp.Select) -> None:
    """Keep DuckDB from pushing filters into the query."""
    query.set("offset", exp.Offset(expression=exp.Literal.number(0)))


def _can_be_tried(condition: Term) -> bool:
    """DuckDB's TRY refuses whatever may call `error`, as probdb's own functions do."""
    called = {term.function for term in walk(condition) if isinstance(term, Call)} - {"euclidean"}
    return called.isdisjoint({"error", *FUNCTIONS})


def _joined(node: Select, tables: list[Tree], known: Known) -> exp.Select:
    on = [list(each.on) for each in node.sources]
    where: list[Term] = []
    for condition in node.where:
        places = {each.source for each in columns_in(condition)}
        is_join = len(places) > 1 and node.sources[max(places)].join == "inner"
        (on[max(places)] if is_join else where).append(condition)
    joins = []
    for each, table, conditions in list(zip(node.sources, tables, on, strict=True))[1:]:
        if each.join == "inner" and not conditions:
            joins.append(exp.Join(this=table, kind="CROSS"))
        else:
            matches = all_of([expression(condition, known) for condition in conditions] or [exp.true()])
            joins.append(
                exp.Join(this=table, on=matches, kind=None if each.join == "inner" else each.join.upper())
            )
    return exp.Select(
        from_=exp.From(this=tables[0]) if tables else None,
        joins=joins,
        where=exp.Where(this=all_of(expression(condition, known) for condition in where)) if where else None,
    )


def _layers(outputs: Sequence[Term]) -> list[list[Term]]:
    """The costly terms that are used more than once, each in a later layer than those within it."""
    calls = [term for term in walk(*outputs) if isinstance(term, Call)]
    uses = Counter([*outputs, *(arg for call in calls for arg in call.args)])
    depth: dict[Term, int] = {}
    layers: dict[int, list[Term]] = {}
    for call in calls:
        depth[call] = max((depth.get(arg, 0) for arg in call.args), default=0)
        if uses[call] > 1 and (call.function in FUNCTIONS or size(call) > _LARGEST_REPEATED_TERM):
            depth[call] += 1
            layers.setdefault(depth[call], []).append(call)
    return [layers[level] for level in sorted(layers)]


def _layered(
    query: exp.Select,
    known: Known,
    outputs: Sequence[Term],
    layers: list[list[Term]],
    *,
    fenced: bool = False,
) -> tuple[exp.Select, Known]:
    labels: dict[Term, str] = {}

    def computed(term: Term) -> Tree | None:
        return column("t0", labels[term]) if term in labels else None

    carried: list[Tree] = []
    columns = [term for term in walk(*outputs) if isinstance(term, Column)]
    for layer in [[*columns, *layers[0]], *layers[1:]]:
        names = {term: f"v{number}" for number, term in enumerate(layer, len(labels))}
        listed = [*carried, *(aliased(expression(term, known), names[term]) for term in layer)]
        query.set("expressions", listed or [exp.true()])
        if fenced:
            _fence(query)
        query = exp.Select(from_=exp.From(this=subquery(query, "t0")))
        labels.update(names)
        known, carried = computed, [exp.Star()]
    return query, known
