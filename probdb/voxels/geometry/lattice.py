"""Weighted spheres as a stencil of lattice offsets around the voxel nearest to each centre."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import Groups, group, number_tuples
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.centres import Centres
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.geometry.stencil import Shells, Stencil, build_stencil

_ROUNDING = 1e-9  # of a squared distance: far more than the coordinates' rounding can change it by


class Profiles(NamedTuple):
    """Spheres share a profile if they have the same weights: the same radius, traits and distances."""

    of_sphere: Ints
    sure: Ints  # how many shells are inside, wherever exactly the centre is
    possible: Ints  # how many may be


@dataclass(frozen=True, eq=False)
class LatticeSpheres:
    mask: Mask
    centres: Centres
    steps: Ints  # each sphere's centre on the lattice
    stencil: Stencil
    shells: Shells
    profiles: Profiles
    traits: Groups  # of each profile
    examples: Floats  # for each profile, how far its centres are off the lattice, and their bound

    @property
    def nbytes(self) -> int:
        return 3 * self.centres.spheres.nbytes + 5 * self.stencil.columns.nbytes + self.stencil.ends.nbytes

    @property
    def shape(self) -> tuple[int, int]:
        """Of a table of weights."""
        return len(self.examples), len(self.shells.of_column)

    def cells(self, profiles: slice = slice(None)) -> NDArray[np.bool_]:
        """Which columns these profiles may have."""
        return self.shells.of_column < self.profiles.possible[profiles, None]

    def stamps(self, groups: Ints) -> Floats:
        """At most how many voxels each of these groups stamps."""
        return np.diff(self.centres.starts)[groups] * float(len(self.stencil.columns))

    def distances(self, profiles: slice) -> Floats:
        """In each column of these profiles. One that is beyond the radius has the last distance within it."""
        *gaps, bounds = self.examples[profiles].T[:, :, None]
        squares = self.shells.squares
        if self.shells.shifts is not None:
            x, y, z = (np.square(shift - gap) for shift, gap in zip(self.shells.shifts, gaps, strict=True))
            squares = x + y + z
        return np.asarray(np.sqrt(np.minimum(squares, bounds)))

    @cached_property
    def merged(self) -> tuple["LatticeSpheres", Ints]:
        """One of each set of equal spheres, all with one group; and each sphere's number among those."""
        numbers, kept = number_tuples([_voxel_numbers(self.steps), self.profiles.of_sphere], len(self.steps))
        merged = replace(
            self,
            centres=replace(
                self.centres, starts=np.array([0, len(kept)]), spheres=self.centres.spheres[kept]
            ),
            steps=self.steps[kept],
            stencil=self.stencil._replace(layers=self.stencil.layers[kept]),
            profiles=self.profiles._replace(of_sphere=self.profiles.of_sphere[kept]),
        )
        return merged, numbers


def on_lattice(
    every: Centres, traits: list[pa.ChunkedArray], mask: Mask, *, by_distance: bool, in_order: bool
) -> LatticeSpheres:
    """`traits` are what the weights read besides the distance. `in_order` sorts each group's spheres."""
    grid, centres = mask.grid, _reaching(every, mask)
    nearest = np.rint((centres.spheres[:, :3] - grid.origin) / grid.step)
    steps, gaps = nearest.astype(np.int64), centres.spheres[:, :3] - (nearest * grid.step + grid.origin)
    slack = float(np.linalg.norm(np.abs(gaps).max(axis=0))) if gaps.any() else 0
    bounds = centres.spheres[:, 3]
    varying = [column for column in (*(gaps.T if by_distance and slack else ()), bounds) if _varies(column)]
    columns = [trait.take(from_numpy(centres.rows)) for trait in traits]
    columns += [pa.chunked_array([from_numpy(np.ascontiguousarray(column))]) for column in varying]
    kinds, of_sphere = group(columns, len(bounds))
    example = np.empty(kinds.count, np.int64)
    example[of_sphere] = np.arange(len(of_sphere))
    examples = np.column_stack([gaps[example], bounds[example]])
    if in_order:
        groups = np.arange(len(centres.starts) - 1).repeat(np.diff(centres.starts))
        order = np.argsort(number_tuples([groups, _voxel_numbers(steps), of_sphere], len(steps))[0])
        centres = replace(centres, spheres=centres.spheres.take(order, axis=0), rows=centres.rows[order])
        steps, of_sphere = steps.take(order, axis=0), of_sphere[order]

    low, high = _shell_bounds(examples[:, 3], slack, mask)
    stencil, shells = build_stencil(steps, float(high.max(initial=0)), grid, apart=by_distance and slack > 0)
    hint = "Use a smaller radius" + ", or peaks on the lattice (PeakReported)" * (slack > 0)
    require_memory(24 * kinds.count * len(shells.of_column), "the weights at each distance", hint)
    sure, possible = (np.searchsorted(shells.squares, bound, "right") for bound in (low, high))
    own = replace(kinds, values=kinds.values[: len(traits)], codes=kinds.codes[: len(traits)])
    return LatticeSpheres(
        mask, centres, steps, stencil, shells, Profiles(of_sphere, sure, possible), own, examples
    )


def _shell_bounds(bounds: Floats, slack: float, mask: Mask) -> tuple[Floats, Floats]:
    """The squared offsets up to which a voxel is sure to be in a sphere, and up to which it may be."""
    # With short binary fractions, as on a 2 mm grid, squared distances are not rounded.
    is_exact = all(
        float(256 * mm).is_integer() and abs(mm) < 2**16 for mm in mask.grid.origin + mask.grid.step
    )
    if not slack and is_exact and bounds.max(initial=0) < 2**32:
        return bounds, bounds
    with np.errstate(over="ignore"):
        inner, outer = np.sqrt(bounds) - slack, np.sqrt(bounds) + slack
        return inner * np.abs(inner) * (1 - _ROUNDING), outer * outer * (1 + _ROUNDING)


def _varies(column: Floats) -> bool:
    return bool((column != column[:1]).any())


def _voxel_numbers(steps: Ints) -> Ints:
    return number_tuples(list((steps - steps.min(axis=0, initial=0)).T), len(steps))[0]


def _reaching(centres: Centres, mask: Mask) -> Centres:
    """Only the spheres that reach into the image."""
    gaps = np.zeros(len(centres.spheres))
    for axis, position in zip(mask.axes, centres.spheres.T, strict=False):
        with np.errstate(over="ignore"):
            gaps += np.square(position.clip(axis[0], axis[-1]) - position)
    reaching = gaps <= centres.spheres[:, 3]
    return centres if reaching.all() else centres.only(reaching)
