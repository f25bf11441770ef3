"""The made-up brain of the synthetic corpus: its places, and the topics that are planted at them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from probdb.voxels.geometry.grid import Grid

if TYPE_CHECKING:
    from nibabel import Nifti1Image

REGION_RADIUS = 14.0


@dataclass(frozen=True)
class Place:
    network: str
    centre: tuple[float, float, float]


@dataclass(frozen=True)
class Theme:
    """A topic whose studies use `terms` and report peaks at `places`."""

    terms: tuple[str, ...]
    places: tuple[str, ...]


def _both_sides(name: str, network: str, x: float, y: float, z: float) -> dict[str, Place]:
    return {f"left_{name}": Place(network, (-x, y, z)), f"right_{name}": Place(network, (x, y, z))}


PLACES = {
    **_both_sides("occipital", "visual", 16, -88, 2),
    **_both_sides("fusiform", "visual", 42, -56, -16),
    **_both_sides("motor", "sensorimotor", 38, -22, 56),
    **_both_sides("auditory", "sensorimotor", 54, -20, 8),
    **_both_sides("parietal", "attention", 26, -62, 50),
    **_both_sides("eye_field", "attention", 26, -4, 52),
    **_both_sides("inferior_frontal", "language", 48, 24, 14),
    **_both_sides("temporal", "language", 54, -44, 2),
    **_both_sides("amygdala", "limbic", 22, -2, -18),
    **_both_sides("hippocampus", "limbic", 28, -28, -12),
    **_both_sides("striatum", "limbic", 12, 12, -4),
    **_both_sides("insula", "salience", 36, 16, 0),
    "anterior_cingulate": Place("salience", (0, 20, 38)),
    "medial_prefrontal": Place("default", (0, 52, 6)),
    "posterior_cingulate": Place("default", (0, -54, 28)),
}


def _theme(terms: str, places: str) -> Theme:
    """A place that starts with * stands for both sides."""
    sided = [place.replace("*", f"{side}_") for place in places.split() for side in ("left", "right")]
    return Theme(tuple(terms.split()), tuple(dict.fromkeys(sided)))


THEMES = {
    "reading": _theme("reading words letters orthographic", "left_fusiform"),
    "faces": _theme("faces identity gaze expression", "right_fusiform"),
    "vision": _theme("visual motion colour contrast", "*occipital"),
    "movement": _theme("motor finger tapping grasping", "*motor"),
    "hearing": _theme("auditory sounds pitch music", "*auditory"),
    "attention": _theme("attention orienting saccades search", "*parietal *eye_field"),
    "language": _theme("language semantic sentences speech", "left_inferior_frontal left_temporal"),
    "emotion": _theme("emotion fear threat arousal", "*amygdala"),
    "memory": _theme("memory encoding retrieval recall", "*hippocampus"),
    "reward": _theme("reward value money incentive", "*striatum"),
    "pain": _theme("pain heat noxious touch", "*insula anterior_cingulate"),
    "rest": _theme("rest self default wandering", "medial_prefrontal posterior_cingulate"),
}


def place_centres() -> NDArray[np.float64]:
    return np.array([place.centre for place in PLACES.values()], float)


def synthetic_atlas(grid: Grid) -> "Nifti1Image":
    """A ball around each place, split halfway where two meet. Labels count `PLACES` from 1."""
    voxels = grid.coordinates()
    numbers = np.zeros(len(voxels), np.uint8)
    nearest = np.full(len(voxels), REGION_RADIUS**2)
    for number, centre in enumerate(place_centres(), 1):
        slab = slice(*np.searchsorted(voxels[:, 0], centre[0] + np.array([-REGION_RADIUS, REGION_RADIUS])))
        squared = np.square(voxels[slab] - centre).sum(axis=1)
        numbers[slab][squared < nearest[slab]] = number
        nearest[slab] = np.minimum(nearest[slab], squared)
    return grid.image(numbers)
