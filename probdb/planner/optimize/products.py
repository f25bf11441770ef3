"""Finds sums over studies that are a matrix product, such as every topic against every region."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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
from probdb.plan.nodes import MatMul, Scan, Select, Source, Table
from probdb.plan.properties import is_selection
from probdb.plan.scalars import has_aggregate, may_fail
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import is_random
from probdb.planner.lifted.simplify import simplify
from probdb.planner.lower.aggregation import aggregates_in
from probdb.planner.lower.joins import union
from probdb.planner.lower.lowering import Summand, chances, is_limited, support
from probdb.planner.lower.totals import plain_total
from probdb.planner.optimize.reordering import may_be_reordered
from probdb.planner.optimize.signed_sums import signed_total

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
    if len(groups) < 2 and len(common) < 2:  # one table, and the choice's members
        return None

    def beside(group: c.Circuit) -> _Side:
        others = (part for part in parts if part not in c.factors(group) and part not in comparisons)
        return _Side(planner, c.both(others), summed)

    # The other groups are joined with each other, so the longest is the one to have a side to itself.
    for group in sorted((_Side(planner, group, summed) for group in groups), key=_Side.length, reverse=True):
        left, is_kept = beside(group.event), group.is_kept()
        conditions = () if is_kept else filter(c.is_sure, common)
        right = _Side(planner, c.both([group.event, *conditions]), summed)
        is_worth = is_kept or (left.keys and (planner.is_eager or (left.is_wide() and right.is_wide())))
        if not (is_worth and left.stands_alone() and right.stands_alone()):
            continue
        if is_kept or planner.is_eager or (left.is_long() and right.is_long()):
            product = MatMul(left.matrix(), right.matrix(), len(summed), keeps_right=is_kept)
            sums = Atom(product, (*left.keys, *right.keys, total := planner.fresh("sum", REAL)))
            body = conjoin([sums, *(part.formula for part in comparisons)])
            return planner.rows(body, (*ordered(left.keys + right.keys), total), distinct=False)
    return None


@dataclass(frozen=True)
class _Side:
    """One factor of a product. Only `matrix` plans it, which takes time even if it is then not used."""

    planner: "Planner"
    event: c.Circuit
    summed: Sequence[Var]

    @cached_property
    def keys(self) -> tuple[Var, ...]:
        return ordered(self.event.variables.difference(self.summed))

    @cached_property
    def _sources(self) -> list[tuple[Table, Atom]]:
        nodes = walk(support(self.planner, self.event), into=lambda node: not isinstance(node, Atom | Not))
        atoms = (node for node in nodes if isinstance(node, Atom) and self.planner.is_table(node.relation))
        return [(self.planner.table(atom.relation), atom) for atom in atoms]

    def matrix(self) -> Table:
        variables, p = ordered(self.event.variables), self.planner.fresh("p", REAL)
        terms = Atom(chances(self.planner, self.event, variables), (*variables, p))
        return self.planner.rows(terms, (*self.summed, *self.keys, p), distinct=False)

    def stands_alone(self) -> bool:
        return self.event.variables.issuperset(self.summed) and is_limited(self.planner, self.event)

    def length(self) -> tuple[bool, float]:
        """Most studies have some probability of most topics, but report few regions."""
        rows = max((self.planner.properties.rows(table) for table, _ in self._sources), default=0)
        return not c.is_sure(self.event), rows

    def is_long(self) -> bool:
        return self.planner.properties.rows(self.matrix()) >= _LEAST_ROWS

    def is_wide(self) -> bool:
        return len(self.keys) > 1 or any(
            arg in self.keys and self.planner.properties.has_many_values(table, place)
            for table, atom in self._sources
            for place, arg in enumerate(atom.args)
        )

    def is_kept(self) -> bool:
        """Whether it only selects from a stored table, and the engine is to keep it as a matrix."""
        is_wanted = self.planner.methods.is_kept
        selects = any(isinstance(table, Scan) or is_selection(table) for table, _ in self._sources)
        if not (is_wanted and selects and self.stands_alone()):
            return False
        match matrix := self.matrix():
            case Select((Source(Scan() as scan),), outputs, where) if is_selection(matrix):
                # It is built for all studies, even those that the query's other conditions leave out.
                return not any(map(may_fail, (*outputs, *where))) and is_wanted(scan, matrix)
        return False


def _keeps_most(condition: Formula) -> bool:
    """Such a condition on two keys can wait until after the product."""
    return isinstance(condition, Test) or (isinstance(condition, Not) and isinstance(condition.body, Equal))
