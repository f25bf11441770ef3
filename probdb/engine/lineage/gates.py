"""Turn the clauses of one shape into gates over independent variables."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from probdb.arrays.types import Floats
from probdb.engine.lineage.budget import Budget
from probdb.engine.lineage.formula import FALSE, TRUE, Gate
from probdb.engine.lineage.numbering import GroundProgram
from probdb.engine.lineage.shapes import Shape, weight_of_others
from probdb.logic.graphs import strong_components

Bodies = dict[int, list[list[int]]]


@dataclass
class Network:
    """Gates by node. Node 0 is false, and any other node that has no gate is a variable."""

    size: int
    gates: dict[int, Gate] = field(default_factory=dict)
    nodes: dict[Gate, int] = field(default_factory=dict)

    def new_node(self) -> int:
        self.size += 1
        return self.size - 1

    def combine(self, is_or: bool, literals: Iterable[int]) -> int:
        """A literal for the OR or the AND. Equal gates are one node."""
        deciding = TRUE if is_or else FALSE
        distinct = set(literals)
        distinct.discard(deciding ^ 1)
        if deciding in distinct:
            return deciding
        if len(distinct) < 2:
            return distinct.pop() if distinct else deciding ^ 1
        if len({literal >> 1 for literal in distinct}) < len(distinct):
            return deciding
        gate = is_or, tuple(sorted(distinct))
        if gate not in self.nodes:
            self.nodes[gate] = node = self.new_node()
            self.gates[node] = gate
        return 2 * self.nodes[gate]


def build_gates(shape: Shape, program: GroundProgram, budget: Budget) -> tuple[Network, list[int], Floats]:
    """The network, the goals' literals, and the weights [node, side, piece] of the variables."""
    network = Network(len(shape.atoms))
    literals = list(range(0, 2 * network.size, 2))
    weights = [np.stack([program.p[shape.atoms], program.q[shape.atoms]], axis=1)]
    paths: dict[int, list[int]] = {}
    for choice in shape.choices:
        atoms = shape.atoms[choice]
        others = weight_of_others(program, atoms)
        shares = np.vstack([program.p[atoms], others]) if others.any() else program.p[atoms]
        outcomes, tosses = _toss_for(shares, network)
        weights.append(tosses)
        paths.update(zip(choice, outcomes, strict=False))
    for atom, path in paths.items():
        literals[atom] = network.combine(False, path)

    bodies: Bodies = defaultdict(list)
    for head, *body in sorted(shape.clauses):
        bodies[head].append([FALSE] if 2 * head in body else body)

    def derived_below(atom: int) -> list[int]:
        return [literal >> 1 for body in bodies[atom] for literal in body if literal >> 1 in bodies]

    for step, component in enumerate(strong_components(shape.goals, derived_below)):
        if len(component) == 1:
            literals[component[0]] = network.combine(
                True, _conjunctions(bodies[component[0]], literals, network)
            )
        else:
            _add_cycle(sorted(component), bodies, literals, network)
        if not step % 4096:
            budget.check_time()
    return network, [literals[goal] for goal in shape.goals], np.concatenate(weights)


def _conjunctions(bodies: list[list[int]], literals: list[int], network: Network) -> list[int]:
    return [network.combine(False, [literals[old >> 1] ^ (old & 1) for old in body]) for body in bodies]


def _toss_for(shares: Floats, network: Network) -> tuple[list[list[int]], Floats]:
    """A choice as a balanced tree of independent tosses, each between the two halves of what is left.

    Returns the literals that lead to each alternative, and the weights [toss, side, piece].
    """
    paths: list[list[int]] = [[] for _ in shares]
    tosses = []
    width = 1
    while len(shares) > 1:
        pairs = len(shares) // 2
        halves = shares[: 2 * pairs].reshape(pairs, 2, -1)
        totals = halves.sum(axis=1)
        tosses.append(halves / totals[:, None])
        for alternative, path in enumerate(paths[: 2 * pairs * width]):
            path.append(2 * network.size + alternative // width)
        network.size += pairs
        shares = np.concatenate([totals, shares[2 * pairs :]])
        width *= 2
    return paths, np.concatenate(tosses)


def _add_cycle(atoms: list[int], bodies: Bodies, literals: list[int], network: Network) -> None:
    sure = _sure_atoms(atoms, bodies, literals)
    for atom in atoms:
        literals[atom] = TRUE if atom in sure else 2 * network.new_node()
    for atom in atoms:
        if atom not in sure:
            inputs = set(_conjunctions(bodies[atom], literals, network)) - {FALSE}
            network.gates[literals[atom] >> 1] = True, tuple(sorted(inputs))


def _sure_atoms(atoms: list[int], bodies: Bodies, literals: list[int]) -> set[int]:
    """The atoms of a cycle that hold in every world."""
    inside = set(atoms)
    waiting: dict[int, list[tuple[int, set[int]]]] = defaultdict(list)
    proved = []
    for atom in atoms:
        for body in bodies[atom]:
            if all(old >> 1 in inside or literals[old >> 1] ^ (old & 1) == TRUE for old in body):
                missing = {old >> 1 for old in body} & inside
                for other in missing:
                    waiting[other].append((atom, missing))
                if not missing:
                    proved.append(atom)
    for atom in proved:
        for head, missing in waiting.pop(atom, ()):
            missing.discard(atom)
            if not missing:
                proved.append(head)
    return set(proved)
