"""An inclusion–exclusion whose terms cancel in doubles, as steps for arithmetic with more digits."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, Formula, conjoin, ordered
from probdb.logic.terms import REAL, Term
from probdb.plan.nodes import Precise, Step
from probdb.plan.scalars import ONE, ZERO
from probdb.planner.lifted import circuit as c

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def precise(
    planner: "Planner", signed: c.Signed, context: Formula, support: Callable[[c.Circuit], Formula]
) -> Precise:
    """The circuit's variables, p and 1 − p, for the bindings in the context."""
    done: dict[tuple[c.Circuit, Formula], Step] = {}

    def step(circuit: c.Circuit, wider: Formula) -> Step:
        kept = ordered(circuit.variables)
        key = circuit, Atom(planner.rows(wider, kept), kept)
        if key not in done:
            done[key] = new_step(*key)
        return done[key]

    def new_step(circuit: c.Circuit, within: Formula) -> Step:
        kept = ordered(circuit.variables)
        match circuit:
            case c.Leaf(formula):
                drawn, chances = (formula, (ONE, ZERO)) if c.is_sure(circuit) else with_chances(formula)
                return Step("coin", (), planner.rows(conjoin([within, drawn]), [*kept, *chances]), kept)
            case c.Some(bound, inner):
                table = planner.rows(conjoin([within, support(inner)]), kept + bound)
                return Step("some", (step(inner, Atom(table, kept + bound)),), table, kept, bound)
            case c.Choose(bound, atom, picked, otherwise):
                drawn, chances = with_chances(atom)
                table = planner.rows(conjoin([within, drawn]), [*kept, *bound, *chances])
                cases = step(picked, Atom(table, kept + bound)), step(otherwise, within)
                return Step("choose", cases, table, kept, bound)
        parts = tuple(step(part, within) for part in circuit.children() if isinstance(part, c.Circuit))
        match circuit:
            case c.Signed(constant, coefficients):
                return Step("sum", parts, numbers=(constant + sum(coefficients), *(-k for k in coefficients)))
            case c.Complement():
                return Step("sum", parts, numbers=(1, -1))
            case c.Branch():
                return Step("branch", parts)
        return Step("both" if isinstance(circuit, c.Both) else "either", parts)

    def with_chances(atom: Formula) -> tuple[Formula, tuple[Term, ...]]:
        assert isinstance(atom, Atom)
        chances = planner.fresh("p", REAL), planner.fresh("q", REAL)
        return Atom(planner.table(atom.relation), atom.args + chances), chances

    variables = ordered(signed.variables)
    return Precise(planner.rows(context, variables), variables, step(signed, context))
