"""Whether a plan lists the voxels near each peak in SQL, which on a whole corpus takes a minute or more."""

from probdb.plan.nodes import NearestJoin, Plan, RegionOverlap, Scan, Select, Table, Total, tables_in
from probdb.planner.optimize.distance import MASK, has_distance
from probdb.planner.spatial.spreads import CORPUS_PEAKS

_VOXELS = frozenset([MASK, "region_voxels"])
_PEAKS = frozenset([CORPUS_PEAKS, "peaks"])


def makes_pairs(plan: Plan) -> bool:
    selects = tables_in(plan.result, *(check.faults for check in plan.checks))
    return any(_joins_voxels_with_peaks(table) for table in selects if isinstance(table, Select))


def _joins_voxels_with_peaks(select: Select) -> bool:
    if not any(map(has_distance, select.where)):
        return False
    read = {table.name for table in tables_in(select, into=_is_sql) if isinstance(table, Scan)}
    return bool(read & _VOXELS and read & _PEAKS)


def _is_sql(table: Table) -> bool:
    return not isinstance(table, NearestJoin | RegionOverlap | Total)
