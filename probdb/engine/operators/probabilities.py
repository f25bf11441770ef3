"""The checks that weighted spheres give each voxel one probability, for every group, needed or not."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Ints
from probdb.errors import Error
from probdb.logic.span import Span
from probdb.plan.nodes import Spheres
from probdb.voxels.geometry.mask import Plane
from probdb.voxels.weighted.spheres import WeightedSpheres
from probdb.voxels.weighted.stamps import stamp, stamp_rows

T = TypeVar("T")

_SUM_ROUNDING = 1e-12


def check_probabilities(spheres: WeightedSpheres, rule: Span | None, deadline: float) -> None:
    is_proper = all(0 <= weight <= 1 for weight in spheres.span)
    if spheres.combine == "prob_or" and not is_proper:
        improper = ~((spheres.weights >= 0) & (spheres.weights <= 1))
        # Each weight must be a probability, not just their combination. Only an improper one can be largest.
        marked = WeightedSpheres(spheres.lattice, "max", np.where(improper, spheres.weights, -np.inf))
        marked.weights[spheres.weights == -np.inf] = np.finfo(float).min
        found = _improper_value(marked, deadline, blank=-np.inf)
    elif rule and (not is_proper or (spheres.combine == "sum" and spheres.of_count is None)):
        found = _improper_value(spheres, deadline, blank=0)
    else:
        return
    if found is not None:
        message = f"a probability must be between 0 and 1, but this rule gives {found:.15g}"
        raise rule.error(message) if rule else Error(message)


def check_one_value(spheres: WeightedSpheres, node: Spheres, deadline: float) -> None:
    """A rule without an aggregate must not give a voxel and a group two probabilities."""
    name, rule = node.one_value_of, node.probability_of
    if not (name and rule):
        return
    least = replace(spheres, order=-spheres.weights)

    def search(plane: Plane, groups: Ints) -> str | None:
        (starts, places, lows, _), (_, _, highs, _) = (
            stamp(each, groups, True, plane) for each in (least, spheres)
        )
        for index in np.flatnonzero(lows[: starts[-1]] < highs[: starts[-1]])[:1]:
            group = spheres.lattice.centres.groups.columns(
                groups[np.searchsorted(starts, [index], "right") - 1]
            )
            voxel = (
                float(axis[plane.first + int(places[index])]) for axis in spheres.lattice.mask.coordinates
            )
            shown = ", ".join(map(repr, [*voxel, *(column[0].as_py() for column in group)]))
            return f"{name}({shown}) gets both {lows[index]} and {highs[index]}"
        return None

    if found := _first_found(search, spheres, deadline):
        hint = f"Combine them with an aggregate, as in {name}(...) :: max(p) :- ..."
        raise rule.error(f"a tuple has two probabilities: {found}", hint)


def _improper_value(spheres: WeightedSpheres, deadline: float, blank: float) -> float | None:
    highest = 1 + _SUM_ROUNDING * (spheres.combine == "sum")

    def search(plane: Plane, groups: Ints) -> float | None:
        stamped = stamp(spheres, groups, True, plane)
        values = stamped.values[: stamped.starts[-1]]
        improper = values[~((values >= 0) & (values <= highest) | (values == blank))]
        return float(improper[0]) if len(improper) else None

    return _first_found(search, spheres, deadline)


def _first_found(
    search: Callable[[Plane, Ints], T | None], spheres: WeightedSpheres, deadline: float
) -> T | None:
    count = spheres.lattice.centres.groups.count
    tasks = (
        (plane, np.array(groups))
        for plane in spheres.lattice.mask.planes
        for groups in chunks(count, stamp_rows(plane))
    )
    results = in_threads(lambda task: search(*task), tasks, deadline)
    return next((found for found in results if found is not None), None)
