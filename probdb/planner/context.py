"""What the passes know while they plan one program, and how they apply the rules."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from itertools import count
from typing import Any, Concatenate, Generic, NamedTuple, ParamSpec, TypeVar

from probdb.logic.formulas import Defined, Stored
from probdb.logic.node import Node
from probdb.logic.program import Fact, Program, Relation, Rule
from probdb.logic.span import Span
from probdb.logic.terms import Term, Var
from probdb.plan.nodes import Check, Table
from probdb.plan.properties import Properties, StoredTable
from probdb.planner.lifted.circuit import Circuit
from probdb.planner.lifted.coins import Coin, Opaque, is_spatial
from probdb.planner.lifted.lift import Lifter
from probdb.planner.target import Needs, Target
from probdb.planner.unfolding import Unfolding

P = ParamSpec("P")
R = TypeVar("R")


class Subject(Generic[R]):
    """A step that the planner offers to the rules before it takes the plain way. A rule gives an `R`."""


@dataclass(frozen=True)
class Declined:
    """A rule's answer where the subject is of its kind but something is in the way. It counts as false."""

    reason: str

    def __bool__(self) -> bool:
        return False


class Rewrite(NamedTuple):
    """An entry in the list of rules. `apply(context, subject)` gives None for a subject of another kind."""

    subject: type
    apply: Callable[["Context", Any], Any]
    needs: Needs = Needs.NOTHING

    @property
    def name(self) -> str:
        return self.apply.__name__


class Attempt(NamedTuple):
    rule: Rewrite
    relation: str  # the one that was being planned
    declined: str | None = None


@dataclass(frozen=True)
class Statements:
    """The rules and facts of one relation that together give one coin per tuple, or one choice."""

    relation: Relation
    rules: tuple[Rule, ...]
    facts: tuple[Fact, ...] = ()
    head: tuple[Term, ...] | None = None  # the coin's columns, where they differ from its one rule's head


class Context:
    def __init__(
        self, program: Program, stored: Mapping[str, StoredTable], target: Target, rules: Sequence[Rewrite]
    ) -> None:
        self.program = program
        self.target = target
        self.properties = Properties(stored)
        self.unfolding = Unfolding()
        self.coins: dict[Coin, Statements] = {}
        self.lifter = Lifter(lambda coin: self.coins[coin].relation.types, subtract=target.subtraction)

        # Where the planner is.
        self.relation = program.relations[program.result]
        self.span = self.relation.span
        self.unfinished: tuple[str, ...] = ()  # the recursive relations that are being planned

        # A relation's table is planned when it is first read, as some are too large ever to be made.
        self.recipes: dict[Node, Callable[[], Table]] = {}
        self.tables: dict[Node, Table] = {}
        self.checks: list[Check] = []
        self.memory: dict[Hashable, Any] = {}  # for `remembered`

        # For explanations.
        self.circuits: list[tuple[str, Circuit]] = []
        self.sphere_names: dict[Node, str] = {}
        self.spans: dict[Table, Span] = {}  # where each table's rule is, after the tables that it reads
        self.trace: list[Attempt] = []

        self._numbers = count()
        self._rules = [
            rule for rule in rules if target.allows(rule.needs) and rule.name not in target.without
        ]
        self._rules_by_type: dict[type, list[Rewrite]] = {}

    def fresh(self, label: str, kind: str) -> Var:
        return Var(f"{label}#new{next(self._numbers):06}", kind)

    def is_table(self, relation: Node) -> bool:
        """Whether the relation's rows can be had now, at a fair cost."""
        if isinstance(relation, Defined | Opaque):
            return relation.name not in self.unfinished
        return not is_spatial(relation)

    def table(self, relation: Node) -> Table:
        """A relation's tuples, or its possible tuples if it is random. A coin's come with p and 1 − p."""
        if isinstance(relation, Table):
            return relation
        if isinstance(relation, Stored):
            return self.properties.stored[relation.name].scan
        if isinstance(relation, Opaque):
            relation = Defined(relation.name)
        if relation not in self.tables:
            self.tables[relation] = self.recipes[relation]()
        return self.tables[relation]

    def choose(self, subject: Subject[R], only: Needs | None = None) -> R | None:
        """The result of the first rule that takes the subject, among all rules or `only` those of one need.

        A rule may also give the subject in a new form. That counts only if a later rule takes it.
        """
        rules = self._rules_for(subject)
        return self._first(subject, [rule for rule in rules if rule.needs is only] if only else rules)

    def normalise(self, node: R) -> R:
        """A program, formula, circuit or table, after each of its rules has rewritten it in turn."""
        for rule in self._rules_for(node):
            found = rule.apply(self, node)
            if isinstance(found, Declined):
                self.trace.append(Attempt(rule, self.relation.name, found.reason))
            elif found and found != node:
                self.trace.append(Attempt(rule, self.relation.name))
                node = found
        return node

    def _first(self, subject: Subject[R], rules: list[Rewrite]) -> R | None:
        declined = []
        for at, rule in enumerate(rules):
            start = len(self.trace)
            found: R | Subject[R] | Declined | None = rule.apply(self, subject)
            if isinstance(found, Subject):
                later = [other for other in rules[at + 1 :] if rule.needs in (Needs.NOTHING, other.needs)]
                found = self._first(found, later)
            if isinstance(found, Declined):
                declined.append(Attempt(rule, self.relation.name, found.reason))
            elif found:
                self.trace.insert(start, Attempt(rule, self.relation.name))
                return found
        self.trace += declined
        return None

    def _rules_for(self, subject: object) -> list[Rewrite]:
        if type(subject) not in self._rules_by_type:
            self._rules_by_type[type(subject)] = [r for r in self._rules if isinstance(subject, r.subject)]
        return self._rules_by_type[type(subject)]


def remembered(function: Callable[Concatenate[Context, P], R]) -> Callable[Concatenate[Context, P], R]:
    """Compute a function once for each context and tuple of positional arguments."""

    @wraps(function)
    def recall(context: Context, /, *args: P.args, **_: P.kwargs) -> R:
        if (key := (function, *args)) not in context.memory:
            context.memory[key] = function(context, *args, **_)
        value: R = context.memory[key]
        return value

    return recall
