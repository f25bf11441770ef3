"""One `VoxelSum` under many 0/1 weightings of its terms, as subsamples need it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.types import Floats
from probdb.engine.operators.geometry import Geometry
from probdb.engine.operators.terms import Terms, read_terms
from probdb.engine.runner import Runner
from probdb.plan.nodes import VoxelSum
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.matrix import VoxelMatrix
from probdb.voxels.spheres.fixed_point import Coefficients


@dataclass(frozen=True, eq=False)
class DrawnTotal:
    terms: Terms
    product: VoxelMatrix

    def sums(self, drawn: NDArray[np.bool_], key: int = 0, part: Sequence[Plane] | None = None) -> Floats:
        """A key's sums, as [value, draw, voxel]. `drawn[draw, i]` says if row i of `terms.table` counts.

        The voxels are those of `grid.coordinates()`, or of a slice of `product.mask.planes`.
        """
        chosen = self.terms.of_key(key)
        whole = self.terms.vectors(chosen)
        kept = [np.flatnonzero(draw) for draw in drawn[:, chosen]]
        vectors = [
            Coefficients(rows[terms], values[terms], power) for rows, values, power in whole for terms in kept
        ]
        maps = self.product.maps(vectors, part)
        return maps.reshape(len(whole), len(drawn), maps.shape[1])


def drawn_total(node: VoxelSum, runner: Runner) -> DrawnTotal:
    product, (terms,) = read_terms([node], Geometry(runner))
    return DrawnTotal(terms, product)
