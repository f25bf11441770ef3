"""From `VoxelMap` nodes to arrays: their terms by key, and the product of covers that they count in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from probdb.arrays.groups import Groups, group, in_groups, number_tuples, reals
from probdb.arrays.types import Floats, Ints
from probdb.engine.operators.factors import Factor, Product
from probdb.engine.operators.geometry import Geometry
from probdb.plan.nodes import VoxelMap, VoxelSum
from probdb.voxels.geometry.planes import planes_of
from probdb.voxels.spheres.fixed_point import Summand


@dataclass(frozen=True, eq=False)
class Terms:
    """A node's terms. Those of key k are the rows `order[starts[k]:starts[k + 1]]` of `table`."""

    node: VoxelMap
    table: pa.Table
    keys: Groups
    order: Ints
    starts: Ints
    rows: Ints  # each term's row in the product of covers
    values: tuple[Floats, ...]

    def of_key(self, key: int) -> Ints:
        return self.order[self.starts[key] : self.starts[key + 1]]

    def summands(self, terms: Ints) -> list[Summand]:
        rows, power = self.rows[terms], self.node.power if isinstance(self.node, VoxelSum) else 1
        return [Summand(rows, values[terms], power) for values in self.values]


def read_terms(nodes: Sequence[VoxelMap], geometry: Geometry) -> tuple[Product, list[Terms]]:
    """For nodes whose covers differ only in which columns name the owners."""
    runner, covers = geometry.runner, nodes[0].neighbourhoods
    fetched = {plan: runner.fetch(plan) for plan in dict.fromkeys(node.terms for node in nodes)}
    tables = [fetched[node.terms] for node in nodes]
    owners = []
    for index, cover in enumerate(covers):
        known = geometry.owners(cover.spheres)
        found = [
            known.find([table.column(column) for column in node.neighbourhoods[index].group], len(table))
            for node, table in zip(nodes, tables, strict=True)
        ]
        owners.append(np.concatenate(found))
    rows, examples = number_tuples(owners, len(owners[0]))

    all_stamped = any(cover.spheres.weight and cover.positive for cover in covers)
    factors = []
    for cover, of_terms in zip(covers, owners, strict=True):
        of_rows, weighted = (
            of_terms[examples],
            geometry.weighted(cover.spheres) if cover.spheres.weight else None,
        )
        runs = None if weighted and all_stamped else geometry.source(cover.spheres).runs(of_rows)
        factors.append(Factor(of_rows, cover.positive, runs, weighted))
    product = Product(tuple(factors), planes_of(runner.snapshot.grid), runner.deadline)
    rows_by_node = np.split(rows, np.cumsum([len(table) for table in tables])[:-1])
    return product, list(map(_terms, nodes, tables, rows_by_node))


def _terms(node: VoxelMap, table: pa.Table, rows: Ints) -> Terms:
    first_value = node.picks + node.keys
    keys, numbers = group(table.columns[node.picks : first_value], len(table))
    values = tuple(map(reals, table.columns[first_value:]))
    return Terms(node, table, keys, *in_groups(numbers, keys.count), rows, values)
