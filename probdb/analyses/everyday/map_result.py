"""The answer of `map` and `coactivation`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from probdb.arrays.arrow import from_numpy
from probdb.render.maps import floats
from probdb.render.significance import criterion_of
from probdb.results.result import Result

if TYPE_CHECKING:
    from probdb.arrays.types import Floats
    from probdb.render.drawing.figure import Picture

_LABELS = {
    "prob": "P(activity | these studies)",
    "prob_otherwise": "P(activity | the other studies)",
    "prob_reverse": "P(one of these studies | activity)",
    "posterior": "P(one of these studies | activity), at a prior of {prior:g}",
    "association": "z score, where {criterion}",
    "uniformity": "z score against uniform activity",
}
_LABELS_OF_A_COMPARISON = {
    "prob": "P(activity | the first set)",
    "prob_otherwise": "P(activity | the second set)",
    "association": "z score, where {criterion}: red for the first set, blue for the second",
}


class MapResult(Result):
    """A row for each voxel that any study reports. An image or a picture shows `association`."""

    usual_value = "association"

    def without_clusters_below(self, mm3: float) -> Self:
        """`association` becomes 0 in the clusters of a smaller volume."""
        result = super().without_clusters_below(mm3)
        kept = np.where(result._clusters.members(), self._findings(), 0.0)
        place = self.columns.index("association")
        result._table = self._table.set_column(place, self._table.field(place), from_numpy(kept))
        return result

    def plot(self, kind: str | None = None, value: str | None = None, **options: Any) -> Picture:
        """Whole maps are drawn: `association` is the one that is cut by the correction."""
        shown, parameters = value or "association", self.provenance["parameters"]
        criterion = criterion_of(self._table, self.provenance)
        labels = _LABELS | (_LABELS_OF_A_COMPARISON if self.is_comparison else {})
        label = labels.get(shown, "").format_map({**parameters, "criterion": criterion})
        usual: dict[str, Any] = {}
        if kind in (None, "slices", "glass", "surface") and not {"x", "y", "top"} & set(options):
            usual = {"label": label or None, "threshold": 0}
            if shown == "association" and self.is_comparison:
                usual["centre"] = 0
            if shown == "posterior":
                usual["centre"] = parameters["prior"]
            if "centre" not in options:  # a seed's own values would leave its network too pale to see
                usual["max"] = self.provenance.get("largest_beyond_seed", {}).get(shown) or None
        return super().plot(kind, value, **{**usual, **options})

    def _findings(self) -> Floats:
        return floats(self._table, "association")
