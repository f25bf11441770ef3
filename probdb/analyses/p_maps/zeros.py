"""A p of exactly 0 is either too small for its number format, or padding that was never tested."""

import numpy as np
from numpy.typing import NDArray

from probdb.errors import Error, warn

_ORDERS_OF_MAGNITUDE = 6


def resolve_zeros(log10_p: NDArray[np.float64], file: str) -> NDArray[np.float64]:
    """`log10_p` with each −inf replaced: by the map's smallest value where p underflowed, else by NaN."""
    zero, tested = np.isneginf(log10_p), np.isfinite(log10_p)
    if not tested.any():
        raise Error("no voxel has a p-value above 0", file=file)
    if not zero.any():
        return log10_p
    smallest, largest = log10_p[tested].min(), log10_p[tested].max()
    # Around a peak that underflowed, p is near the map's smallest. Around a thresholded map's holes it
    # is near the largest, however small that is.
    small = max((smallest + largest) / 2, largest - _ORDERS_OF_MAGNITUDE)
    volumes = np.moveaxis(log10_p.reshape(*log10_p.shape[:3], -1), -1, 0)
    underflow = np.stack([_underflow(volume, small) for volume in volumes], axis=-1).reshape(log10_p.shape)
    if underflow.any():
        warn(
            f"{file}: p is 0 in {underflow.sum():,} voxels that lie among very small p-values. They get the"
            f" map's smallest p (log10 p = {smallest:.4g}), which understates their evidence."
        )
    if padding := (zero & ~underflow).sum():
        warn(
            f"{file}: p is 0 in {padding:,} voxels that look like padding. They count as outside (NaN)."
            " If a peak at the brain's edge is among them, set it apart with --mask."
        )
    return np.where(underflow, smallest, np.where(zero, np.nan, log10_p))


def _underflow(log10_p: NDArray[np.float64], small: float) -> NDArray[np.bool_]:
    """The patches of zeros that don't reach the image's border, and whose rim is `small` on average."""
    from scipy import ndimage

    patches, count = ndimage.label(np.isneginf(log10_p))
    rim_excess = np.zeros(count + 1)
    reaches_border = np.zeros(count + 1, bool)
    for axis in range(3):
        labels, values = np.moveaxis(patches, axis, 0), np.moveaxis(log10_p, axis, 0)
        reaches_border[labels[[0, -1]]] = True
        for own, neighbours in (labels[1:], values[:-1]), (labels[:-1], values[1:]):
            rim = (own > 0) & np.isfinite(neighbours)
            rim_excess += np.bincount(own[rim], neighbours[rim] - small, count + 1)
    return np.asarray(((rim_excess < 0) & ~reaches_border)[patches])
