"""A plan's terms as sqlglot trees."""

import math
from collections.abc import Callable, Iterable
from functools import reduce

from sqlglot import exp

from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Const, Param, Scalar, Term, const
from probdb.plan.operators import operator_of

Tree = exp.Expr
Known = Callable[[Term], Tree | None]

_AGGREGATES = {"mean": "avg", "std": "stddev_samp"}


def name(text: str) -> exp.Identifier | str:
    """Most names are the writer's own, such as t0 and c1. They need no quotes, and so no node."""
    return text if text[:1] in "ctv" and text[1:].isdecimal() else exp.Identifier(this=text, quoted=True)


def column(table: str, field: str) -> Tree:
    return exp.Column(this=name(field), table=name(table))


def function(called: str, *args: Tree) -> Tree:
    return exp.Anonymous(this=called, expressions=list(args))


def typed(tree: Tree, kind: str) -> Tree:
    return exp.Cast(this=tree, to=exp.DataType(this=exp.DataType.Type.USERDEFINED, kind=kind))


def all_of(conditions: Iterable[Tree]) -> Tree:
    return reduce(lambda left, right: exp.And(this=left, expression=right), conditions)


def literal(value: Scalar | None, kind: str) -> Tree:
    if value is None:
        return typed(exp.Null(), kind)
    if isinstance(value, bool):
        return exp.Boolean(this=value)
    if isinstance(value, str):
        return exp.Literal(this=value, is_string=True)
    digits = repr(value)
    if isinstance(value, int) or not math.isfinite(value):
        return typed(exp.Literal(this=digits, is_string=isinstance(value, float) or value < -(2**62)), kind)
    number = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)  # else a DECIMAL
    return exp.Paren(this=number) if digits.startswith("-") else number


def expression(term: Term, known: Known) -> Tree:
    """`known` gives the tree of a column, or of a term that has been computed already."""
    if (tree := known(term)) is not None:
        return tree
    match term:
        case Call():
            operand = expression if term.function in ("==", "present") else decoded
            return _call(term, lambda place: operand(term.args[place], known))
        case Const(value, kind):
            return literal(value, kind)
        case Param(label, kind):
            return typed(exp.Column(this=exp.Identifier(this=label, quoted=True)), kind)
    assert isinstance(term, Aggregate)
    operand = expression if term.function == "count" else decoded
    return _aggregate(term, [operand(arg, known) for arg in term.args])


def decoded(term: Term, known: Known) -> Tree:
    """A column of text may be held as codes, which are only fit to be matched."""
    tree = expression(term, known)
    return typed(tree, TEXT) if term.type == TEXT and isinstance(tree, exp.Column) else tree


def _call(term: Call, arg: Callable[[int], Tree]) -> Tree:
    def operand(place: int) -> Tree:
        tree = arg(place)
        return exp.Paren(this=tree) if isinstance(tree, (exp.Binary, exp.Not, exp.Neg)) else tree

    def real(place: int) -> Tree:
        return operand(place) if term.args[place].type == REAL else typed(arg(place), REAL)

    def infix(side: Callable[[int], Tree]) -> Tree:
        tree: Tree = getattr(exp, str(operator_of(term).infix))(this=side(0), expression=side(1))
        return tree

    places = range(len(term.args))
    match term.function:
        case "<" | "<=" | ">" | ">=" if _may_be_nan(term.args[larger := int("<" in term.function)]):
            # DuckDB puts NaN above every number.
            return exp.And(this=infix(operand), expression=exp.Not(this=function("isnan", arg(larger))))
        case sign if operator_of(term).infix:
            return infix(real if sign == "/" else operand)
        case "**":
            return function("pow", real(0), real(1))
        case "negate":
            return exp.Neg(this=operand(0))
        case "and":
            return all_of(map(operand, places))
        case "or":
            return exp.Paren(this=reduce(lambda a, b: exp.Or(this=a, expression=b), map(operand, places)))
        case "not":
            return exp.Not(this=function("coalesce", arg(0), exp.false()))
        case "unless_false":  # also where it is an error
            return function("coalesce", function("try", arg(0)), exp.true())
        case "present":
            return exp.Not(this=exp.Is(this=operand(0), expression=exp.Null()))
        case "if":
            return exp.Case(ifs=[exp.If(this=arg(0), true=arg(1))], default=arg(2))
        case "cast" if (term.args[0].type, term.type) == (REAL, INT):  # NULL unless the value is whole
            whole = exp.EQ(this=operand(0), expression=function("floor", arg(0)))
            return exp.Case(ifs=[exp.If(this=whole, true=exp.TryCast(**typed(arg(0), INT).args))])
        case "cast":
            return typed(arg(0), term.type)
        case "coalesce":
            return function("coalesce", *map(arg, places))
    # In quotes, as a function may be named like a keyword.
    plain = term.function in ("floor", "least", "greatest", "euclidean", "sqrt", "concat")
    called = term.function if plain else exp.Identifier(this=term.function, quoted=True)
    return exp.Anonymous(this=called, expressions=[arg(place) for place in places])


def _may_be_nan(term: Term) -> bool:
    return term.type == REAL and not (isinstance(term, Const) and term.value == term.value)


def _aggregate(term: Aggregate, args: list[Tree]) -> Tree:
    match term.function:
        case "count":
            together = args if len(args) < 2 else [function("row", *args)]
            return function("count", exp.Distinct(expressions=together) if args else exp.Star())
        case "sum":
            total = function("coalesce", function("sum", *args), exp.Literal.number(0))
            return total if term.type == REAL else typed(total, term.type)
        case "median" if term.args[0].type == INT:
            return function("median", typed(args[0], REAL))
        case "percentile":
            share = exp.Div(this=exp.Paren(this=args[1]), expression=literal(100.0, REAL))
            return function("quantile_cont", typed(args[0], REAL), share)
        case "corr":  # DuckDB gives NaN where a side is constant
            r = function("corr", *(typed(arg, REAL) for arg in args))
            return function("nullif", r, literal(float("nan"), REAL))
        case "prob_count":
            return _prob_count(args[0], args[1], [arg is const(True) for arg in term.args[2:]])
    return function(_AGGREGATES.get(term.function, term.function), *args)


def _prob_count(happens: Tree, fails: Tree, accepted: list[bool]) -> Tree:
    """The probability that the number of independent events that happen is an n with `accepted[n]`.

    The last entry stands for all greater numbers too. The distribution of the number is updated event by
    event, by adding products alone, so that tiny probabilities keep their digits.
    """
    last = len(accepted)
    between = [f"_n[{at}] * _p[1] + _n[{at - 1}] * _p[2]" for at in range(2, last)]
    updated = ", ".join(["_n[1] * _p[1]", *between, f"_n[{last}] + _n[{last - 1}] * _p[2]"])
    events = function("list", function("row", fails, happens, *(literal(0.0, REAL) for _ in between)))
    counts = function("list_reduce", events, exp.Var(this=f"lambda _n, _p: row({updated})"))
    total = " + ".join(f"_n[{at}]" for at, counted in enumerate(accepted, 1) if counted)
    return function("invoke", exp.Var(this=f"lambda _n: {total}"), counts)
