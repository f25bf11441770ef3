"""Orders of a formula's variables. A decision diagram is small if few gates link the two sides of any cut."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from probdb.engine.lineage.formula import Formula
from probdb.logic.graphs import reachable

_DENSE = 100  # past this many neighbours, the order of elimination no longer matters


class Layout(NamedTuple):
    order: list[int]  # all nodes, the gates among the variables that they read, from the top down
    parent: dict[int, int]  # a tree over the nodes, of which `order` is a preorder
    cost: int = 0  # the sum of 2 to the power of each cut's width, where it was measured


def eliminated(neighbours: list[set[int]], tie: Sequence[int]) -> Iterator[int]:
    """Take out the node with fewest neighbours, link those, and repeat. A node taken out keeps its own."""
    queue = sorted((len(around), tie[node], node) for node, around in enumerate(neighbours))
    done: set[int] = set()
    while queue:
        degree, _, node = heapq.heappop(queue)
        around = neighbours[node]
        if node in done or degree != len(around):
            continue
        yield node
        done.add(node)
        for other in around:
            neighbours[other] |= around
            neighbours[other] -= {other, node}
            heapq.heappush(queue, (len(neighbours[other]), tie[other], other))


def elimination_tree(formula: Formula, seed: int = 0) -> Layout:
    """The last node to be eliminated is the root.

    Seed 0 breaks ties by the order of the gates, and any other at random.
    """
    neighbours = _neighbours(formula)
    tie = list(range(len(neighbours)))
    if seed:
        Random(seed).shuffle(tie)
    time: dict[int, int] = {}
    cost = 0
    for node in eliminated(neighbours, tie):
        cost += 1 << len(neighbours[node])
        if len(neighbours[node]) > _DENSE:
            break
        time[node] = len(time)
    dense = sorted(set(tie).difference(time), key=lambda node: len(neighbours[node]))
    for node, above in zip(dense, [*dense[1:], None], strict=False):
        time[node] = len(time)
        neighbours[node] = set() if above is None else {above}

    root = next(reversed(time))
    parent = {node: min(neighbours[node], key=time.__getitem__) for node in time if node != root}
    weight = [int(node < formula.variables) for node in range(len(neighbours))]
    children: list[list[int]] = [[] for _ in neighbours]
    for node, above in parent.items():
        weight[above] += weight[node]
        children[above].append(node)
    order, stack = [], [root]
    while stack:
        order.append(stack.pop())
        stack += sorted(children[order[-1]], key=weight.__getitem__, reverse=True)
    return Layout(order, parent, cost)


def sweep(formula: Formula, seed: int = 0) -> Layout:
    """A single line of nodes, which always goes on where its frontier grows least.

    Seed 0 starts farthest from the outputs, and any other farthest from a random node.
    """
    neighbours = _neighbours(formula)
    start = Random(seed).randrange(len(neighbours)) if seed else formula.outputs[-1]
    *_, farthest = reachable(start, lambda node: sorted(neighbours[node]))
    unopened = [len(around) for around in neighbours]
    opened: dict[int, int] = {}
    frontier: set[int] = set()
    queue: list[tuple[int, int, int]] = []

    def open_node(node: int) -> None:
        opened[node] = len(opened)
        frontier.add(node)
        heapq.heappush(queue, (unopened[node], opened[node], node))
        for other in neighbours[node]:
            unopened[other] -= 1
            if other in frontier:
                heapq.heappush(queue, (unopened[other], opened[other], other))

    open_node(farthest)
    cost = 0
    while queue:
        node = heapq.heappop(queue)[2]
        if node in frontier:
            frontier.remove(node)
            cost += 1 << min(len(frontier), _DENSE)
            for other in sorted(neighbours[node]):
                if other not in opened:
                    open_node(other)
    return chain(list(opened), cost)


def first_use(formula: Formula) -> Layout:
    """Variables in the order that the rules come to need them. It suits chains of choices."""
    gates = range(formula.variables, formula.variables + len(formula.gates))
    readers = Counter(node for gate in gates for node in formula.inputs(gate))
    order: dict[int, None] = {}
    upper = [gate for gate in gates if max(formula.inputs(gate), default=0) >= formula.variables]
    for gate in (*upper, *gates):
        for node in (*formula.inputs(gate), gate):
            variables = [below for below in formula.inputs(node) if node not in order and below < gates.start]
            order.update(dict.fromkeys([*sorted(variables, key=readers.__getitem__, reverse=True), node]))
    return chain(list(order))


def chain(order: list[int], cost: int = 0) -> Layout:
    return Layout(order, dict(zip(order[1:], order, strict=False)), cost)


def _neighbours(formula: Formula) -> list[set[int]]:
    neighbours: list[set[int]] = [set() for _ in range(formula.variables + len(formula.gates))]
    for gate in range(formula.variables, len(neighbours)):
        for node in formula.inputs(gate):
            if node != gate:
                neighbours[gate].add(node)
                neighbours[node].add(gate)
    return neighbours
