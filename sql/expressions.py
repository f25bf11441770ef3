"""A plan's terms as SQL. Users' names and text enter it only through `quoting`."""

import math
from collections.abc import Callable

from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Const, Param, Scalar, Term, const
from probdb.plan.operators import operator_of
from probdb.sql import quoting
from probdb.sql.quoting import identifier

Known = Callable[[Term], str | None]  # the column that holds a term, if there is one

_AGGREGATES = {"mean": "avg", "std": "stddev_samp"}
_PLAIN_NAMES = ("floor", "least", "greatest", "euclidean", "sqrt", "concat", "coalesce")


def function(called: str, *args: str) -> str:
    return f"{called}({', '.join(args)})"


def typed(sql: str, kind: str) -> str:
    return f"CAST({sql} AS {kind})"


def literal(value: Scalar | None, kind: str) -> str:
    if value is None:
        return typed("NULL", kind)
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    if isinstance(value, str):
        return quoting.literal(value)
    digits = repr(value)
    if isinstance(value, int) or not math.isfinite(value):
        return typed(f"'{digits}'" if isinstance(value, float) or value < -(2**62) else digits, kind)
    return digits if "e" in digits else f"{digits}e0"  # else a DECIMAL


def expression(term: Term, known: Known) -> str:
    if column := known(term):
        return column
    match term:
        case Call():
            return _call(term, known)
        case Const(value, kind):
            return literal(value, kind)
        case Param(label, kind):
            return typed(identifier(label), kind)
    assert isinstance(term, Aggregate)
    written = expression if term.function == "count" else decoded
    return _aggregate(term, [written(arg, known) for arg in term.args])


def decoded(term: Term, known: Known) -> str:
    """A column of text may be held as codes, which are only fit to be matched."""
    column = known(term) if term.type == TEXT else None
    return typed(column, TEXT) if column else expression(term, known)


def _call(term: Call, known: Known) -> str:
    written = expression if term.function in ("==", "present") else decoded
    args = [written(arg, known) for arg in term.args]

    def operand(place: int) -> str:
        arg = term.args[place]
        is_bare = isinstance(arg, Call) and (
            operator_of(arg).infix or arg.function in ("and", "not", "present")
        )
        return f"({args[place]})" if (is_bare and not known(arg)) or args[place][0] == "-" else args[place]

    def real(place: int) -> str:
        return operand(place) if term.args[place].type == REAL else typed(args[place], REAL)

    sign = operator_of(term).infix
    match term.function:
        case "<" | "<=" | ">" | ">=" if _may_be_nan(term.args[larger := int("<" in term.function)]):
            # DuckDB puts NaN above every number.
            return f"{operand(0)} {sign} {operand(1)} AND NOT isnan({args[larger]})"
        case "/":
            return f"{real(0)} / {real(1)}"
        case _ if sign:
            return f"{operand(0)} {sign} {operand(1)}"
        case "**":
            return function("pow", real(0), real(1))
        case "negate":
            return f"-{operand(0)}"
        case "and":
            return " AND ".join(args)
        case "or":
            return f"({' OR '.join(args)})"
        case "not":
            return f"NOT coalesce({args[0]}, FALSE)"
        case "unless_false":  # also where it is an error
            return f"coalesce(try({args[0]}), TRUE)"
        case "present":
            return f"{operand(0)} IS NOT NULL"
        case "if":
            return f"CASE WHEN {args[0]} THEN {args[1]} ELSE {args[2]} END"
        case "cast" if (term.args[0].type, term.type) == (REAL, INT):  # NULL unless the value is whole
            return f"CASE WHEN {operand(0)} = floor({args[0]}) THEN TRY_{typed(args[0], INT)} END"
        case "cast":
            return typed(args[0], term.type)
    # In quotes, as a function may be named like a keyword.
    return function(term.function if term.function in _PLAIN_NAMES else identifier(term.function), *args)


def _may_be_nan(term: Term) -> bool:
    return term.type == REAL and not (isinstance(term, Const) and term.value == term.value)


def _aggregate(term: Aggregate, args: list[str]) -> str:
    match term.function:
        case "count" if args:
            return f"count(DISTINCT {function('row', *args) if args[1:] else args[0]})"
        case "count":
            return "count(*)"
        case "sum":
            total = f"coalesce(sum({args[0]}), 0)"
            return total if term.type == REAL else typed(total, term.type)
        case "median" if term.args[0].type == INT:
            return function("median", typed(args[0], REAL))
        case "percentile":
            return function("quantile_cont", typed(args[0], REAL), f"({args[1]}) / 100e0")
        case "corr":  # DuckDB gives NaN where a side is constant
            r = function("corr", *(typed(arg, REAL) for arg in args))
            return function("nullif", r, literal(float("nan"), REAL))
        case "prob_count":
            return _prob_count(args[0], args[1], [arg is const(True) for arg in term.args[2:]])
    return function(_AGGREGATES.get(term.function, term.function), *args)


def _prob_count(happens: str, fails: str, accepted: list[bool]) -> str:
    """The probability that the number of independent events that happen is an n with `accepted[n]`.

    The last entry stands for all greater numbers too. The distribution of the number is updated event by
    event, by adding products alone, so that tiny probabilities keep their digits.
    """
    last = len(accepted)
    between = [f"_n[{at}] * _p[1] + _n[{at - 1}] * _p[2]" for at in range(2, last)]
    updated = ", ".join(["_n[1] * _p[1]", *between, f"_n[{last}] + _n[{last - 1}] * _p[2]"])
    events = function("list", function("row", fails, happens, *(literal(0.0, REAL) for _ in between)))
    counts = function("list_reduce", events, f"lambda _n, _p: row({updated})")
    total = " + ".join(f"_n[{at}]" for at, counted in enumerate(accepted, 1) if counted)
    return function("invoke", f"lambda _n: {total}", counts)
