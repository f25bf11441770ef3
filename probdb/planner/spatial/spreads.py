"""Balls as formulas, which later passes can still join, weigh and regroup before they become plan nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from probdb.logic.formulas import Formula, ordered, substitute, variables_of
from probdb.logic.node import Node
from probdb.logic.span import Span
from probdb.logic.terms import REAL, Const, Term, Var, cast, replace_terms
from probdb.plan.nodes import COUNT, DISTANCE, Column, Scan, Select, Spheres, Table
from probdb.planner.optimize.distance import Point

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

CORPUS_PEAKS = "reported_peaks"

Combine = Literal["max", "prob_or", "sum", "count"]


class Spread(Node):
    """One ball for each binding of `centres`. The other fields are as in `Spheres`, but read variables."""

    centres: Formula
    centre: Point
    radius: Term
    closed: bool
    owners: tuple[Var, ...]
    weight: Term | None = None
    by: Term | None = None
    combine: Combine = "max"
    probability_of: Span | None = None
    one_value_of: str | None = None
    made_from: "Spread | None" = None

    @property
    def reads(self) -> frozenset[Var]:
        """The variables of `centres` that the weights depend on."""
        return variables_of([term for term in (self.weight, self.by) if term]) - {DISTANCE, COUNT}


def balls_of(planner: "Planner", spread: Spread) -> Spheres:
    if spread not in planner.balls:
        planner.balls[spread] = _balls(planner, spread)
    return planner.balls[spread]


def _balls(planner: "Planner", spread: Spread) -> Spheres:
    outputs = [*spread.owners, *(cast(axis, REAL) for axis in spread.centre), spread.radius]
    told_apart = spread.reads if spread.combine == "max" else spread.centres.variables
    outputs += ordered(told_apart.difference(outputs))
    centres = planner.rows(spread.centres, outputs)
    columns = {variable: Column(0, outputs.index(variable), variable.type) for variable in spread.reads}
    weight, by = (term and cast(replace_terms(term, columns), REAL) for term in (spread.weight, spread.by))
    corpus_radius = None
    if isinstance(spread.radius, Const) and is_all_of(centres, CORPUS_PEAKS) and isinstance(centres, Select):
        places = [column.index if isinstance(column, Column) else None for column in centres.outputs]
        corpus_radius = float(spread.radius.value) if places == [0, 1, 2, 3, None] else None
    return Spheres(
        centres,
        len(spread.owners),
        spread.closed,
        weight,
        spread.combine,
        spread.probability_of,
        corpus_radius,
        None if by is weight else by,
        spread.one_value_of,
        balls_of(planner, spread.made_from) if spread.made_from else None,
    )


def fits_kernel(planner: "Planner", spread: Spread) -> bool:
    """Whether there are so many balls that a kernel is worth starting."""
    return planner.wants_kernel(balls_of(planner, spread))


def has_one_ball_each(planner: "Planner", spread: Spread) -> bool:
    others = ordered(spread.centres.variables.difference(spread.owners))
    table = planner.rows(spread.centres, [*spread.owners, *others])
    return planner.properties.unique(table, frozenset(range(len(spread.owners))))


def of_owner(planner: "Planner", spread: Spread, owner: Sequence[Term]) -> Spread:
    """The balls of an atom's owner, in the atom's variables and new ones."""
    names: Mapping[Var, Term] = {
        variable: planner.fresh(variable.label, variable.type)
        for variable in ordered(spread.centres.variables)
    } | dict(zip(spread.owners, owner, strict=True))
    weight, by = (term and replace_terms(term, names) for term in (spread.weight, spread.by))
    return Spread(
        substitute(spread.centres, names),
        tuple(replace_terms(axis, names) for axis in spread.centre),
        cast(replace_terms(spread.radius, names), REAL),
        spread.closed,
        tuple(dict.fromkeys(term for term in owner if isinstance(term, Var))),
        weight,
        by,
        spread.combine,
        made_from=_checked(spread),
    )


def centred_on(spread: Spread, centre: Point) -> Spread:
    if centre == spread.centre:
        return spread
    return replace(spread, centre=centre, probability_of=None, one_value_of=None, made_from=_checked(spread))


def _checked(spread: Spread) -> Spread | None:
    return spread if spread.probability_of else spread.made_from


def is_all_of(table: Table, name: str) -> bool:
    while isinstance(table, Select) and len(table.sources) == 1 and not table.where:
        table = table.sources[0].table
    return isinstance(table, Scan) and table.name == name
