"""Prints a plan one step to a line: a SELECT as a Datalog rule, and any other operator with its fields."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import fields
from itertools import chain, count
from string import digits
from typing import Any

from probdb.logic.graphs import DisjointSets
from probdb.logic.node import Node, walk
from probdb.logic.span import Span
from probdb.logic.spelling import spell
from probdb.logic.terms import Aggregate, Call, Const, Term
from probdb.plan import nodes as n
from probdb.plan.arrays import ROWS, VOXELS, ArraySelect, Axis, Entry, MaskVoxels, QValues
from probdb.plan.properties import columns_of
from probdb.plan.scalars import ONE, size

Names = Mapping[Node, str]

_LARGEST_TERM, _LONGEST_TEXT = 8, 50
_JOINS = {"left": "optional ", "anti": "~"}
_VOXEL = ("x", "y", "z")
_SHOWN_BY_COLUMNS = ("keys", "types", "side")  # fields that add nothing to the list of a step's columns


def printed(
    root: n.Table,
    names: Names,
    headings: Mapping[str, tuple[str, ...]],
    why_slow: Callable[[n.Table], str | None],
) -> list[str]:
    """`names` are the user's, for tables and spheres. `headings` has the columns of each named relation."""
    tables = n.tables_in(root)
    printer = _Printer(names, _wanted_names(tables, names, headings))
    for table in tables:
        printer.add(table)
        if reason := why_slow(table):
            printer.lines.append(f"  Slow: {printer.labels[table]} {reason}.")
    return printer.lines or [printer.labels[root]]


def _wanted_names(
    tables: list[n.Table], names: Names, headings: Mapping[str, tuple[str, ...]]
) -> dict[tuple[n.Table, int], str]:
    """The user's names for columns, handed down from each relation to the columns that it copies."""
    wanted: dict[tuple[n.Table, int], str] = {}
    for table in reversed(tables):
        relation = table.name if isinstance(table, n.Derived) else names.get(table, "")
        wanted.update({(table, at): name for at, name in enumerate(headings.get(relation, ()))})
        for at in (at for at in range(len(table.types)) if (table, at) in wanted):
            if isinstance(table, n.Select) and isinstance(copied := table.outputs[at], n.Column):
                wanted.setdefault((table.sources[copied.source].table, copied.index), wanted[table, at])
            for part in n.inputs(table) if isinstance(table, n.Union | n.FalseDiscovery | n.Window) else ():
                wanted.setdefault((part, at), wanted[table, at])
    return wanted


class _Printer:
    def __init__(self, names: Names, wanted: Mapping[tuple[n.Table, int], str]) -> None:
        self.lines: list[str] = []
        self.labels: dict[Node, str] = {}
        self._columns: dict[n.Table, tuple[str, ...]] = {}
        self._names, self._wanted = names, wanted
        self._taken: Counter[str] = Counter()

    def add(self, table: n.Table) -> None:
        match table:
            case n.Scan(name, columns):
                self.labels[table], self._columns[table] = name, columns
            case n.Derived(name, _, recent):
                self.labels[table] = "new " * recent + name.partition("#")[0]
                self._name_columns(table, ())
            case n.Values(rows):
                self._name_columns(table, ())
                self._define(table, f" = {rows[0]}" if len(rows) == 1 else f" = {len(rows)} listed rows")
            case n.Select():
                self._select(table)
            case _:
                self._name_columns(table, self._inherited_columns(table))
                self._define(table, f"({', '.join(self._columns[table])}) = {self._operator(table)}")

    def _name_columns(self, table: n.Table, found: tuple[str, ...]) -> None:
        taken, names = set[str](), []
        for at in range(len(table.types)):
            inherited = found[at] if at < len(found) else "v"
            names.append(_numbered(self._wanted.get((table, at), inherited), taken))
        self._columns[table] = tuple(names)

    def _inherited_columns(self, table: n.Table) -> tuple[str, ...]:
        """Names for an operator's first columns, after those of its inputs."""
        columns = self._columns
        match table:
            case n.Total(terms, picks):
                return _VOXEL * isinstance(table, n.VoxelMap) + columns[terms][picks:]
            case n.MatMul(left, right):
                return columns[left][table.keys(0)] + columns[right][table.picks :]
            case n.RegionOverlap(spheres, voxels, keys):
                group, regions = columns[spheres.centres][: spheres.keys], columns[voxels][3:]
                return (*group, *regions[:keys], "voxels", *regions[keys:])
            case n.NearestJoin(spheres, points):
                return (*columns[spheres.centres][: spheres.keys], *columns[points][3:], "distance")
            case n.Lineage(clauses=clauses, goal=goal):
                goals = next(clause for clause in clauses if clause.head.name == goal)
                return (*(columns[goals.table][at] for at in goals.head.columns), "prob", "complement")
            case n.FalseDiscovery(tests):
                return (*columns[tests], "q_value")
            case MaskVoxels():
                return (*_VOXEL, "voxel")
            case Axis(n.Total(terms, picks, keys), side):
                return (*(_VOXEL if side == VOXELS else columns[terms][picks : picks + keys]), "number")
            case ArraySelect():
                terms_of = (*table.row_labels, *table.voxel_labels, *table.values)
                return tuple(_column_name(term, self._term_names(table)) for term in terms_of)
        alike = [each for each in n.inputs(table) if each.types == table.types[: len(each.types)]]
        return columns[alike[0]] if alike else ()

    def _define(self, node: Node, text: str) -> None:
        # A helper keeps its role in its name, as in Path#seed.
        name = re.sub(r"#(new)?\d+", "", self._names.get(node, ""))
        self._taken[name] += 1
        self.labels[node] = name if name and self._taken[name] == 1 else f"{name}#{self._taken[name]}"
        self.lines.append(self.labels[node] + text)

    def _term_names(self, node: Node) -> Names:
        """What to call the columns and arrays that the terms among a node's fields read."""
        sources = dict(enumerate(n.inputs(node)[:1]))
        if isinstance(node, ArraySelect):
            sources = {ROWS: node.rows} | ({VOXELS: node.voxels} if node.voxels else {})
        names: dict[Node, str] = {}
        for at, source in sources.items():
            names.update(zip(columns_of(source, at), self._columns[source], strict=True))
        terms = (child for child in node.children() if isinstance(child, Term))
        for entry in walk(*terms, into=lambda part: isinstance(part, Call | Aggregate)):
            if isinstance(entry, Entry):
                label = "q_value" if isinstance(entry.array, QValues) else self.labels.get(entry.array, "map")
                names[entry] = f"{label}[{entry.value}]"
        return names

    def _operator(self, node: Any) -> str:
        if isinstance(node, n.Lineage):
            coins = ", ".join(self.labels[each.table] for each in node.coins)
            clauses = ", ".join(self.labels[each.table] for each in node.clauses)
            return f"Lineage(coins=[{coins}], clauses=[{clauses}])"
        shown, names = [], self._term_names(node)
        for field in fields(node):
            value = getattr(node, field.name)
            if field.name == "picks":
                shown.append(f"over=[{', '.join(self._columns[n.inputs(node)[0]][:value])}]")
            elif (
                field.name not in _SHOWN_BY_COLUMNS and value != field.default and not isinstance(value, Span)
            ):
                shown.append(f"{field.name}={self._value(value, names)}")
        return f"{type(node).__name__}({', '.join(shown)})"

    def _value(self, value: object, names: Names) -> str:
        match value:
            case n.Spheres() if value not in self.labels:
                self._define(value, f" = {self._operator(value)}")
                return self.labels[value]
            case n.Neighbourhood(spheres, _, positive):
                return "~" * (not positive) + self._value(spheres, names)
            case Term():
                return _term(value, names)
            case Node():
                return self.labels.get(value) or self._operator(value)
            case tuple():
                return f"[{', '.join(self._value(each, names) for each in value)}]"
        return str(value).partition("#")[0]

    def _select(self, select: n.Select) -> None:
        """Columns that are joined share a variable, and those that nothing reads are `_`."""
        joined, conditions = DisjointSets[Term](), []
        tests = [*(on for source in select.sources for on in source.on), *select.where]
        for condition in tests:
            match condition:
                case Call("==", (n.Column() as one, n.Column() as other)):
                    joined.join(one, other)
                case _:
                    conditions.append(condition)
        used = {node for node in walk(*select.outputs, *select.group, *tests) if isinstance(node, n.Column)}
        names, bases, taken, atoms = dict[Node, str](), dict[Node, str](), set[str](), []
        for at, source in enumerate(select.sources):
            args = []
            for column, base in zip(columns_of(source.table, at), self._columns[source.table], strict=True):
                if column in used and (root := joined.root(column)) not in names:
                    names[root] = _numbered(base, taken)
                bases[column], name = base, names.setdefault(column, names.get(joined.root(column), "_"))
                if not isinstance(source.table, n.Scan) or name == base:
                    args.append(name)
                elif column in used:
                    args.append(f"{base}: {name}")
            atoms.append(f"{_JOINS.get(source.join, '')}{self.labels[source.table]}({', '.join(args)})")
        head = ", ".join(_term(output, names) for output in select.outputs)
        body = " & ".join([*atoms, *(_term(condition, names, nested=True) for condition in conditions)])
        self._name_columns(select, tuple(_column_name(output, bases) for output in select.outputs))
        self._define(select, f"({head}) :- {'distinct ' * select.distinct}{body or 'true'}")


def _numbered(name: str, taken: set[str]) -> str:
    """The name or, if it is taken, the first free one of v2, v3 and so on. It is taken from then on."""
    numbered = (f"{name.rstrip(digits)}{number}" for number in count(2))
    taken.add(free := next(each for each in chain([name], numbered) if each not in taken))
    return free


def _column_name(term: Term, names: Names) -> str:
    term = _without_ones(term) if size(term) <= _LARGEST_TERM else term
    if isinstance(term, Aggregate):
        return term.function
    return names.get(term, "v") if isinstance(term, n.Column) else "v"


def _term(term: Term, names: Names, *, nested: bool = False) -> str:
    """A long term is shown only by what it reads."""
    if size(term) > _LARGEST_TERM or len(text := spell(_without_ones(term), names)) > _LONGEST_TEXT:
        parts = walk(term, into=lambda part: isinstance(part, Call | Aggregate))
        return f"f({', '.join(sorted({names[part] for part in parts if part in names}))})"
    is_union = isinstance(term, Call) and term.function == "or" and len(term.args) > 1
    return f"({text})" if nested and is_union else text


def _without_ones(term: Term) -> Term:
    """The probability of a sure event is a factor of 1, which says nothing."""
    match term:
        case Call("*", (Const() as one, other)) | Call("*", (other, Const() as one)) if one is ONE:
            return _without_ones(other)
    return term.with_children(_without_ones) if isinstance(term, Call | Aggregate) else term
