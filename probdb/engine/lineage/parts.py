"""Split a network into parts whose inputs are independent, so that each is counted on its own.

A module is a gate through which alone everything below it is reached. To the gates above, it is one more
independent variable (Dutuit and Rauzy's linear-time test, from fault trees).
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from probdb.engine.lineage.formula import Formula, Gate
from probdb.engine.lineage.gates import Network
from probdb.logic.graphs import DisjointSets

# Goals that on average need less than one gate in `_SMALL_SHARE` are counted one by one, unless that would
# visit each gate more than `_MOST_REPEATS` times.
_SMALL_SHARE, _MOST_REPEATS = 8, 32


class Part(NamedTuple):
    formula: Formula
    inputs: list[int]  # the network's node for each variable
    outputs: list[int]


def split(network: Network, goals: Iterable[int]) -> Iterator[Part]:
    """Parts that give the probability of each goal node, each after the parts that give its inputs."""
    gates = dict(network.gates)  # a module leaves once it is counted
    wanted = {goal for goal in goals if goal in gates}
    scopes = [sorted(wanted, reverse=True)]
    peeled: list[Part] = []
    while scopes:
        roots = scopes.pop()
        for module in _modules(roots, gates):
            yield from _module_parts(module, gates, wanted, network)
        roots = _peel([root for root in roots if root in gates], gates, peeled)
        wanted.update(roots)
        groups = _groups(roots, gates, through_variables=False)
        if len(groups) == 1 and len(roots) > 1:
            yield from _shared_parts(roots, gates)
        else:
            scopes += groups
    yield from reversed(peeled)


def _peel(roots: list[int], gates: dict[int, Gate], peeled: list[Part]) -> list[int]:
    """Take off the top gates that only join one gate with variables of their own. Returns the new roots.

    Such a gate's inputs are independent even where the lower gate is shared, as along the paths of a tree.
    """
    readers = Counter(literal >> 1 for gate in _cone(roots, gates) for literal in gates[gate][1])
    left = set(roots)
    for top in (tops := [root for root in roots if not readers[root]]):
        inputs = [literal >> 1 for literal in gates[top][1]]
        lower = [node for node in inputs if node in gates]
        if lower and any(readers[node] > 1 or node in gates for node in inputs if node != lower[0]):
            continue
        peeled.append(_part([top], [top], gates))
        del gates[top]
        left.remove(top)
        left.update(lower)
        readers.subtract(inputs)
        tops += [node for node in set(lower) if not readers[node]]
    return sorted(left, reverse=True)


def _modules(roots: list[int], gates: dict[int, Gate]) -> list[int]:
    """The modules under `roots`, lowest first."""
    first: dict[int, int] = {}
    last: dict[int, int] = {}
    exits = []
    clock = 0
    for root in roots:
        if root in first:
            continue
        first[root] = last[root] = clock = clock + 1
        path = [(root, iter(gates[root][1]))]
        while path:
            for literal in path[-1][1]:
                node = literal >> 1
                last[node] = clock = clock + 1
                if node not in first:
                    first[node] = clock
                    if node in gates:
                        path.append((node, iter(gates[node][1])))
                        break
            else:
                exits.append((path.pop()[0], clock))
    modules = []
    for gate, exit_time in exits:
        # From here on, a gate's `first` and `last` also cover the visits to all that is below it.
        below = [literal >> 1 for literal in gates[gate][1]]
        earliest = min(map(first.__getitem__, below), default=first[gate])
        latest = max(map(last.__getitem__, below), default=0)
        if earliest >= first[gate] and latest <= exit_time:
            modules.append(gate)
        first[gate], last[gate] = min(earliest, first[gate]), max(latest, last[gate])
    return modules


def _module_parts(module: int, gates: dict[int, Gate], wanted: set[int], network: Network) -> Iterator[Part]:
    is_or, literals = gates[module]
    inside = _cone([module], gates)
    if len(inside) > 1 and not any(2 * module in gates[gate][1] for gate in inside):
        literal_of = {literal >> 1: literal for literal in literals}
        groups = _groups(list(literal_of), gates, through_variables=True)
        if len(groups) > 1 and len(literal_of) == len(literals):
            inputs = []
            for group in groups:
                if len(group) == 1 and group[0] not in gates:
                    inputs.append(literal_of[group[0]])
                    continue
                node = network.new_node()
                gates[node] = is_or, tuple(literal_of[member] for member in group)
                inputs.append(2 * node)
                yield _take(node, _cone([node], gates), gates, wanted)
            gates[module], inside = (is_or, tuple(inputs)), [module]
    yield _take(module, inside, gates, wanted)


def _take(module: int, inside: list[int], gates: dict[int, Gate], wanted: set[int]) -> Part:
    part = _part(inside, [gate for gate in inside if gate == module or gate in wanted], gates)
    for gate in inside:
        del gates[gate]
    return part


def _shared_parts(roots: list[int], gates: dict[int, Gate]) -> list[Part]:
    """Goals with gates in common: one part for all, unless each needs only a little of the whole."""
    whole = _cone(roots, gates)
    allowance = len(whole) * min(len(roots) // _SMALL_SHARE, _MOST_REPEATS)
    cones = []
    for root in roots:
        cones.append(_cone([root], gates))
        allowance -= len(cones[-1])
        if allowance < 0:
            return [_part(whole, sorted(roots), gates)]
    return [_part(cone, [root], gates) for root, cone in zip(roots, cones, strict=True)]


def _cone(roots: list[int], gates: dict[int, Gate]) -> list[int]:
    found, seen = list(roots), set(roots)
    for gate in found:
        for literal in gates[gate][1]:
            if (node := literal >> 1) in gates and node not in seen:
                seen.add(node)
                found.append(node)
    return sorted(found)


def _groups(roots: list[int], gates: dict[int, Gate], through_variables: bool) -> list[list[int]]:
    """The roots, grouped by the gates (and variables, if asked) that they have in common."""
    sets: DisjointSets[int] = DisjointSets()
    reached_from: dict[int, int] = {}
    for root in roots:
        stack = [root]
        while stack:
            node = stack.pop()
            if node in reached_from:
                if reached_from[node] != root:
                    sets.join(reached_from[node], root)
            elif node in gates:
                reached_from[node] = root
                stack += [literal >> 1 for literal in gates[node][1]]
            elif through_variables:
                reached_from[node] = root
    return sets.grouped(roots)


def _part(inside: list[int], outputs: list[int], gates: dict[int, Gate]) -> Part:
    inputs = sorted({literal >> 1 for gate in inside for literal in gates[gate][1]}.difference(inside))
    number = {node: index for index, node in enumerate(inputs + inside)}
    renumbered = tuple(
        (is_or, tuple([2 * number[literal >> 1] + (literal & 1) for literal in literals]))
        for is_or, literals in map(gates.__getitem__, inside)
    )
    return Part(Formula(len(inputs), renumbered, tuple([number[node] for node in outputs])), inputs, outputs)
