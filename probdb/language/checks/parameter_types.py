"""Finds the type that a program needs of each parameter, by following it to whatever it is matched with."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice, product

from probdb.language.clauses import Aggregated, Applied, Clause, Compare, Definition, Match, Measured, Value
from probdb.language.parsing.syntax import Constant, Name, Parameter
from probdb.language.schema import Schema, Signature
from probdb.language.words import MEASURES
from probdb.logic.graphs import DisjointSets
from probdb.logic.terms import ARITHMETIC, BOOL, INT, REAL, TEXT, TYPE_OF

_MOST_GUESSES = 64


def needed_types(
    definitions: Iterable[Definition], schema: Schema, names: Iterable[str]
) -> dict[str, str | None]:
    """REAL stands for any number, and None for any type."""
    slots = _Slots()
    for definition in definitions:
        for fact in definition.facts[:1]:
            for index, arg in enumerate(fact.head.args):
                assert isinstance(arg, Constant)
                slots.settle((definition.name, index), TYPE_OF[type(arg.value)])
        for clause in definition.clauses:
            slots.add(clause)
    for slot, function, args in slots.calls:
        slots.call(slot, function, args, schema)
    return {name: INT if name in slots.whole else slots.type(name) for name in names}


class _Slots:
    """Columns, variables, expressions and parameters (by their bare names), in sets of the same type."""

    def __init__(self) -> None:
        self.sets = DisjointSets[Hashable]()
        self.types: dict[Hashable, str] = {}
        self.calls: list[tuple[Hashable, str, list[Hashable]]] = []
        self.whole: set[Hashable] = set()  # arguments for which a function takes only integers

    def type(self, slot: Hashable) -> str | None:
        return self.types.get(self.sets.root(slot))

    def settle(self, slot: Hashable, type_: str) -> None:
        self.types.setdefault(self.sets.root(slot), REAL if type_ == INT else type_)

    def join(self, one: Hashable, other: Hashable) -> None:
        if type_ := self.type(one):
            self.settle(other, type_)
        self.sets.join(one, other)

    def add(self, clause: Clause) -> None:
        for index, value in enumerate(clause.head):
            self.join(self.slot(clause, value), (clause.owner.name, index))
        if clause.weight:
            self.settle(self.slot(clause, clause.weight), REAL)
        for literal, _ in clause.literals:
            if isinstance(literal, Match):
                for index, arg in enumerate(literal.args):
                    if literal.table and isinstance(arg, Name | Parameter | Applied):
                        self.settle(self.slot(clause, arg), literal.table.types[index])
                    elif not literal.table:
                        self.join(self.slot(clause, arg), (literal.relation, index))
            elif isinstance(literal, Compare):
                self.join(self.slot(clause, literal.left), self.slot(clause, literal.right))
            else:
                self.settle(self.slot(clause, literal.value), BOOL)

    def slot(self, clause: Clause, value: Value) -> Hashable:
        if isinstance(value, Parameter):
            return value.name
        if isinstance(value, Name):
            return clause, value.name
        slot = object()
        if isinstance(value, Constant):
            self.settle(slot, TYPE_OF[type(value.value)])
        elif isinstance(value, Measured):
            self.settle(slot, MEASURES[value.name][1])
        elif isinstance(value, Applied | Aggregated):
            args = [self.slot(clause, arg) for arg in value.args]
            if value.function == "if" and args:  # DuckDB would take a number for the condition too
                self.settle(args[0], BOOL)
            if isinstance(value, Applied) and value.function not in ARITHMETIC:
                self.calls.append((slot, value.function, args))
            elif value.function in ("min", "max"):
                return args[0]
            else:
                for number in [slot] if value.function in ("count", "rank") else [slot, *args]:
                    self.settle(number, REAL)
        return slot

    def call(self, slot: Hashable, function: str, args: list[Hashable], schema: Schema) -> None:
        """Take the first types that the function accepts, reals before integers before text."""
        for types, signature in islice(self._guesses(function, args, schema), _MOST_GUESSES):
            if signature:
                for arg, type_ in zip(args, types, strict=True):
                    self.settle(arg, type_)
                    if type_ == INT:
                        self.whole.add(arg)
                self.settle(slot, signature.result)
                return

    def _guesses(
        self, function: str, args: list[Hashable], schema: Schema
    ) -> Iterator[tuple[tuple[str, ...], Signature | None]]:
        known = [self.type(arg) for arg in args]
        # A function of anything, such as concat or greatest, is most likely given more of the same.
        anything = (TEXT, REAL, INT, BOOL) if TEXT in known else (REAL, INT, TEXT, BOOL)
        options = [
            anything if type_ is None else (REAL, INT) if type_ == REAL else (type_,) for type_ in known
        ]
        for types in product(*options):
            yield types, schema.signature(function, types, [None] * len(types))
