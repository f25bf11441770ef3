"""Weights that depend on distance, evaluated once for each distinct sphere and distance."""

from functools import partial

import numpy as np
import pyarrow as pa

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
from probdb.store.study_matrix import corpus_centres
from probdb.voxels.geometry.centres import read_centres
from probdb.voxels.geometry.lattice import LatticeSpheres, on_lattice
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.weighted.spheres import WeightedSpheres

_CELLS_IN_SQL = 2**21
_CELLS_IN_CACHE = 2**15


def weigh(node: Spheres, runner: Runner) -> WeightedSpheres:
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
    # Centres between voxels have too many distinct distances to send through SQL, so NumPy evaluates those.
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
    return WeightedSpheres(lattice, node.combine, tables[0], order, nulls if nulls.any() else None)


def _counted(weight: Term, lattice: LatticeSpheres, runner: Runner) -> WeightedSpheres:
    counts = np.arange(np.diff(lattice.centres.starts).max() + 1)
    of_count, _ = _evaluate([weight], {COUNT: from_numpy(counts)}, runner)
    of_count[0] = 0
    return WeightedSpheres(lattice, "sum", lattice.cells().astype(float), of_count=of_count)


def _is_fixed(term: Term) -> bool:
    return DISTANCE not in term.variables


def _column(term: Term, values: Floats) -> Floats | float:
    """NumPy's power is far quicker with a plain number."""
    return values[:, None] if columns_in(term) else float(values[0])


def _slices(lattice: LatticeSpheres, cells: int) -> list[slice]:
    count, width = lattice.shape
    return [slice(some.start, some.stop) for some in chunks(count, 1 + cells // width)]


def _lattice(node: Spheres, read: list[Column], by_distance: bool, runner: Runner) -> LatticeSpheres:
    # Rounding must not depend on the order in which the rows came.
    in_order = node.combine != "max"
    place = partial(
        on_lattice, mask=mask_of(runner.snapshot.grid), by_distance=by_distance, in_order=in_order
    )
    if read or node.corpus_radius is None:
        table = runner.fetch(node.centres)
        traits = [table.column(column.index) for column in read]
        return place(read_centres(table, node.keys, node.closed), traits)
    key = LatticeSpheres, runner.snapshot.cache.key, node.corpus_radius, node.closed, in_order
    known: LatticeSpheres | None = recall(key)
    return known or remember(key, place(corpus_centres(runner.snapshot, node.corpus_radius, node.closed), []))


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
