"""Evaluates a safe plan in decimals so long that no double can show what subtraction has cost them."""

import math
import time
from collections.abc import Iterable
from decimal import Decimal, localcontext
from itertools import compress
from typing import Any

import pyarrow as pa

from probdb.arrays.arrow import from_values
from probdb.engine.arrow_tables import result_table
from probdb.engine.failures import out_of_time
from probdb.engine.runner import Runner
from probdb.logic.terms import Var
from probdb.plan.nodes import CHOICE_SLACK, Precise, Step

_DIGITS = 360  # the least double is 5e-324
_NEVER, _ALWAYS = Decimal(0), Decimal(1)

Row = tuple[Any, ...]


def run_precise(node: Precise, runner: Runner) -> pa.Table:
    bindings = runner.fetch(node.bindings)
    evaluator = _Evaluator(runner)
    with localcontext(prec=_DIGITS):
        found = [
            evaluator.value(node.step, dict(zip(node.variables, row, strict=False)))
            for row in _rows(bindings)
        ]
        sides = found, [1 - p for p in found]
    chances = [from_values([max(0.0, float(p)) for p in side], pa.float64()) for side in sides]
    return result_table([*bindings.columns[: len(node.variables)], *chances])


def _rows(table: pa.Table) -> Iterable[Row]:
    """Every NaN becomes one object, so that it can be a key."""
    columns = (
        [math.nan if value != value else value for value in each.to_pylist()] for each in table.columns
    )
    return zip(*columns, strict=True)


def _chance(row: Row) -> Decimal:
    """The smaller of p and 1 − p is the one that kept its digits."""
    *_, p, q = row
    return Decimal(p) if p <= q else 1 - Decimal(q)


class _Evaluator:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._tables: dict[Step, dict[Row, list[Row]]] = {}
        self._values: dict[tuple[Step, Row], Decimal] = {}

    def value(self, step: Step, binding: dict[Var, Any]) -> Decimal:
        if step.table is not None:
            key = step, tuple(binding[variable] for variable in step.variables)
            if key not in self._values:
                self._values[key] = self._over_rows(*key)
            return self._values[key]
        values = [self.value(part, binding) for part in step.parts]
        match step.kind:
            case "both":
                return math.prod(values, start=_ALWAYS)
            case "either":
                return 1 - math.prod((1 - p for p in values), start=_ALWAYS)
            case "branch":
                test, then, otherwise = values
                return test * then + (1 - test) * otherwise
        return sum((k * p for k, p in zip(step.numbers, [_ALWAYS, *values], strict=True)), _NEVER)

    def _over_rows(self, step: Step, key: Row) -> Decimal:
        if time.monotonic() > self._runner.deadline:
            raise out_of_time()
        rows = self._rows_by_key(step).get(key, [])
        if step.kind == "coin":
            return _chance(rows[0]) if rows else _NEVER
        variables = step.variables + step.bound
        values = [self.value(step.parts[0], dict(zip(variables, row, strict=False))) for row in rows]
        if step.kind == "some":
            return 1 - math.prod((1 - p for p in values), start=_ALWAYS)
        if step.kind == "count":
            chances = [_ALWAYS] + [_NEVER] * (len(step.numbers) - 1)  # of each count; the last is "or more"
            for p in values:
                rising = [chance * p for chance in chances[:-1]]
                moves = zip(chances, [*rising, _NEVER], [_NEVER, *rising], strict=True)
                chances = [chance - leaving + arriving for chance, leaving, arriving in moves]
            return sum(compress(chances, step.numbers), _NEVER)
        weights = list(map(_chance, rows))
        total = sum(weights, _NEVER)
        picked = sum((weight * p for weight, p in zip(weights, values, strict=True)), _NEVER)
        if float(total) >= 1 - CHOICE_SLACK:
            return picked / total
        return picked + (1 - total) * self.value(step.parts[1], dict(zip(variables, key, strict=False)))

    def _rows_by_key(self, step: Step) -> dict[Row, list[Row]]:
        if step not in self._tables:
            assert step.table is not None
            by_key = self._tables[step] = {}
            for row in _rows(self._runner.fetch(step.table)):
                by_key.setdefault(row[: len(step.variables)], []).append(row)
        return self._tables[step]
