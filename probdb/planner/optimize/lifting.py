"""Lifted inference, as a rule. The search itself is in `planner/lifted`."""

from probdb.logic.node import walk
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.circuit import Circuit, Counted, HowMany, is_counted
from probdb.planner.lifted.tallies import compared_variables
from probdb.planner.lower.probabilities import outline_for


def at_least_k(context: Context, circuit: Circuit) -> Circuit | Declined | None:
    """That at least, at most or exactly k independent events happen follows from the chance of each count.

    Before: the lineage of exists(a, b; Topic(a, s) & Topic(b, s) & a != b)
    After:  2 or more of the events Topic(a, s)
    """
    if not (isinstance(circuit, Counted) and compared_variables(circuit.formula)):
        return None
    lifted = context.lifter.circuit(circuit.formula, counting=True)
    if is_counted(lifted):
        return Declined("the compared values don't all meet one condition with coins of its own")
    parts = walk(lifted, into=lambda node: isinstance(node, Circuit))
    return lifted if any(isinstance(part, HowMany) for part in parts) else None


def lift(context: Context, circuit: Circuit) -> Circuit | None:
    """Lifted inference computes a probability by a safe plan wherever there is one.

    Before: the lineage of exists(t; Topic(t, s) & Emotional(t))
    After:  noisy-or over t of Topic(t, s) · Emotional(t)
    """
    if not isinstance(circuit, Counted):
        return None
    lifted = context.lifter.circuit(circuit.formula)
    outline = None if isinstance(lifted, Counted) else outline_for(context, circuit.formula, lifted)
    return context.lifter.circuit(outline) if outline else lifted
