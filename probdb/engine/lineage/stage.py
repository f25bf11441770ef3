"""The steps from `Lineage` nodes to probabilities, in order."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.lineage.budget import Budget
from probdb.engine.lineage.circuits import Circuit
from probdb.engine.lineage.counting import Counter
from probdb.engine.lineage.formula import Formula
from probdb.engine.lineage.gates import build_gates
from probdb.engine.lineage.numbering import GroundProgram, number_atoms
from probdb.engine.lineage.parts import Part, split
from probdb.engine.lineage.pruning import prune
from probdb.engine.lineage.shapes import Shape, find_shapes
from probdb.engine.runner import Runner
from probdb.plan.nodes import Lineage


def run_lineages(nodes: Sequence[Lineage], runner: Runner) -> list[pa.Table]:
    """For each node, the goal's arguments, p and 1 − p, of each atom whose p is above 0.

    Relations that several define alike are grounded and compiled once.
    """
    program, goals = number_atoms(nodes, runner)
    program = prune(program)
    counts = [count for count, _ in goals]
    asker = np.zeros(len(program.p), np.int64)  # for each goal's atom, the node that a refusal names
    asker[program.goals >> 1] = np.repeat(np.arange(len(nodes)), counts)
    circuits: dict[Formula, Circuit] = {}
    sides = np.column_stack([program.p, program.q])
    for shape in find_shapes(program):
        counter = Counter(Budget(nodes[asker[shape.atoms[shape.goals[0], 0]]], runner), circuits)
        sides[shape.atoms[shape.goals]] = _count_shape(shape, program, counter).swapaxes(1, 2)
    results = _of_literals(sides, program.goals)
    results = np.where(results[:, ::-1] < 1e-6, 1 - results[:, ::-1], results)  # never a hair above 1
    ends = np.cumsum(counts)
    return [_table(columns, rows) for (_, columns), rows in zip(goals, np.split(results, ends), strict=False)]


def _count_shape(shape: Shape, program: GroundProgram, counter: Counter) -> Floats:
    """[goal, side, piece]. Parts with one formula whose inputs are ready together are counted together."""
    network, goals, weights = build_gates(shape, program, counter.budget)
    depth: dict[int, int] = {}
    batches: dict[tuple[int, Formula], list[Part]] = defaultdict(list)
    for part in split(network, [goal >> 1 for goal in goals]):
        level = 1 + max([depth.get(node, 0) for node in part.inputs], default=0)
        depth.update(dict.fromkeys(part.outputs, level))
        batches[level, part.formula].append(part)
        counter.budget.check_time()
    pieces = weights.shape[2]
    values = np.empty((network.size, 2, pieces))
    values[: len(weights)] = weights
    for (_, formula), parts in sorted(batches.items(), key=lambda batch: batch[0][0]):
        inputs = values[np.array([part.inputs for part in parts], np.int64).T]
        counted = counter.count(formula, inputs.swapaxes(1, 2).reshape(len(inputs), 2, len(parts) * pieces))
        outputs = np.array([part.outputs for part in parts]).T
        values[outputs] = counted.reshape(len(outputs), 2, len(parts), pieces).swapaxes(1, 2)
    return _of_literals(values, np.array(goals, np.int64))


def _of_literals(sides: Floats, literals: Ints) -> Floats:
    picked: Floats = sides[literals[:, None] >> 1, (literals[:, None] & 1) ^ np.arange(2)]
    return picked


def _table(arguments: list[pa.ChunkedArray], sides: Floats) -> pa.Table:
    table = result_table([*arguments, from_numpy(sides[:, 0]), from_numpy(sides[:, 1])])
    return table.take(from_numpy(np.flatnonzero(sides[:, 0] > 0)))
