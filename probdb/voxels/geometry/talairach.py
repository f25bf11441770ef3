"""Conversion between Talairach and MNI coordinates."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Lancaster et al. 2007, Human Brain Mapping 28:1194, for software other than SPM and FSL.
_MNI_TO_TALAIRACH = np.array(
    [
        [0.9357, 0.0029, -0.0072, -1.0423],
        [-0.0065, 0.9396, -0.0726, -1.3940],
        [0.0103, 0.0752, 0.8967, 3.6475],
        [0.0, 0.0, 0.0, 1.0],
    ]
)
# Brett et al. 2002, Nature Reviews Neuroscience 3:243: a zoom that is smaller below z = 0, and then a pitch.
_BRETT_ZOOM_ABOVE, _BRETT_ZOOM_BELOW = (0.99, 0.97, 0.92), (0.99, 0.97, 0.84)
_BRETT_PITCH_RADIANS = 0.05


def mni_to_talairach(points: ArrayLike) -> NDArray[np.float64]:
    return _transform(_MNI_TO_TALAIRACH, points)


def talairach_to_mni(points: ArrayLike) -> NDArray[np.float64]:
    return _transform(np.linalg.inv(_MNI_TO_TALAIRACH), points)


def brett_to_mni(points: ArrayLike) -> NDArray[np.float64]:
    cos, sin = np.cos(_BRETT_PITCH_RADIANS), np.sin(_BRETT_PITCH_RADIANS)
    level = np.asarray(points, np.float64) @ np.array([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])
    unzoomed: NDArray[np.float64] = level / np.where(level[..., 2:] < 0, _BRETT_ZOOM_BELOW, _BRETT_ZOOM_ABOVE)
    return unzoomed


def talairach_affine_to_mni(affine: NDArray[np.float64]) -> NDArray[np.float64]:
    """The affine that puts the voxels of an image in Talairach space at their places in MNI space."""
    moved: NDArray[np.float64] = np.linalg.inv(_MNI_TO_TALAIRACH) @ affine
    return moved


def _transform(affine: NDArray[np.floating], points: ArrayLike) -> NDArray[np.float64]:
    moved: NDArray[np.float64] = np.asarray(points, np.float64) @ affine[:3, :3].T + affine[:3, 3]
    return moved
