"""Rows of a voxel matrix in one plane, in the form that kernels go through."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats, Ints
from probdb.voxels.jit import kernel


class Pieces(NamedTuple):
    """Row r has `edges[starts[g]:starts[g + 1]]`, where g is `groups[r]`.

    Without `weights`, each two edges are the start and the stop of a run of 1s. With them, each edge is the
    place of one voxel.
    """

    groups: Ints
    starts: Ints
    edges: NDArray[Any]
    weights: Floats

    def add_products(self, images: Floats, sums: Floats) -> None:
        """Add to `sums[row, image]` the rows' products with `images[place, image]`."""
        running = np.zeros((len(images) + 1, images.shape[1]))
        np.cumsum(images, axis=0, dtype=float, out=running[1:])
        _add_products(self, running, sums)

    def add_to(self, columns: Ints, out: NDArray[Any]) -> None:
        """Add the rows to `out`, where a place has the columns `columns[place]:columns[place + 1]`."""
        _add_to(self, columns, out)


@kernel
def _add_products(pieces: Pieces, running: Floats, sums: Floats) -> None:
    groups, starts, edges, weights = pieces
    for row, group in enumerate(groups):
        for edge in range(starts[group], starts[group + 1], 1 if len(weights) else 2):
            start = np.uint64(edges[edge])
            stop = start + np.uint64(1) if len(weights) else np.uint64(edges[edge + 1])
            weight = weights[edge] if len(weights) else 1.0
            for image in range(np.uint64(sums.shape[1])):
                sums[row, image] += weight * (running[stop, image] - running[start, image])


@kernel
def _add_to(pieces: Pieces, columns: Ints, out: NDArray[Any]) -> None:
    groups, starts, edges, weights = pieces
    for row, group in enumerate(groups):
        for edge in range(starts[group], starts[group + 1], 1 if len(weights) else 2):
            stop = edges[edge] + 1 if len(weights) else edges[edge + 1]
            for column in range(columns[edges[edge]], columns[stop]):
                out[row, column] += weights[edge] if len(weights) else 1
