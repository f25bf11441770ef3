"""The parts of a plan that run on arrays, so that the rows of maps are never listed or joined.

An *array* holds numbers as [map, draw, place]. A `VoxelSum` has a map for each key and a place for each
voxel. A table without voxels is a single map, with a place for each row. An ordinary query has one draw.
"""

from collections.abc import Iterable

from probdb.logic.node import Node, per_node
from probdb.logic.terms import INT, REAL, Call, Term, const
from probdb.plan.nodes import Column, Select, Table, Total

ROWS, VOXELS, ENTRIES = 0, 1, -1  # what a term of an `ArraySelect` may read
ALWAYS = const(True)


class MaskVoxels(Table):
    """Each voxel of the mask: x, y, z and its number."""

    types: tuple[str, ...] = (REAL, REAL, REAL, INT)


MASK = MaskVoxels()


class ArraySelect(Table):
    """A SELECT over the cross product of `rows` and `voxels`, which are computed once for all draws.

    In its terms, Column(ROWS, i) and Column(VOXELS, i) are their columns. A label reads just one of the two.
    The result has the labels and the values of each cell that meets `where`. If it is `grouped`, cells with
    equal labels are one row, and each value is a sum, min, max or "any" that skips NULL.

    As an array, its value 0 tells whether a cell is present, and `values` follow.
    """

    rows: Table
    voxels: Table | None
    where: Term
    row_labels: tuple[Term, ...]
    voxel_labels: tuple[Term, ...]
    values: tuple[Term, ...]
    grouped: bool

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(term.type for term in (*self.row_labels, *self.voxel_labels, *self.values))


class MapProduct(Table):
    """A `MatMul` over the voxels of two grouped arrays, whose values are sums and whose rows are the keys."""

    left: ArraySelect
    right: ArraySelect
    pairs: tuple[tuple[int, int], ...]

    @property
    def types(self) -> tuple[str, ...]:
        keys = (label.type for side in (self.left, self.right) for label in side.row_labels)
        return (*keys, *[REAL] * len(self.pairs))


class BestCells(Table):
    """The rows of `cells` that one `value` ranks among the first `most`, `along` ROWS or VOXELS."""

    cells: ArraySelect
    value: int
    along: int
    most: int

    @property
    def types(self) -> tuple[str, ...]:
        return self.cells.types


class QValues(Node):
    """An array of each draw's q-values. `tests` computes p-values from an `ArraySelect` of the same shape."""

    tests: Select


Array = Total | ArraySelect | QValues


class Axis(Table):
    """The keys or labels along the rows of an array, or along its voxels, and then their number."""

    array: Total | ArraySelect
    side: int
    types: tuple[str, ...]


class Entry(Term):
    """One of an array's values, in the current draw. `map` and `place` are numbers from its axes."""

    array: Array
    value: int
    map: Term
    place: Term
    type: str = REAL


def array_of(select: Select) -> ArraySelect:
    """The one source of a SELECT that finishes in SQL what arrays have computed."""
    (source,) = select.sources
    assert isinstance(source.table, ArraySelect)
    return source.table


@per_node
def reads(term: Term) -> frozenset[int]:
    """The sources whose columns a term reads, and ENTRIES if it reads an array."""
    if isinstance(term, Call):
        return frozenset[int]().union(*map(reads, term.args))
    return frozenset([term.source] if isinstance(term, Column) else [ENTRIES] * isinstance(term, Entry))


def is_one_sided(term: Term) -> bool:
    """Whether the rows alone or the voxels alone give the term its value."""
    return len(reads(term)) <= 1 and ENTRIES not in reads(term)


def substituted(terms: Iterable[Term], done: dict[Term, Term]) -> tuple[Term, ...]:
    """`done` starts with the replacements, and gains all that is rewritten on the way."""

    def rewritten(node: Node) -> Node:
        if not isinstance(node, Term):
            return node
        if node not in done:
            done[node] = node.with_children(rewritten)
        return done[node]

    return tuple(done[term] for term in terms if rewritten(term))
