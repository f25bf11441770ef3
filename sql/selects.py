"""One `Select` as SQL, in which a costly term that is used twice is computed once."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from probdb.logic.node import walk
from probdb.logic.terms import BOOL, INT, Aggregate, Call, Term
from probdb.plan.nodes import Column, Select, Source, Table, Window
from probdb.plan.properties import columns_in, columns_of, is_grouped
from probdb.plan.scalars import may_fail, size
from probdb.sql.expressions import Known, decoded, expression, function, typed
from probdb.sql.functions import FUNCTIONS

Named = tuple[str, Sequence[str]]  # a table in FROM, and the names of its columns

FENCE = "\nOFFSET 0"  # keeps DuckDB from pushing filters into a query
_LARGEST_REPEATED_TERM = 4
_MOST_OPEN_LAYERS = 3


def numbered(outputs: Iterable[str]) -> str:
    return ", ".join([f"{output} AS c{place}" for place, output in enumerate(outputs)])


def enclosed(query: str) -> str:
    return f"(\n{query}\n)"


def select(node: Select, source: Callable[[Table, str], Named], *, careful: bool = False) -> str:
    tables = [source(each.table, f"t{place}") for place, each in enumerate(node.sources)]
    known = _columns_of(tables)
    late = [each for each in node.where if may_fail(each)] if careful else []
    early = [each for each in node.where if each not in late]
    if len(late) > 1:  # one may leave out the rows on which another fails
        early += [Call("unless_false", (each,), BOOL) for each in late if _can_be_tried(each)]
    clauses = _joined(node.sources, early, [table for table, _ in tables], known)
    if late or (careful and any(map(may_fail, node.outputs))):
        clauses, known = _layered(clauses + FENCE, known, [*node.outputs, *node.group, *late], [[]])
        clauses += _where(late, known)
    layers = [] if is_grouped(node) else _layers(node.outputs)
    if layers:
        clauses, known = _layered(clauses, known, node.outputs, layers)
    if keys := [expression(term, known) for term in node.group if columns_in(term)]:
        clauses += f"\nGROUP BY {', '.join(keys)}"
    elif node.group:
        clauses += "\nHAVING count(*) > 0"
    if len(layers) > _MOST_OPEN_LAYERS:
        clauses += FENCE  # or every layer would be expanded into each filter
    outputs = numbered([expression(output, known) for output in node.outputs] or ["TRUE"])
    return f"SELECT {'DISTINCT ' * node.distinct}{outputs}{clauses}"


def window(node: Window, source: Callable[[Table, str], Named]) -> str:
    table, fields = source(node.table, "t0")
    columns, known = columns_of(node.table), _columns_of([(table, fields)])
    partition = ", ".join(expression(columns[at], known) for at in node.partition)
    order = ", ".join(decoded(columns[at], known) + " DESC" * down for at, down in node.order)
    over = " ".join(
        f"{word} BY {keys}" for word, keys in (("PARTITION", partition), ("ORDER", order)) if keys
    )

    def running(aggregate: Aggregate) -> str:
        value = (
            f"{function(aggregate.function, *(decoded(arg, known) for arg in aggregate.args))} OVER ({over})"
        )
        return typed(value, INT) if aggregate.type == INT else value

    outputs = [*(expression(each, known) for each in columns), *map(running, node.aggregates)]
    return f"SELECT {numbered(outputs)}\nFROM {table}"


def _columns_of(tables: Sequence[Named]) -> Known:
    def known(term: Term) -> str | None:
        return f"t{term.source}.{tables[term.source][1][term.index]}" if isinstance(term, Column) else None

    return known


def _can_be_tried(condition: Term) -> bool:
    """DuckDB's TRY refuses whatever may call `error`, as probdb's own functions do."""
    called = {term.function for term in walk(condition) if isinstance(term, Call)} - {"euclidean"}
    return called.isdisjoint({"error", *FUNCTIONS})


def _joined(sources: Sequence[Source], conditions: list[Term], tables: list[str], known: Known) -> str:
    """The clauses from FROM to WHERE."""
    on = [list(each.on) for each in sources]
    where: list[Term] = []
    for condition in conditions:
        places = {each.source for each in columns_in(condition)}
        is_join = len(places) > 1 and sources[max(places)].join == "inner"
        (on[max(places)] if is_join else where).append(condition)
    clauses = [f"\nFROM {table}" for table in tables[:1]]
    for each, table, matches in list(zip(sources, tables, on, strict=True))[1:]:
        if each.join == "inner" and not matches:
            clauses.append(f"\nCROSS JOIN {table}")
        else:
            kind = "" if each.join == "inner" else f"{each.join.upper()} "
            clauses.append(f"\n{kind}JOIN {table} ON {_all_of(matches, known) or 'TRUE'}")
    return "".join(clauses) + _where(where, known)


def _all_of(conditions: list[Term], known: Known) -> str:
    return " AND ".join([expression(condition, known) for condition in conditions])


def _where(conditions: list[Term], known: Known) -> str:
    return f"\nWHERE {_all_of(conditions, known)}" if conditions else ""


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
    clauses: str, known: Known, outputs: Sequence[Term], layers: list[list[Term]]
) -> tuple[str, Known]:
    """A FROM clause that has a subquery for each layer, with `clauses` in the innermost."""
    computed: dict[Term, str] = {}
    carried: list[str] = []
    columns = [term for term in walk(*outputs) if isinstance(term, Column)]
    for layer in [[*columns, *layers[0]], *layers[1:]]:
        names = {term: f"v{number}" for number, term in enumerate(layer, len(computed))}
        listed = [*carried, *(f"{expression(term, known)} AS {names[term]}" for term in layer)]
        query = f"SELECT {', '.join(listed) or 'TRUE'}{clauses}"
        clauses = f"\nFROM {enclosed(query)} AS t0"
        computed.update({term: f"t0.{name}" for term, name in names.items()})
        known, carried = computed.get, ["*"]
    return clauses, known
