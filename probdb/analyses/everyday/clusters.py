"""The table of a map's clusters."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.analyses.ale.tables import cluster_table
from probdb.arrays.arrow import from_values
from probdb.render.anatomy import anatomy_of
from probdb.render.maps import floats, points
from probdb.results.result import Result
from probdb.voxels.clusters import find_clusters
from probdb.voxels.geometry.mask import mask_of

_AT_PEAK = ("z_score", "q_value", "prob", "prob_otherwise", "posterior", "count_both", "count_event")


def clusters_of(result: Result) -> pa.Table:
    """Positive and negative voxels form separate clusters."""
    table, mask = result.to_arrow(), mask_of(result.space.grid())
    places = mask.numbers_at(points(table).T)

    def as_map(name: str) -> NDArray[np.float64]:
        values = np.zeros(mask.size)
        values[places] = floats(table, name)
        return values

    association = as_map("association")
    clusters = [
        cluster
        for heights in (association, -association)
        for cluster in find_clusters(mask, heights > 0, heights)
    ]
    at_peak = {name: as_map(name) for name in _AT_PEAK}
    columns = cluster_table(
        clusters, mask, anatomy_of(result.space, otherwise=result.provenance.get("atlas")), {}, at_peak
    )
    kinds = {"cluster": pa.int64(), **dict.fromkeys(["regions", "region", "brodmann"], pa.string())}
    kept = [name for name in columns if not name.startswith(("tal_", "centre_"))]
    return pa.Table.from_arrays(
        [from_values(columns[name], kinds.get(name, pa.float64())) for name in kept], kept
    )
