"""Weighted spheres as tiles of four voxels along z, each stamped by one vector operation.

This serves the usual map: one factor, few kinds of sphere and finite numbers. The plane is padded so
that no tile needs a check of bounds, and a tile's voxels outside its sphere have the weight 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.groups import number_tuples
from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.lattice import LatticeSpheres
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.jit import kernel
from probdb.voxels.simd import add, load, maximum, multiply, repeat, store, subtract
from probdb.voxels.weighted.spheres import WeightedSpheres
from probdb.voxels.weighted.stamps import Entries

_WIDTH = 4
_MOST_WEIGHTS = 2**23
_WIDEST_MARGIN = 64
_MAX, _SUM, _ANY = range(3)
_Spheres = tuple[Ints, NDArray[np.uint32], Ints, Ints]  # slabs, layers, profiles and centres


class Tiles(NamedTuple):
    """Profile p has the tiles `starts[p, slab]:starts[p, slab + 1]` in a slab of the stencil."""

    starts: Ints
    jumps: Ints  # from a sphere's centre to each tile
    weights: Floats
    of_rank: Floats  # if not empty, ranks or counts are stamped, and these are their values
    mode: int
    pad: int
    shape: tuple[int, int]  # of a padded plane

    def centres(self, lattice: LatticeSpheres) -> Ints:
        return (lattice.steps[:, 1] + self.pad) * self.shape[1] + lattice.steps[:, 2] + self.pad

    def in_mask(self, padded: Floats, plane: Plane) -> Floats:
        height, width = plane.mask.shape
        image = padded.reshape(-1, *self.shape)[:, self.pad :, self.pad :][:, :height, :width]
        return image[:, plane.mask]


def tiles_of(spheres: WeightedSpheres) -> Tiles | None:
    stencil, profiles = spheres.lattice.stencil, spheres.lattice.profiles
    is_small = len(profiles.sure) * len(stencil.columns) <= _MOST_WEIGHTS and stencil.margin <= _WIDEST_MARGIN
    if not (
        spheres.is_finite and is_small and len(stencil.columns) and (profiles.sure == profiles.possible).all()
    ):
        return None
    weights, of_rank = spheres.weights, np.zeros(0) if spheres.of_count is None else spheres.of_count
    if spheres.combine == "max" and (spheres.needs_ranks or spheres.span[0] < 0):
        values, ranks = spheres.ranks
        weights, of_rank = (ranks + 1) * spheres.lattice.cells(), np.concatenate(([0], values))
    pad, slabs, extent = 2 * stencil.margin, len(stencil.ends), spheres.lattice.mask.grid.extent
    shape = extent[1] + 2 * pad, ((extent[2] + 2 * pad) // _WIDTH + 2) * _WIDTH
    slab = np.arange(slabs).repeat(stencil.ends[:, -1] - stencil.ends[:, 0])
    columns, examples = number_tuples([slab, stencil.dy + pad], len(slab))
    lowest = np.full(len(examples), pad)
    np.minimum.at(lowest, columns, stencil.dz)
    piece, lane = np.divmod(stencil.dz - lowest[columns], _WIDTH)
    tile, first = number_tuples([columns, piece], len(slab))
    table = np.zeros((len(weights), len(first), _WIDTH))
    table[:, tile, lane] = weights[:, stencil.columns]
    profile, kept = np.nonzero(table.any(axis=2))
    edges = np.arange(len(weights))[:, None] * slabs + np.arange(slabs + 1)
    starts = np.searchsorted(profile * slabs + slab[first][kept], edges)
    jumps = (stencil.dy * shape[1] + stencil.dz - lane)[first][kept]
    mode = {"max": _MAX, "sum": _SUM, "prob_or": _ANY}[spheres.combine]
    return Tiles(starts, jumps, table[profile, kept].ravel(), of_rank, mode, pad, shape)


def group_sums(
    tiles: Tiles,
    lattice: LatticeSpheres,
    centres: Ints,
    groups: Ints,
    entries: Entries,
    powers: Ints,
    plane: Plane,
) -> Floats:
    """At each voxel of a plane, the sums of the entries times their groups' values or their squares."""
    sums = np.zeros((len(powers), tiles.shape[0] * tiles.shape[1]))
    spheres = lattice.stencil.slabs[plane.step], lattice.stencil.layers, lattice.profiles.of_sphere, centres
    _group_sums(groups, lattice.centres.starts, spheres, tiles, entries, powers, sums)
    return tiles.in_mask(sums, plane)


def scaled_sum(tiles: Tiles, lattice: LatticeSpheres, centres: Ints, scales: Floats, plane: Plane) -> Floats:
    """At each voxel of a plane, the sum of the spheres' weights times their scales."""
    sums = np.zeros(tiles.shape[0] * tiles.shape[1])
    spheres = lattice.stencil.slabs[plane.step], lattice.stencil.layers, lattice.profiles.of_sphere, centres
    _scaled_sum(spheres, tiles, scales, sums)
    return np.asarray(tiles.in_mask(sums, plane)[0])


@kernel
def _add_tile(target: Floats, at: int, tile: Any, scale: float) -> None:
    store(target, at, add(load(target, at, _WIDTH), multiply(tile, repeat(scale, _WIDTH))))


@kernel
def _group_sums(
    groups: Ints,
    sphere_starts: Ints,
    spheres: _Spheres,
    tiles: Tiles,
    entries: Entries,
    powers: Ints,
    sums: Floats,
) -> None:
    """A group's tiles are stamped, and then each is added and cleared, so that no voxel counts twice."""
    slabs, layers, profiles, centres = spheres
    starts, jumps, weights, of_rank, mode, _, _ = tiles
    entry_starts, maps, values = entries
    zeros, ones = repeat(0.0, _WIDTH), repeat(1.0, _WIDTH)
    size = sums.shape[1]
    levels, flat = np.zeros(size), sums.reshape(-1)
    stamped = np.empty(size, np.int64)
    for row, group in enumerate(groups):
        count = 0
        for sphere in range(np.uint64(sphere_starts[group]), np.uint64(sphere_starts[group + 1])):
            slab = slabs[layers[sphere]]
            if slab < 0:
                continue
            centre, profile = centres[sphere], np.uint64(profiles[sphere])
            first, last = (
                np.uint64(starts[profile, np.uint64(slab)]),
                np.uint64(starts[profile, np.uint64(slab + 1)]),
            )
            count = count if count + np.int64(last - first) <= size else size
            for tile in range(first, last):
                at = centre + jumps[tile]
                old, new = load(levels, at, _WIDTH), load(weights, np.int64(tile) * _WIDTH, _WIDTH)
                if mode == _MAX:
                    store(levels, at, maximum(old, new))
                else:
                    store(levels, at, add(old, new if mode == _SUM else multiply(new, subtract(ones, old))))
                if count < size:
                    stamped[np.uint64(count)] = at
                    count += 1
        if count == size:  # With so many tiles, it is quicker to go through the whole plane.
            count = size // _WIDTH
            stamped[:count] = np.arange(count) * _WIDTH
        first_entry, last_entry = np.uint64(entry_starts[row]), np.uint64(entry_starts[row + 1])
        if last_entry - first_entry == 1 and powers[maps[first_entry]] == 1 and not len(of_rank):
            start, value = maps[first_entry] * size, values[first_entry]
            for index in range(np.uint64(count)):
                at = stamped[index]
                _add_tile(flat, start + at, load(levels, at, _WIDTH), value)
                store(levels, at, zeros)
            continue
        for index in range(np.uint64(count)):
            at = stamped[index]
            if len(of_rank):
                for voxel in range(np.uint64(at), np.uint64(at + _WIDTH)):
                    levels[voxel] = of_rank[np.uint64(np.int64(levels[voxel]))]
            level = load(levels, at, _WIDTH)
            for entry in range(first_entry, last_entry):
                raised = level if powers[np.uint64(maps[entry])] == 1 else multiply(level, level)
                _add_tile(flat, maps[entry] * size + at, raised, values[entry])
            store(levels, at, zeros)


@kernel
def _scaled_sum(spheres: _Spheres, tiles: Tiles, scales: Floats, sums: Floats) -> None:
    (slabs, layers, profiles, centres), (starts, jumps, weights) = spheres, tiles[:3]
    for sphere, scale in enumerate(scales):
        slab = slabs[layers[sphere]]
        if slab >= 0 and scale != 0:
            for tile in range(
                np.uint64(starts[profiles[sphere], slab]), np.uint64(starts[profiles[sphere], slab + 1])
            ):
                _add_tile(
                    sums, centres[sphere] + jumps[tile], load(weights, np.int64(tile) * _WIDTH, _WIDTH), scale
                )
