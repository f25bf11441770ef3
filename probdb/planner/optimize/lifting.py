"""Lifted inference, as a rule. The search itself is in `planner/lifted`."""

from probdb.planner.context import Context
from probdb.planner.lifted.circuit import Circuit, Counted
from probdb.planner.lower.probabilities import outline_for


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
