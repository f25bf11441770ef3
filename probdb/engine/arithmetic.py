"""Plain arithmetic on reals in NumPy, for arrays too long to send through SQL and back."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from probdb.logic.terms import ORDERINGS, REAL, Call, Term

# These treat NaN as SQL does, and none of them is an error in SQL for any real.
_UFUNCS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "**": "power",
    "negate": "negative",
    "abs": "absolute",
    "exp": "exp",
    "least": "fmin",
    "greatest": "maximum",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


def operands(term: Term, is_operand: Callable[[Term], bool]) -> Iterator[Term]:
    """The largest parts of a term that pass the test, and those that are not arithmetic."""
    if not is_operand(term) and isinstance(term, Call) and _is_arithmetic(term):
        for arg in term.args:
            yield from operands(arg, is_operand)
    else:
        yield term


def may_round_otherwise(call: Call) -> bool:
    """Whether NumPy's last bit can differ from SQL's."""
    return call.function in ("**", "exp")


def _is_arithmetic(call: Call) -> bool:
    if call.function in ("precedes", *ORDERINGS):
        return all(arg.type == REAL for arg in call.args)
    arity = 1 if call.function in ("negate", "abs", "exp") else 2
    return call.function in _UFUNCS and call.type == REAL and len(call.args) == arity


def computed(term: Term, known: Mapping[Term, Any]) -> Any:
    """`known` has a number or an array for each operand."""
    import numpy as np

    if term in known:
        return known[term]
    assert isinstance(term, Call)
    first, *others = (computed(arg, known) for arg in term.args)
    if term.function == "precedes":
        return ~(np.greater_equal(first, *others) | np.isnan(first))
    if term.function == "*" and isinstance(first, float) and first == 1:
        return others[0]
    with np.errstate(all="ignore"):
        return getattr(np, _UFUNCS[term.function])(first, *others)
