"""Gives each variable of a rule its scope and a name of its own."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from probdb.language.parsing.syntax import Node, occurrences


@dataclass
class Scope:
    """A rule, an `exists` or a branch of a `|`. `names` maps what is written to its variable."""

    nodes: Sequence[Node]
    negations: int
    names: dict[str, str]
    outer: "Scope | None" = None
    written: bool = False  # as an exists

    @cached_property
    def counts(self) -> Counter[str]:
        return occurrences(self.nodes)

    def holder(self, name: str) -> "Scope":
        scope = self
        while scope.outer and name not in scope.names:
            scope = scope.outer
        return scope

    def confined(self, inside: Counter[str], negations: int) -> set[str]:
        """Of the names counted `inside` a part, those that stand nowhere else in their scope.

        A name is never confined to a part beyond a `~`, since that would change what it means.
        """
        holders = {name: self.holder(name) for name in inside}
        return {
            name
            for name, scope in holders.items()
            if scope.negations == negations and scope.counts[name] == inside[name]
        }
