"""Typed scalar expressions."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from probdb.logic.node import Node

# A column of any other type (a date, say) keeps the name that the database gives that type.
INT, REAL, TEXT, BOOL = "BIGINT", "DOUBLE", "VARCHAR", "BOOLEAN"
TYPE_NAMES = {INT: "integer", REAL: "real", TEXT: "text", BOOL: "boolean"}  # as users know them

Scalar = int | float | str | bool

TYPE_OF = {bool: BOOL, int: INT, float: REAL, str: TEXT}

ARITHMETIC = ("+", "-", "*", "/", "**", "negate")
ORDERINGS = ("<", "<=", ">", ">=")


class Term(Node):
    if TYPE_CHECKING:

        @property
        def type(self) -> str: ...

    @cached_property
    def variables(self) -> frozenset["Var"]:
        return frozenset().union(*[arg.variables for arg in getattr(self, "args", ())])


class Var(Term):
    """What follows a `#` in the name only keeps variables apart. A wildcard's name starts with `_#`."""

    name: str
    type: str

    @cached_property
    def variables(self) -> frozenset["Var"]:
        return frozenset((self,))

    @property
    def label(self) -> str:
        return self.name.partition("#")[0]


class Const(Term):
    value: Scalar
    type: str

    @staticmethod
    def identity(value: Scalar, kind: str) -> tuple[str, str]:
        return repr(value), kind  # 0.0 equals -0.0, and NaN does not equal itself


class Param(Term):
    """A parameter that stays open in a published plan."""

    name: str
    type: str


class Call(Term):
    """One of `ARITHMETIC`, `ORDERINGS` or `!=`; `cast` (to `type`); or a function, in lower case."""

    function: str
    args: tuple[Term, ...]
    type: str


class Aggregate(Term):
    """count, sum, mean, min, max, median, percentile, std, prob_or or prob_and; in plans also prob_count.

    The arguments of a rank are the number of its keys, the keys, and the values that it ranks by.
    """

    function: str
    args: tuple[Term, ...]
    type: str


class Measure(Term):
    """`prob` or an evidence column, in lower case, in the head of a PROB rule."""

    name: str
    type: str


class Anything(Term):
    """A column of a stored table that an atom ignores. It may hold NULL."""

    type: str = ""


ANY = Anything()


def is_rank(node: Node) -> bool:
    return isinstance(node, Aggregate) and node.function == "rank"


def const(value: Scalar) -> Const:
    return Const(value, TYPE_OF[type(value)])


def null(kind: str) -> Const:
    """Only plans have one, as padding; the language has no such constant."""
    return Const(None, kind)  # type: ignore[arg-type]


def cast(term: Term, to: str) -> Term:
    if term.type == to:
        return term
    if isinstance(term, Const) and (term.type, to) == (INT, REAL):
        return const(float(term.value))
    return Call("cast", (term,), to)


def replace_terms(term: Term, replacements: Mapping[Any, Term]) -> Term:
    """A function's argument keeps its type, whatever is put in its place."""
    if term in replacements:
        return replacements[term]
    if isinstance(term, (Call, Aggregate)):
        args = tuple([cast(replace_terms(arg, replacements), arg.type) for arg in term.args])
        return type(term)(term.function, args, term.type)
    return term
