"""The parts of a test that are the same for every question."""

from probdb.logic.node import per_node
from probdb.logic.terms import Call, Term, const
from probdb.plan.nodes import (
    Column,
    CorpusCounts,
    GroupSum,
    Kept,
    Scan,
    Select,
    Source,
    Table,
    VoxelSum,
    tables_in,
    with_inputs,
)
from probdb.plan.properties import columns_of, is_selection
from probdb.plan.scalars import ONE
from probdb.planner.context import Context, Declined
from probdb.planner.lower.subjects import Margin


def corpus_counts(context: Context, node: Margin) -> Table | Declined | None:
    """The studies' strata, and how many studies of each report each voxel, are kept between queries.

    Before: VoxelSum(terms=all studies by their PeakCountBand, neighbourhoods=[VoxelReported])
    After:  CorpusCounts(the same)
    """
    table = node.table
    # The strata and their sizes are small tables, which the connection keeps in DuckDB.
    if _lists_all_studies(table.terms if isinstance(table, GroupSum) and table.keys else table):
        return Kept((Source(table),), columns_of(table))
    # The counts are maps, which the array executor keeps.
    total = table.sources[0].table if isinstance(table, Select) and is_selection(table) else None
    if not (type(total) is VoxelSum and _lists_all_studies(total.terms)):
        return None
    if any(each.spheres.corpus_radius is None or each.spheres.weight for each in total.neighbourhoods):
        return Declined("the spheres are not those round all peaks of the corpus")
    counts = CorpusCounts(*(getattr(total, name) for name in total.field_names))
    changed: Table = with_inputs(table, lambda _: counts)
    return changed


@per_node
def _lists_all_studies(table: Table) -> bool:
    """Whether it joins only the studies and their bands, with nothing from the question."""
    match table:
        case Scan(name):
            return name == "studies"
        case Kept():
            return {each.name for each in tables_in(table) if isinstance(each, Scan)} <= {"studies", "peaks"}
        case Select(sources, outputs, where):
            terms = (*outputs, *where, *(on for source in sources for on in source.on))
            return all(map(_is_plain, terms)) and all(_lists_all_studies(each.table) for each in sources)
    return False


def _is_plain(term: Term) -> bool:
    """A column, a join, the band 0 of a study without peaks, or the 1 that counts a study."""
    if isinstance(term, Call) and term.function in ("==", "coalesce"):
        return all(isinstance(arg, Column) or arg is const(0) for arg in term.args)
    return isinstance(term, Column) or term is ONE
