"""Searches and components of graphs that may have cycles, and may be deeper than Python's stack."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


def reachable(start: T, successors: Callable[[T], Iterable[T]]) -> dict[T, T]:
    """Each node under `start`, nearest first, with the one before it on a shortest path."""
    before = {start: start}
    for node in (queue := [start]):
        for successor in successors(node):
            if successor not in before:
                before[successor] = node
                queue.append(successor)
    return before


def post_order(roots: Sequence[T], successors: Callable[[T], Sequence[T]]) -> Iterator[T]:
    """Each node under `roots` once, after its successors."""
    seen: set[T] = set()
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if below := successors(node):
                stack += [(each, False) for each in reversed(below)]


class DisjointSets(Generic[T]):
    """Each item is alone in its set until it is joined to another."""

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def root(self, item: T) -> T:
        parents = self._parents
        while item in parents:
            parents[item] = above = parents.get(parents[item], parents[item])
            item = above
        return item

    def join(self, one: T, other: T) -> None:
        """The root of `other` stays a root."""
        one, other = self.root(one), self.root(other)
        if one != other:
            self._parents[one] = other

    def grouped(self, items: Iterable[T]) -> list[list[T]]:
        groups: dict[T, list[T]] = {}
        for item in items:
            groups.setdefault(self.root(item), []).append(item)
        return list(groups.values())


def sharing(items: Iterable[T], keys: Callable[[T], Iterable[Hashable]]) -> list[list[T]]:
    """The groups of items that chains of common keys link, each in the items' order."""
    listed = list(items)
    sets: DisjointSets[int] = DisjointSets()
    first: dict[Hashable, int] = {}
    for place, item in enumerate(listed):
        for key in keys(item):
            sets.join(place, first.setdefault(key, place))
    return [[listed[place] for place in group] for group in sets.grouped(range(len(listed)))]


def strong_components(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> Iterator[list[T]]:
    """The strongly connected components under `roots`, each after those that it reaches (Tarjan)."""
    finished = 1 << 62
    low: dict[T, int] = {}
    pending: list[T] = []
    for root in roots:
        if root in low:
            continue
        low[root] = 0
        pending.append(root)
        path = [(root, 0, iter(successors(root)))]
        while path:
            node, position, rest = path[-1]
            for successor in rest:
                if successor not in low:
                    low[successor] = len(pending)
                    path.append((successor, len(pending), iter(successors(successor))))
                    pending.append(successor)
                    break
                if low[successor] < low[node]:
                    low[node] = low[successor]
            else:
                path.pop()
                if low[node] == position:
                    component = pending[position:]
                    del pending[position:]
                    for member in component:
                        low[member] = finished
                    yield component
                elif low[node] < low[path[-1][0]]:
                    low[path[-1][0]] = low[node]
