"""Guesses which steps of a plan are slow, for an explanation, a warning or a refusal to name."""

import math
from collections.abc import Mapping

from probdb.logic.graphs import sharing
from probdb.logic.span import Span
from probdb.logic.terms import Call
from probdb.plan.distances import CORPUS_PEAKS, MASK, has_distance
from probdb.plan.nodes import (
    Column,
    Fixpoint,
    Lineage,
    NearestJoin,
    Plan,
    RegionOverlap,
    Scan,
    Select,
    Table,
    Total,
    VoxelMap,
    tables_in,
)
from probdb.plan.properties import Properties, columns_in, columns_of
from probdb.plan.sizes import Sizes

_RECURSION = 1e300  # more than any other step, except for pairing a recursion's tuples with each other
_MANY_PAIRS = 1e9  # DuckDB compares so many in a few seconds
_MANY_TERMS = 100_000
_VOXELS, _PEAKS = {MASK, "region_voxels"}, {CORPUS_PEAKS, "peaks"}
_PAIRS = "pairs every row of one relation with every row of another"
_MANY_TO_MANY = "joins each row with thousands of others that have the same value"


def why_slow(table: Table, sizes: Sizes) -> str | None:
    if isinstance(table, Lineage):
        return "has no safe plan, so its time can grow exponentially with the number of coins"
    if (
        isinstance(table, Select)
        and _joins_voxels_with_peaks(table)
        and _voxels_and_peaks(table, sizes)[0] > 1
    ):
        return "lists the voxels near each peak in SQL, which takes long if there are many of both"
    return why_surely_slow(table, sizes)


def why_surely_slow(table: Table, sizes: Sizes) -> str | None:
    """A reason only if the stored tables are so large that the step is likely to take many seconds."""
    if not isinstance(table, Select) or len(table.sources) < 2:
        return None
    if _pairs_many_maps(table, sizes):
        return "joins the rows of every two of many maps"
    rows = sizes.of_sources(table)
    if math.prod(rows.values()) < _MANY_PAIRS:
        return None
    # Only the pairs that are near get listed.
    if _joins_voxels_with_peaks(table) and math.prod(_voxels_and_peaks(table, sizes)) >= 10 * _MANY_PAIRS:
        return "lists the voxels near each peak in SQL"
    if len(apart := _unlinked(table, rows)) > 1:
        return _PAIRS if math.prod(apart) >= _MANY_PAIRS else None
    return _MANY_TO_MANY if sizes.of_join(table) >= _MANY_PAIRS and not _may_be_narrowed(table) else None


def _may_be_narrowed(select: Select) -> bool:
    """Whether other joins may leave its sources far shorter than the guesses say."""
    below = tables_in(*(source.table for source in select.sources))
    has_joins = any(isinstance(each, Select) and len(each.sources) > 1 for each in below)
    return has_joins or any(source.join == "semi" for source in select.sources)


def _voxels_and_peaks(select: Select, sizes: Sizes) -> list[float]:
    """How many of each it joins."""
    rows = sizes.of_sources(select)
    read = {at: _listed_from(select.sources[at].table, maps=True) for at in rows}
    # Points that the program lists, such as seeds, stand for the voxels that they match.
    read |= {at: {MASK} for at in rows if not read[at] and len(select.sources[at].table.types) > 3}
    return [min((rows[at] for at in rows if read[at] & names), default=1) for names in (_VOXELS, _PEAKS)]


def _pairs_many_maps(select: Select, sizes: Sizes) -> bool:
    """Whether it reads two sets of maps that each sum many terms, and does not match them by their keys."""
    keys = [
        columns_of(maps, at)[3]
        for at, source in enumerate(select.sources)
        if isinstance(maps := source.table, VoxelMap) and maps.keys and isinstance(maps.terms, Select)
        if source.join == "inner" and max(sizes.of_sources(maps.terms).values(), default=0) >= _MANY_TERMS
    ]
    equalities = [
        columns_in(each) for each in select.where if isinstance(each, Call) and each.function == "=="
    ]
    fixed = frozenset[Column]().union(*(columns for columns in equalities if len(columns) == 1))
    linked = sharing([*({key} for key in keys), *equalities], frozenset)
    return (
        sum(1 for group in linked if (found := set[Column]().union(*group)) & {*keys} and not found & fixed)
        > 1
    )


def makes_pairs(plan: Plan) -> bool:
    """Whether SQL lists the voxels near each peak, which on a whole corpus takes a minute or more."""
    return any(
        map(_joins_voxels_with_peaks, tables_in(plan.result, *(check.faults for check in plan.checks)))
    )


def _joins_voxels_with_peaks(table: Table) -> bool:
    if not (isinstance(table, Select) and any(map(has_distance, table.where))):
        return False
    read = _listed_from(table)
    return bool(read & _VOXELS and read & _PEAKS)


def _listed_from(table: Table, *, maps: bool = False) -> set[str]:
    """The stored tables whose rows reach this one without being summed. `maps` count as the mask."""
    below = tables_in(table, into=lambda each: not isinstance(each, NearestJoin | RegionOverlap | Total))
    names = {each.name for each in below if isinstance(each, Scan)}
    return names | {MASK for each in below if maps and isinstance(each, VoxelMap)}


def heaviest(root: Table, spans: Mapping[Table, Span], properties: Properties) -> tuple[Span, str]:
    """The rule that is likely to cost most, and why. `spans` lists each rule's table after those it reads."""
    costs = {table: _cost(table, properties) for table in tables_in(root)}
    worst = max(costs, key=lambda table: costs[table][0])
    return worst.span if isinstance(worst, Fixpoint) else _span_of(worst, spans), costs[worst][1]


def slow_rules(root: Table, spans: Mapping[Table, Span], sizes: Sizes) -> dict[Span, str]:
    """Each rule that is likely to take many seconds, and why."""
    reasons = {table: why_surely_slow(table, sizes) for table in tables_in(root)}
    return {_span_of(table, spans): reason for table, reason in reasons.items() if reason}


def _span_of(step: Table, spans: Mapping[Table, Span]) -> Span:
    return next(span for table, span in spans.items() if step in tables_in(table))


def _cost(table: Table, properties: Properties) -> tuple[float, str]:
    if isinstance(table, Fixpoint):
        return _RECURSION, "its recursion derives very many tuples"
    if not isinstance(table, Select):
        return 0, "it reads many rows"
    sizes = {at: properties.rows(each.table) for at, each in enumerate(table.sources) if each.join == "inner"}
    if len(apart := _unlinked(table, sizes)) > 1:
        pairs = math.inf if any(isinstance(each, Fixpoint) for each in tables_in(table)) else math.prod(apart)
        return pairs, f"it {_PAIRS}"
    return sum(sizes.values()), "it joins many rows"


def _unlinked(select: Select, sizes: Mapping[int, float]) -> list[float]:
    """The size of each set of sources that equalities link, if it has more than one row."""
    sides = [
        [{column.source for column in columns_in(arg)} & sizes.keys() for arg in condition.args]
        for condition in select.where
        if isinstance(condition, Call) and condition.function == "=="
    ]
    links = [left | right for left, right in sides if len(left) == len(right) == 1]
    joined = [set[int]().union(*group) for group in sharing([*({at} for at in sizes), *links], set)]
    return [rows for sources in joined if (rows := max(sizes[at] for at in sources)) > 1]
