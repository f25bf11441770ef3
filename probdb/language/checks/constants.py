"""Follows constants to the stored columns that they are matched with, so that a typo can draw a warning.

So can text whose quotes were forgotten: it reads as a variable that is used only once. So can a variable
that joins two columns which hardly ever agree.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from probdb.language.clauses import (
    AnyOf,
    Clause,
    Compare,
    Condition,
    Definition,
    Match,
    Negated,
    Value,
    label,
    parts_of,
)
from probdb.language.parsing.syntax import Constant, Name, Parameter, Statement, Wildcard, occurrences
from probdb.language.schema import Table
from probdb.language.source import Source, located
from probdb.logic.program import Probe
from probdb.logic.terms import TEXT, Const, Param, Scalar

# A longer list is data, of which some is expected to match nothing.
MOST_CONSTANTS = 50
_NAMES = {"topic_loadings": "topic", "topics": "topic", "term_weights": "term", "region_voxels": "region"}


class _Column(NamedTuple):
    table: str
    name: str
    where: tuple[tuple[str, Scalar], ...]
    axis: int | None  # of a coordinate; None for text
    is_exact: bool = False  # a peak's own coordinate, and not a voxel's


class _Written(NamedTuple):
    at: int
    value: Scalar
    group: int  # the coordinates of one point share this place


class _Flow(NamedTuple):
    """The stored columns that hold every value of a variable or a column, and constants that it may take."""

    columns: frozenset[_Column] = frozenset()
    constants: frozenset[_Written] = frozenset()

    def both(self, other: "_Flow") -> "_Flow":
        return _Flow(self.columns | other.columns, self.constants | other.constants)


_NOTHING = _Flow()


def _either(flows: Sequence[_Flow]) -> _Flow:
    if len(flows) == 1:
        return flows[0]
    constants = frozenset[_Written]().union(*[flow.constants for flow in flows])
    columns = frozenset.intersection(*[flow.columns for flow in flows])
    return _Flow(columns, constants if len(constants) <= MOST_CONSTANTS else frozenset())


def find_probes(
    definitions: Iterable[Definition],
    recursive: set[str],
    parameters: Mapping[str, Const | Param],
    source: Source,
) -> tuple[tuple[Probe, ...], list[str]]:
    """`definitions` come each after those that it reads. With the probes come warnings that need no data."""
    tracer = _Tracer(parameters)
    empty: list[Probe] = []
    for definition in definitions:
        if definition.is_users:
            empty += (probe for clause in definition.clauses for probe in _nullable_columns(clause))
        heads = [tracer.head(clause) for clause in definition.clauses]
        is_short = len(definition.facts) <= MOST_CONSTANTS and not any(f.listed for f in definition.facts)
        if definition.name not in recursive and is_short:
            if definition.facts:
                heads.append(_flows_of_facts(definition.facts))
            tracer.relations[definition.name] = [_either(column) for column in zip(*heads, strict=True)]
    probes = (*empty, *_probes(tracer.meetings, source), *_unquoted(tracer.lone_variables, source))
    return probes, tracer.mismatches[:1]  # later rules inherit the first


def _mismatch(columns: frozenset[_Column]) -> str | None:
    """What is wrong with a variable that stands in all these columns."""
    if len({column.is_exact for column in columns if column.axis is not None}) == 2:
        return (
            "joins exact peaks with voxels, which loses every peak that is not at a voxel's centre."
            " Use PeakReported, which moves each peak to the nearest centre."
        )
    kinds = sorted(column.name for column in columns if _NAMES.get(column.table) == column.name)
    if kinds and any(column.name == "study" for column in columns):
        return f"stands for both a {kinds[0]} and a study. Check the order of the arguments."
    return None


def _nullable_columns(clause: Clause) -> Iterator[Probe]:
    for atom, _ in clause.literals:
        if isinstance(atom, Match) and atom.table:
            for column, arg in zip(atom.table.columns, atom.args, strict=True):
                is_ignored = isinstance(arg, Wildcard) or (isinstance(arg, Name) and label(arg.name) == "_")
                if column in atom.table.nullable and not is_ignored:
                    yield Probe("empty", (), atom.table.name, (column,), (), clause.owner.span(arg.at))


def _flows_of_facts(facts: Sequence[Statement]) -> list[_Flow]:
    rows = [
        [_Written(arg.at, arg.value, fact.head.at) for arg in fact.head.args if isinstance(arg, Constant)]
        for fact in facts
    ]
    return [_Flow(frozenset(), frozenset(column)) for column in zip(*rows, strict=True)]


def _probes(meetings: Iterable[tuple[_Written, _Column]], source: Source) -> Iterator[Probe]:
    points: dict[tuple[int, str], list[tuple[_Written, _Column]]] = {}
    for written, column in sorted(meetings, key=lambda pair: (pair[0].at, repr(pair[1]))):
        if column.axis is None:
            yield Probe(
                "text", (written.value,), column.table, (column.name,), column.where, source.span(written.at)
            )
        else:
            points.setdefault((written.group, column.table), []).append((written, column))
    for (_, table), pairs in points.items():
        is_one_point = len({column.axis for _, column in pairs}) == len(pairs)
        for point in (
            [sorted(pairs, key=lambda pair: pair[1].axis or 0)] if is_one_point else [[p] for p in pairs]
        ):
            values = tuple(float(written.value) for written, _ in point)
            names = tuple(column.name for _, column in point)
            yield Probe("voxel", values, table, names, (), source.span(point[0][0].at))


def _unquoted(variables: Iterable[tuple[Name, _Flow]], source: Source) -> Iterator[Probe]:
    for variable, flow in variables:
        name, span = label(variable.name), source.span(variable.at)
        for constant in sorted({str(written.value) for written in flow.constants}):
            if constant.casefold() == name.casefold():
                yield Probe("unquoted", (name, constant), "", (), (), span)
        for column in sorted(flow.columns, key=repr):
            is_named_for_column = re.fullmatch(
                rf"({re.escape(column.name)}|{re.escape(column.name[:1])})\d*", name
            )
            if column.axis is None and not is_named_for_column:
                yield Probe("unquoted", (name,), column.table, (column.name,), column.where, span)


def _used_once(clause: Clause) -> set[str]:
    """A name of one letter is no slip. Neither is one that an `exists` declares."""
    counts = occurrences(clause.statement.nodes) if clause.owner.is_users else {}
    return {name for name, count in counts.items() if count == 1 and len(name) > 1}


class _Tracer:
    def __init__(self, parameters: Mapping[str, Const | Param]) -> None:
        self.parameters = parameters
        self.relations: dict[str, list[_Flow]] = {}
        self.meetings: set[tuple[_Written, _Column]] = set()
        self.lone_variables: list[tuple[Name, _Flow]] = []  # each with the values that it ranges over
        self.mismatches: list[str] = []
        self.used_once: set[str] = set()  # in the clause at hand

    def head(self, clause: Clause) -> list[_Flow]:
        self.used_once = _used_once(clause)
        flows = self.conjunction(clause, clause.sides, {})
        return [
            flows.get(value.name, _NOTHING)
            if isinstance(value, Name)
            else self.written(clause, value, clause.at)
            for value in clause.head
        ]

    def written(self, clause: Clause, value: Value, group: int) -> _Flow:
        known = self.parameters[value.name] if isinstance(value, Parameter) else value
        if isinstance(known, Constant | Const) and clause.owner.is_users:
            return _Flow(frozenset(), frozenset([_Written(value.at, known.value, group)]))
        return _NOTHING

    def note_if_lone(self, variable: Name, flow: _Flow) -> None:
        if label(variable.name) in self.used_once:
            self.lone_variables.append((variable, flow))

    def meet(self, flow: _Flow) -> None:
        self.meetings.update(product(flow.constants, (one for one in flow.columns if not one.is_exact)))

    def conjunction(
        self, clause: Clause, condition: Condition, outer: Mapping[str, _Flow]
    ) -> dict[str, _Flow]:
        """Note where constants meet columns, and return what the positive literals say of each variable."""
        flows: dict[str, _Flow] = {}

        def add(name: str, flow: _Flow) -> None:
            if flow.columns or flow.constants:
                flows[name] = flows[name].both(flow) if name in flows else flow

        parts = list(parts_of(condition))
        for part in parts:
            match part:
                case Match():
                    for arg, flow in zip(part.args, self.columns(clause, part), strict=False):
                        if isinstance(arg, Name):
                            add(arg.name, flow)
                            self.note_if_lone(arg, flow)
                        elif flow.columns:
                            self.meet(_Flow(flow.columns, self.written(clause, arg, part.at).constants))
                case Compare("==", Name(name), other) | Compare("==", other, Name(name)):
                    add(name, self.written(clause, other, clause.at))
        nested = [part for part in parts if isinstance(part, AnyOf | Negated | Compare)]
        # A constant need not match in every branch, so a branch learns only of the columns around it.
        for part in nested:
            if isinstance(part, AnyOf):
                around = {
                    name: _Flow(one.columns) for name, one in _merged(outer, flows).items() if one.columns
                }
                branches = [self.conjunction(clause, branch, around) for branch in part.parts]
                for name in {name for branch in branches for name in branch}:
                    add(name, _either([branch.get(name, _NOTHING) for branch in branches]))
        known = _merged(outer, flows)
        for part in nested:
            match part:
                case Negated(body):
                    self.conjunction(clause, body, known)
                case Compare("==", Name() as one, Name() as other):
                    self.note_if_lone(one, known.get(other.name, _NOTHING))
                    self.note_if_lone(other, known.get(one.name, _NOTHING))
                case Compare("!=", Name(name), other) | Compare("!=", other, Name(name)):
                    self.meet(known.get(name, _NOTHING).both(self.written(clause, other, other.at)))
        for name in flows:
            self.meet(known[name])
            if clause.owner.is_users and (problem := _mismatch(known[name].columns)):
                self.mismatches.append(located(clause.owner.span(clause.at), f"{label(name)} {problem}"))
        # A constant that has met a column goes no further: if the next one lacks it, that is no typo.
        return {name: _Flow(flow.columns) if flow.columns else flow for name, flow in flows.items()}

    def columns(self, clause: Clause, atom: Match) -> Sequence[_Flow]:
        table = atom.table
        if table is None:
            return self.relations.get(atom.relation, ())
        picked = () if clause.owner.is_users else zip(table.columns, atom.args, strict=True)
        where = tuple(
            (name, arg.value)
            for name, arg in picked
            if isinstance(arg, Constant) and isinstance(arg.value, str)
        )
        return _flows_of_table(table, where)


@lru_cache(maxsize=64)
def _flows_of_table(table: Table, where: tuple[tuple[str, Scalar], ...]) -> Sequence[_Flow]:
    flows, is_exact = [], table.name == "peaks"
    coordinates = ("x", "y", "z") if is_exact else table.coordinates
    for name, type_ in zip(table.columns, table.types, strict=True):
        axis = coordinates.index(name) if name in coordinates else None
        column = _Column(table.name, name, where, axis, is_exact and axis is not None)
        flows.append(_Flow(frozenset([column])) if type_ == TEXT or axis is not None else _NOTHING)
    return flows


def _merged(outer: Mapping[str, _Flow], inner: Mapping[str, _Flow]) -> Mapping[str, _Flow]:
    if not outer:
        return inner
    return {**outer, **{name: flow.both(outer.get(name, _NOTHING)) for name, flow in inner.items()}}
