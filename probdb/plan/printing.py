"""Prints a plan one step to a line: a SELECT as a Datalog rule, and any other operator with its fields."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from probdb.logic.graphs import DisjointSets
from probdb.logic.node import Node, walk
from probdb.logic.span import Span
from probdb.logic.spelling import spell
from probdb.logic.terms import Aggregate, Call, Term
from probdb.plan.nodes import (
    Column,
    Derived,
    MatMul,
    Neighbourhood,
    Scan,
    Select,
    Spheres,
    Table,
    Total,
    Values,
    VoxelMap,
    inputs,
    tables_in,
)
from probdb.plan.properties import columns_in, columns_of
from probdb.plan.scalars import size

_LONGEST_TERM = 8
_JOINS = {"left": "optional ", "anti": "~"}


def printed(
    root: Table,
    names: Mapping[Node, str],
    headings: Mapping[str, tuple[str, ...]],
    why_slow: Callable[[Table], str | None],
) -> list[str]:
    """`names` are the user's, for tables and spheres. `headings` has the columns of each named relation."""
    printer = _Printer(names)
    for table in tables_in(root):
        found = printer.add(table)
        known = headings.get(names.get(table, ""), ()) if not isinstance(table, Scan) else ()
        printer.columns[table] = (*known, *found[len(known) :], *["v"] * len(table.types))[: len(table.types)]
        if reason := why_slow(table):
            printer.lines.append(f"  Slow: {printer.labels[table]} {reason}.")
    return printer.lines or [printer.labels[root]]


class _Printer:
    def __init__(self, names: Mapping[Node, str]) -> None:
        self.lines: list[str] = []
        self.labels: dict[Node, str] = {}
        self.columns: dict[Table, tuple[str, ...]] = {}
        self._names = names
        self._taken: Counter[str] = Counter()

    def add(self, table: Table) -> tuple[str, ...]:
        """Print the table's line, if it needs one. Returns names for its first columns."""
        match table:
            case Scan(name, columns):
                self.labels[table] = name
                return columns
            case Derived(name, _, recent):
                self.labels[table] = "new " * recent + name.partition("#")[0]
                return ()
            case Values(rows):
                self._define(table, f" = {rows[0]}" if len(rows) == 1 else f" = {len(rows)} listed rows")
                return ()
            case Select():
                return self._select(table)
        self._define(table, f" = {self._operator(table)}")
        match table:
            case Total(terms, picks):
                return ("x", "y", "z") * isinstance(table, VoxelMap) + self.columns[terms][picks:]
            case MatMul(left, right, picks):
                return self.columns[left][picks:-1] + self.columns[right][picks:]
        alike = [each for each in inputs(table) if each.types == table.types[: len(each.types)]]
        return self.columns[alike[0]] if alike else ()

    def _define(self, node: Node, text: str) -> None:
        name = self._names.get(node, "").partition("#")[0]
        self._taken[name] += 1
        self.labels[node] = name if name and self._taken[name] == 1 else f"{name}#{self._taken[name]}"
        self.lines.append(self.labels[node] + text)

    def _operator(self, node: Any, names: Mapping[Node, str] | None = None) -> str:
        values = [
            (each.name, value) for each in fields(node) if (value := getattr(node, each.name)) != each.default
        ]
        shown = (
            f"{name}={self._value(value, names or {})}"
            for name, value in values
            if not isinstance(value, Span)
        )
        return f"{type(node).__name__}({', '.join(shown)})"

    def _value(self, value: object, names: Mapping[Node, str]) -> str:
        match value:
            case Spheres(centres) if value not in self.labels:
                columns = dict[Node, str](zip(columns_of(centres), self.columns[centres], strict=True))
                self._define(value, f" = {self._operator(value, columns)}")
                return self.labels[value]
            case Neighbourhood(spheres, _, positive):
                return "~" * (not positive) + self._value(spheres, names)
            case Term():
                return _term(value, names)
            case Node():
                return self.labels.get(value) or self._operator(value)
            case tuple():
                return f"[{', '.join(self._value(each, names) for each in value)}]"
        return str(value).partition("#")[0]

    def _select(self, select: Select) -> tuple[str, ...]:
        """Columns that are joined share a variable, and those that nothing reads are `_`."""
        joined, conditions = DisjointSets[Term](), []
        tests = [*(on for source in select.sources for on in source.on), *select.where]
        for condition in tests:
            match condition:
                case Call("==", (Column() as one, Column() as other)):
                    joined.join(one, other)
                case _:
                    conditions.append(condition)
        used = {node for node in walk(*select.outputs, *select.group, *tests) if isinstance(node, Column)}
        names, bases, taken, atoms = dict[Node, str](), dict[Term, str](), Counter[str](), []
        for at, source in enumerate(select.sources):
            args = []
            for column, base in zip(columns_of(source.table, at), self.columns[source.table], strict=True):
                if column in used and (root := joined.root(column)) not in names:
                    taken[base] += 1
                    names[root] = base + (str(taken[base]) if taken[base] > 1 else "")
                bases[column], name = base, names.setdefault(column, names.get(joined.root(column), "_"))
                if not isinstance(source.table, Scan) or name == base:
                    args.append(name)
                elif column in used:
                    args.append(f"{base}: {name}")
            atoms.append(f"{_JOINS.get(source.join, '')}{self.labels[source.table]}({', '.join(args)})")
        head = ", ".join(_term(output, names) for output in select.outputs)
        body = " & ".join([*atoms, *(_term(condition, names, nested=True) for condition in conditions)])
        self._define(select, f"({head}) :- {'distinct ' * select.distinct}{body or 'true'}")
        return tuple(bases.get(o, o.function if isinstance(o, Aggregate) else "v") for o in select.outputs)


def _term(term: Term, names: Mapping[Node, str], *, nested: bool = False) -> str:
    """A long term is shown only by the columns that it reads."""
    if size(term) > _LONGEST_TERM:
        return f"f({', '.join(sorted({names.get(column, '_') for column in columns_in(term)}))})"
    is_union = isinstance(term, Call) and term.function == "or" and len(term.args) > 1
    return f"({spell(term, names)})" if nested and is_union else spell(term, names)
