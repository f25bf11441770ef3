"""The probabilities of a formula's outputs, for many sets of weights at once.

Weights and results are arrays [variable or output, side, instance], where the sides are p and 1 − p.
Both are sums of products of non-negative numbers, so neither loses digits.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from probdb.arrays.types import Floats
from probdb.engine.lineage.budget import Budget
from probdb.engine.lineage.circuits import Circuit, read_circuit
from probdb.engine.lineage.compiler import compile_diagram
from probdb.engine.lineage.elimination import plan_elimination
from probdb.engine.lineage.formula import Formula
from probdb.engine.lineage.solving import Algebra, solve

# Up to these sizes, listing the worlds or summing out nodes is quicker than asking the compiler.
WORLDS_TO_LIST = 1 << 21  # for all instances and outputs together
FEW_VARIABLES = 8  # whose worlds are listed for any number of instances
CELLS_TO_ELIMINATE = 1 << 22
_WORKING_CELLS = 1 << 21
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(float)


@dataclass(frozen=True)
class Counter:
    """Compiles no formula twice."""

    budget: Budget
    circuits: dict[Formula, Circuit]

    def count(self, formula: Formula, weights: Floats) -> Floats:
        variables, instances = formula.variables, weights.shape[2]
        if len(formula.gates) == 1 and variables and sorted(formula.inputs(variables)) == [*range(variables)]:
            is_or, literals = formula.gates[0]
            return _count_independent(
                is_or, [(literal & 1) != is_or for literal in sorted(literals)], weights
            )
        if variables <= FEW_VARIABLES or instances * len(formula.outputs) << variables <= WORLDS_TO_LIST:
            return self._in_batches(partial(_count_worlds, _truth_tables(formula, self.budget)), 256, weights)
        if formula not in self.circuits:
            if elimination := plan_elimination(formula, CELLS_TO_ELIMINATE // instances):
                return self._in_batches(elimination.count, elimination.cells, weights)
            self.circuits[formula] = read_circuit(compile_diagram(formula, self.budget), variables)
        circuit = self.circuits[formula]
        return self._in_batches(circuit.count, 2 * (len(circuit.primes) + variables), weights)

    def _in_batches(self, count: Callable[[Floats], Floats], cells: int, weights: Floats) -> Floats:
        size = max(1, _WORKING_CELLS // cells)
        results = []
        for start in range(0, weights.shape[2], size):
            self.budget.check_time()
            results.append(count(weights[:, :, start : start + size]))
        return np.concatenate(results, axis=2)


def _count_independent(is_or: bool, swapped: list[bool], weights: Floats) -> Floats:
    """An AND fails at its first false input. An OR is the same with all sides swapped."""
    weights = np.where(np.array(swapped)[:, None, None], weights[:, ::-1], weights)
    so_far = np.cumprod(weights[:, 0], axis=0)
    fails = weights[0, 1] + (so_far[:-1] * weights[1:, 1]).sum(axis=0)
    return np.array([[fails, so_far[-1]] if is_or else [so_far[-1], fails]])


def _truth_tables(formula: Formula, budget: Budget) -> list[bytes]:
    """Bit w of a table is the output in world w, where variable i holds if bit i of w is 0."""
    worlds = 1 << formula.variables
    everywhere = (1 << worlds) - 1

    def disjoin(one: int, other: int) -> int:
        budget.check_time()
        return one | other

    algebra = Algebra(0, everywhere, operator.and_, disjoin, everywhere.__xor__)
    nodes = range(formula.variables + len(formula.gates))
    tables = solve(formula, algebra, _variable_tables(formula.variables), nodes)
    return [table.to_bytes((worlds + 7) // 8, "little") for table in tables]


@cache
def _variable_tables(variables: int) -> list[int]:
    if not variables:
        return []
    half = 1 << variables - 1
    return [*(table << half | table for table in _variable_tables(variables - 1)), (1 << half) - 1]


def _count_worlds(tables: list[bytes], weights: Floats) -> Floats:
    """A byte of a table covers the worlds of the first three variables, so its weight is looked up."""
    low, high = _world_weights(weights[:3]), _world_weights(weights[3:])
    of_byte = _BITS[:, : len(low)] @ low
    results = np.empty((len(tables), 2, weights.shape[2]))
    for result, table in zip(results, tables, strict=True):
        holds = np.frombuffer(table, np.uint8)
        result[:] = [np.einsum("wi,wi->i", of_byte.take(side, axis=0), high) for side in (holds, ~holds)]
    return results


def _world_weights(weights: Floats) -> Floats:
    worlds = np.ones((1, weights.shape[2]))
    for sides in weights:
        worlds = (sides[:, None] * worlds).reshape(-1, weights.shape[2])
    return worlds
