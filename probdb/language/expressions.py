"""Turns the values of a clause into typed terms, refusing those whose types clash."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from probdb.language.clauses import Aggregated, Applied, Clause, Measured, Value, label
from probdb.language.parameters import INTEGERS
from probdb.language.parsing.syntax import Constant, Name, Parameter
from probdb.language.schema import Schema
from probdb.language.words import MEASURES
from probdb.logic.terms import (
    ANY,
    ARITHMETIC,
    BOOL,
    INT,
    REAL,
    TEXT,
    TYPE_NAMES,
    Aggregate,
    Call,
    Const,
    Measure,
    Param,
    Term,
    Var,
    cast,
    const,
)

# The type of a variable that nothing binds, or that only a relation without any derivation binds.
UNKNOWN = "unknown"
NUMBERS = (INT, REAL)
TOO_LARGE = "this integer does not fit in 64 bits", "Write it as a real, such as 1e20."

_NOUNS = {INT: "a number", REAL: "a number", TEXT: "text", BOOL: "a Boolean"}


@lru_cache(maxsize=1024)
def variable(name: str, type_: str) -> Var:
    """Interning a node takes twenty times as long as this look-up, and the same few names recur."""
    return Var(name, type_)


def noun(type_: str) -> str:
    return _NOUNS.get(type_, f"of type {type_}")


def comparable(one: str, other: str) -> bool:
    return one == other or UNKNOWN in (one, other) or (one in NUMBERS and other in NUMBERS)


def wider(known: str, new: str) -> str:
    """Types that clash leave the first standing, and are refused where they meet."""
    return new if known == UNKNOWN or (known, new) == (INT, REAL) else known


def widened(term: Term, to: str) -> Term:
    """An integer constant that meets a real becomes one."""
    return cast(term, REAL) if to == REAL and isinstance(term, Const) and term.type == INT else term


def described(value: Value) -> str:
    match value:
        case Name(name):
            return label(name)
        case Parameter(name):
            return f"${name}"
        case Constant(constant):
            return str(constant).lower() if isinstance(constant, bool) else repr(constant)[:60]
        case Applied(function) | Aggregated(function) if function not in ARITHMETIC:
            return f"{function}(...)"
        case Measured(name):
            return name
    return "this expression"


@dataclass
class Terms:
    """The terms of one clause, given the types of its `variables` so far."""

    clause: Clause
    schema: Schema
    parameters: Mapping[str, Const | Param]
    variables: dict[str, str]

    def type(self, value: Value) -> str:
        return self.variables.get(value.name, UNKNOWN) if isinstance(value, Name) else self.term(value).type

    def term(self, value: Value) -> Term:
        if isinstance(value, Name):
            return variable(value.name, self.variables.get(value.name, UNKNOWN))
        match value:
            case Constant(constant):
                if isinstance(constant, int) and constant not in INTEGERS:
                    raise self.clause.owner.error(value.at, *TOO_LARGE)
                return const(constant)
            case Parameter(name):
                return self.parameters[name]
            case Applied(function, args):
                terms = tuple([self.term(arg) for arg in args])
                return self._arithmetic(value, terms) if function in ARITHMETIC else self._call(value, terms)
            case Aggregated(_, args):
                return self._aggregate(value, tuple(map(self.term, args)))
            case Measured(name):
                # The sizes of two conditions add up to an expected count, which need not be whole.
                column, type_ = MEASURES[name]
                return Measure(column, REAL if self.clause.versus and type_ == INT else type_)
        return ANY

    def require_numbers(self, values: Sequence[Value], terms: Sequence[Term], what: str) -> None:
        for value, term in zip(values, terms, strict=True):
            if not comparable(term.type, REAL):
                message = f"{what} needs a number, but {described(value)} is {noun(term.type)}"
                hint = "A number has no quotes. Text is joined by concat(a, b)."
                raise self.clause.owner.error(value.at, message, hint)

    def _arithmetic(self, value: Applied, terms: tuple[Term, ...]) -> Term:
        operator = value.function
        self.require_numbers(value.args, terms, "-" if operator == "negate" else operator)
        types = {term.type for term in terms}
        type_ = REAL if operator in ("/", "**") or REAL in types else UNKNOWN if UNKNOWN in types else INT
        return Call(operator, tuple([widened(term, type_) for term in terms]), type_)

    def _call(self, value: Applied, terms: tuple[Term, ...]) -> Term:
        types = [term.type for term in terms]
        if UNKNOWN in types:
            return Call(value.function, terms, UNKNOWN)
        texts = [str(term.value) if isinstance(term, Const) and term.type == TEXT else None for term in terms]
        signature = self.schema.signature(value.function, types, texts)
        if signature is None:
            given = ", ".join(TYPE_NAMES.get(each, each) for each in types)
            message = f"the function {value.function} does not take ({given})"
            raise self.clause.owner.error(
                value.at, message, "Check the number and the types of its arguments."
            )
        args = tuple(map(cast, terms, signature.arguments))
        return cast(Call(value.function, args, signature.gives), signature.result)

    def _aggregate(self, value: Aggregated, terms: tuple[Term, ...]) -> Term:
        function = value.function
        if function in ("min", "max"):
            return Aggregate(function, terms, terms[0].type)
        if function in ("count", "rank"):
            return Aggregate(function, terms, INT)
        self.require_numbers(value.args, terms, function)
        if function == "percentile":
            level = terms[1]
            if level.variables or (isinstance(level, Const) and not 0 <= float(level.value) <= 100):
                message = "the level of a percentile is a constant from 0 to 100"
                raise self.clause.owner.error(value.args[1].at, message, "Write percentile(v, 95).")
        return Aggregate(function, terms, INT if function == "sum" and terms[0].type != REAL else REAL)
