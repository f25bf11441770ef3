"""Weighted spheres, written ("stamped") voxel by voxel into one plane, for a few rows at a time."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.lattice import Profiles
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.geometry.stencil import Stencil
from probdb.voxels.jit import kernel
from probdb.voxels.spheres.intersect import Region
from probdb.voxels.weighted.spheres import WeightedSpheres

Places = NDArray[np.uint32]

_MAX, _SUM, _ANY, _NONE = range(4)
_VOXELS_AT_ONCE = 2**20
_ONE = np.uint64(1)


class Stamped(NamedTuple):
    """Row r has `values` at `places`, from `starts[r]` to `starts[r + 1]`, and `elsewhere` in the rest."""

    starts: Ints
    places: Places
    values: Floats
    elsewhere: float


class Entries(NamedTuple):
    """Row r adds `values` to `maps`, from `starts[r]` to `starts[r + 1]`."""

    starts: Ints
    maps: Ints
    values: Floats


def stamp_rows(plane: Plane) -> int:
    """How many rows to stamp at once."""
    return max(1, _VOXELS_AT_ONCE // plane.size)


def stamp(spheres: WeightedSpheres, groups: Ints, positive: bool, plane: Plane) -> Stamped:
    """Each group's value at the voxels of a plane that its spheres reach. If not `positive`, 1 minus it."""
    mode = {"max": _MAX, "sum": _SUM, "prob_or": _ANY if positive else _NONE}[spheres.combine]
    of_rank, weights = spheres.ranks if spheres.needs_ranks else (np.zeros(0), spheres.weights)
    of_rank = of_rank if spheres.of_count is None else spheres.of_count
    lattice, (xs, ys, zs) = spheres.lattice, spheres.lattice.mask.axes
    stamped = _empty(len(groups), plane.size, float(not positive))
    placed = groups, lattice.centres.starts, lattice.centres.spheres, lattice.steps
    stencil = lattice.stencil._replace(slabs=lattice.stencil.slabs[plane.step])
    image = xs[plane.step], ys, zs, plane.places, plane.size
    _stamp(placed, stencil, lattice.profiles, weights, of_rank, mode, image, stamped)
    values = stamped.values[: stamped.starts[-1]]
    if not positive and mode != _NONE:
        np.subtract(1, values, out=values)
    return stamped


def multiply(a: Stamped, b: Stamped, size: int) -> Stamped:
    product = _empty(len(a.starts) - 1, size, a.elsewhere * b.elsewhere)
    _multiply(a, b, size, product)
    return product


def _empty(rows: int, size: int, elsewhere: float) -> Stamped:
    """With room for every voxel in every row. Memory is only taken up where it is written to."""
    room = rows * (size + 1) + 1
    return Stamped(np.zeros(rows + 1, np.int64), np.empty(room, np.uint32), np.empty(room), elsewhere)


@kernel
def _stamp(
    placed: tuple[Ints, Ints, Floats, Ints],
    stencil: Stencil,
    of_spheres: Profiles,
    weights: Floats,
    of_rank: Floats,
    mode: int,
    image: tuple[float, Floats, Floats, Places, int],
    out: Stamped,
) -> None:
    groups, sphere_starts, spheres, steps = placed
    slabs, layers, ends, dy, dz, jumps, columns, margin = stencil
    profiles, sure, possible = of_spheres
    x, ys, zs, place_at, size = image
    starts, places, values, _ = out
    initial = -np.inf if mode == _MAX else 1.0 if mode == _NONE else 0.0
    levels = np.full(len(place_at), initial)
    fresh = np.empty(len(place_at), np.uint8)  # in the mask, and not yet listed for this row
    for voxel in range(len(place_at)):
        fresh[voxel] = place_at[voxel] < size

    def add(used: Any, centre: int, profile: Any, offset: Any, mode: int) -> Any:
        voxel, weight = np.uint64(centre + jumps[offset]), weights[profile, np.uint64(columns[offset])]
        level = levels[voxel]
        if mode == _MAX:
            levels[voxel] = weight if weight > level else level
        elif mode == _NONE:
            levels[voxel] = level * (1 - weight)
        else:
            levels[voxel] = level + (weight if mode == _SUM else weight * (1 - level))
        places[used] = voxel
        used += np.uint64(fresh[voxel])
        fresh[voxel] = 0
        return used

    used = np.uint64(0)
    for row, group in enumerate(groups):
        first = used
        for sphere in range(np.uint64(sphere_starts[group]), np.uint64(sphere_starts[group + 1])):
            if slabs[layers[sphere]] < 0:
                continue
            slab, profile = np.uint64(slabs[layers[sphere]]), np.uint64(profiles[sphere])
            y, z = steps[sphere, 1], steps[sphere, 2]
            centre, start = y * len(zs) + z, np.uint64(ends[slab, 0])
            in_image = margin <= y < len(ys) - margin and margin <= z < len(zs) - margin
            unchecked = np.uint64(ends[slab, np.uint64(sure[profile])]) if in_image else start
            if mode == _MAX:  # The usual mode gets a loop of its own, without a branch.
                for offset in range(start, unchecked):
                    used = add(used, centre, profile, offset, _MAX)
            else:
                for offset in range(start, unchecked):
                    used = add(used, centre, profile, offset, mode)
            for offset in range(unchecked, np.uint64(ends[slab, np.uint64(possible[profile])])):
                if 0 <= y + dy[offset] < len(ys) and 0 <= z + dz[offset] < len(zs):
                    a, b = x - spheres[sphere, 0], ys[y + dy[offset]] - spheres[sphere, 1]
                    c = zs[z + dz[offset]] - spheres[sphere, 2]
                    if a * a + b * b + c * c <= spheres[sphere, 3]:
                        used = add(used, centre, profile, offset, mode)
        for index in range(first, used):
            listed = places[index]
            places[index], values[index] = place_at[listed], levels[listed]
            levels[listed], fresh[listed] = initial, 1
        if len(of_rank):
            for index in range(first, used):
                values[index] = of_rank[np.uint64(values[index])]
        starts[row + 1] = used


@kernel
def _multiply(one: Stamped, other: Stamped, size: int, out: Stamped) -> None:
    starts_a, places_a, values_a, elsewhere_a = one
    starts_b, places_b, values_b, elsewhere_b = other
    starts, places, values, _ = out
    factors_a, factors_b = np.full(size, elsewhere_a), np.full(size, elsewhere_b)
    last_row = np.full(size, -1)
    used = np.uint64(0)
    for row in range(len(starts) - 1):
        first = used
        for index in range(np.uint64(starts_a[row]), np.uint64(starts_a[row + 1])):
            place = places[used] = places_a[index]
            factors_a[place], last_row[place] = values_a[index], row
            used += _ONE
        for index in range(np.uint64(starts_b[row]), np.uint64(starts_b[row + 1])):
            place = places[used] = places_b[index]
            factors_b[place] = values_b[index]
            used += np.uint64(last_row[place] != row)
        for index in range(first, used):
            place = places[index]
            a, b = factors_a[place], factors_b[place]
            values[index] = a * b if (a != 0) & (b != 0) else 0.0
            factors_a[place], factors_b[place] = elsewhere_a, elsewhere_b
        starts[row + 1] = used


@kernel
def restrict(stamped: Stamped, region: Region, size: int) -> None:
    """Set the values outside a region to 0."""
    starts, places, values, _ = stamped
    (run_starts, edges), groups, positive = region
    last_row = np.full(size, -1)
    for row, group in enumerate(groups):
        if starts[row] == starts[row + 1]:
            continue
        for edge in range(run_starts[group], run_starts[group + 1], 2):
            for place in range(np.uint64(edges[edge]), np.uint64(edges[edge + 1])):
                last_row[place] = row
        for index in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            values[index] = values[index] if (last_row[places[index]] == row) == positive else 0.0


@kernel
def add_stamped(stamped: Stamped, entries: Entries, powers: Ints, out: Floats, first: int) -> None:
    """Add to `out[map, first + place]` each entry times a power of the stamped values that are not 0."""
    starts, places, factors, _ = stamped
    entry_starts, maps, values = entries
    for row in range(len(starts) - 1):
        for entry in range(entry_starts[row], entry_starts[row + 1]):
            target, value, power = np.uint64(maps[entry]), values[entry], powers[maps[entry]]
            for index in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                factor = factors[index]
                if factor != 0:
                    raised = factor if power == 1 else factor * factor if power == 2 else factor**power
                    out[target, np.uint64(first + places[index])] += value * raised
