"""What each scalar operator means: in SQL, on Python's numbers and on NumPy's arrays.

SQL defines the meaning, and the other two forms agree with it, NaN and infinities included. In SQL, NaN
equals itself and follows every number, but the language's orderings are false of it. A function that is
not in the table is left to SQL, and is taken to be able to fail and to give NULL.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from probdb.logic.terms import BOOL, REAL, TYPE_OF, Call, Scalar, Term


class Operator(NamedTuple):
    infix: str | None = None  # sqlglot's name for the sign; an operator without one is a SQL function
    python: Callable[..., Any] | None = None  # on finite reals, with SQL's rounding
    # On arrays of reals: a ufunc's name, or a function that is given the module, which is slow to import.
    numpy: str | Callable[..., Any] | None = None
    fails: Literal["never", "on integers", "on some values"] = "never"
    # "passes": it is NULL if an argument is. "skips": if all are. "decides": it has a rule of its own.
    null: Literal["passes", "skips", "decides"] = "passes"
    same_rounding: bool = True  # whether NumPy's last bit is always SQL's


def _same(np: Any, one: Any, other: Any) -> Any:
    is_nan = np.isnan(other)
    return (one == other) | (np.isnan(one) & is_nan) if is_nan.any() else one == other


class Statistic(Call):
    """A SQL function of the tests, with arguments that the planner has made valid.

    So arrays may compute it with its namesake in `stats/on_arrays`, which checks no arguments.
    """


OPERATORS = {
    "+": Operator("Add", operator.add, "add", "on integers"),
    "-": Operator("Sub", operator.sub, "subtract", "on integers"),
    "*": Operator("Mul", operator.mul, "multiply", "on integers"),
    "/": Operator("Div", operator.truediv, "divide", "on integers"),
    "**": Operator(None, math.pow, "power", "on integers", same_rounding=False),
    "negate": Operator(None, operator.neg, "negative", "on integers"),
    "abs": Operator(numpy="absolute", fails="on integers"),
    "exp": Operator(None, math.exp, "exp", "on some values", same_rounding=False),
    "sqrt": Operator(None, math.sqrt, "sqrt", "on some values"),
    "ln": Operator(numpy="log", fails="on some values", same_rounding=False),
    **dict.fromkeys(("log1p", "pi"), Operator(fails="on some values")),
    **dict.fromkeys(("floor", "sign", "euclidean"), Operator()),
    "cast": Operator(None, float),
    "least": Operator(numpy="fmin", null="skips"),
    "greatest": Operator(numpy="maximum", null="skips"),
    "<": Operator("LT", numpy="less"),
    "<=": Operator("LTE", numpy="less_equal"),
    ">": Operator("GT", numpy="greater"),
    ">=": Operator("GTE", numpy="greater_equal"),
    "==": Operator("EQ", operator.eq, _same),
    "!=": Operator("NEQ", numpy=lambda np, a, b: ~_same(np, a, b)),
    "precedes": Operator("LT", operator.lt, lambda np, a, b: ~((a >= b) | np.isnan(a))),  # SQL's own `<`
    "isnan": Operator(numpy="isnan"),
    **dict.fromkeys(("and", "or", "not", "present", "if", "coalesce"), Operator(null="decides")),
}
_UNKNOWN = Operator(fails="on some values", null="decides")
_STATISTIC = Operator(fails="on some values")


def operator_of(call: Call) -> Operator:
    return _STATISTIC if isinstance(call, Statistic) else OPERATORS.get(call.function, _UNKNOWN)


def constant_value(call: Call, args: Sequence[Scalar]) -> Scalar | None:
    """The call's value for these numbers, or None if only SQL can tell."""
    function = operator_of(call).python
    if function is None or not all(type(arg) in (int, float) and math.isfinite(float(arg)) for arg in args):
        return None
    try:
        value: float = function(*args)
    except (ArithmeticError, ValueError):
        return None
    largest = 2**53 if isinstance(value, int) else math.inf
    return value if TYPE_OF[type(value)] == call.type and abs(value) < largest else None


def runs_on_arrays(term: Term) -> bool:
    """Whether NumPy has the term's outermost operator, for arguments of these types."""
    if isinstance(term, Statistic):
        return term.type == REAL
    if not (isinstance(term, Call) and term.function in OPERATORS and term.type in (REAL, BOOL)):
        return False
    if term.function in ("and", "or", "not", "if"):
        return term.function != "if" or term.type == REAL
    has_form = OPERATORS[term.function].numpy is not None or term.function in ("present", "coalesce")
    return has_form and all(arg.type == REAL for arg in term.args)


def operands(term: Term, is_operand: Callable[[Term], bool]) -> Iterator[Term]:
    """What NumPy must be given to compute a term: its largest parts that pass the test or that need SQL."""
    seen, waiting = set(), [term]
    while waiting:
        if (part := waiting.pop()) not in seen:
            seen.add(part)
            if isinstance(part, Call) and runs_on_arrays(part) and not is_operand(part):
                waiting += reversed(part.args)
            else:
                yield part
