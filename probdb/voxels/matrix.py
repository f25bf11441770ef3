"""The study-by-voxel matrix, which is never stored cell by cell.

    weights @ matrix    # [map, study] to [map, voxel]: at each voxel, a weighted sum over the studies
    matrix @ images     # [voxel, image] to [study, image]: for each study, a sum over its voxels
    matrix.dense(rows, voxels)

A row is usually 1 at the voxels near a study's peaks. In general it is a product of *factors*, each of which
is the value of one group of spheres, with or without weights, or 1 minus that value.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from probdb import settings
from probdb.arrays.groups import in_groups, number_tuples
from probdb.arrays.memory import require_memory
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.lattice import LatticeSpheres
from probdb.voxels.geometry.mask import Mask, Plane
from probdb.voxels.pieces import Pieces
from probdb.voxels.spheres.fixed_point import Coefficients, pack
from probdb.voxels.spheres.intersect import Region, intersection
from probdb.voxels.spheres.runs import Runs
from probdb.voxels.spheres.scatter import add_blocks
from probdb.voxels.spheres.tabulated import FUNCTIONS, LANES, Counted, counts_in, look_up
from probdb.voxels.weighted.spheres import WeightedSpheres
from probdb.voxels.weighted.stamps import Entries, Stamped, add_stamped, multiply, restrict, stamp, stamp_rows
from probdb.voxels.weighted.tiles import Tiles, group_sums, scaled_sum, tiles_of

_TERMS_PER_TASK = 50_000
_STAMPS_PER_PASS = 2**31


@dataclass(frozen=True, eq=False)
class Factor:
    """Row r takes the spheres of `groups[r]`. Weighted spheres need runs only if all are negated."""

    groups: Ints
    positive: bool = True
    runs: Runs | None = None
    weighted: WeightedSpheres | None = None


@dataclass(frozen=True, eq=False)
class VoxelMatrix:
    factors: tuple[Factor, ...]
    mask: Mask
    deadline: float = math.inf

    __array_ufunc__ = None  # NumPy then leaves `weights @ matrix` to this class.

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.factors[0].groups), self.mask.size

    def __rmatmul__(self, weights: NDArray[Any]) -> Floats:
        """Without weighted spheres the sums are taken in fixed point, so they don't depend on any order."""
        rows = np.arange(self.shape[0])
        vectors = np.asarray(weights, float).reshape(math.prod(weights.shape[:-1]), len(rows))
        return self.maps([Coefficients(rows, values) for values in vectors]).reshape(
            *weights.shape[:-1], self.mask.size
        )

    def __matmul__(self, images: NDArray[Any]) -> Floats:
        """The images must be finite."""
        rows, columns = np.arange(self.shape[0]), images.reshape(self.mask.size, math.prod(images.shape[1:]))

        def in_plane(plane: Plane) -> Floats:
            sums = np.zeros((len(rows), columns.shape[1]))
            for some, pieces in self.pieces(rows, plane):
                pieces.add_products(columns[plane.first :][: plane.size], sums[some])
            return sums

        total = reduce(np.add, in_threads(in_plane, self.mask.planes, self.deadline))
        return total.reshape(len(rows), *images.shape[1:])

    def dense(
        self, rows: Ints | None = None, voxels: Ints | None = None, dtype: DTypeLike = float
    ) -> NDArray[Any]:
        """Some rows at some voxels, by default all. The voxels' numbers must ascend."""
        rows = np.arange(self.shape[0]) if rows is None else rows
        voxels = self.mask.numbers if voxels is None else voxels
        size = len(rows) * len(voxels) * np.dtype(dtype).itemsize
        require_memory(
            size, f"{len(rows):,} studies at {len(voxels):,} voxels", "Use fewer studies or voxels"
        )
        out = np.zeros((len(rows), len(voxels)), dtype)

        def fill(plane: Plane) -> None:
            columns = np.searchsorted(voxels, np.arange(plane.first, plane.first + plane.size + 1))
            for some, pieces in self.pieces(rows, plane) if columns[0] < columns[-1] else ():
                pieces.add_to(columns, out[some])

        self._run(fill, self.mask.planes)
        return out

    def pieces(self, rows: Ints, plane: Plane) -> Iterator[tuple[slice, Pieces]]:
        """Pieces that add up to these rows in one plane, each with the slice of `rows` that it is for."""
        if all(factor.runs for factor in self.factors):
            region = _region(self.factors, rows, plane)
            region = region if region.positive else intersection([region, region], plane.size)
            yield slice(None), Pieces(region.groups, *region.runs, np.zeros(0))
        for some, stamped in self._stamped(rows, plane) if self.is_weighted else ():
            yield some, Pieces(np.arange(len(stamped.starts) - 1), *stamped[:3])

    @property
    def is_weighted(self) -> bool:
        return any(factor.weighted for factor in self.factors)

    def maps(self, vectors: Sequence[Coefficients], part: Sequence[Plane] | None = None) -> Floats:
        """`vectors @ matrix` for sparse vectors, over the whole mask or over some consecutive planes."""
        part = self.mask.planes if part is None else part
        out = np.zeros((len(vectors), sum(plane.size for plane in part)))
        if all(factor.runs for factor in self.factors):
            # Outside its spheres, a negated weighted factor is 1, like one without a weight.
            self._scatter(vectors, part, out)
        if not (self.is_weighted and vectors):
            return out
        spheres, tiles = self.factors[0].weighted, self._tiles
        if not (
            spheres and tiles and all(s.power in (1, 2) and np.isfinite(s.values).all() for s in vectors)
        ):
            self._stamp(vectors, part, out)
        elif (
            spheres.combine == "sum"
            and spheres.of_count is None
            and all(vector.power == 1 for vector in vectors)
        ):
            self._convolve(spheres.lattice, tiles, vectors, part, out)
        else:
            self._tile(spheres.lattice, tiles, vectors, part, out)
        return out

    def looked_up(
        self,
        vectors: Sequence[tuple[Ints, NDArray[Any]]],
        tables: Sequence[Floats],
        kept: dict[int, NDArray[np.int16]] | None = None,
    ) -> Floats:
        """The sum over i of `tables[i][draw, vectors[i] @ matrix]`, as [function, draw, voxel].

        A vector is some rows, and their whole weights as [draw, row]. A table is [draw, count, function].
        The factors must be neither weighted nor negated. With one draw, `kept` may hold each plane's counts
        from one call with these vectors to the next.
        """
        rows, weights = (np.concatenate(parts, axis=-1) for parts in zip(*vectors, strict=True))
        order = np.argsort(rows, kind="stable")
        numbers = np.arange(len(vectors)).repeat([len(own) for own, _ in vectors])[order]
        origins = np.cumsum([0, *(table.shape[1] for table in tables[:-1])])
        entries = np.concatenate(tables, axis=1, dtype=float)
        draws, _, functions = entries.shape
        lanes = LANES if draws > 1 else 1
        weights = np.pad(weights.T[order].astype(np.int16), [(0, 0), (0, -draws % lanes)])
        entries = np.pad(entries, [(0, 0), (0, 0), (0, -functions % FUNCTIONS)])
        parts = [entries[:, :, at : at + FUNCTIONS].copy() for at in range(0, functions, FUNCTIONS)]
        out = np.empty((functions, draws, self.mask.size))

        def add(some: slice, counted: Counted, plane: Plane) -> None:
            counts = kept.get(plane.number) if kept else None
            if counts is None:
                counts = counts_in(counted, _region(self.factors, slice(None), plane), plane)
            if kept is not None:
                kept[plane.number] = counts
            for at, part in enumerate(parts):
                look_up(counts, origins, part[some], out[at * FUNCTIONS :][:FUNCTIONS, some], plane.first)

        for some in (slice(draw, draw + lanes) for draw in range(0, draws, lanes)):
            counted = Counted(len(vectors), numbers, rows[order], weights[:, some].copy())
            self._by_planes(partial(add, some, counted), self.mask.planes, len(rows) * lanes)
        return out

    @cached_property
    def _tiles(self) -> Tiles | None:
        only, *others = self.factors
        is_alone = only.positive and not others
        return tiles_of(only.weighted) if only.weighted and is_alone else None

    def _tile(
        self,
        lattice: LatticeSpheres,
        tiles: Tiles,
        vectors: Sequence[Coefficients],
        part: Sequence[Plane],
        out: Floats,
    ) -> None:
        vectors, used = _without_unused_rows([_without_zeros(vector) for vector in vectors])
        entries, powers = _entries(vectors, len(used)), np.array([vector.power for vector in vectors])
        groups, centres = self.factors[0].groups[used], tiles.centres(lattice)

        def add(rows: range, plane: Plane) -> None:
            own = entries._replace(starts=entries.starts[rows.start : rows.stop + 1])
            sums = group_sums(tiles, lattice, centres, groups[rows.start : rows.stop], own, powers, plane)
            out[:, plane.first - part[0].first :][:, : plane.size] += sums

        for rows in _passes(lattice.stamps(groups) * np.diff(entries.starts) / 4):
            self._run(partial(add, rows), part)

    def _convolve(
        self,
        lattice: LatticeSpheres,
        tiles: Tiles,
        vectors: Sequence[Coefficients],
        part: Sequence[Plane],
        out: Floats,
    ) -> None:
        """A plain sum needn't tell the groups apart, so equal spheres are stamped once for all."""
        (merged, numbers), sizes = lattice.merged, np.diff(lattice.centres.starts)
        centres = tiles.centres(merged)

        def add(target: Floats, scales: Floats, plane: Plane) -> None:
            target[plane.first - part[0].first :][: plane.size] = scaled_sum(
                tiles, merged, centres, scales, plane
            )

        for target, (rows, values, _) in zip(out, vectors, strict=True):
            order = np.argsort(values)  # Rounding must not depend on the order of the terms.
            of_groups = np.bincount(self.factors[0].groups[rows[order]], values[order], len(sizes))
            scales = np.bincount(numbers, of_groups.repeat(sizes), len(centres)).astype(float)
            self._run(partial(add, target, scales), part)

    def _scatter(self, vectors: Sequence[Coefficients], part: Sequence[Plane], out: Floats) -> None:
        used: Ints | slice = slice(None)
        if len(self.factors) > 1 and vectors:
            vectors, used = _without_unused_rows(vectors)
        packed = pack(vectors, len(self.factors[0].groups[used]))

        def add(plane: Plane) -> None:
            region = _region(self.factors, used, plane)
            for blocks in packed:
                add_blocks(blocks, region, plane, out, plane.first - part[0].first)

        if packed:
            self._by_planes(add, part, sum(len(blocks.rows) for blocks in packed) * len(self.factors))

    def _stamp(self, vectors: Sequence[Coefficients], part: Sequence[Plane], out: Floats) -> None:
        weighted = [factor for factor in self.factors if factor.weighted]
        if all(factor.weighted and factor.weighted.is_finite for factor in weighted):
            vectors = [_without_zeros(vector) for vector in vectors]
        vectors, used = _without_unused_rows(vectors)
        entries = _entries(vectors, len(used))
        powers = np.array([vector.power for vector in vectors])

        def add(rows: range, plane: Plane) -> None:
            for some, stamped in self._stamped(used[rows.start : rows.stop], plane):
                own = entries._replace(starts=entries.starts[rows.start + some.start :])
                add_stamped(stamped, own, powers, out, plane.first - part[0].first)

        stamps = sum(
            factor.weighted.lattice.stamps(factor.groups[used]) for factor in weighted if factor.weighted
        )
        for rows in _passes(stamps * (1 + np.diff(entries.starts) / 4)):
            self._run(partial(add, rows), part)

    def _stamped(self, rows: Ints, plane: Plane) -> Iterator[tuple[slice, Stamped]]:
        """The rows' values inside their weighted spheres, a few rows at a time."""
        plain = [factor for factor in self.factors if not factor.weighted]
        for piece in chunks(len(rows), stamp_rows(plane)):
            some = slice(piece.start, piece.stop)
            stamps = (
                stamp(factor.weighted, factor.groups[rows[some]], factor.positive, plane)
                for factor in self.factors
                if factor.weighted
            )
            stamped = reduce(partial(multiply, size=plane.size), stamps)
            if plain:
                restrict(stamped, _region(plain, rows[some], plane), plane.size)
            yield some, stamped

    def _by_planes(self, work: Callable[[Plane], None], part: Sequence[Plane], terms: int) -> None:
        """With few terms, a task for each plane would take longer to hand out than to do."""
        tasks = min(len(part), 3 * settings.threads() + terms // _TERMS_PER_TASK)
        self._run(lambda planes: list(map(work, planes)), [part[task::tasks] for task in range(tasks)])

    def _run(self, work: Callable[..., object], tasks: Sequence[object]) -> None:
        for _ in in_threads(work, tasks, self.deadline):
            pass


def _region(factors: Sequence[Factor], rows: Ints | slice, plane: Plane) -> Region:
    regions = [
        Region(factor.runs.planes[plane.number], factor.groups[rows], factor.positive)
        for factor in factors
        if factor.runs
    ]
    return intersection(regions, plane.size)


def _without_zeros(vector: Coefficients) -> Coefficients:
    kept = vector.values != 0
    return vector._replace(rows=vector.rows[kept], values=vector.values[kept])


def _without_unused_rows(vectors: Sequence[Coefficients]) -> tuple[list[Coefficients], Ints]:
    """The vectors with their rows numbered anew, and the old number of each."""
    rows = np.concatenate([vector.rows for vector in vectors])
    numbers, examples = number_tuples([rows], len(rows))
    parts = np.split(numbers, np.cumsum([len(vector.rows) for vector in vectors[:-1]], dtype=np.int64))
    renumbered = [vector._replace(rows=part) for vector, part in zip(vectors, parts, strict=True)]
    return renumbered, rows[examples]


def _entries(vectors: Sequence[Coefficients], row_count: int) -> Entries:
    rows = np.concatenate([vector.rows for vector in vectors])
    values = np.concatenate([vector.values for vector in vectors])
    maps = np.arange(len(vectors)).repeat([len(vector.rows) for vector in vectors])
    order, starts = in_groups(rows, row_count)
    if not np.diff(rows[order] * len(vectors) + maps[order]).all():
        order = np.lexsort((values, maps, rows))  # Rounding must not depend on the order of the terms.
    return Entries(starts, maps[order], values[order])


def _passes(work: Floats) -> Iterator[range]:
    """Ranges of rows that take a fraction of a second in any one plane, so that a deadline is noticed."""
    stops = [*(np.flatnonzero(np.diff(work.cumsum() // _STAMPS_PER_PASS)) + 1).tolist(), len(work)]
    return map(range, [0, *stops], stops)
