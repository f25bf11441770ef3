"""Every variable is limited to finitely many values by a positive literal."""

from collections.abc import Iterable, Sequence

from probdb.errors import did_you_mean
from probdb.language.clauses import Clause, label
from probdb.language.parsing.brackets import is_bracket
from probdb.logic.formulas import And, Exists, Formula, gives
from probdb.logic.terms import Var

_HINT = "Put it in an atom that is not negated, in every branch of a |, or give it a value with ==."


def check_safety(
    clause: Clause,
    outputs: Iterable[Var],
    body: Formula,
    conditions: Sequence[Formula],
    scopes: Iterable[Exists],
) -> None:
    """`outputs` are the variables of the head and the weight, and `scopes` every `Exists` of the rule."""
    whole = And((body, *conditions)) if conditions else body
    require_bound(clause, whole.variables.union(outputs) - gives(whole))
    for given, where in zip(conditions, (" right of //", " after versus"), strict=False):
        hint = "The right side is also evaluated alone, so it must bind its own variables."
        require_bound(clause, given.variables - gives(given), where, hint)
    for scope in scopes:
        require_bound(clause, scope.body.variables - gives(scope.body, scope.variables))


def require_bound(clause: Clause, loose: frozenset[Var], where: str = "", hint: str | None = None) -> None:
    if not loose:
        return
    names = {variable.name for variable in loose}
    first = min(names, key=clause.places.__getitem__)
    name = label(first)
    if hint is None:
        bound = {label(other) for other in clause.places if other not in names} - {name, "_"}
        hint = did_you_mean(name, sorted(bound)) or _HINT
        if is_bracket(clause.owner.name):
            hint += " A bracket is evaluated alone, so it must bind its own variables."
        if not clause.literals:
            hint = f"A fact holds constants, and text has quotes: '{name}'. Or is an & missing before it?"
        elif any(depth for _, depth in clause.literals):
            hint += f" To say that there is no such {name}, write _ or ~exists({name}; ...)."
            hint += f" If it is text, write '{name}'." * (len(name) > 2)
    message = f"the variable {name} is unsafe: no positive literal{where} binds it"
    raise clause.owner.error(clause.places[first], message, hint)
