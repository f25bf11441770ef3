"""The names of stereotaxic spaces, and how each is converted to MNI."""

import re
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from probdb.data_loaders.sheets.numerals import plain
from probdb.errors import Error
from probdb.voxels.geometry.talairach import brett_to_mni, talairach_to_mni

# BRETT is Talairach space as Brett's mni2tal reaches it from MNI space.
Space = Literal["MNI", "TAL", "BRETT", "UNKNOWN"]
SPACES: tuple[Space, ...] = ("MNI", "TAL", "BRETT", "UNKNOWN")

_BRETT = re.compile(r"(tal[a-z]*[\W_]*)?(brett|mni2tal)\W*")
_MNI = re.compile(r"(?<![a-z])(mni|icbm|montreal)")
_TALAIRACH = re.compile(r"(?<![a-z])(tal|tlrc|t ?& ?t\b|t88\b)")


TO_MNI: dict[Space, Callable[[ArrayLike], NDArray[np.float64]]] = {
    "TAL": talairach_to_mni,
    "BRETT": brett_to_mni,
}


def space_named(text: str) -> Space | None:
    """The space that a text such as "MNI152" or "Talairach & Tournoux" names; None for neither or both."""
    if _BRETT.fullmatch(plain(text).casefold()):
        return "BRETT"
    mni, talairach = (pattern.search(plain(text).casefold()) for pattern in (_MNI, _TALAIRACH))
    if bool(mni) == bool(talairach):
        return None
    return "MNI" if mni else "TAL"


def chosen_space(option: str) -> Space:
    if (space := space_named(option)) is None:
        raise Error(f"{option!r} is not a known space", hint="Use MNI or TAL.")
    return space
