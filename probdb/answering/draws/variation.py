"""Which tables and columns of a plan change from one subsample to the next."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from probdb.logic.node import per_node
from probdb.logic.terms import Aggregate, Call, Term
from probdb.plan.nodes import (
    Column,
    Estimate,
    FalseDiscovery,
    Fixpoint,
    Lineage,
    NearestJoin,
    Precise,
    RegionOverlap,
    Select,
    SpatialJoin,
    SpatialSemiJoin,
    Table,
    Total,
    Union,
    VoxelMap,
    Window,
    inputs,
    tables_in,
)
from probdb.planner.optimize.layouts import Layout, NoLayout, of_select, of_total, with_q_values

DERIVED = "derived"

Origin = str | None  # the measure that a column copies, DERIVED, or None if the studies don't affect it


def is_sampled(table: Table) -> bool:
    return isinstance(table, Total) and table.choice is not None


@per_node
def varies(table: Table) -> bool:
    return is_sampled(table) or any(map(varies, inputs(table)))


def varying_tables(root: Table) -> list[Table]:
    """Each after those that it reads."""
    return [table for table in tables_in(root) if varies(table)]


def drawn_layouts(root: Table, *, totals_only: bool) -> dict[Table, Layout]:
    """The varying tables that the array executor can compute, from the totals of fixed terms up."""
    layouts: dict[Table, Layout] = {}
    for table in varying_tables(root):
        varying = [each for each in inputs(table) if varies(each)]
        if isinstance(table, Total) and not varying:
            layouts[table] = of_total(table, drawn=True)
        elif not totals_only and all(each in layouts for each in varying):
            with suppress(NoLayout):
                if isinstance(table, Select):
                    layouts[table] = of_select(table, [layouts.get(each.table) for each in table.sources])
                elif isinstance(table, FalseDiscovery):
                    layouts[table] = with_q_values(layouts[table.table], table.p_value)
    return layouts


def origins(root: Table) -> tuple[Origin, ...]:
    found: dict[Table, tuple[Origin, ...]] = {}

    def known(table: Table) -> tuple[Origin, ...]:
        return found.get(table, (None,) * len(table.types))

    for table in varying_tables(root):
        found[table] = _origins(table, known)
    return known(root)


def _origins(table: Table, known: Callable[[Table], tuple[Origin, ...]]) -> tuple[Origin, ...]:
    def padded(keys: Iterable[Origin]) -> tuple[Origin, ...]:
        return (*keys, *[DERIVED] * len(table.types))[: len(table.types)]

    match table:
        case Estimate():
            return (*known(table.sources[0].table)[: -len(table.measures)], *table.measures)
        case Select():
            return tuple(_of_term(output, table, known) for output in table.outputs)
        case Union(parts):
            return _merged(map(known, parts))
        case FalseDiscovery(inner) | Window(inner) | SpatialSemiJoin(inner):
            return padded(known(inner))
        case SpatialJoin(points, others):
            return (*known(points), *known(others))
        case Total(terms, picks, keys):
            return padded(
                [*[None] * (3 if isinstance(table, VoxelMap) else 0), *known(terms)[picks : picks + keys]]
            )
        case RegionOverlap(spheres, voxels, keys):
            return padded([*known(spheres.centres)[: spheres.keys], *known(voxels)[3 : 3 + keys]])
        case NearestJoin(spheres, points):
            return padded([*known(spheres.centres)[: spheres.keys], *known(points)[3:]])
        case Lineage() | Precise():
            return padded([None] * (len(table.types) - 2))
    assert isinstance(table, Fixpoint)
    relation = next(relation for relation in table.relations if relation.name == table.name)
    return _merged(map(known, (relation.base, *relation.steps)))


def _of_term(term: Term, select: Select, known: Callable[[Table], tuple[Origin, ...]]) -> Origin:
    match term:
        case Column(at, index):
            source = select.sources[at]
            may_vanish = source.join == "left" and varies(source.table)
            return DERIVED if may_vanish else known(source.table)[index]
        case Call("cast", (inner,)):
            return _of_term(inner, select, known)
        case Call(_, args):
            return DERIVED if any(_of_term(arg, select, known) for arg in args) else None
    return DERIVED if isinstance(term, Aggregate) else None


def _merged(parts: Iterable[tuple[Origin, ...]]) -> tuple[Origin, ...]:
    return tuple(column[0] if len(set(column)) == 1 else DERIVED for column in zip(*parts, strict=True))
