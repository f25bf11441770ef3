"""Adds a 95% interval to each column that comes from sampled worlds.

The rules above the estimates are run again on other readings of the same worlds. If the result only shows
estimates, two runs on their exact binomial bounds are enough. If it computes with them, the interval spans
the middle of many replicates.
"""

from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from probdb.answering.worlds.columns import Origin, origins
from probdb.answering.worlds.options import Worlds
from probdb.arrays.arrow import masked, to_numpy
from probdb.arrays.groups import rank_rows
from probdb.arrays.types import Floats
from probdb.engine.execution import Execution
from probdb.engine.lineage.sampling import UNMET, Reading, Sampler
from probdb.errors import warn
from probdb.logic.program import Program
from probdb.plan.nodes import Lineage, Plan, tables_in
from probdb.render.columns import distinct_names
from probdb.render.roles import Meaning, Role, is_number
from probdb.sql.statement import checked

# An 80th value would lie below the second least, or above the second greatest, with a chance of 5%.
_REPLICATES = 79
_KEYS = Role.KEY, Role.COORDINATE, Role.LABEL


class Estimating:
    def __init__(self, program: Program, plan: Plan, worlds: Worlds) -> None:
        self._plan, self._worlds = plan, worlds
        self._shown = origins(program, lambda _: True)  # so that the columns don't depend on the plan
        tables = tables_in(checked(plan.result, plan.checks))
        self._nodes = [table for table in tables if isinstance(table, Lineage)]
        spans = {node.span for node in self._nodes}
        self._origins = origins(program, spans.__contains__)
        self._replicated = Origin.COMPUTED in self._origins or not all(node.given for node in self._nodes)
        self.sampler = Sampler(self._nodes, worlds.worlds, worlds.seed, _REPLICATES * self._replicated)

    def record(self) -> dict[str, Any]:
        """For the result's provenance."""
        worlds, seed = self._worlds.worlds, self._worlds.seed
        note = f"from {worlds:,} sampled worlds with seed {seed}, with 95% intervals"
        return {**asdict(self._worlds), **({"estimate": note} if self._nodes else {})}

    def extend(
        self, table: pa.Table, roles: dict[str, Meaning], execution: Execution
    ) -> tuple[pa.Table, dict[str, Meaning]]:
        """The table and the roles, with the bounds of each number that is not a by-product of a test."""
        places = [
            place
            for place, field in enumerate(table.schema)
            if self._shown[place]
            and is_number(field.type)
            and roles.get(field.name, Meaning(Role.VALUE)).measure in ("", "prob")
        ]
        names = [table.column_names[place] for place in places]
        added = [Meaning(Role.INTERVAL, bound, name) for name in names for bound in ("low", "high")]
        labels = distinct_names([*table.column_names, *(f"{each.of}_{each.measure}" for each in added)])
        # A sum is no key: it follows from the other columns, and its last digits may vary between runs.
        keys = [
            place
            for place, name in enumerate(table.column_names)
            if not self._origins[place] and (name not in roles or roles[name].role in _KEYS)
        ]
        self._report_unmet(table, keys, places, execution)
        low, high = self._bounds(table, keys, places, execution)
        bounds = [masked(each, ~np.isnan(each)) for pair in zip(low, high, strict=True) for each in pair]
        extended = pa.Table.from_arrays([*table.columns, *bounds], labels)
        return extended, roles | dict(zip(labels[table.num_columns :], added, strict=True))

    def _result(self, reading: Reading, execution: Execution) -> pa.Table:
        self.sampler.reading = reading
        execution.forget(self._nodes)
        return execution.fetch(self._plan.result)

    def _report_unmet(
        self, table: pa.Table, keys: list[int], places: list[int], execution: Execution
    ) -> None:
        """Warn if the result would be another, were the outcomes that no world had merely rare."""
        if not (parts := self.sampler.parts_with_unseen_outcomes()):
            return
        possible, estimates = self._result("possible", execution), _numbers(table, places)
        if len(possible) > len(table):
            effect = f"{len(possible) - len(table):,} of the result's {len(possible):,} rows are left out"
        elif len(possible) < len(table) or (
            estimates.size
            and not np.allclose(_aligned(possible, table, keys, places), estimates, equal_nan=True)
        ):
            effect = "the result lacks what follows from it"
        else:
            return
        cause = f"none of the {self._worlds.worlds:,} sampled worlds meets a condition of this rule"
        warn(f"line {parts[0].span.line}: {cause}, so {effect}. {UNMET}")

    def _bounds(
        self, table: pa.Table, keys: list[int], places: list[int], execution: Execution
    ) -> tuple[Floats, Floats]:
        """[column, row], with NaN where the row is not in the result at that bound."""
        estimates = _numbers(table, places)
        if not self._nodes or not estimates.size:
            return estimates, estimates

        def read(reading: Reading) -> Floats:
            return _aligned(self._result(reading, execution), table, keys, places)

        if self._replicated:
            replicates = np.sort([read(number + 1) for number in range(_REPLICATES)], axis=0)
            # NaN comes last. If one replicate lacks the row, it counts as beyond both ends.
            lacking = np.isnan(replicates).sum(axis=0)
            low = np.select([lacking == 0, lacking == 1], [replicates[1], replicates[0]], np.nan)
            high = replicates[-2]
        else:
            low, high = read("low"), read("high")
        return np.minimum(low, estimates), np.maximum(high, estimates)


def _numbers(table: pa.Table, places: list[int]) -> Floats:
    columns = [to_numpy(table.column(place).cast(pa.float64(), safe=False)) for place in places if len(table)]
    return np.array(columns).reshape(len(places), len(table))


def _aligned(other: pa.Table, table: pa.Table, keys: list[int], places: list[int]) -> Floats:
    """The other table's numbers, in the order of this one's rows.

    Rows are matched by their keys, and those with the same keys by their order, if they are equally many.
    """
    size = len(table)
    both = [
        pa.chunked_array([*column.chunks, *other.column(place).cast(column.type).chunks], column.type)
        for place, column in zip(keys, table.select(keys).columns, strict=True)
    ]
    groups, examples = rank_rows(both, size + len(other))
    sides = (groups[:size], _numbers(table, places)), (groups[size:], theirs := _numbers(other, places))
    own_sizes, other_sizes = (np.bincount(own, minlength=len(examples)) for own, _ in sides)
    has_ties = own_sizes.max() > 1
    orders = [(np.lexsort([*numbers, own]) if has_ties else np.argsort(own), own) for own, numbers in sides]
    here, there = (order[(own_sizes == other_sizes)[own[order]]] for order, own in orders)
    aligned = np.full((len(places), size), np.nan)
    aligned[:, here] = theirs[:, there]
    return aligned
