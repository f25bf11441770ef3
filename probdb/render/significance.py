"""Which rows of a result count as findings. Pictures, clusters and the methods paragraph all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.arrays.types import Flags
from probdb.render.maps import floats
from probdb.render.roles import Roles

ALPHA = 0.05
_FAMILY_WISE = {"voxel": "p_fwe", "cluster-size": "cluster_p_fwe", "cluster-mass": "cluster_p_fwe"}


@dataclass(frozen=True)
class Criterion:
    """A row passes if its corrected p-value, the `measure` in `column`, is within `alpha`."""

    measure: str
    column: str
    alpha: float

    def passing(self, table: pa.Table) -> Flags:
        """A permutation p-value can equal the level exactly, and then it passes."""
        values = floats(table, self.column)
        return np.asarray(values < self.alpha if self.measure == "q_value" else values <= self.alpha)

    def __str__(self) -> str:
        if self.measure == "q_value":
            return f"q < {self.alpha:g} (FDR)"
        return f"{'cluster ' * (self.measure == 'cluster_p_fwe')}p ≤ {self.alpha:g} (FWE)"


def criterion_of(table: pa.Table, provenance: Mapping[str, Any]) -> Criterion | None:
    """The correction that was asked for, or else the false discovery rate. None without such a column."""
    roles, wanted = Roles(table), _FAMILY_WISE.get(provenance.get("correction", ""))
    for measure in (wanted, "p_fwe", "q_value") if wanted else ("q_value",):
        if column := roles.find(measure):
            return Criterion(measure, column, provenance.get("alpha", ALPHA))
    return None
