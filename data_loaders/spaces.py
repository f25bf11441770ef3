"""The names of stereotaxic spaces, and conversion between Talairach and MNI."""

import re
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probdb.data_loaders.sheets.numerals import plain
from probdb.errors import Error

Space = Literal["MNI", "TAL", "UNKNOWN"]
SPACES: tuple[Space, ...] = ("MNI", "TAL", "UNKNOWN")

# Lancaster et al. 2007, Human Brain Mapping 28:1194, for software other than SPM and FSL.
_MNI_TO_TALAIRACH = np.array(
    [
        [0.9357, 0.0029, -0.0072, -1.0423],
        [-0.0065, 0.9396, -0.0726, -1.3940],
        [0.0103, 0.0752, 0.8967, 3.6475],
        [0.0, 0.0, 0.0, 1.0],
    ]
)
_MNI = re.compile(r"(?<![a-z])(mni|icbm|montreal)")
_TALAIRACH = re.compile(r"(?<![a-z])(tal|tlrc|t ?& ?t\b|t88\b)")


def mni_to_talairach(points: ArrayLike) -> NDArray[np.float64]:
    return _transform(_MNI_TO_TALAIRACH, points)


def talairach_to_mni(points: ArrayLike) -> NDArray[np.float64]:
    return _transform(np.linalg.inv(_MNI_TO_TALAIRACH), points)


def space_named(text: str) -> Space | None:
    """The space that a text such as "MNI152" or "Talairach & Tournoux" names; None for neither or both."""
    mni, talairach = (pattern.search(plain(text).casefold()) for pattern in (_MNI, _TALAIRACH))
    if bool(mni) == bool(talairach):
        return None
    return "MNI" if mni else "TAL"


def chosen_space(option: str) -> Space:
    if (space := space_named(option)) is None:
        raise Error(f"{option!r} is not a known space", hint="Use MNI or TAL.")
    return space


def _transform(affine: NDArray[np.floating], points: ArrayLike) -> NDArray[np.float64]:
    moved: NDArray[np.float64] = np.asarray(points, np.float64) @ affine[:3, :3].T + affine[:3, 3]
    return moved
