"""The plainest operators of a plan, on arrays. A quotient of sums needs no more, and no trip through SQL."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from probdb.logic.node import walk
from probdb.logic.terms import BOOL, REAL, Call, Const, Term


class Value(NamedTuple):
    """Arrays or scalars that broadcast. A condition is always known: where SQL has NULL, it is false."""

    data: Any
    known: Any = np.True_


def _both(one: Any, other: Any) -> Any:
    return other if one is np.True_ else one if other is np.True_ else one & other


def _arithmetic(operator: Callable[[Any, Any], Any]) -> Callable[[Value, Value], Value]:
    return lambda a, b: Value(operator(a.data, b.data), _both(a.known, b.known))


def _comparison(operator: Callable[[Any, Any], Any]) -> Callable[[Value, Value], Value]:
    return lambda a, b: Value(_both(operator(a.data, b.data), _both(a.known, b.known)))


def _chosen(condition: Any, then: Any, otherwise: Any) -> Any:
    return then if np.all(condition) else np.where(condition, then, otherwise)


def _coalesce(a: Value, b: Value) -> Value:
    return Value(_chosen(a.known, a.data, b.data), np.True_ if b.known is np.True_ else a.known | b.known)


def _if(condition: Value, a: Value, b: Value) -> Value:
    if b.known is np.False_:
        return Value(a.data, _both(condition.data, a.known))
    return Value(_chosen(condition.data, a.data, b.data), _chosen(condition.data, a.known, b.known))


def _not(condition: Value) -> Value:
    return Value(~condition.data)


def _extreme(operator: Callable[[Any, Any], Any]) -> Callable[..., Value]:
    def of_two(a: Value, b: Value) -> Value:
        one, other = _coalesce(a, b), _coalesce(b, a) if b.known is not np.True_ else b
        return Value(operator(one.data, other.data), one.known)

    return lambda *values: reduce(of_two, values)


# In SQL, NaN equals itself and follows every number. The language's orderings are false of it.
_OF_NUMBERS: dict[str, Callable[..., Value]] = {
    "+": _arithmetic(np.add),
    "-": _arithmetic(np.subtract),
    "*": _arithmetic(np.multiply),
    "/": _arithmetic(np.divide),
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "precedes": _comparison(lambda a, b: ~((a >= b) | np.isnan(a))),
    "!=": _comparison(lambda a, b: (a != b) & ~(np.isnan(a) & np.isnan(b))),
    "least": _extreme(np.fmin),
    "greatest": _extreme(np.maximum),
    "coalesce": lambda *values: reduce(_coalesce, values),
}
_OF_CONDITIONS: dict[str, Callable[..., Value]] = {
    "and": lambda *parts: Value(reduce(_both, (part.data for part in parts))),
    "not": _not,
    "or": lambda *parts: Value(reduce(np.logical_or, (part.data for part in parts))),
}
_OPERATORS = {**_OF_NUMBERS, **_OF_CONDITIONS, "if": _if}


def is_plain(*terms: Term) -> bool:
    def has_operator(call: Call) -> bool:
        if call.function in _OF_NUMBERS:
            return all(arg.type == REAL for arg in call.args)
        return call.function in _OF_CONDITIONS or (call.function == "if" and call.type == REAL)

    nodes = [node for node in walk(*terms) if isinstance(node, Term)]
    return all(has_operator(node) if isinstance(node, Call) else node.type in (REAL, BOOL) for node in nodes)


def computed(term: Term, done: dict[Term, Value]) -> Value:
    """`done` starts with the columns' values."""
    if term not in done:
        if isinstance(term, Call):
            with np.errstate(all="ignore"):
                done[term] = _OPERATORS[term.function](*(computed(arg, done) for arg in term.args))
        else:
            assert isinstance(term, Const)
            number = Value(np.float64(0), np.False_) if term.value is None else Value(np.float64(term.value))
            done[term] = Value(np.bool_(term.value)) if term.type == BOOL else number
    return done[term]
