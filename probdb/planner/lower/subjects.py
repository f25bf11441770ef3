"""The steps that the planner offers to the rules. Each has a plain way, for when no rule takes it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from probdb.logic.formulas import Formula, ordered
from probdb.logic.program import Relation, Rule
from probdb.logic.terms import Aggregate, Term, Var
from probdb.plan.nodes import Table
from probdb.plan.scalars import ONE
from probdb.planner.context import Subject
from probdb.planner.lifted.circuit import Circuit, Leaf, Some
from probdb.planner.lower.block import Block


@dataclass(frozen=True)
class Summand:
    """The event's probability to a power, times a term."""

    power: int = 1
    times: Term = ONE


@dataclass(frozen=True)
class Reduce(Subject[Table]):
    """The sum-product node: reduces a product of factors over some of its variables, and keeps the others.

    The factors are those of `event`: conditions, coins, spheres, complements and inner sums. The result has
    the columns `keep`, and then one value for each summand.

    - "sum" adds the summands up. A row whose sums are all 0 may be left out.
    - "noisy_or" is the probability that any of the events happens, and "none" that none does.
    - The others aggregate the one summand's term over the bindings of a deterministic event.
    """

    op: Literal["sum", "noisy_or", "none", "min", "max", "median", "std"]
    event: Circuit
    over: tuple[Var, ...]
    summands: tuple[Summand, ...] = (Summand(),)
    choice: str | None = None  # the choice, such as SelectedStudy, whose tuples `over` ranges over

    @cached_property
    def keep(self) -> tuple[Var, ...]:
        return ordered(self.event.variables.difference(self.over))

    @property
    def body(self) -> Formula:
        """The event of a minimum, a maximum, a median or a standard deviation."""
        assert isinstance(self.event, Leaf)
        return self.event.formula


@dataclass(frozen=True)
class GroupBy(Subject[Table]):
    """The aggregates in the head of a rule. The result has the columns `group`, then `aggregates`."""

    body: Formula
    group: tuple[Term, ...]
    aggregates: tuple[Aggregate, ...]


@dataclass(frozen=True)
class Conjunction(Subject[list[Formula]]):
    """Conjuncts of a body that mentions a distance. The result is an equivalent list of conjuncts."""

    parts: list[Formula]
    local: list[Var]  # the variables that are quantified round them
    outside: tuple[Formula, ...]  # what holds wherever they matter


@dataclass(frozen=True)
class Join(Subject[list[Formula]]):
    """Conjuncts that are about to be joined into a block. The result is an equivalent list of conjuncts."""

    block: Block
    parts: list[Formula]


@dataclass(frozen=True)
class Negation(Subject[Term]):
    """The negation of a formula whose variables a block has bound. The result is a Boolean for it."""

    block: Block
    formula: Formula


@dataclass(frozen=True)
class NoneOf(Subject[Term]):
    """A noisy-or whose variables a block has bound. The result is the probability that it fails."""

    block: Block
    some: Some


@dataclass(frozen=True)
class Statement(Subject[tuple[tuple[Term, ...], Formula]]):
    """A `::` rule, or one with aggregates. The result is a head and a body to unfold wherever it is used."""

    relation: Relation
    rule: Rule


@dataclass(frozen=True)
class Query(Subject[Table]):
    """A PROB rule. The result is its table."""

    relation: Relation
    rule: Rule


@dataclass(frozen=True)
class Margin(Subject[Table]):
    """A finished table that a test needs: each study's stratum, or sums over the studies."""

    table: Table
