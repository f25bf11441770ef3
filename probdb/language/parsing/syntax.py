"""The syntax tree. `at` is an offset into the text, and `depth` the height of a node.

The nodes are named tuples, the quickest immutable record to make: a program may have a million.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from probdb.logic.program import Kind
from probdb.logic.terms import Scalar


class Name(NamedTuple):
    name: str
    at: int
    depth: int = 0


class Wildcard(NamedTuple):
    at: int
    depth: int = 0


class Constant(NamedTuple):
    value: Scalar
    at: int
    depth: int = 0


class Parameter(NamedTuple):
    name: str
    at: int
    depth: int = 0


class Call(NamedTuple):
    """An atom or a function call. `keys` counts the arguments before a `;`.

    `labels` is empty, or has a column's name or None for each argument.
    """

    name: str
    args: tuple[Node, ...]
    at: int
    depth: int = 1
    labels: tuple[Name | None, ...] = ()
    keys: int = 0


class Operation(NamedTuple):
    operator: str
    args: tuple[Node, ...]
    at: int
    depth: int


class Comparison(NamedTuple):
    operator: str
    args: tuple[Node, ...]
    at: int
    depth: int


class Membership(NamedTuple):
    """The first argument is one of the others."""

    args: tuple[Node, ...]
    at: int
    depth: int


class Connective(NamedTuple):
    """`&`, `|` or `~`."""

    operator: str
    args: tuple[Node, ...]
    at: int
    depth: int


class Quantified(NamedTuple):
    names: tuple[Name, ...]
    body: Node
    at: int
    depth: int


class Bracket(NamedTuple):
    """`PROB[...] = p` or `AGGREGATE[k](...) = n`, whose text reaches to `end` without the result.

    `args` are the groups and the result, which the rest of the rule sees. `computed` is PROB or an aggregate.
    """

    args: tuple[Node, ...]
    computed: Name | Call
    sides: tuple[Node | None, ...]
    at: int
    end: int
    depth: int


Leaf: TypeAlias = Name | Wildcard | Constant | Parameter
Node: TypeAlias = Leaf | Call | Operation | Comparison | Membership | Connective | Quantified | Bracket


class FactList(NamedTuple):
    """Many facts of one relation and kind. Each column has one type, and each weight is a probability."""

    columns: list[list[Scalar]]
    weights: list[float] | None


class Statement(NamedTuple):
    """A fact or a rule. Its `kind` is PLAIN, COIN or CHOICE.

    A fact with `listed` stands for that whole list, which it starts: what is checked of it holds for all.
    """

    kind: Kind
    head: Call
    weight: Node | None = None
    body: Node | None = None
    given: Node | None = None
    versus: Node | None = None
    listed: FactList | None = None

    @property
    def nodes(self) -> list[Node]:
        return [node for node in (self.head, self.weight, self.body, self.given, self.versus) if node]


class Setting(NamedTuple):
    """One `name = value` of a `.use`."""

    name: Name
    operator: str
    value: Node


class Abbreviation(NamedTuple):
    """`name := value` or `name(u, v) := value`."""

    head: Name | Call
    value: Node


class Tree(NamedTuple):
    statements: tuple[Statement, ...]
    settings: tuple[Setting, ...]
    abbreviations: tuple[Abbreviation, ...]


def occurrences(nodes: Iterable[Node]) -> Counter[str]:
    """How often each name stands free."""
    found = Counter[str]()
    pending = list(nodes)[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, Name):
            found[node.name] += 1
        elif isinstance(node, Quantified):
            inside = occurrences([node.body])
            for hidden in node.names:
                del inside[hidden.name]
            found.update(inside)
        elif not isinstance(node, Wildcard | Constant | Parameter):
            pending.extend(reversed(node.args))
    return found
