"""Finds sums over studies that are a matrix product, such as every topic against every region."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    Not,
    Test,
    conjoin,
    exists,
    negate,
    ordered,
    variables_of,
)
from probdb.logic.graphs import sharing
from probdb.logic.node import walk
from probdb.logic.terms import INT, REAL, Aggregate, Term, Var, cast
from probdb.planner import circuit as c
from probdb.planner.aggregation import aggregates_in
from probdb.planner.block import is_selection
from probdb.planner.coins import is_random
from probdb.planner.joins import union
from probdb.planner.lowering import Summand, chances, is_limited
from probdb.planner.plan import Product, Scan, Select, Table
from probdb.planner.reordering import may_be_reordered
from probdb.planner.scalars import has_aggregate, may_fail
from probdb.planner.signed_sums import signed_total
from probdb.planner.simplify import simplify
from probdb.planner.totals import plain_total

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

# Between smaller tables, a join is quicker than taking them out of DuckDB.
_LEAST_ROWS = 50_000


def product_total(
    planner: "Planner",
    circuit: c.Circuit,
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
) -> Table | None:
    """As `plain_total`, but without a row for each term; or None if the sum does not have such a shape."""

    def total(event: c.Circuit) -> Table | None:
        signed = signed_total(planner, event, summed, summands, choice)
        return signed or (_product(planner, event, summed) if list(summands) == [Summand()] else None)

    # Two keys of one relation, as in topic against topic, have their own coins except on the diagonal.
    kept = circuit.variables.difference(summed)
    nodes = walk(circuit, into=lambda node: not isinstance(node, Atom | c.Some | c.Choose | c.Counted))
    same = next((node for node in nodes if isinstance(node, Equal) and {node.left, node.right} <= kept), None)
    if same is None:
        return total(circuit)
    apart = c.both([c.assuming(circuit, same, False), c.Leaf(negate(same))])
    diagonal = c.both([c.assuming(circuit, same, True), c.Leaf(same)])
    if not all(
        each.variables == circuit.variables and is_limited(planner, each)
        for each in (apart, diagonal)
        if each is not c.ZERO
    ):
        return None
    found = total(apart)
    if found is None or diagonal is c.ZERO:
        return found
    return union([found, plain_total(planner, diagonal, summed, summands, None)], found.types, distinct=False)


def product_count(planner: "Planner", body: Formula, outputs: Sequence[Term]) -> Table | None:
    """As `aggregated`, for a count of what two wide sets of keys have in common."""
    keys = variables_of([output for output in outputs if not has_aggregate(output)])
    match aggregates_in(outputs):
        case [Aggregate("count", args) as count] if len(keys) > 1 and not is_random(body):
            counted = variables_of(args) if args else body.variables - keys
        case _:
            return None
    plain = [*args, *(output for output in outputs if output is not count)]
    if not all(isinstance(term, Var) for term in plain) or not counted or counted & keys:
        return None
    formula = simplify(exists(ordered(body.variables - keys - counted), body))
    table = may_be_reordered(formula) and _product(planner, c.Leaf(formula), ordered(counted))
    if not table or formula.variables != keys | counted:
        return None
    total = planner.fresh("count", REAL)
    results = [cast(total, INT) if output is count else output for output in outputs]
    return planner.rows(Atom(table, (*ordered(keys), total)), results)


def _product(planner: "Planner", circuit: c.Circuit, summed: Sequence[Var]) -> Table | None:
    parts = c.factors(circuit)
    common = [part for part in parts if part.variables.issubset(summed)]
    on_keys = (part for part in parts if len(part.variables) > 1 and part.variables.isdisjoint(summed))
    comparisons = [part for part in on_keys if isinstance(part, c.Leaf) and _keeps_most(part.formula)]
    keyed = [part for part in parts if part not in common and part not in comparisons]
    groups = [c.both(group) for group in sharing(keyed, lambda part: part.variables.difference(summed))]
    if len(groups) < 2 and not (groups and len(common) > 1 and planner.methods.is_kept):
        return None

    def stands_alone(side: c.Circuit) -> bool:
        return side.variables.issuperset(summed) and is_limited(planner, side)

    def keys(side: c.Circuit) -> tuple[Var, ...]:
        return ordered(side.variables.difference(summed))

    def matrix(side: c.Circuit) -> Table:
        variables, p = ordered(side.variables), planner.fresh("p", REAL)
        terms = Atom(chances(planner, side, variables), (*variables, p))
        return planner.rows(terms, (*summed, *keys(side), p), distinct=False)

    def beside(group: c.Circuit) -> c.Circuit:
        return c.both(part for part in parts if part not in c.factors(group) and part not in comparisons)

    # The other groups are joined with each other, so the longest is the one to have a side to itself.
    # Most studies have some probability of most topics, but report few regions.
    tables = {group: matrix(group) for group in groups if stands_alone(group) and stands_alone(beside(group))}
    by_length = sorted(tables, key=lambda group: (c.is_sure(group), -planner.properties.rows(tables[group])))
    stored = next((group for group in by_length if _is_kept(planner, tables[group])), None)
    if not stored and len(groups) < 2:
        return None
    group = stored or next(iter(by_length), groups[0])
    sides = beside(group), stored or c.both([group, *filter(c.is_sure, common)])
    if not all(map(stands_alone, sides)):
        return None
    is_large = (_is_large(planner, matrix(side), len(summed)) for side in sides)
    if not (stored or planner.is_eager or all(is_large)):
        return None
    product = Product(matrix(sides[0]), matrix(sides[1]), len(summed), keeps_right=bool(stored))
    sums = Atom(product, (*keys(sides[0]), *keys(sides[1]), total := planner.fresh("sum", REAL)))
    body = conjoin([sums, *(part.formula for part in comparisons)])
    return planner.rows(body, (*keys(circuit), total), distinct=False)


def _keeps_most(condition: Formula) -> bool:
    """Such a condition on two keys can wait until after the product."""
    return isinstance(condition, Test) or (isinstance(condition, Not) and isinstance(condition.body, Equal))


def _is_kept(planner: "Planner", matrix: Table) -> bool:
    if not (planner.methods.is_kept and isinstance(matrix, Select) and is_selection(matrix)):
        return False
    source = matrix.sources[0].table
    # It is built for all studies, even those that the query's other conditions leave out.
    is_total = not any(map(may_fail, (*matrix.where, *matrix.outputs)))
    return isinstance(source, Scan) and is_total and planner.methods.is_kept(source, matrix)


def _is_large(planner: "Planner", matrix: Table, picks: int) -> bool:
    keys = range(picks, len(matrix.types) - 1)
    is_wide = len(keys) > 1 or any(planner.properties.has_many_values(matrix, key) for key in keys)
    return is_wide and planner.properties.rows(matrix) >= _LEAST_ROWS
