"""Sums of probabilities over the tuples of a choice, or of values over the bindings of a body."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from probdb.logic.formulas import ordered
from probdb.logic.terms import REAL, Term, Var
from probdb.plan.nodes import GroupSum, Table
from probdb.plan.scalars import product
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.block import Block
from probdb.planner.lower.lowering import Summand, chances

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def terms(
    planner: "Planner", circuit: c.Circuit, columns: Sequence[Term], summands: Sequence[Summand]
) -> Table:
    """For each binding of the circuit's variables, the columns and then the summands."""
    variables = ordered(circuit.variables)
    block = Block(planner)
    block.join(chances(planner, circuit, variables), (*variables, p := planner.fresh("p", REAL)))
    block.is_empty = not all(column.variables <= block.known for column in columns)
    values = [product([*[p] * summand.power, summand.times]) for summand in summands]
    return block.select([*columns, *values], distinct=False)


def plain_total(
    planner: "Planner",
    circuit: c.Circuit,
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
) -> Table:
    """The variables that are not summed over, in their usual order, and the sums."""
    kept = ordered(circuit.variables.difference(summed))
    picks = summed if choice else ()
    return GroupSum(terms(planner, circuit, [*picks, *kept], summands), len(picks), len(kept), choice)
