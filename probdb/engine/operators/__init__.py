"""Sums over the voxels near each study's peaks, without ever listing the voxel-by-study pairs.

The kernels need numba, which takes a while to import, so each entry point imports its own module.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.engine.runner import Runner
    from probdb.plan.nodes import RegionOverlap, VoxelMap


def run_totals(nodes: "Sequence[VoxelMap]", runner: "Runner") -> "list[pa.Table]":
    """Each node's rows, sorted by its keys, x, y and z. Nodes with the same spheres share their passes."""
    from probdb.engine.operators.totals import totals

    return totals(nodes, runner)


def run_overlap(node: "RegionOverlap", runner: "Runner") -> "pa.Table":
    from probdb.engine.operators.overlap import overlap

    return overlap(node, runner)
