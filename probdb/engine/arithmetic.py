"""A plan's terms on NumPy arrays that broadcast, for data too long to send through SQL and back."""

from collections.abc import Container
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from probdb.logic.terms import BOOL, Call, Const, Term
from probdb.plan.operators import Statistic, operator_of
from probdb.stats import on_arrays


class Nullable(NamedTuple):
    """Reals that are NULL where they are not `known`. A condition needs no mask: its NULL acts as false."""

    data: Any
    known: Any


def split(value: Any) -> Nullable:
    return value if isinstance(value, Nullable) else Nullable(value, np.True_)


def both(one: Any, other: Any) -> Any:
    return other if one is np.True_ else one if other is np.True_ else one & other


def computed(term: Term, values: dict[Term, Any], once: Container[Term] = ()) -> Any:
    """`values` starts with a number, an array or a `Nullable` for each operand, and gains the rest.

    The parts in `once` are read only once, and are left out. Their memory is then free for the next part
    while it is still in the processor's cache.
    """
    with np.errstate(all="ignore"):
        return _value(term, values, once)


def _value(term: Term, values: dict[Term, Any], once: Container[Term]) -> Any:
    if term in values:
        return values[term]
    if isinstance(term, Const):
        number = Nullable(np.float64(0), np.False_) if term.value is None else np.float64(term.value)
        return np.bool_(term.value) if term.type == BOOL else number
    assert isinstance(term, Call)
    value = _applied(term, [_value(arg, values, once) for arg in term.args])
    if term not in once:
        values[term] = value
    return value


def _applied(call: Call, args: list[Any]) -> Any:
    match call.function:
        case "and":
            return reduce(both, args)
        case "or":
            return reduce(np.logical_or, args)
        case "not":
            return np.logical_not(args[0])
        case "present":
            return split(args[0]).known
        case "if":
            return _chosen(*args)
        case "coalesce":
            return reduce(_coalesce, args)
        case "*" if isinstance(args[0], float) and args[0] == 1:
            return args[1]
    operator = operator_of(call)
    if isinstance(call, Statistic):
        function = getattr(on_arrays, call.function)
    else:
        assert operator.numpy
        form = operator.numpy
        function = getattr(np, form) if isinstance(form, str) else partial(form, np)

    def strict(*values: Any) -> Any:
        data, masks = zip(*map(split, values), strict=True)
        result, known = function(*data), reduce(both, masks)
        return both(result, known) if call.type == BOOL else _masked(result, known)

    if not any(isinstance(arg, Nullable) for arg in args):
        return reduce(function, args) if operator.null == "skips" else function(*args)
    if operator.null == "skips":
        return reduce(lambda one, other: strict(_coalesce(one, other), _coalesce(other, one)), args)
    return strict(*args)


def _masked(data: Any, known: Any) -> Any:
    return data if known is np.True_ or known.all() else Nullable(data, known)


def _chosen(condition: Any, then: Any, otherwise: Any) -> Any:
    if condition is np.True_ or np.all(condition):
        return then
    (one, has_one), (other, has_other) = split(then), split(otherwise)
    if has_other is np.False_:
        return Nullable(one, both(condition, has_one))
    known = has_one if has_one is has_other else np.where(condition, has_one, has_other)
    return _masked(np.where(condition, one, other), known)


def _coalesce(first: Any, second: Any) -> Any:
    return _chosen(first.known, first.data, second) if isinstance(first, Nullable) else first
