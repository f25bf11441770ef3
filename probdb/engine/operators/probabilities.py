"""The checks that weighted balls give each voxel one probability, for every owner, needed or not."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from probdb.arrays.threads import chunks, in_threads
from probdb.arrays.types import Ints
from probdb.engine.operators.weights import WeightedBalls
from probdb.errors import Error
from probdb.logic.span import Span
from probdb.plan.nodes import Spheres
from probdb.voxels.geometry.planes import Plane, Planes
from probdb.voxels.weighted.stamps import stamp, stamp_rows

T = TypeVar("T")

_SUM_ROUNDING = 1e-12


def check_probabilities(balls: WeightedBalls, rule: Span | None, planes: Planes, deadline: float) -> None:
    is_proper = all(0 <= weight <= 1 for weight in balls.span)
    if balls.combine == "prob_or" and not is_proper:
        improper = ~((balls.weights >= 0) & (balls.weights <= 1))
        # Each weight must be a probability, not just their combination. Only an improper one can be largest.
        marked = WeightedBalls(balls.lattice, "max", np.where(improper, balls.weights, -np.inf))
        marked.weights[balls.weights == -np.inf] = np.finfo(float).min
        found = _improper_value(marked, planes, deadline, blank=-np.inf)
    elif rule and (not is_proper or (balls.combine == "sum" and balls.of_count is None)):
        found = _improper_value(balls, planes, deadline, blank=0)
    else:
        return
    if found is not None:
        message = f"a probability must be between 0 and 1, but this rule gives {found:.15g}"
        raise rule.error(message) if rule else Error(message)


def check_one_value(balls: WeightedBalls, node: Spheres, planes: Planes, deadline: float) -> None:
    """A rule without an aggregate must not give a voxel and an owner two probabilities."""
    name, rule = node.one_value_of, node.probability_of
    if not (name and rule):
        return
    least = replace(balls, order=-balls.weights)

    def search(plane: Plane, owners: Ints) -> str | None:
        (starts, places, lows, _), (_, _, highs, _) = (
            stamp(each, owners, True, planes, plane) for each in (least, balls)
        )
        for index in np.flatnonzero(lows[: starts[-1]] < highs[: starts[-1]])[:1]:
            owner = balls.lattice.centres.owners.columns(
                owners[np.searchsorted(starts, [index], "right") - 1]
            )
            voxel = (float(axis[plane.first + int(places[index])]) for axis in planes.coordinates)
            shown = ", ".join(map(repr, [*voxel, *(column[0].as_py() for column in owner)]))
            return f"{name}({shown}) gets both {lows[index]} and {highs[index]}"
        return None

    if found := _first_found(search, balls, planes, deadline):
        hint = f"Combine them with an aggregate, as in {name}(...) :: max(p) :- ..."
        raise rule.error(f"a tuple has two probabilities: {found}", hint)


def _improper_value(balls: WeightedBalls, planes: Planes, deadline: float, blank: float) -> float | None:
    highest = 1 + _SUM_ROUNDING * (balls.combine == "sum")

    def search(plane: Plane, owners: Ints) -> float | None:
        stamped = stamp(balls, owners, True, planes, plane)
        values = stamped.values[: stamped.starts[-1]]
        improper = values[~((values >= 0) & (values <= highest) | (values == blank))]
        return float(improper[0]) if len(improper) else None

    return _first_found(search, balls, planes, deadline)


def _first_found(
    search: Callable[[Plane, Ints], T | None], balls: WeightedBalls, planes: Planes, deadline: float
) -> T | None:
    count = balls.lattice.centres.owners.count
    tasks = ((plane, np.array(owners)) for plane in planes for owners in chunks(count, stamp_rows(plane)))
    results = in_threads(lambda task: search(*task), tasks, deadline)
    return next((found for found in results if found is not None), None)
