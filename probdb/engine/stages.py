"""The parts of a plan that are not one SQL statement: where the plan is cut, and what computes each part."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from probdb.engine.operators import run_overlap, run_totals
from probdb.engine.runner import Runner
from probdb.plan.arrays import ArraySelect, Axis, BestCells, MapProduct, MaskVoxels
from probdb.plan.nodes import (
    FalseDiscovery,
    Fixpoint,
    Lineage,
    MatMul,
    NearestJoin,
    PointSearch,
    Precise,
    RegionOverlap,
    Table,
    VoxelMap,
    inputs,
    tables_in,
)
from probdb.sql.statement import is_cheap, is_in_recursion

if TYPE_CHECKING:
    import pyarrow as pa

Sample = Callable[[Sequence[Lineage], Runner], list["pa.Table"]]

_DEEPEST_STATEMENT = 40
_OF_ARRAYS = ArraySelect | Axis | MaskVoxels


def is_stage(table: Table) -> bool:
    """Whether something other than one SQL statement computes the table."""
    if isinstance(table, Fixpoint):
        return table.invents or len(table.relations) > 1
    if isinstance(table, FalseDiscovery):
        return any(isinstance(each, VoxelMap) for each in tables_in(table))
    return reads_its_own_inputs(table) or isinstance(
        table,
        _OF_ARRAYS | Lineage | MatMul | NearestJoin | Precise | RegionOverlap | PointSearch | VoxelMap,
    )


def reads_its_own_inputs(table: Table) -> bool:
    """Whether the stage takes its inputs as arrays, so that the engine must not make their rows first."""
    return isinstance(table, Axis | BestCells | MapProduct)


def run_stages(
    stages: Sequence[Table], runner: Runner, sample: Sample | None
) -> Iterator[tuple[Table, "pa.Table"]]:
    """The rows of each, but for a fixpoint, whose rows stay in DuckDB."""
    if totals := [stage for stage in stages if isinstance(stage, VoxelMap)]:
        yield from zip(totals, run_totals(totals, runner), strict=True)
    if lineages := [stage for stage in stages if isinstance(stage, Lineage)]:
        yield from zip(lineages, (sample or _count)(lineages, runner), strict=True)
    if arrays := [stage for stage in stages if isinstance(stage, _OF_ARRAYS)]:
        from probdb.engine.array_executor.executor import executor_of

        yield from zip(arrays, executor_of(runner).run(arrays), strict=True)
    for stage in stages:
        match stage:
            case RegionOverlap():
                yield stage, run_overlap(stage, runner)
            case NearestJoin():
                from probdb.engine.operators.nearest import nearest

                yield stage, nearest(stage, runner)
            case PointSearch():
                from probdb.engine.operators.point_search import point_search

                yield stage, point_search(stage, runner)
            case FalseDiscovery(table, p_value):
                from probdb.engine.arrow_tables import with_q_values

                yield stage, with_q_values(runner.fetch(table), p_value)
            case MatMul():
                from probdb.engine.operators.products import run_product

                yield stage, run_product(stage, runner)
            case BestCells() | MapProduct():
                from probdb.engine.array_executor.matrices import on_matrices

                yield stage, on_matrices(stage, runner)
            case Precise():
                from probdb.engine.precise import run_precise

                yield stage, run_precise(stage, runner)


def _count(lineages: Sequence[Lineage], runner: Runner) -> list["pa.Table"]:
    from probdb.engine.lineage.stage import run_lineages

    return run_lineages(lineages, runner)


def stopping_points(*roots: Table) -> set[Table]:
    """The tables to keep between statements: those that several statements read, and some in long chains.

    A recursion is kept too: its statement runs on one thread, and what reads it need not.
    """
    tables = tables_in(*roots)
    stops: set[Table] = set()
    depth: dict[Table, int] = {}
    for table in tables:
        depth[table] = 1 + max((depth[each] for each in inputs(table)), default=0)
        is_due = depth[table] > _DEEPEST_STATEMENT or isinstance(table, Fixpoint)
        if is_stage(table) or (is_due and not is_in_recursion(table)):
            depth[table] = 0
            stops.add(table)
    readers: dict[Table, set[object]] = {table: {table} if table in roots else set() for table in tables}
    for table in reversed(tables):
        if len(readers[table]) > 1 and not is_cheap(table) and not is_in_recursion(table):
            stops.add(table)
        for each in inputs(table):
            readers[each] |= (
                {(table, each)} if is_stage(table) else {table} if table in stops else readers[table]
            )
    return stops
