"""From `VoxelMap` nodes to arrays: their terms by key, and the voxel matrix that those multiply."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from probdb.arrays.groups import Groups, group, in_groups, number_tuples, reals
from probdb.arrays.types import Floats, Ints
from probdb.engine.operators.geometry import Geometry
from probdb.plan.nodes import VoxelMap, VoxelSum
from probdb.voxels.matrix import VoxelMatrix
from probdb.voxels.spheres.fixed_point import Coefficients


@dataclass(frozen=True, eq=False)
class Terms:
    """A node's terms. Those of key k are the rows `order[starts[k]:starts[k + 1]]` of `table`."""

    node: VoxelMap
    table: pa.Table
    keys: Groups
    order: Ints
    starts: Ints
    rows: Ints  # each term's row in the voxel matrix
    values: tuple[Floats, ...]

    def of_key(self, key: int) -> Ints:
        return self.order[self.starts[key] : self.starts[key + 1]]

    def vectors(self, terms: Ints) -> list[Coefficients]:
        rows, power = self.rows[terms], self.node.power if isinstance(self.node, VoxelSum) else 1
        return [Coefficients(rows, values[terms], power) for values in self.values]


def read_alike(nodes: Sequence[VoxelMap], geometry: Geometry) -> Iterator[tuple[VoxelMatrix, list[Terms]]]:
    """Nodes of one kind that have the same spheres get one matrix, and so share their passes over it."""
    alike: dict[object, list[VoxelMap]] = {}
    for node in dict.fromkeys(nodes):
        spheres = ((each.spheres, each.positive) for each in node.neighbourhoods)
        alike.setdefault((isinstance(node, VoxelSum), *spheres), []).append(node)
    return (read_terms(fused, geometry) for fused in alike.values())


def read_terms(nodes: Sequence[VoxelMap], geometry: Geometry) -> tuple[VoxelMatrix, list[Terms]]:
    """For nodes whose neighbourhoods differ only in which columns name the groups."""
    runner, neighbourhoods = geometry.runner, nodes[0].neighbourhoods
    fetched = {plan: runner.fetch(plan) for plan in dict.fromkeys(node.terms for node in nodes)}
    tables = [fetched[node.terms] for node in nodes]
    groups = []
    for index, neighbourhood in enumerate(neighbourhoods):
        known = geometry.groups(neighbourhood.spheres)
        found = [
            known.find([table.column(column) for column in node.neighbourhoods[index].group], len(table))
            for node, table in zip(nodes, tables, strict=True)
        ]
        groups.append(np.concatenate(found))
    rows, examples = number_tuples(groups, len(groups[0]))

    matrix = geometry.matrix(
        *(
            (each.spheres, of_terms[examples], each.positive)
            for each, of_terms in zip(neighbourhoods, groups, strict=True)
        )
    )
    rows_by_node = np.split(rows, np.cumsum([len(table) for table in tables])[:-1])
    return matrix, list(map(_terms, nodes, tables, rows_by_node))


def _terms(node: VoxelMap, table: pa.Table, rows: Ints) -> Terms:
    first_value = node.picks + node.keys
    keys, numbers = group(table.columns[node.picks : first_value], len(table))
    values = tuple(map(reals, table.columns[first_value:]))
    return Terms(node, table, keys, *in_groups(numbers, keys.count), rows, values)
