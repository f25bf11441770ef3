"""Weights that depend on distance, evaluated once for each distinct ball and distance."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.groups import reals
from probdb.arrays.memory import recall, remember
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arithmetic import computed
from probdb.engine.arrow_tables import result_table
from probdb.engine.runner import Runner
from probdb.logic.node import walk
from probdb.logic.terms import INT, REAL, Term, cast, replace_terms
from probdb.plan.nodes import COUNT, DISTANCE, Column, Select, Source, Spheres
from probdb.plan.operators import operands
from probdb.plan.properties import columns_in
from probdb.plan.scalars import may_be_null
from probdb.voxels.geometry.centres import centres_of, read_centres
from probdb.voxels.geometry.lattice import LatticeBalls, on_lattice
from probdb.voxels.geometry.planes import planes_of

_CELLS_IN_SQL = 2**21
_CELLS_IN_CACHE = 2**15


@dataclass(frozen=True, eq=False)
class WeightedBalls:
    lattice: LatticeBalls
    combine: str
    weights: Floats  # [profile, column]
    order: Floats | None = None  # what "max" goes by, if not by the weights
    nulls: NDArray[np.bool_] | None = None  # where the order is NULL, if it ever is
    of_count: Floats | None = None  # where the weights are 1s, the value for each sum of them

    @cached_property
    def span(self) -> tuple[float, float]:
        """The least and the largest of 0 and the weights; NaN if one is."""
        values = self.weights if self.of_count is None else self.of_count
        return values.min(initial=0), values.max(initial=0)

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.span).all())

    @cached_property
    def ranks(self) -> tuple[Floats, Floats]:
        """The weights in the order of SQL's `max`, from NULL to NaN, and each one's rank among them."""
        ranks = np.zeros(self.weights.shape)
        ranks.flat[self._ascending] = np.arange(len(self._ascending))
        return self.weights.take(self._ascending), ranks

    @cached_property
    def needs_ranks(self) -> bool:
        """Whether "max" may pick another weight than `>` would."""
        if self.combine != "max" or not self.is_finite:
            return self.combine == "max"
        if self.order is None and (self.nulls is None or self.span[0] >= 0):
            return False
        return bool((np.diff(self.weights.take(self._ascending)) < 0).any())

    @cached_property
    def _ascending(self) -> Ints:
        cells = self.lattice.cells()
        nulls = np.zeros_like(cells) if self.nulls is None else self.nulls
        present, order = np.flatnonzero(cells & ~nulls), self.weights if self.order is None else self.order
        return np.concatenate([np.flatnonzero(nulls), present[np.argsort(order.take(present))]])


def weigh(node: Spheres, runner: Runner) -> WeightedBalls:
    assert node.weight
    if node.combine == "count":
        return _counted(node.weight, _lattice(node, [], False, runner), runner)
    terms = [node.weight, *filter(None, [node.by])]
    read = [term for term in walk(*terms) if isinstance(term, Column)]
    by_distance = any(DISTANCE in term.variables for term in terms)
    lattice = _lattice(node, read, by_distance, runner)
    tables, nulls = np.zeros((len(terms), *lattice.shape)), np.zeros(lattice.shape, bool)

    def in_sql(terms: list[Term], profiles: Ints, distances: Floats) -> Floats:
        inputs: dict[Term, pa.Array] = dict(zip(read, lattice.traits.columns(profiles), strict=True))
        return _evaluate(terms, {**inputs, DISTANCE: from_numpy(distances)}, runner)

    parts = [part for term in terms for part in operands(term, _is_fixed) if part is not DISTANCE]
    every = np.arange(lattice.shape[0])
    # Where a profile's distances are its own, there are too many to take through SQL.
    is_direct = not by_distance or (lattice.shells.shifts is not None and not any(map(may_be_null, terms)))
    if tables.size and is_direct and all(map(_is_fixed, parts)):
        *fixed, is_null = in_sql(parts, every, np.zeros(len(every))) if parts else [np.zeros(len(every))]

        def fill(profiles: slice) -> None:
            known = {part: _column(part, values[profiles]) for part, values in zip(parts, fixed, strict=True)}
            known[DISTANCE], cells = lattice.distances(profiles), lattice.cells(profiles)
            for table, term in zip(tables, terms, strict=True):
                np.copyto(table[profiles], computed(term, known), where=cells)

        for _ in in_threads(fill, _slices(lattice, _CELLS_IN_CACHE), runner.deadline):
            pass
        if is_null.any():
            nulls = lattice.cells() & (is_null != 0)[:, None]
    elif tables.size:
        for profiles in _slices(lattice, _CELLS_IN_SQL):
            cells = lattice.cells(profiles)
            found = in_sql(
                terms, every[profiles].repeat(cells.sum(axis=1)), lattice.distances(profiles)[cells]
            )
            for table, values in zip([*tables, nulls], found, strict=True):
                table[profiles][cells] = values
    order = tables[1] if node.by else None
    return WeightedBalls(lattice, node.combine, tables[0], order, nulls if nulls.any() else None)


def _counted(weight: Term, lattice: LatticeBalls, runner: Runner) -> WeightedBalls:
    counts = np.arange(np.diff(lattice.centres.starts).max() + 1)
    of_count, _ = _evaluate([weight], {COUNT: from_numpy(counts)}, runner)
    of_count[0] = 0
    return WeightedBalls(lattice, "sum", lattice.cells().astype(float), of_count=of_count)


def _is_fixed(term: Term) -> bool:
    return DISTANCE not in term.variables


def _column(term: Term, values: Floats) -> Floats | float:
    """NumPy's power is far quicker with a plain number."""
    return values[:, None] if columns_in(term) else float(values[0])


def _slices(lattice: LatticeBalls, cells: int) -> list[slice]:
    count, width = lattice.shape
    return [slice(some.start, some.stop) for some in chunks(count, 1 + cells // width)]


def _lattice(node: Spheres, read: list[Column], by_distance: bool, runner: Runner) -> LatticeBalls:
    # Rounding must not depend on the order in which the rows came.
    in_order = node.combine != "max"
    place = partial(
        on_lattice, planes=planes_of(runner.snapshot.grid), by_distance=by_distance, in_order=in_order
    )
    if read:
        table = runner.fetch(node.centres)
        return place(read_centres(table, node.keys, node.closed), [table.column(each.index) for each in read])
    if node.corpus_radius is None:
        return place(centres_of(node, runner), [])
    key = LatticeBalls, runner.snapshot.cache.key, node.corpus_radius, node.closed, in_order
    known: LatticeBalls = recall(key) or remember(key, place(centres_of(node, runner), []))
    return known


def _evaluate(terms: list[Term], inputs: dict[Term, pa.Array], runner: Runner) -> Floats:
    """Each term's values, with 0 for NULL; and then a row that is 1 where the last term is NULL."""
    count = max(map(len, inputs.values()))
    held = runner.hold(result_table([*inputs.values(), from_numpy(np.arange(count))]))
    columns = {term: Column(0, index, term.type) for index, term in enumerate(inputs)}
    outputs = Column(0, len(inputs), INT), *(cast(replace_terms(term, columns), REAL) for term in terms)
    numbers, *values = runner.fetch(Select((Source(held),), outputs)).columns
    found = np.empty((len(terms) + 1, count))
    for row, column in zip(found, [*values, values[-1].is_null()], strict=True):
        row[to_numpy(numbers)] = reals(column)
    return found
