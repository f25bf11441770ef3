"""Recognises a formula that only says how many values of a variable meet one condition.

In such a formula every quantified variable meets the same condition, and is otherwise only compared with the
others. Its truth then depends on nothing but the number n of values that meet the condition, and is the same
for all n from the number of its nested variables up. So it is tried on 0, 1, ... values until then.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from probdb.logic import formulas as f
from probdb.logic.formulas import And, Equal, Exists, Formula, Not, Or, Test, conjoin, conjuncts
from probdb.logic.graphs import sharing
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Call, Var
from probdb.planner.lifted.coins import is_random
from probdb.planner.lifted.minimise import implies

_MOST_VARIABLES = 8  # trying a formula takes up to their factorial in steps
_SIGNS = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Tally(NamedTuple):
    variable: Var
    condition: Formula
    accepted: tuple[bool, ...]  # for 0, 1, ... values; the last entry stands for all greater numbers too


class _OtherShape(Exception):
    pass


def compared_variables(formula: Formula) -> list[Var]:
    """The quantified variables that are compared with each other."""
    pairs = (pair for _, *pair in _comparisons(formula) if formula.variables.isdisjoint(pair))
    return [variable for pair in pairs for variable in pair]


def as_tally(formula: Formula, spend: Callable[[], None]) -> Tally | None:
    if not (compared := compared_variables(formula)):
        return None
    reader = _Reader(f.renamed(compared[0], [*formula.variables, *_bound_in(formula)]), set(compared), spend)
    try:
        pattern = reader.pattern(formula, frozenset(), 0)
    except _OtherShape:
        return None
    accepted = [_holds(pattern, {}, size) for size in range(reader.depth + 1)]
    while len(accepted) > 1 and accepted[-1] == accepted[-2]:
        accepted.pop()
    assert reader.condition
    return Tally(reader.variable, reader.condition, tuple(accepted))


class _Reader:
    """Takes the condition out of a formula, and leaves its pattern of quantifiers and comparisons."""

    def __init__(self, variable: Var, compared: set[Var], spend: Callable[[], None]) -> None:
        self.variable, self._compared, self._spend = variable, compared, spend
        self.condition: Formula | None = None
        self.depth = 0

    def pattern(self, formula: Formula, counted: frozenset[Var], nesting: int) -> Formula:
        if isinstance(formula, And | Or | Not):
            return f.with_parts(formula, lambda part: self.pattern(part, counted, nesting))
        if isinstance(formula, Exists):
            return self._quantifier(formula, counted, nesting)
        # NaN has no place in an order. And an inner quantifier could use one to count past `depth`.
        can_order = nesting == 1 and self.variable.type != REAL
        if not any(
            counted >= {*pair} and (sign == "==" or can_order) for sign, *pair in _comparisons(formula)
        ):
            raise _OtherShape
        return formula

    def _quantifier(self, formula: Exists, counted: frozenset[Var], nesting: int) -> Formula:
        alike = [each for each in formula.bound if each.type == self.variable.type]
        own = [each for each in alike if each in self._compared] or alike[:1]
        if not own or not counted.isdisjoint(formula.bound):
            raise _OtherShape
        counted, hidden = counted.union(own), [each for each in formula.bound if each not in own]
        self.depth = max(self.depth, len(counted))
        comparing = [part for part in conjuncts(formula.body) if _compares(part, counted)]
        others = [part for part in conjuncts(formula.body) if part not in comparing]
        groups = sharing(others, lambda part: part.variables.intersection(formula.bound))
        if self.depth > _MOST_VARIABLES or len(groups) != len(own):
            raise _OtherShape
        for condition in (f.exists(hidden, conjoin(group)) for group in groups):
            match list(condition.variables & counted):
                case [variable] if variable in own and f.variables_of(comparing).isdisjoint(hidden):
                    self._require_same(f.substitute(condition, {variable: self.variable}))
                case _:
                    raise _OtherShape
        return Exists(tuple(own), conjoin(self.pattern(part, counted, nesting + 1) for part in comparing))

    def _require_same(self, condition: Formula) -> None:
        first = self.condition = self.condition or condition
        is_same = set(conjuncts(first)) == set(conjuncts(condition)) or (
            implies(first, condition, self._spend) and implies(condition, first, self._spend)
        )
        if not (is_same and is_random(condition)):
            raise _OtherShape


def _comparisons(formula: Formula) -> Iterator[tuple[str, Var, Var]]:
    for node in walk(formula, into=lambda node: isinstance(node, And | Or | Not | Exists)):
        match node:
            case Equal(Var() as one, Var() as other):
                yield "==", one, other
            case Test(Call(sign, (Var() as one, Var() as other))) if sign in _SIGNS:
                yield sign, one, other


def _compares(formula: Formula, counted: frozenset[Var]) -> bool:
    """Whether it compares one of these variables with another, or with one that it quantifies itself."""
    quantified = counted.union(_bound_in(formula))
    return any(quantified >= {*pair} and not counted.isdisjoint(pair) for _, *pair in _comparisons(formula))


def _bound_in(formula: Formula) -> list[Var]:
    nodes = walk(formula, into=lambda node: isinstance(node, And | Or | Not | Exists))
    return [each for node in nodes if isinstance(node, Exists) for each in node.bound]


def _holds(pattern: Formula, values: Mapping[Var, int], size: int) -> bool:
    """Whether the pattern is true if its variables range over so many values."""
    match pattern:
        case And(parts) | Or(parts):
            return (all if isinstance(pattern, And) else any)(_holds(part, values, size) for part in parts)
        case Not(body):
            return not _holds(body, values, size)
        case Exists(bound, body):
            return _is_met(bound, conjuncts(body), values, size)
    return all(_SIGNS[sign](values[one], values[other]) for sign, one, other in _comparisons(pattern))


def _is_met(bound: Sequence[Var], parts: Sequence[Formula], values: Mapping[Var, int], size: int) -> bool:
    waiting = [part for part in parts if not part.variables.isdisjoint(bound)]
    return all(_holds(part, values, size) for part in parts if part not in waiting) and (
        not bound or any(_is_met(bound[1:], waiting, {**values, bound[0]: n}, size) for n in range(size))
    )
