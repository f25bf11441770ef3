"""Finds sums over studies that are a matrix product, such as every topic against every region."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    Not,
    Test,
    atoms_in,
    conjoin,
    negate,
    ordered,
)
from probdb.logic.graphs import sharing
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Var
from probdb.plan.nodes import MatMul, Scan, Select, Source, Table, tables_in
from probdb.plan.properties import is_selection
from probdb.plan.scalars import may_fail
from probdb.planner.context import Context, Declined, remembered
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.joins import rows, union
from probdb.planner.lower.probabilities import (
    group_sum,
    is_limited,
    probability_table,
    support,
)
from probdb.planner.lower.subjects import Reduce, Summand
from probdb.planner.target import Needs

# Between smaller tables, a join is quicker than taking them out of DuckDB.
_LEAST_ROWS = 50_000
LEAST_KEPT_ROWS = 1_000_000  # a shorter table is joined with a few keys in less time than two statements take


def split_diagonal(context: Context, node: Reduce) -> Table | Declined | None:
    """Two keys of one relation share a coin only where they are equal, so that diagonal is summed apart.

    Before: Σ_s Topic(a, s) · (if a == b then 1 else Topic(b, s))
    After:  Σ_s Topic(a, s) · Topic(b, s) where a != b, and Σ_s Topic(a, s) where a == b
    """
    if node.op != "sum" or len(node.keep) < 2:
        return None
    inside = walk(
        node.event, into=lambda part: not isinstance(part, Atom | c.Some | c.HowMany | c.Choose | c.Counted)
    )
    same = next((p for p in inside if isinstance(p, Equal) and {p.left, p.right} <= set(node.keep)), None)
    if same is None:
        return None
    apart = c.both([c.assuming(node.event, same, False), c.Leaf(negate(same))])
    diagonal = c.both([c.assuming(node.event, same, True), c.Leaf(same)])
    halves = [each for each in (apart, diagonal) if each is not c.ZERO]
    if apart is c.ZERO or set(c.factors(apart)) == set(c.factors(node.event)):
        return None
    if not all(each.variables == node.event.variables and is_limited(context, each) for each in halves):
        return Declined("the diagonal or the rest does not list its own keys")
    found = context.choose(replace(node, event=apart), Needs.MATRICES)
    if found is None or diagonal is c.ZERO:
        return found
    return union(
        [found, group_sum(context, replace(node, event=diagonal, choice=None))], found.types, distinct=False
    )


def matrix_product(context: Context, node: Reduce) -> Table | Declined | None:
    """A sum with two wide sets of keys, or over a stored table that is kept in memory, is a matrix product.

    Before: Σ_s Topic(t, s) · Reports(r, s)
    After:  MatMul of Reports and Topic, over s
    """
    if node.op != "sum" or node.summands != (Summand(),):
        return None
    circuit, summed = node.event, node.over
    parts = c.factors(circuit)
    common = [part for part in parts if part.variables.issubset(summed)]
    on_keys = (part for part in parts if len(part.variables) > 1 and part.variables.isdisjoint(summed))
    comparisons = [part for part in on_keys if isinstance(part, c.Leaf) and _keeps_most(part.formula)]
    keyed = [part for part in parts if part not in common and part not in comparisons]
    groups = [c.both(group) for group in sharing(keyed, lambda part: part.variables.difference(summed))]
    if len(groups) < 2 and len(common) < 2:  # It is just one table and the choice's members.
        return None

    def beside(group: c.Circuit) -> _Side:
        others = (part for part in parts if part not in c.factors(group) and part not in comparisons)
        return _Side(context, c.both(others), summed)

    declined = None
    # The other groups are joined with each other, so the longest is the one to have a side to itself.
    for group in sorted((_Side(context, group, summed) for group in groups), key=_Side.length, reverse=True):
        left, is_kept = beside(group.event), group.is_kept(LEAST_KEPT_ROWS)
        conditions = () if is_kept else filter(c.is_sure, common)
        right = _Side(context, c.both([group.event, *conditions]), summed)
        is_worth = is_kept or (left.keys and (context.target.eager or (left.is_wide() and right.is_wide())))
        if not is_worth:
            declined = Declined("one side has so few keys that a join is quicker") if left.keys else None
        elif not (left.stands_alone() and right.stands_alone()):
            declined = Declined("one side does not list its own keys, as under a negation")
        elif not (is_kept or context.target.eager or (left.is_long() and right.is_long())):
            declined = Declined("one side has so few rows that a join is quicker")
        else:
            product = MatMul(
                left.matrix(), right.matrix(), len(summed), keeps_right=is_kept or right.is_kept()
            )
            sums = Atom(product, (*left.keys, *right.keys, total := context.fresh("sum", REAL)))
            body = conjoin([sums, *(part.formula for part in comparisons)])
            return rows(context, body, (*ordered(left.keys + right.keys), total), distinct=False)
    return declined


@dataclass(frozen=True)
class _Side:
    """One factor of a product. Planning it takes time, so that waits until `matrix` is called."""

    context: Context
    event: c.Circuit
    summed: Sequence[Var]

    @cached_property
    def keys(self) -> tuple[Var, ...]:
        return ordered(self.event.variables.difference(self.summed))

    @cached_property
    def _sources(self) -> list[tuple[Table, Atom]]:
        atoms = atoms_in(support(self.context, self.event), negated=False)
        return [(self.context.table(a.relation), a) for a in atoms if self.context.is_table(a.relation)]

    def matrix(self) -> Table:
        variables, p = ordered(self.event.variables), self.context.fresh("p", REAL)
        terms = Atom(probability_table(self.context, self.event, variables), (*variables, p))
        return rows(self.context, terms, (*self.summed, *self.keys, p), distinct=False)

    def stands_alone(self) -> bool:
        return self.event.variables.issuperset(self.summed) and is_limited(self.context, self.event)

    def length(self) -> tuple[bool, float]:
        """Ranks sides by rows. Coins come first, as a study loads on most topics but reports few regions."""
        rows = max((self.context.properties.rows(table) for table, _ in self._sources), default=0)
        return not c.is_sure(self.event), rows

    def is_long(self) -> bool:
        return self.context.properties.rows(self.matrix()) >= _LEAST_ROWS

    def is_wide(self) -> bool:
        return len(self.keys) > 1 or any(
            arg in self.keys and self.context.properties.has_many_values(table, place)
            for table, atom in self._sources
            for place, arg in enumerate(atom.args)
        )

    def is_kept(self, least_rows: int = 0) -> bool:
        """Whether it only selects from a stored table, and the engine is to keep it as a matrix."""
        stored = self.context.properties.stored
        selects = any(
            isinstance(scan, Scan) and stored[scan.name].rows >= least_rows
            for table, _ in self._sources
            for scan in tables_in(table, into=is_selection)
        )
        if not (self.context.target.is_kept and selects and self.stands_alone()):
            return False
        match matrix := self.matrix():
            case Select((Source(Scan() as scan),), outputs, where) if is_selection(matrix):
                # It is built for all studies, even those that the query's other conditions leave out.
                return not any(map(may_fail, (*outputs, *where))) and _is_kept(self.context, scan, matrix)
        return False


@remembered
def _is_kept(context: Context, scan: Scan, selection: Select) -> bool:
    """The engine keeps what it is asked about twice, so each plan asks only once."""
    return bool(context.target.is_kept and context.target.is_kept(scan, selection))


def _keeps_most(condition: Formula) -> bool:
    """Such a condition on two keys can wait until after the product."""
    return isinstance(condition, Test) or (isinstance(condition, Not) and isinstance(condition.body, Equal))
