"""Resolved rules: each variable has a name of its own, and each atom one argument per column."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from probdb.errors import Error
from probdb.language.parsing.syntax import Call, Constant, Name, Parameter, Statement, Wildcard
from probdb.language.schema import Table
from probdb.language.source import Source
from probdb.logic.program import Kind
from probdb.logic.span import Span


class Applied(NamedTuple):
    """An operator or a scalar function."""

    function: str
    args: tuple[Value, ...]
    at: int


class Aggregated(NamedTuple):
    function: str
    args: tuple[Value, ...]
    at: int


class Measured(NamedTuple):
    """PROB or an evidence name, in capitals."""

    name: str
    at: int


# A wildcard is left only where it ignores a column of a stored table.
Value: TypeAlias = Name | Constant | Parameter | Wildcard | Applied | Aggregated | Measured


class Match(NamedTuple):
    """An atom of a stored `table`, or else of a definition."""

    relation: str
    args: tuple[Value, ...]
    table: Table | None
    at: int


class Compare(NamedTuple):
    operator: str
    left: Value
    right: Value
    at: int


class Holds(NamedTuple):
    value: Value


class AllOf(NamedTuple):
    parts: tuple[Condition, ...]


class AnyOf(NamedTuple):
    parts: tuple[Condition, ...]


class Negated(NamedTuple):
    body: Condition


class Some(NamedTuple):
    """`written` tells the user's `exists` from the scope of a wildcard or of a branch's variables."""

    names: tuple[str, ...]
    body: Condition
    written: bool = False


Condition: TypeAlias = Match | Compare | Holds | AllOf | AnyOf | Negated | Some


@dataclass(eq=False)
class Definition:
    """A relation of the program, of the prelude, or made over a stored `table`.

    What the user did not write has a `blame`: the place in the program to which its errors point.
    """

    name: str
    statements: list[Statement]
    source: Source
    blame: Span | None = None
    table: Table | None = None
    replaced: Span | None = None  # where the program redefines a relation that this one reads
    facts: list[Statement] = field(default_factory=list)  # the statements that hold only constants
    clauses: list[Clause] = field(default_factory=list)  # the others

    @property
    def head(self) -> Call:
        return self.statements[0].head

    @property
    def is_choice(self) -> bool:
        return self.statements[0].kind is Kind.CHOICE

    @property
    def is_users(self) -> bool:
        return self.blame is None

    def span(self, at: int) -> Span:
        return self.replaced or (self.blame if self.table else None) or self.source.span(at)

    def error(self, at: int, message: str, hint: str | None = None) -> Error:
        if self.blame is None:
            return self.source.error(at, message, hint)
        if self.table:
            return self.blame.error(message, hint)
        rule = self.source.span(at).source_line.strip()
        hint = f"The prelude has: {rule}\nKeep the columns and the kind of what it reads, or define it too."
        return (self.replaced or self.blame).error(f"{message}, in the prelude's rule for {self.name}", hint)


@dataclass(eq=False)
class Clause:
    """`places` has the first use of each variable, and `negations` how many `~` stand around its scope."""

    owner: Definition
    statement: Statement
    kind: Kind
    head: tuple[Value, ...]
    weight: Value | None
    body: Condition
    given: Condition | None
    aggregates: bool
    places: dict[str, int]
    negations: dict[str, int]
    literals: list[tuple[Match | Compare | Holds, int]]  # each with the number of `~` around it
    versus: Condition | None = None  # the condition that `given` is compared with
    stratified: bool = False  # whether its test compares studies within the program's strata

    @property
    def at(self) -> int:
        return self.statement.head.at

    @property
    def measures(self) -> list[Measured]:
        return [value for value in self.head if isinstance(value, Measured)]

    @property
    def has_evidence(self) -> bool:
        names = {measure.name for measure in self.measures}
        return self.versus is not None or not names <= {"PROB", "PROB_WITH_ZEROS"}

    @property
    def sides(self) -> Condition:
        return (
            self.body if self.given is None else AllOf((self.body, self.given, *filter(None, [self.versus])))
        )

    def reads(self) -> list[tuple[Match, int]]:
        """The atoms of definitions, each with the number of `~` around it."""
        return [(one, depth) for one, depth in self.literals if isinstance(one, Match) and not one.table]


def atoms(condition: Condition) -> Iterator[Match]:
    match condition:
        case Match():
            yield condition
        case AllOf(parts) | AnyOf(parts):
            for part in parts:
                yield from atoms(part)
        case Negated(body) | Some(_, body):
            yield from atoms(body)


def parts_of(condition: Condition) -> Iterator[Condition]:
    """The members of a conjunction, through any `exists` around them."""
    match condition:
        case AllOf(parts):
            for part in parts:
                yield from parts_of(part)
        case Some(_, body):
            yield from parts_of(body)
        case _:
            yield condition


def label(variable: str) -> str:
    return variable.partition("#")[0]
