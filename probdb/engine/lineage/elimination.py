"""Count a formula that has no cycle and is narrow by summing out one node at a time, as in a junction tree.

A decision diagram must also hold each gate's own function, which in a Bayesian network is far larger than
the tables here. A table has an axis per node of its scope (0 is true, 1 false) and a last one for instances.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, reduce
from operator import mul

import numpy as np

from probdb.arrays.types import Floats
from probdb.engine.lineage.formula import Formula, Gate
from probdb.engine.lineage.layouts import eliminated

Scope = tuple[int, ...]

_MOST_GATES = 5000  # each costs several calls of NumPy, which the compiler beats on a long, simple formula
_MOST_INPUTS = 3


@dataclass(frozen=True)
class Elimination:
    formula: Formula  # with no gate of more than `_MOST_INPUTS`
    scopes: dict[int, Scope]  # in the order of elimination: each node, then the later ones that it touches

    @property
    def cells(self) -> int:
        return sum(1 << len(scope) for scope in self.scopes.values())

    def count(self, weights: Floats) -> Floats:
        scopes = self.scopes
        time = {node: index for index, node in enumerate(scopes)}
        factors: dict[int, list[Floats]] = defaultdict(list)

        def place(nodes: Scope, table: Floats) -> None:
            axes = sorted(range(len(nodes)), key=lambda axis: time[nodes[axis]])
            first = nodes[axes[0]]
            factors[first].append(_broadcast(table.transpose(*axes, -1), nodes, scopes[first]))

        for variable, sides in enumerate(weights):
            place((variable,), sides)
        for node, (is_or, literals) in enumerate(self.formula.gates, self.formula.variables):
            nodes = (node, *(literal >> 1 for literal in literals))
            place(nodes, _gate_table(is_or, tuple(literal & 1 for literal in literals)))
        given_later: dict[int, Floats] = {}
        for node, scope in scopes.items():
            product = reduce(mul, factors.pop(node))
            total = product[0] + product[1]
            given_later[node] = product / np.where(total > 0, total, 1)
            if len(scope) > 1:
                place(scope[1:], total)

        joint: dict[int, Floats] = {}
        for node, scope in reversed(scopes.items()):
            later = _summed(joint[scope[1]], scopes[scope[1]], scope[1:]) if len(scope) > 1 else 1
            joint[node] = given_later.pop(node) * later
        results = np.empty((len(self.formula.outputs), 2, weights.shape[2]))
        for result, node in zip(results, self.formula.outputs, strict=True):
            result[:] = _summed(joint[node], scopes[node], (node,))
        return results


def plan_elimination(formula: Formula, most_cells: int) -> Elimination | None:
    """None unless each gate reads only earlier nodes, once each, and the tables fit in `most_cells`."""
    if len(formula.gates) > _MOST_GATES:
        return None
    for node in range(formula.variables, formula.variables + len(formula.gates)):
        inputs = formula.inputs(node)
        if max(inputs, default=-1) >= node or len(set(inputs)) < len(inputs):
            return None
    formula = _with_narrow_gates(formula)
    neighbours: list[set[int]] = [set() for _ in range(formula.variables + len(formula.gates))]
    for gate in range(formula.variables, len(neighbours)):
        family = {gate, *formula.inputs(gate)}
        for node in family:
            neighbours[node] |= family - {node}
    time: dict[int, int] = {}
    for node in eliminated(neighbours, range(len(neighbours))):
        most_cells -= 2 << len(neighbours[node])
        if most_cells < 0:
            return None
        time[node] = len(time)
    scopes = {node: (node, *sorted(neighbours[node], key=time.__getitem__)) for node in time}
    return Elimination(formula, scopes)


def _with_narrow_gates(formula: Formula) -> Formula:
    """A wide gate becomes a chain."""
    renamed = list(range(formula.variables))
    gates: list[Gate] = []
    for is_or, old in formula.gates:
        literals = [2 * renamed[literal >> 1] + (literal & 1) for literal in old]
        while len(literals) > _MOST_INPUTS:
            gates.append((is_or, (literals.pop(), literals.pop())))
            literals.append(2 * (formula.variables + len(gates) - 1))
        renamed.append(formula.variables + len(gates))
        gates.append((is_or, tuple(literals)))
    return Formula(formula.variables, tuple(gates), tuple(renamed[node] for node in formula.outputs))


@cache
def _gate_table(is_or: bool, negated: tuple[int, ...]) -> Floats:
    """1 where the gate, on the first axis, agrees with its inputs."""
    in_one_case = np.zeros((2,) * len(negated) + (1,))  # the only one in which an AND holds, or an OR fails
    in_one_case[tuple(sign ^ is_or for sign in negated)] = 1
    return np.array([1 - in_one_case, in_one_case] if is_or else [in_one_case, 1 - in_one_case])


def _broadcast(table: Floats, nodes: Scope, scope: Scope) -> Floats:
    return table.reshape(*(2 if node in nodes else 1 for node in scope), -1)


def _summed(table: Floats, scope: Scope, kept: Scope) -> Floats:
    total: Floats = table.sum(axis=tuple(axis for axis, node in enumerate(scope) if node not in kept))
    return total
