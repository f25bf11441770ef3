"""`VoxelMap` nodes as tables."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from probdb import settings
from probdb.arrays.memory import require_memory
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Flags, Floats
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.rows import KeyMaps, as_tables, nonzero_voxels, rows_table
from probdb.engine.operators.summaries import summary_map
from probdb.engine.operators.terms import Terms, read_alike
from probdb.engine.runner import Runner
from probdb.plan.nodes import VoxelMap, VoxelSum, VoxelSummary
from probdb.voxels.matrix import VoxelMatrix
from probdb.voxels.spheres.fixed_point import Coefficients

_BATCH_BYTES = 256 * 10**6
_BATCH_MAPS = 1024
_SAMPLED_KEYS = 24
_KEYS_PER_TASK = 16
_HINT = "Ask for fewer maps at once"


class Key(NamedTuple):
    terms: Terms
    number: int
    # The weights of the key's terms, as [draw, term]. By default there is one draw, with weights of 1.
    drawn: Flags | Floats | None = None


def totals(nodes: Sequence[VoxelMap], runner: Runner) -> list[pa.Table]:
    spent = 0
    results: dict[VoxelMap, pa.Table] = {}
    for matrix, all_terms in read_alike(nodes, Geometry(runner)):
        keys = [Key(terms, number) for terms in all_terms for number in range(terms.keys.count)]
        _refuse_too_many(keys, matrix, spent)
        pieces: dict[VoxelMap, list[pa.Table]] = {terms.node: [] for terms in all_terms}
        for batch in _batches(keys, matrix):
            computed = zip(batch, _compute(batch, matrix), strict=True)
            for terms, own in groupby(computed, lambda pair: pair[0].terms):
                for piece in as_tables([maps for _, maps in own], terms.keys, matrix.mask):
                    pieces[terms.node].append(piece)
                    spent += len(piece) * _row_bytes(terms.node)
            require_memory(spent, "the maps", _HINT)
        for terms in all_terms:
            results[terms.node] = pa.concat_tables(pieces[terms.node] or [_no_rows(terms)])
    return [results[node] for node in nodes]


def _needs_witness(node: VoxelMap) -> bool:
    """Whether a further map must tell where there are terms, as their sums may be 0 there."""
    return isinstance(node, VoxelSum) and not node.sparse


def _row_bytes(node: VoxelMap) -> int:
    return 8 * len(node.types) - 4 * node.keys


def _refuse_too_many(keys: Sequence[Key], matrix: VoxelMatrix, spent: int) -> None:
    """If the maps may not fit, estimate their size from a few keys of all sizes."""
    most = matrix.mask.size * sum(_row_bytes(key.terms.node) for key in keys)
    if spent + most <= settings.memory() or len(keys) <= 2 * _SAMPLED_KEYS:
        return
    by_size = sorted(keys, key=lambda key: len(key.terms.of_key(key.number)))
    sample = [by_size[(2 * index + 1) * len(keys) // (2 * _SAMPLED_KEYS)] for index in range(_SAMPLED_KEYS)]
    sampled = sum(
        len(maps.voxels) * _row_bytes(key.terms.node)
        for batch in _batches(sample, matrix)
        for key, maps in zip(batch, _compute(batch, matrix), strict=True)
    )
    require_memory(spent + sampled * len(keys) / _SAMPLED_KEYS, f"{len(keys):,} maps", _HINT)


def _batches(keys: Sequence[Key], matrix: VoxelMatrix) -> Iterator[list[Key]]:
    room = min(min(_BATCH_BYTES, settings.memory() // 8) // (8 * matrix.mask.size), _BATCH_MAPS)
    batch: list[Key] = []
    maps = 0
    for key in keys:
        needed = len(key.terms.values) + _needs_witness(key.terms.node)
        if batch and maps + needed > room:
            yield batch
            batch, maps = [], 0
        batch.append(key)
        maps += needed
    if batch:
        yield batch


def _compute(keys: Sequence[Key], matrix: VoxelMatrix) -> list[KeyMaps]:
    if isinstance(keys[0].terms.node, VoxelSummary):
        return [summary_map(key.terms, key.number, matrix) for key in keys]
    maps = dense_maps(keys, matrix)

    def finish(task: range) -> list[KeyMaps]:
        finished = []
        for index in task:
            sums, witnesses = ([only for (only,) in each] for each in maps[index])
            finished.append(KeyMaps(keys[index].number, sums, nonzero_voxels(witnesses or sums, matrix.mask)))
        return finished

    tasks = chunks(len(keys), _KEYS_PER_TASK)
    return finish(tasks[0]) if len(tasks) == 1 else list(chain.from_iterable(in_threads(finish, tasks)))


def dense_maps(keys: Sequence[Key], matrix: VoxelMatrix) -> list[tuple[list[Floats], list[Floats]]]:
    """Each key's sums as [draw, voxel]; and, if it needs one, a map that is not 0 wherever it has a term."""
    vectors: list[Coefficients] = []
    places: dict[tuple[bytes, bytes, int], slice] = {}

    def place(vector: Coefficients, drawn: Flags | Floats | None) -> slice:
        """Equal vectors, such as every key's unweighted map, are computed once."""
        rows, values, power = vector
        if drawn is not None:
            for weights in drawn:
                kept = np.flatnonzero(weights != 0)
                vectors.append(Coefficients(rows[kept], values[kept] * weights[kept], power))
            return slice(len(vectors) - len(drawn), len(vectors))
        if (content := (rows.tobytes(), values.tobytes(), power * matrix.is_weighted)) not in places:
            places[content] = slice(len(vectors), len(vectors) + 1)
            vectors.append(vector)
        return places[content]

    wanted = []
    for terms, number, drawn in keys:
        own, witnesses = terms.vectors(chosen := terms.of_key(number)), []
        if _needs_witness(terms.node) and drawn is None:
            positive = [vector for vector in own if not matrix.is_weighted and vector.values.min() > 0]
            witnesses = positive[:1] or [Coefficients(terms.rows[chosen], np.ones(len(chosen)), power=0)]
        wanted.append(([place(each, drawn) for each in own], [place(each, None) for each in witnesses]))
    out = matrix.maps(vectors)
    return [([out[rows] for rows in sums], [out[rows] for rows in witnesses]) for sums, witnesses in wanted]


def _no_rows(terms: Terms) -> pa.Table:
    none = np.zeros(0)
    return rows_table([none] * 3, terms.keys.columns(np.zeros(0, np.int64)), [none] * len(terms.values))
