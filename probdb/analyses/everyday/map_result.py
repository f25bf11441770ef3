"""A map with its table of clusters."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from probdb.results.result import Result

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.render.drawing.figure import Picture

_LABELS = {
    "prob": "P(activity | these studies)",
    "prob_otherwise": "P(activity | the other studies)",
    "prob_reverse": "P(one of these studies | activity)",
    "posterior": "P(one of these studies | activity), at a prior of {prior:g}",
    "association": "z score, where q < {alpha:g} (FDR)",
}


class MapResult(Result):
    """A row for each voxel that any study reports. An image or a picture shows `association`."""

    usual_value = "association"

    @cached_property
    def clusters(self) -> Result:
        """The clusters of `association`, largest first, with the values at each one's peak."""
        from probdb.analyses.everyday.clusters import clusters_of

        return Result(clusters_of(self), self.space, self.provenance, ordered=True)

    def annexes(self) -> dict[str, pa.Table]:
        return {"clusters": self.clusters.to_arrow()}

    def plot(self, kind: str | None = None, value: str | None = None, **options: Any) -> Picture:
        """Whole maps are drawn: `association` is the one that is cut at a q value."""
        label = _LABELS.get(value or "association", "").format_map(self.provenance["parameters"])
        on_a_brain = kind in (None, "slices", "glass", "surface") and not {"x", "y", "top"} & set(options)
        usual: dict[str, Any] = {"label": label or None, "threshold": 0} if on_a_brain else {}
        if on_a_brain and value == "posterior":
            usual["centre"] = self.provenance["parameters"]["prior"]
        return super().plot(kind, value, **{**usual, **options})
