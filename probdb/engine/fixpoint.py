"""Mutual recursion, and recursion that computes new values, as one recursive query.

DuckDB runs the semi-naive rounds of a single relation. So the relations of a component are packed into one,
whose first column says whose row it is. Where the rounds may never end, one more row per round counts the
rounds and the rows so far, and the rules fire only while that row is within the limits.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

from probdb.engine.runner import Runner
from probdb.errors import LimitError
from probdb.logic.node import Node
from probdb.logic.terms import INT, Aggregate, Call, Const, Term, const, null
from probdb.plan.nodes import (
    Column,
    Derived,
    Fixpoint,
    Recursive,
    Scan,
    Select,
    Source,
    Table,
    Union,
    Values,
)
from probdb.plan.properties import is_non_linear
from probdb.plan.scalars import test
from probdb.settings import Limits

_COUNTER = "#counter"


def run_fixpoint(node: Fixpoint, runner: Runner) -> dict[Table, Scan]:
    """Every relation of the component."""
    types = {relation.name: relation.base.types for relation in node.relations}
    packing = _Packing.of({**types, _COUNTER: (INT, INT)} if node.invents else types)
    bases = [packing.pack(relation.name, relation.base) for relation in node.relations]
    steps = [
        packing.pack(relation.name, packing.redirect(step, node.name))
        for relation in node.relations
        for step in relation.steps
    ]
    if node.invents:
        bases.append(packing.pack(_COUNTER, Values(((0, 0),), (INT, INT))))
        steps = _counted(steps, packing, Derived(node.name, packing.types, True), runner.limits)
    packed = Recursive(node.name, Union(tuple(bases), False), tuple(steps))
    rows = runner.store(Fixpoint((packed,), node.name, False, node.span))
    if node.invents:
        _refuse_if_stopped(node, packing.unpack(_COUNTER, rows), runner)
    return {replace(node, name=name): runner.store(packing.unpack(name, rows)) for name in types}


@dataclass(frozen=True)
class _Packing:
    """Which columns of the packed relation each relation uses. The rest are NULL in its rows."""

    types: tuple[str, ...]
    columns: Mapping[str, Sequence[int]]

    @classmethod
    def of(cls, relations: Mapping[str, Sequence[str]]) -> "_Packing":
        slots: dict[tuple[str, int], int] = {}
        columns = {
            name: [
                slots.setdefault((kind, types[:i].count(kind)), len(slots) + 1)
                for i, kind in enumerate(types)
            ]
            for name, types in relations.items()
        }
        return cls((INT, *(kind for kind, _ in slots)), columns)

    def tag(self, name: str) -> Const:
        return const(list(self.columns).index(name))

    def pack(self, name: str, table: Table) -> Select:
        outputs: list[Term] = [self.tag(name), *(null(kind) for kind in self.types[1:])]
        for index, slot in enumerate(self.columns[name]):
            outputs[slot] = Column(0, index, self.types[slot])
        return Select((Source(table),), tuple(outputs))

    def unpack(self, name: str, packed: Table) -> Select:
        outputs = tuple(Column(0, slot, self.types[slot]) for slot in self.columns[name])
        return Select((Source(packed),), outputs, (test("==", Column(0, 0, INT), self.tag(name)),))

    def redirect(self, step: Table, packed_name: str) -> Table:
        """The step, reading the packed relation in place of the component's."""

        @cache
        def changed(node: Node) -> Node:
            if isinstance(node, Derived):
                return self.unpack(node.name, Derived(packed_name, self.types, node.recent))
            return node if isinstance(node, Fixpoint) else node.with_children(changed)

        redirected = changed(step)
        assert isinstance(redirected, Table)
        return redirected


def _counted(steps: list[Select], packing: _Packing, recent: Derived, limits: Limits) -> list[Select]:
    """The steps, stopped past the limits, and a step that advances the counter while new rows come."""
    rounds, rows, fresh = Column(0, 0, INT), Column(0, 1, INT), Column(1, 0, INT)
    counter = Source(packing.unpack(_COUNTER, recent))
    within = (test("<=", rounds, const(limits.iterations)), test("<=", rows, const(limits.recursive_rows)))
    allowed = Source(Select((counter,), (rounds,), within))
    guarded = [Select((*step.sources, allowed), step.outputs) for step in steps]
    # A non-linear rule may derive each tuple in very many ways, so its derivations count as rows too.
    made = Union((recent, *filter(is_non_linear, guarded)), False)
    size = Source(Select((Source(made),), (Aggregate("count", (), INT),)))
    totals = Call("+", (rounds, const(1)), INT), Call("+", (rows, Call("-", (fresh, const(1)), INT)), INT)
    advance = Select((counter, size), totals, (test(">", fresh, const(1)),))
    return [*guarded, packing.pack(_COUNTER, advance)]


def _refuse_if_stopped(node: Fixpoint, counters: Table, runner: Runner) -> None:
    largest = tuple(Aggregate("max", (Column(0, index, INT),), INT) for index in range(2))
    rounds, rows = runner.fetch(Select((Source(counters),), largest)).to_pylist()[0].values()
    limits = runner.limits
    if rounds > limits.iterations:
        limit, excess = "iterations", f"after {limits.iterations:,} rounds"
    elif rows > limits.recursive_rows:
        limit, excess = "recursive_rows", f"at {limits.recursive_rows:,} rows"
    else:
        return
    raise node.span.error(
        f"this recursion still finds new tuples {excess}; it computes new values, so it may never end",
        f"Bound the computed value (such as `x < 100`), or raise {Limits.variable(limit)}.",
        LimitError,
    )
