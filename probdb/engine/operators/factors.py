"""The maps of a product of covers: the sums over rows of a value times that product, at each voxel."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from probdb import settings
from probdb.arrays.groups import in_groups, number_tuples
from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.operators.weights import WeightedBalls
from probdb.voxels.geometry.lattice import LatticeBalls
from probdb.voxels.geometry.planes import Plane, Planes
from probdb.voxels.spheres.fixed_point import Summand, pack
from probdb.voxels.spheres.intersect import Region, intersection
from probdb.voxels.spheres.runs import Runs
from probdb.voxels.spheres.scatter import add_blocks
from probdb.voxels.weighted.stamps import Entries, add_stamped, multiply, restrict, stamp, stamp_rows
from probdb.voxels.weighted.tiles import Tiles, owner_sums, scaled_sum, tiles_of

_TERMS_PER_TASK = 50_000
_STAMPS_PER_PASS = 2**31


@dataclass(frozen=True, eq=False)
class Factor:
    """A cover, with each row's owner. Weighted covers have runs only if all of them are negative."""

    owners: Ints
    positive: bool
    runs: Runs | None = None
    weighted: WeightedBalls | None = None


@dataclass(frozen=True, eq=False)
class Product:
    factors: tuple[Factor, ...]
    planes: Planes
    deadline: float = math.inf

    @property
    def is_weighted(self) -> bool:
        return any(factor.weighted for factor in self.factors)

    def maps(self, summands: Sequence[Summand], part: Sequence[Plane] | None = None) -> Floats:
        """A map per summand, over the whole mask or over some consecutive planes of it."""
        part = self.planes.planes if part is None else part
        out = np.zeros((len(summands), sum(plane.size for plane in part)))
        if all(factor.runs for factor in self.factors):
            # Outside its balls, a negative weighted cover is 1, like one without a weight.
            self._scatter(summands, part, out)
        if not (self.is_weighted and summands):
            return out
        balls, tiles = self.factors[0].weighted, self._tiles
        if not (balls and tiles and all(s.power in (1, 2) and np.isfinite(s.values).all() for s in summands)):
            self._stamp(summands, part, out)
        elif (
            balls.combine == "sum"
            and balls.of_count is None
            and all(summand.power == 1 for summand in summands)
        ):
            self._convolve(balls.lattice, tiles, summands, part, out)
        else:
            self._tile(balls.lattice, tiles, summands, part, out)
        return out

    @cached_property
    def _tiles(self) -> Tiles | None:
        only, *others = self.factors
        is_alone = only.positive and not others
        return tiles_of(only.weighted, self.planes.grid.extent) if only.weighted and is_alone else None

    def _tile(
        self,
        lattice: LatticeBalls,
        tiles: Tiles,
        summands: Sequence[Summand],
        part: Sequence[Plane],
        out: Floats,
    ) -> None:
        summands, used = _without_unused_rows([_without_zeros(summand) for summand in summands])
        entries, powers = _entries(summands, len(used)), np.array([summand.power for summand in summands])
        owners, centres = self.factors[0].owners[used], tiles.centres(lattice)

        def add(rows: range, plane: Plane) -> None:
            own = entries._replace(starts=entries.starts[rows.start : rows.stop + 1])
            sums = owner_sums(tiles, lattice, centres, owners[rows.start : rows.stop], own, powers, plane)
            out[:, plane.first - part[0].first :][:, : plane.size] += sums

        for rows in _passes(lattice.stamps(owners) * np.diff(entries.starts) / 4):
            self._run(partial(add, rows), part)

    def _convolve(
        self,
        lattice: LatticeBalls,
        tiles: Tiles,
        summands: Sequence[Summand],
        part: Sequence[Plane],
        out: Floats,
    ) -> None:
        """In a plain sum, owners make no difference: equal balls are stamped once, for all their values."""
        (merged, numbers), sizes = lattice.merged, np.diff(lattice.centres.starts)
        centres = tiles.centres(merged)

        def add(target: Floats, scales: Floats, plane: Plane) -> None:
            target[plane.first - part[0].first :][: plane.size] = scaled_sum(
                tiles, merged, centres, scales, plane
            )

        for target, (rows, values, _) in zip(out, summands, strict=True):
            order = np.argsort(values)  # Rounding must not depend on the order of the terms.
            of_owners = np.bincount(self.factors[0].owners[rows[order]], values[order], len(sizes))
            scales = np.bincount(numbers, of_owners.repeat(sizes), len(centres)).astype(float)
            self._run(partial(add, target, scales), part)

    def _scatter(self, summands: Sequence[Summand], part: Sequence[Plane], out: Floats) -> None:
        owners = [factor.owners for factor in self.factors]
        if len(owners) > 1 and summands:
            summands, used = _without_unused_rows(summands)
            owners = [of_rows[used] for of_rows in owners]
        packed = pack(summands, len(owners[0]))

        def add(planes: Sequence[Plane]) -> None:
            for plane in planes:
                region = region_of(self.factors, owners, plane)
                for blocks in packed:
                    add_blocks(blocks, *region, plane, out, plane.first - part[0].first)

        terms = sum(len(blocks.rows) for blocks in packed) * len(owners)
        tasks = min(len(part), 3 * settings.threads() + terms // _TERMS_PER_TASK)
        if packed:
            self._run(add, [part[task::tasks] for task in range(tasks)])

    def _stamp(self, summands: Sequence[Summand], part: Sequence[Plane], out: Floats) -> None:
        weighted = [factor for factor in self.factors if factor.weighted]
        if all(factor.weighted and factor.weighted.is_finite for factor in weighted):
            summands = [_without_zeros(summand) for summand in summands]
        summands, used = _without_unused_rows(summands)
        entries = _entries(summands, len(used))
        powers = np.array([summand.power for summand in summands])
        crisp = [factor for factor in self.factors if not factor.weighted]

        def add(rows: range, plane: Plane) -> None:
            for piece in chunks(len(rows), stamp_rows(plane)):
                start, stop = rows.start + piece.start, rows.start + piece.stop
                chosen = used[start:stop]
                stamps = (
                    stamp(factor.weighted, factor.owners[chosen], factor.positive, self.planes, plane)
                    for factor in weighted
                    if factor.weighted
                )
                stamped = reduce(partial(multiply, size=plane.size), stamps)
                if crisp:
                    region = region_of(crisp, [factor.owners[chosen] for factor in crisp], plane)
                    restrict(stamped, region, plane.size)
                own = entries._replace(starts=entries.starts[start : stop + 1])
                add_stamped(stamped, own, powers, out, plane.first - part[0].first)

        stamps = sum(
            factor.weighted.lattice.stamps(factor.owners[used]) for factor in weighted if factor.weighted
        )
        for rows in _passes(stamps * (1 + np.diff(entries.starts) / 4)):
            self._run(partial(add, rows), part)

    def _run(self, work: Callable[..., None], tasks: Sequence[object]) -> None:
        for _ in in_threads(work, tasks, self.deadline):
            pass


def region_of(factors: Sequence[Factor], owners: Sequence[Ints], plane: Plane) -> Region:
    regions = [
        Region(factor.runs.planes[plane.number], of_rows, factor.positive)
        for factor, of_rows in zip(factors, owners, strict=True)
        if factor.runs
    ]
    return intersection(regions, plane.size)


def _without_zeros(summand: Summand) -> Summand:
    kept = summand.values != 0
    return summand._replace(rows=summand.rows[kept], values=summand.values[kept])


def _without_unused_rows(summands: Sequence[Summand]) -> tuple[list[Summand], Ints]:
    """The summands with their rows numbered anew, and the old number of each."""
    rows = np.concatenate([summand.rows for summand in summands])
    numbers, examples = number_tuples([rows], len(rows))
    parts = np.split(numbers, np.cumsum([len(summand.rows) for summand in summands[:-1]], dtype=np.int64))
    renumbered = [summand._replace(rows=part) for summand, part in zip(summands, parts, strict=True)]
    return renumbered, rows[examples]


def _entries(summands: Sequence[Summand], row_count: int) -> Entries:
    rows = np.concatenate([summand.rows for summand in summands])
    values = np.concatenate([summand.values for summand in summands])
    maps = np.arange(len(summands)).repeat([len(summand.rows) for summand in summands])
    order, starts = in_groups(rows, row_count)
    if not np.diff(rows[order] * len(summands) + maps[order]).all():
        order = np.lexsort((values, maps, rows))  # Rounding must not depend on the order of the terms.
    return Entries(starts, maps[order], values[order])


def _passes(work: Floats) -> Iterator[range]:
    """Stretches of rows whose stamps in any one plane take a fraction of a second."""
    stops = [*(np.flatnonzero(np.diff(work.cumsum() // _STAMPS_PER_PASS)) + 1).tolist(), len(work)]
    return map(range, [0, *stops], stops)
