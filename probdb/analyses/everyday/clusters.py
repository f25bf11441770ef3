"""The table of a map's clusters."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.analyses.ale.tables import Anatomy, cluster_table
from probdb.arrays.arrow import from_values
from probdb.arrays.groups import group
from probdb.render.maps import floats, points
from probdb.results.result import Result
from probdb.sql.quoting import literal
from probdb.voxels.clusters import find_clusters
from probdb.voxels.geometry.mask import Mask, mask_of

_AT_PEAK = ("z_score", "q_value", "prob", "prob_otherwise", "posterior", "count_both", "count_event")
_LARGEST_ATLAS = "SELECT atlas FROM regions GROUP BY atlas ORDER BY count(*) DESC, atlas LIMIT 1"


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
    columns = cluster_table(clusters, mask, _anatomy(result, mask), {}, at_peak)
    kinds = {"cluster": pa.int64(), "regions": pa.string()}
    kept = [name for name in columns if not name.startswith(("tal_", "centre_"))]
    return pa.Table.from_arrays(
        [from_values(columns[name], kinds.get(name, pa.float64())) for name in kept], kept
    )


def _anatomy(result: Result, mask: Mask) -> Anatomy | None:
    """The seed's atlas, or else the one with the most regions."""
    seeded = result.provenance.get("atlas")
    atlas = literal(seeded) if seeded else f"({_LARGEST_ATLAS})"
    voxels = result.space.sql(
        f"SELECT atlas, region, x, y, z FROM region_voxels WHERE strongest AND atlas = {atlas}"
    )
    if not len(voxels):
        return None
    names, regions = group([voxels["region"]], len(voxels))
    numbers = np.zeros(mask.size, np.int64)
    numbers[mask.numbers_at(points(voxels).T)] = regions + 1
    return Anatomy(voxels["atlas"][0].as_py(), ["", *names.values[0].to_pylist()], numbers)
