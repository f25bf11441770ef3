"""The plan: a graph of tables with positional columns. Equal subplans are one object."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from probdb.logic.graphs import post_order
from probdb.logic.node import Node, per_node
from probdb.logic.span import Span
from probdb.logic.terms import INT, REAL, Aggregate, Param, Scalar, Term, Var


class Table(Node):
    if TYPE_CHECKING:

        @property
        def types(self) -> tuple[str, ...]: ...


class Column(Term):
    """A column of one of a `Select`'s sources."""

    source: int
    index: int
    type: str


class Scan(Table):
    """A table of the database, or one that the engine holds."""

    name: str
    columns: tuple[str, ...]
    types: tuple[str, ...]


class Values(Table):
    rows: tuple[tuple[Scalar, ...], ...]
    types: tuple[str, ...]


class Source(Node):
    table: Table
    join: Literal["inner", "left", "semi", "anti"] = "inner"
    on: tuple[Term, ...] = ()


class Select(Table):
    """With `group`, or with an aggregate among the outputs, there is one row per group."""

    sources: tuple[Source, ...]
    outputs: tuple[Term, ...]
    where: tuple[Term, ...] = ()
    group: tuple[Term, ...] = ()
    distinct: bool = False

    @cached_property
    def types(self) -> tuple[str, ...]:
        return tuple([output.type for output in self.outputs])


class Kept(Select):
    """A copy of its one source, which describes the corpus and no question. The engine may keep its rows."""


class Estimate(Select):
    """A copy of the table of a PROB rule, marked for resampling: the variables, then the measures."""

    measures: tuple[str, ...] = ()
    condition: Table | None = None  # the values for which it is possible, of the variables at `places`
    places: tuple[int, ...] = ()


class Union(Table):
    parts: tuple[Table, ...]
    distinct: bool

    @property
    def types(self) -> tuple[str, ...]:
        return self.parts[0].types


class FalseDiscovery(Table):
    """`table` with a last column of Benjamini–Hochberg q-values."""

    table: Table
    p_value: int

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.table.types, REAL)


class Window(Table):
    """`table` with one more column for each of `aggregates`, taken over the rows up to and tied with its own.

    Rows are ordered by the columns `order`, among those that agree in the columns `partition`.
    The aggregates read `table` through Column(0, i). "rank" is 1 plus the number of rows before the ties.
    """

    table: Table
    partition: tuple[int, ...]
    order: tuple[tuple[int, bool], ...]  # a column, and whether its greatest values come first
    aggregates: tuple[Aggregate, ...]

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.table.types, *(aggregate.type for aggregate in self.aggregates))


CHOICE_SLACK = 1e-9  # a choice whose weights sum to within this of 1 always picks a tuple
CANCELLED = "the terms of an inclusion–exclusion cancel beyond double precision"
DISTANCE = Var("distance#", REAL)
COUNT = Var("count#", INT)


class Spheres(Node):
    """Gives each group of centres (usually a study's peaks) a value at every voxel.

    `centres` has `keys` columns that name the group, then x, y, z and the radius, then any columns that
    `weight` reads. The value is 0 outside the group's spheres. Inside, it is 1 if there is no `weight`,
    and otherwise combines the weights of the spheres that contain the voxel:

    - "max" takes the largest weight or, given `by`, the weight of the sphere with the largest `by`.
    - "sum" and "prob_or" add the weights, or take their noisy-or.
    - "count" evaluates `weight` on COUNT, the number of those spheres.

    A sphere is ignored where its weight is NULL. In a sum, and whenever the weight may be NULL, a voxel
    whose value is 0 counts as outside.
    """

    centres: Table
    keys: int
    closed: bool  # whether a voxel at exactly the radius is inside
    weight: Term | None = None  # reads DISTANCE, and `centres` through Column(0, i)
    combine: Literal["max", "prob_or", "sum", "count"] = "max"
    probability_of: Span | None = None  # the rule to blame for a weight outside [0, 1]
    corpus_radius: float | None = None  # set if `centres` is every study's reported peaks, at this radius
    by: Term | None = None
    one_value_of: str | None = None  # the relation to blame if a group's spheres disagree at a voxel
    made_from: "Spheres | None" = None  # the probabilities that these weights come from, to be checked too


class Neighbourhood(Node):
    """A factor in a sum: the value of one group's spheres at the voxel, or 1 minus that value."""

    spheres: Spheres
    group: tuple[int, ...]  # the columns of the sum's input that name the group
    positive: bool = True


class Total(Table):
    """The base of the operators that aggregate a table of terms, usually one term per study.

    `terms` has `picks` columns that are aggregated away, `keys` columns that are kept, and then the values
    (reals of any sign). Resampling works by reweighting the terms of the totals that have a `choice`.
    """

    terms: Table
    picks: int
    keys: int
    choice: str | None = None  # the choice, such as SelectedStudy, whose tuple the first columns hold

    @property
    def types(self) -> tuple[str, ...]:
        return self.terms.types[self.picks :]


class GroupSum(Total):
    """A GROUP BY in SQL: the keys and the sum of each value, for every key that has a term."""


class VoxelMap(Total):
    """The base of the totals that are taken at every voxel of the mask. Their rows start with x, y and z."""

    neighbourhoods: tuple[Neighbourhood, ...] = ()

    @property
    def types(self) -> tuple[str, ...]:
        return (REAL, REAL, REAL, *self.terms.types[self.picks :])


class VoxelSum(VoxelMap):
    """At each voxel, the sum of the terms, each times the product of its neighbourhoods to the `power`.

    There is a row wherever that product is not 0 for some term. If `sparse`, a row whose sums are all 0
    may be left out as well.
    """

    power: int = 1
    sparse: bool = True


class CorpusCounts(VoxelSum):
    """A count of the corpus's studies that depends on no question, so that the engine may keep its maps."""


class VoxelSummary(VoxelMap):
    """At each voxel, the median or standard deviation of the terms whose spheres contain it.

    It takes one value and one neighbourhood, which multiplies the value. A NULL result has no row.
    """

    statistic: Literal["median", "std"] = "median"


class RegionOverlap(Table):
    """How much of each region lies inside each group's spheres.

    `voxels` has x, y and z (voxels of the mask), `keys` columns that name the region, and then values
    (reals). The result has the group, the region, the number of voxels inside (a real, never 0), and each
    value reduced over those voxels. Weighted spheres multiply the values by their own.
    "hazard" sums −ln(1 − value).
    """

    spheres: Spheres
    voxels: Table
    keys: int
    reduce_op: Literal["sum", "min", "max", "hazard"] = "sum"
    within: tuple[Neighbourhood, ...] = ()  # further unweighted spheres of the same group, to intersect with
    wanted: Table | None = None  # the groups that are needed; others may be left out

    @property
    def types(self) -> tuple[str, ...]:
        keys, values = self.voxels.types[3 : 3 + self.keys], self.voxels.types[3 + self.keys :]
        return (*self.spheres.centres.types[: self.spheres.keys], *keys, REAL, *values)


class NearestJoin(Table):
    """For each group of centres and each set of points, the least distance between the two.

    `points` has x, y and z, and then the columns that name the set. All the spheres have one radius, and a
    pair that is further apart than that has no row.
    """

    spheres: Spheres
    points: Table

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.spheres.centres.types[: self.spheres.keys], *self.points.types[3:], REAL)


class PointSearch(Table):
    """The base of the operators that look for each of `points` among `others`.

    Both tables start with x, y, z and one label for each of `signs`, and `points` then has a radius. A match
    is further away than `beyond` but within the radius, and `other sign own` holds for each label.
    """

    points: Table
    others: Table
    signs: tuple[str, ...]  # ==, != or an ordering
    closed: bool | None  # whether a point at exactly the radius is within it; None if the radius is ignored
    beyond: float


class SpatialJoin(PointSearch):
    """Each row of `points` beside each of its matches."""

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.points.types, *self.others.types)


class SpatialSemiJoin(PointSearch):
    """Each row of `points` that has a match, and the distance to a match or to the `nearest`."""

    nearest: bool

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.points.types, REAL)


class MatMul(Table):
    """A matrix product: for each left key and right key, the sum over the picks of their values' product.

    Each side has `picks` columns, then its keys, then its values, of which the first is positive.
    There is a sum for each of `pairs`: the places of a left and a right value, starting with (0, 0).
    """

    left: Table
    right: Table
    picks: int
    keeps_right: bool = False  # whether `right` only selects from a stored table, and is worth keeping
    pairs: tuple[tuple[int, int], ...] = ((0, 0),)

    def keys(self, side: int) -> slice:
        """The columns of the left (0) or the right (1) side that are its keys."""
        return slice(self.picks, -1 - max(pair[side] for pair in self.pairs))

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.left.types[self.keys(0)], *self.right.types[self.keys(1)], *[REAL] * len(self.pairs))


class Derived(Table):
    """Inside a fixpoint: a relation's tuples from the last round (`recent`), or from all rounds."""

    name: str
    types: tuple[str, ...]
    recent: bool


class Recursive(Node):
    name: str
    base: Table
    steps: tuple[Table, ...]  # each reads exactly one recent `Derived`


class Fixpoint(Table):
    """The relation `name` in the least model of `relations`."""

    relations: tuple[Recursive, ...]
    name: str
    invents: bool  # whether a rule computes new values, so that it may never end
    span: Span

    @property
    def types(self) -> tuple[str, ...]:
        return next(relation.base.types for relation in self.relations if relation.name == self.name)


class Coins(Node):
    """Ground random atoms. `table` has the arguments, p and 1 − p, one row per atom.

    With `choice_keys`, the atoms that agree in that many leading columns exclude each other.
    """

    name: str
    table: Table
    choice_keys: int | None = None


class Ground(Node):
    """An atom whose arguments are some columns of a clause's table."""

    name: str
    columns: tuple[int, ...]
    positive: bool = True


class Clause(Node):
    """One ground rule per row of `table`."""

    head: Ground
    body: tuple[Ground, ...]
    table: Table


class Lineage(Table):
    """The atoms of `goal` in a stratified ground program, each with p and 1 − p in the least model.

    An atom that is neither a coin nor a clause's head is false. Goal atoms of probability 0 may be missing.
    """

    coins: tuple[Coins, ...]
    clauses: tuple[Clause, ...]
    goal: str
    types: tuple[str, ...]
    span: Span
    reason: str  # why this part has no safe plan
    # Only for sampled worlds: a relation whose atoms are the conditions of the goal's, tuple by tuple.
    given: str | None = None


class Step(Node):
    """A probability from those of `parts`. A "sum" is `numbers` times 1 and each part.

    A "count" is as the circuit `HowMany`, with `numbers` as its `accepted`.
    `table` has `variables`, then `bound`, then (for "coin" and "choose") p and 1 − p.
    """

    kind: Literal["coin", "some", "count", "choose", "both", "either", "branch", "sum"]
    parts: tuple["Step", ...]
    table: Table | None = None
    variables: tuple[Var, ...] = ()
    bound: tuple[Var, ...] = ()
    numbers: tuple[int, ...] = ()


class Precise(Table):
    """Each row of `bindings` with the p and 1 − p of `step`, worked out with hundreds of digits."""

    bindings: Table
    variables: tuple[Var, ...]
    step: Step

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.bindings.types, REAL, REAL)


class Check(Node):
    """An error if `faults` has a row. Its one column is text that completes the message."""

    faults: Table
    subject: str  # what is checked, for an explanation
    message: str
    hint: str | None
    span: Span


class KernelCheck(Check):
    """`faults` never has a row, but runs a kernel that raises an error of its own. SQL has no such check."""


@dataclass(frozen=True)
class Choice:
    """A choice without a key. `table` has its tuples, each with its weight and 1 minus that."""

    table: Table
    uniform: bool  # its sums then count studies, and are divided by their number; else they are weighted


@dataclass(frozen=True)
class Plan:
    result: Table
    columns: tuple[str, ...]
    checks: tuple[Check, ...] = ()
    parameters: tuple[Param, ...] = ()
    probabilistic: bool = False  # whether the result holds probabilities
    careful: bool = False  # whether what may fail is computed only for rows that pass all other conditions
    names: dict[Table, str] = field(default_factory=dict)  # for readable SQL
    choices: dict[str, Choice] = field(default_factory=dict)
    rules: frozenset[str] = frozenset()  # the names of the planner's rules that fired
    describe: Callable[[], list[str]] = list  # the paragraphs of an explanation
    heaviest: Callable[[], tuple[Span, str]] | None = None  # the rule that is likely to cost most, and why
    slow_rules: Callable[[], dict[Span, str]] = dict  # those that are likely to take many seconds, and why


@per_node
def inputs(node: Node) -> tuple[Table, ...]:
    """The tables that a node reads, once per use."""
    found: list[Table] = []
    for child in node.children():
        if isinstance(child, Table):
            found.append(child)
        elif not isinstance(child, Term):
            found += inputs(child)
    return tuple(found)


def with_inputs(node: Any, change: Callable[[Table], Table]) -> Any:
    """The node with each table that it reads changed."""

    def changed(child: Node) -> Node:
        if isinstance(child, Table):
            return change(child)
        return child if isinstance(child, Term) else child.with_children(changed)

    return node.with_children(changed)


def tables_in(*roots: Table, into: Callable[[Table], bool] = lambda _: True) -> list[Table]:
    """Each table once, after those that it reads. What a table that fails `into` reads is left out."""
    return list(post_order(roots, lambda table: inputs(table) if into(table) else ()))
