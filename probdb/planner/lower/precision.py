"""An inclusion–exclusion whose terms cancel in doubles, as steps for arithmetic with more digits."""

from collections.abc import Callable

from probdb.logic.formulas import Atom, Formula, conjoin, ordered
from probdb.logic.terms import REAL, Term
from probdb.plan.nodes import Precise, Step
from probdb.plan.scalars import ONE, ZERO
from probdb.planner.context import Context
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.joins import rows


def precise(
    context: Context, signed: c.Signed, bindings: Formula, support: Callable[[c.Circuit], Formula]
) -> Precise:
    """The circuit's variables, p and 1 − p, for each of the bindings."""
    done: dict[tuple[c.Circuit, Formula], Step] = {}

    def step(circuit: c.Circuit, wider: Formula) -> Step:
        kept = ordered(circuit.variables)
        key = circuit, Atom(rows(context, wider, kept), kept)
        if key not in done:
            done[key] = new_step(*key)
        return done[key]

    def new_step(circuit: c.Circuit, within: Formula) -> Step:
        kept = ordered(circuit.variables)
        match circuit:
            case c.Leaf(formula):
                drawn, chances = (formula, (ONE, ZERO)) if c.is_sure(circuit) else with_chances(formula)
                return Step("coin", (), rows(context, conjoin([within, drawn]), [*kept, *chances]), kept)
            case c.Some(bound, inner) | c.HowMany(bound, inner):
                table = rows(context, conjoin([within, support(inner)]), kept + bound)
                each = (step(inner, Atom(table, kept + bound)),)
                if isinstance(circuit, c.HowMany):
                    return Step("count", each, table, kept, bound, circuit.accepted)
                return Step("some", each, table, kept, bound)
            case c.Choose(bound, atom, picked, otherwise):
                drawn, chances = with_chances(atom)
                table = rows(context, conjoin([within, drawn]), [*kept, *bound, *chances])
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
        chances = context.fresh("p", REAL), context.fresh("q", REAL)
        return Atom(context.table(atom.relation), atom.args + chances), chances

    variables = ordered(signed.variables)
    return Precise(rows(context, bindings, variables), variables, step(signed, bindings))
