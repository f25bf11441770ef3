"""Matrix products and best rows of many maps, which are taken on the maps themselves."""

from collections.abc import Mapping
from dataclasses import replace

from probdb.logic.terms import INT, REAL, Aggregate, Call, Const, Term
from probdb.plan.arrays import ROWS, VOXELS, ArraySelect, BestCells, MapProduct, array_of, reads
from probdb.plan.nodes import Column, MatMul, Select, Source, Table, Window
from probdb.plan.properties import columns_of
from probdb.planner.optimize.layouts import Layout, all_of, as_select


def map_product(product: MatMul, left: Layout | None, right: Layout | None) -> MapProduct | None:
    """The product on arrays, if both sides are maps and the sum is over their voxels."""
    sides = []
    for number, layout in enumerate([left, right]):
        if layout is None or not all(map(layout.is_numeric, layout.present)):
            return None
        picks, keys = layout.columns[: product.picks], layout.columns[product.keys(number)]
        values = layout.columns[len(picks + keys) :]
        if any(reads(pick) != {VOXELS} or pick.type != REAL for pick in picks) or any(
            reads(key) != {ROWS} for key in keys
        ):
            return None
        sums = tuple(Aggregate("sum", (value,), REAL) for value in values)
        sides.append(ArraySelect(layout.rows, layout.voxels, all_of(layout.present), keys, picks, sums, True))
    return MapProduct(sides[0], sides[1], product.pairs)


def with_best_cells(select: Select, new: Select, layouts: Mapping[Table, Layout]) -> Select:
    """Where a SELECT keeps only the first few ranks of some maps, no other cell is listed and sorted."""
    sources = list(new.sources)
    highest = [
        min(
            filter(None, (_bound(each, columns_of(source.table, at)[-1]) for each in select.where)), default=0
        )
        if isinstance(source.table, Window)
        else 0
        for at, source in enumerate(sources)
    ]
    for at, source in enumerate(select.sources):
        if not (isinstance(window := source.table, Window) and window.table in layouts and window.order):
            continue
        layout, is_rank = layouts[window.table], window.aggregates == (Aggregate("rank", (), INT),)
        fixed = frozenset[int]().union(*(reads(layout.columns[column]) for column in window.partition))
        cells = as_select(layout, layout.columns)
        array, value = array_of(cells), layout.columns[window.order[0][0]]
        is_by_value = value in array.values and value.type == REAL and not cells.where
        if is_rank and highest[at] and is_by_value and (fixed <= {ROWS} or fixed == {VOXELS}):
            # Sources that rank the same cells share one table of the best.
            most = max(own for own, each in zip(highest, select.sources, strict=True) if each.table is window)
            best = BestCells(array, array.values.index(value), ROWS if VOXELS in fixed else VOXELS, most)
            sources[at] = replace(
                source, table=replace(window, table=replace(cells, sources=(Source(best),)))
            )
    return replace(new, sources=tuple(sources))


def _bound(condition: Term, rank: Column) -> int | None:
    """The highest rank that the condition may keep, if it limits the rank."""
    match condition:
        case Call("<" | "<=" | "==", (term, Const(int(most)))) | Call(
            ">" | ">=" | "==", (Const(int(most)), term)
        ):
            return max(most, 1) if term is rank else None
    return None
