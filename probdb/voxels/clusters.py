"""Clusters of face-connected voxels, and their peaks.

Observed and permuted maps go through the same labelling, `label`.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.geometry.mask import Mask
from probdb.voxels.jit import kernel

PEAK_DISTANCE_MM = 8.0


@dataclass(frozen=True, eq=False)
class Cluster:
    """`voxels` and `peaks` are places in a map. The highest peak comes first."""

    voxels: Ints
    peaks: Ints


def find_clusters(
    mask: Mask, selected: NDArray[np.bool_], heights: Floats, known: Ints | None = None
) -> list[Cluster]:
    """The clusters of the `selected` voxels, largest first, each with the local maxima of `heights`.

    With a map of `known` clusters, the voxels of one number belong together, whether or not they touch.
    """
    voxels = np.flatnonzero(selected)
    if not len(voxels):
        return []
    if known is None:
        labels = label(mask.box.positions[voxels], mask.box.strides)
    else:
        labels = np.unique(known[voxels], return_inverse=True)[1]
    members = np.split(voxels[np.argsort(labels, kind="stable")], np.cumsum(np.bincount(labels))[:-1])
    is_summit = _summits(mask, voxels, labels, heights)
    clusters = [Cluster(own, _apart(own[is_summit[own]], heights, mask)) for own in members]
    return sorted(clusters, key=lambda cluster: (-len(cluster.voxels), -heights[cluster.peaks[0]]))


def numbered(clusters: list[Cluster], mask: Mask) -> NDArray[np.int32]:
    """A map of the clusters' numbers, from 1."""
    numbers = np.zeros(mask.size, np.int32)
    for number, cluster in enumerate(clusters, 1):
        numbers[cluster.voxels] = number
    return numbers


def _summits(mask: Mask, voxels: Ints, labels: Ints, heights: Floats) -> NDArray[np.bool_]:
    """Where no voxel of the same cluster among the 26 around is higher."""
    positions = mask.box.positions[voxels]
    group, height = np.full(len(mask.box.inside), -1, np.int32), mask.box.volume(heights)
    group[positions] = labels
    is_summit = np.zeros(mask.size, bool)
    for offset in np.array(list(product((-1, 0, 1), repeat=3))) @ mask.box.strides:
        beside = positions + offset
        stays = (group[beside] != group[positions]) | (height[beside] <= height[positions])
        positions, voxels = positions[stays], voxels[stays]
    is_summit[voxels] = True
    return is_summit


def _apart(summits: Ints, heights: Floats, mask: Mask) -> Ints:
    """The summits from the highest down, without those near one that is kept."""
    remaining, kept = summits[np.argsort(-heights[summits], kind="stable")], []
    while len(remaining):
        kept.append(remaining[0])
        places = np.transpose([axis[remaining] for axis in mask.coordinates])
        remaining = remaining[np.linalg.norm(places - places[0], axis=1) >= PEAK_DISTANCE_MM]
    return np.array(kept)


@kernel
def label(positions: Ints, strides: Ints) -> Ints:
    """A cluster number, from 0, for each of the ascending positions in a box's flat volume."""
    parent = np.arange(len(positions))
    for stride in strides:
        behind = 0
        for index in range(len(positions)):
            while positions[behind] < positions[index] - stride:
                behind += 1
            if positions[behind] == positions[index] - stride:
                one, other = _root(parent, behind), _root(parent, index)
                parent[max(one, other)] = min(one, other)
    labels, count = np.empty_like(parent), 0
    for index in range(len(parent)):
        if parent[index] == index:
            labels[index] = count
            count += 1
        else:
            labels[index] = labels[parent[index]]
    return labels


@kernel
def _root(parent: Ints, index: int) -> int:
    while parent[index] != index:
        parent[index] = parent[parent[index]]
        index = parent[index]
    return index


@kernel
def largest(positions: Ints, weights: Floats, strides: Ints) -> tuple[float, float]:
    """The largest size and the largest summed weight of any cluster of the positions."""
    sizes, masses = np.zeros(len(positions)), np.zeros(len(positions))
    size = mass = 0.0
    for index, own in enumerate(label(positions, strides)):
        sizes[own] += 1
        masses[own] += weights[index]
        size, mass = max(size, sizes[own]), max(mass, masses[own])
    return size, mass
