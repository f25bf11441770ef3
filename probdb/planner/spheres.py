"""The spheres round a set of points as part of a formula, where rules can still weigh and regroup them."""

from collections.abc import Container
from typing import Literal

from probdb.logic.formulas import Atom, Formula, substitute, with_parts
from probdb.logic.node import Node, per_node
from probdb.logic.span import Span
from probdb.logic.terms import Term, Var

Combine = Literal["max", "prob_or", "sum", "count"]


class SphereSet(Node):
    """One sphere for each binding of `centres`. The plan's `Spheres` explains the fields."""

    centres: Formula
    centre: tuple[Term, ...]
    radius: Term
    closed: bool
    group: tuple[Var, ...]  # the variables that say whose spheres they are, usually the study
    weight: Term | None = None
    by: Term | None = None
    combine: Combine = "max"
    probability_of: Span | None = None
    one_value_of: str | None = None
    made_from: "SphereSet | None" = None


class InSphere(Node):
    """The relation "this voxel is in one of this group's spheres", which is too large to be a table.

    Its columns are x, y and z, then the group's. If there is one more, it is the spheres' value at the voxel.
    Otherwise a weight is 1 or NULL, and says where in a sphere the relation holds.
    """

    spheres: SphereSet
    head: tuple[Var, ...]
    definition: Formula  # says the same of `head` with joins
    aggregation: tuple[Formula, Term] | None = None  # the body and the aggregate that give the value


@per_node
def has_sphere(formula: Formula) -> bool:
    if isinstance(formula, Atom):
        return isinstance(formula.relation, InSphere)
    return any(map(has_sphere, formula.subformulas))


def unfolded(formula: Formula, kept: Container[Node] = ()) -> Formula:
    """The formula with joins in the place of its spheres, but for the relations that are `kept`."""
    match formula:
        case Atom(InSphere(_, head, definition) as relation, args) if relation not in kept:
            return substitute(definition, dict(zip(head, args, strict=True)))
    return with_parts(formula, lambda part: unfolded(part, kept)) if has_sphere(formula) else formula
