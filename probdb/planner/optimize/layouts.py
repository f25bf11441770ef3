"""Describes tables as terms over arrays, so that joins are made once, on keys, and then only numbers flow.

Each function takes the layouts of a table's inputs and gives the table's own, or raises `NoLayout`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from probdb.logic.graphs import sharing
from probdb.logic.node import walk
from probdb.logic.terms import BOOL, INT, REAL, Aggregate, Call, Term, cast, const, null
from probdb.plan.arrays import (
    ALWAYS,
    ENTRIES,
    MASK,
    ROWS,
    VOXELS,
    Array,
    ArraySelect,
    Axis,
    Entry,
    QValues,
    array_of,
    is_one_sided,
    reads,
    substituted,
)
from probdb.plan.nodes import Column, Select, Source, Table, Total, Values, VoxelSum
from probdb.plan.operators import operands, operator_of, runs_on_arrays
from probdb.plan.properties import columns_of, is_grouped
from probdb.plan.scalars import ONE, ZERO, is_equality, may_fail, real, test, when

_FIRST = const(0)
_POINT = columns_of(MASK, VOXELS)[:3]


class NoLayout(Exception):
    """Says why a table can't be computed on arrays."""


@dataclass(frozen=True)
class Layout:
    """A table as the cells of `rows` × `voxels` that are `present`. Its terms are as in `ArraySelect`."""

    rows: Table
    voxels: Table | None
    columns: tuple[Term, ...]
    present: tuple[Term, ...]
    drawn: bool  # whether the arrays hold draws of a plan that has already run on all studies
    may_repeat: bool = False  # whether a DISTINCT has been put off

    def is_label(self, term: Term) -> bool:
        """Labels are computed even for cells that are absent, which must not be an error."""
        return is_one_sided(term) and (self.drawn or not may_fail(term))

    def is_numeric(self, term: Term, *, exact: bool = True) -> bool:
        """Whether NumPy can compute the term. If `exact`, it must also round as SQL does."""
        parts = operands(term, self.is_label)
        if not all(p.type in (REAL, BOOL) and (isinstance(p, Entry) or self.is_label(p)) for p in parts):
            return False
        nodes = walk(term, into=lambda node: isinstance(node, Call) and not self.is_label(node))
        calls = (node for node in nodes if isinstance(node, Call) and not self.is_label(node))
        return not exact or all(operator_of(call).same_rounding for call in calls)


def of_total(total: Total, *, drawn: bool) -> Layout:
    is_map = isinstance(total, VoxelSum)
    point = _POINT if is_map else ()
    rows = Axis(total, ROWS, (*total.types[len(point) :][: total.keys], INT))
    *keys, number = columns_of(rows)
    where = (number, columns_of(MASK, VOXELS)[-1]) if is_map else (_FIRST, number)
    *values, count = (Entry(total, n, *where) for n in range(len(total.types) - len(point) - len(keys) + 1))
    # A map that keeps its zeros has one more value, which is not 0 wherever it has a term.
    witnesses = [count] if isinstance(total, VoxelSum) and not (total.sparse or drawn) else values
    present = test("or", *(test("!=", value, ZERO) for value in witnesses))
    return Layout(rows, MASK if is_map else None, (*point, *keys, *values), (present,), drawn)


def of_select(select: Select, inputs: Sequence[Layout | None]) -> Layout:
    """A source without a layout is an ordinary table."""
    join = _Join(select)
    for source, layout in zip(select.sources, inputs, strict=True):
        join.add(source, layout)
    layouts = [layout for layout in inputs if layout]
    joined = join.layout(layouts[0].drawn, any(layout.may_repeat for layout in layouts))
    outputs, group = joined.columns[: len(select.outputs)], joined.columns[len(select.outputs) :]
    if is_grouped(select):
        joined = _reduced(joined, group, outputs)
    if select.distinct and all(map(joined.is_label, joined.columns)):
        return _reduced(replace(joined, may_repeat=False), joined.columns, joined.columns)
    return replace(joined, may_repeat=joined.may_repeat or select.distinct)


def with_q_values(layout: Layout, p_value: int) -> Layout:
    """The q-values are an array of their own, which is joined to the tests by their labels."""
    places = [at for at, term in enumerate(layout.columns) if layout.is_label(term) and reads(term)]
    labels = [layout.columns[at] for at in places]
    tests = as_select(layout, [layout.columns[p_value]], labels)
    axes, entry = _over(node := array_of(tests), QValues(tests), layout.drawn)
    own = dict(zip((*node.row_labels, *node.voxel_labels), axes.columns, strict=True))
    is_tested = test("not", test("isnan", q := entry(0, REAL)))
    corrected = replace(axes, columns=(*map(own.__getitem__, labels), q), present=(is_tested,))
    one, other = (Values((), tuple(term.type for term in each.columns)) for each in (layout, corrected))
    *names, found = columns_of(other, 1)
    same = (test("==", name, columns_of(one)[at]) for name, at in zip(names, places, strict=True))
    both = Select((Source(one), Source(other)), (*columns_of(one), found), tuple(same))
    return of_select(both, [replace(layout, present=()), corrected])  # a test is present if its q-value is


def as_select(layout: Layout, outputs: Sequence[Term], labels: Sequence[Term] = ()) -> Select:
    """The outputs, from an `ArraySelect` of their labels and numbers. What NumPy lacks is left to SQL."""
    in_sql = [condition for condition in layout.present if not layout.is_numeric(condition)]
    where = all_of(condition for condition in layout.present if condition not in in_sql)

    def is_ready(node: object) -> bool:
        return not isinstance(node, Call) or layout.is_label(node) or layout.is_numeric(node)

    nodes = walk(*labels, *outputs, *in_sql, into=lambda node: not is_ready(node))
    parts = [node for node in nodes if isinstance(node, Term) and is_ready(node) and reads(node)]
    by_row, by_voxel = _by_side(filter(layout.is_label, parts))
    values = tuple(part for part in parts if not layout.is_label(part))
    node = ArraySelect(layout.rows, layout.voxels, where, by_row, by_voxel, values, grouped=False)
    names = dict[Term, Term](zip((*by_row, *by_voxel, *values), columns_of(node), strict=True))
    return Select((Source(node),), substituted(outputs, names), substituted(in_sql, names))


def _reduced(layout: Layout, group: Sequence[Term], outputs: Sequence[Term]) -> Layout:
    if not group or layout.may_repeat or not all(map(layout.is_label, group)):
        raise NoLayout("its groups are not given by keys and voxels alone")
    if not all(map(layout.is_numeric, layout.present)):
        raise NoLayout("a condition needs a SQL function")
    nodes = walk(*outputs, into=lambda node: isinstance(node, Call))
    forms = {node: _from_steps(node, layout) for node in nodes if isinstance(node, Aggregate)}
    nodes = walk(*forms.values(), into=lambda node: isinstance(node, Call))
    steps = tuple(node for node in nodes if isinstance(node, Aggregate))
    by_row, by_voxel = _by_side(group)
    node = ArraySelect(layout.rows, layout.voxels, all_of(layout.present), by_row, by_voxel, steps, True)
    axes, entry = _over(node, node, layout.drawn)
    entries: dict[Term, Term] = {step: entry(n, step.type) for n, step in enumerate(steps, 1)}
    names = dict(zip((*by_row, *by_voxel), axes.columns, strict=True))
    names |= zip(forms, substituted(forms.values(), entries), strict=True)
    return replace(axes, columns=substituted(outputs, names), present=(entry(0, BOOL),))


def _from_steps(aggregate: Aggregate, layout: Layout) -> Term:
    """An aggregate in terms of the four that arrays have: sum, min, max and any."""
    match aggregate:
        case Aggregate("count", ()):
            return cast(Aggregate("sum", (ONE,), REAL), INT)
        case Aggregate("sum" | "mean" | "min" | "max" as name, (arg,)) if arg.type == REAL:
            # The last bit of an extreme counts, as another rule may look for the row that has it.
            if layout.is_numeric(arg, exact=name in ("min", "max")):
                value: Term = Aggregate("sum" if name == "mean" else name, (arg,), REAL)
                if name == "mean":
                    value = real("/", value, Aggregate("sum", (when(test("present", arg), 1, 0),), REAL))
                found = Aggregate("any", (test("present", arg),), BOOL)
                return value if name == "sum" else _only_if(found, value)
    raise NoLayout(f"arrays have no such {aggregate.function}")


def _over(node: ArraySelect, array: Array, drawn: bool) -> tuple[Layout, Callable[[int, str], Term]]:
    """The labels of an array that has the node's axes, and a function that gives its entries."""
    rows = Axis(node, ROWS, (*(label.type for label in node.row_labels), INT))
    *columns, row = columns_of(rows)
    voxels: Table | None = None
    where: tuple[Term, Term] = (row, _FIRST) if node.voxels else (_FIRST, row)
    if node.voxel_labels:
        voxels = Axis(node, VOXELS, (*(label.type for label in node.voxel_labels), INT))
        voxels = MASK if (node.voxels, node.voxel_labels) == (MASK, _POINT) else voxels
        *labels, voxel = columns_of(voxels, VOXELS)
        columns, where = columns + labels, (row, voxel)
    return Layout(rows, voxels, tuple(columns), (), drawn), lambda n, kind: Entry(array, n, *where, kind)


def _by_side(labels: Iterable[Term]) -> tuple[tuple[Term, ...], tuple[Term, ...]]:
    distinct = dict.fromkeys(labels)
    by_voxel = tuple(label for label in distinct if VOXELS in reads(label))
    by_row = tuple(label for label in distinct if VOXELS not in reads(label))
    return by_row, _POINT if set(by_voxel) == set(_POINT) else by_voxel


def all_of(conditions: Iterable[Term]) -> Term:
    parts = list(dict.fromkeys(conditions))
    return test("and", *parts) if len(parts) > 1 else next(iter(parts), ALWAYS)


def _only_if(condition: Term, value: Term) -> Term:
    return value if condition is ALWAYS else Call("if", (condition, value, null(value.type)), value.type)


class _Join:
    """Joins the rows of a SELECT's sources with each other, and their voxels with each other.

    Until the two sides are known, Column(n, i) is a column of `parts[n]`.
    """

    def __init__(self, select: Select) -> None:
        self._select = select
        self._parts: list[Source] = []
        self._rows: set[int] = set()  # the parts that are the rows of a layout
        self._voxels: set[int] = set()
        self._masks: dict[tuple[Term, ...], int] = {}  # the part that is the mask, by its x, y and z
        self._columns: dict[Term, Term] = {}  # each column of the sources, in terms of the parts
        self._present: list[Term] = []
        self._sources = 0

    def add(self, source: Source, layout: Layout | None) -> None:
        own, first = columns_of(source.table, self._sources), len(self._parts)
        self._sources += 1
        if layout is None:
            self._columns |= zip(own, columns_of(source.table, first), strict=True)
            self._parts.append(replace(source, on=self._matches(source)))
            return
        is_optional = source.join != "inner"
        if source.join in ("semi", "anti"):
            if not all(map(is_equality, source.on)) or not set(own) <= set(walk(*source.on)):
                raise NoLayout("a quantifier compares more than keys and voxels")
            layout = _reduced(replace(layout, may_repeat=False), layout.columns, layout.columns)
        moved, found = self._attach(layout.rows, ROWS, is_optional)
        if layout.voxels:
            point = self._point(source, layout, own)
            if point in self._masks:  # Maps of the same voxels lie side by side, and need no join.
                moved |= zip(columns_of(MASK, VOXELS), columns_of(MASK, self._masks[point]), strict=True)
            else:
                self._masks |= {point: len(self._parts)} if point and not is_optional else {}
                more, also = self._attach(layout.voxels, VOXELS, is_optional)
                moved, found = moved | more, found + also
        self._columns |= zip(own, substituted(layout.columns, moved), strict=True)
        found += substituted(layout.present, moved)
        for condition in self._matches(source):
            if (last := max(reads(condition), default=0)) < first:
                found.append(condition)
            else:
                self._parts[last] = replace(self._parts[last], on=(*self._parts[last].on, condition))
        if source.join == "left":
            self._columns |= {column: _only_if(all_of(found), self._columns[column]) for column in own}
        else:
            self._present += [test("not", all_of(found))] if source.join == "anti" else found

    def layout(self, drawn: bool, may_repeat: bool) -> Layout:
        """The layout of the join, whose columns are the SELECT's outputs and then its group."""
        where = [each for each in self._resolved(self._select.where, drawn) if not _is_trivial(each)]
        on_keys = [condition for condition in where if ENTRIES not in reads(condition)]
        if not drawn and any(map(may_fail, [*on_keys, *(on for part in self._parts for on in part.on)])):
            raise NoLayout("a condition may be an error where a map has no row")
        links = [reads(each) for each in on_keys if is_equality(each) or not _is_arithmetic(each)]
        links += [reads(on) | {n} for n, part in enumerate(self._parts) for on in part.on]
        of_voxels = set[int]().union(*sharing([frozenset(self._voxels), *links], lambda parts: parts)[0])
        if of_voxels & self._rows:  # A condition links keys to voxels, so every cell becomes a row.
            of_voxels = set()
        moved: dict[Term, Term] = {}
        rows = self._side(set(range(len(self._parts))) - of_voxels, ROWS, where, moved)
        voxels = self._side(of_voxels, VOXELS, where, moved) if of_voxels else None
        self._present += where
        columns = substituted(self._resolved([*self._select.outputs, *self._select.group], drawn), moved)
        return Layout(rows, voxels, columns, substituted(self._present, moved), drawn, may_repeat)

    def _attach(self, table: Table, side: int, is_optional: bool) -> tuple[dict[Term, Term], list[Term]]:
        """Where its columns went, and the condition that an outer join has found one of its rows."""
        part = len(self._parts)
        (self._rows if side == ROWS else self._voxels).add(part)
        marked = Select((Source(table),), (*columns_of(table), ALWAYS))
        self._parts.append(Source(marked, "left") if is_optional else Source(table))
        moved = dict[Term, Term](zip(columns_of(table, side), columns_of(table, part), strict=True))
        return moved, [columns_of(marked, part)[-1]] if is_optional else []

    def _point(self, source: Source, layout: Layout, own: Sequence[Term]) -> tuple[Term, ...]:
        """If the source covers the whole mask, the first columns that its x, y and z are said to equal."""
        if layout.voxels is not MASK or not set(_POINT) <= set(layout.columns):
            return ()
        conditions = source.on if source.join != "inner" else self._select.where
        same = {each.args[0]: each.args[1] for each in filter(is_equality, conditions)}
        return tuple(same.get(each := own[layout.columns.index(axis)], each) for axis in _POINT)

    def _matches(self, source: Source) -> tuple[Term, ...]:
        conditions = tuple(
            each for each in substituted(source.on, dict(self._columns)) if not _is_trivial(each)
        )
        if any(ENTRIES in reads(condition) for condition in conditions):
            raise NoLayout("an outer join compares values")
        return conditions

    def _resolved(self, terms: Sequence[Term], drawn: bool) -> list[Term]:
        """In a draw, a function that checks its arguments is given NULL for the cells that are absent."""
        plain, present = dict(self._columns), all_of(self._present)
        guarded = {c: _only_if(present, t) if drawn and ENTRIES in reads(t) else t for c, t in plain.items()}
        return [substituted([term], guarded if may_fail(term) else plain)[0] for term in terms]

    def _side(self, parts: set[int], side: int, where: list[Term], moved: dict[Term, Term]) -> Table:
        """Joins these parts. It takes their conditions from `where`, and adds their columns to `moved`."""
        own = [condition for condition in where if reads(condition) <= parts]
        where[:] = [condition for condition in where if condition not in own]
        sources = [Source(Values(((),), ()))] if self._parts[min(parts)].join != "inner" else []
        local: dict[Term, Term] = {}
        outputs: list[Term] = []
        for n in sorted(parts):
            part = self._parts[n]
            local |= zip(columns_of(part.table, n), columns_of(part.table, len(sources)), strict=True)
            sources.append(replace(part, on=substituted(part.on, local)))
            for column in columns_of(part.table, n) if part.join in ("inner", "left") else ():
                moved[column] = Column(side, len(outputs), column.type)
                outputs.append(local[column])
        if len(sources) == 1 and not own:
            return sources[0].table
        return Select(tuple(sources), tuple(outputs), substituted(own, local))


def _is_trivial(condition: Term) -> bool:
    return is_equality(condition) and condition.args[0] is condition.args[1] and is_one_sided(condition)


def _is_arithmetic(condition: Term) -> bool:
    return runs_on_arrays(condition) and all(map(is_one_sided, operands(condition, is_one_sided)))
