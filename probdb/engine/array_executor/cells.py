"""One `ArraySelect` on maps in memory: a row at a time, in stretches of voxels that fit the cache."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arithmetic import both, computed, split
from probdb.engine.array_executor.sides import Side
from probdb.engine.array_executor.sums import Map
from probdb.logic.node import walk
from probdb.logic.terms import BOOL, Aggregate, Call, Term
from probdb.plan.arrays import ArraySelect, Entry

_CELLS_AT_ONCE = 2**16
# Each with the value that changes nothing. SQL sorts NaN last.
_STEPS: dict[str, tuple[np.ufunc, float | bool]] = {
    "sum": (np.add, 0.0),
    "min": (np.fmin, np.nan),
    "max": (np.maximum, -np.inf),
    "any": (np.logical_or, False),
}


@dataclass(frozen=True, eq=False)
class Cells:
    """Python loops over the `outer` side and NumPy over the `inner`: the voxels, or else the rows."""

    node: ArraySelect
    outer: Side
    inner: Side
    entries: Sequence[Entry]

    def map_number(self, entry: Entry, row: int) -> int:
        return int(self.outer.operands[entry.map][row]) if entry.map in self.outer.operands else 0

    def blank(self, draws: int, places: int) -> Map:
        """A map before any cell is added. Without groups, further arrays say where a value is not NULL."""
        if self.node.grouped:
            return [np.full((draws, places), nothing) for _, nothing in self._steps()]
        kinds = [BOOL, *(value.type for value in self.node.values), *[BOOL] * len(self.node.values)]
        return [np.empty((draws, places), bool if kind == BOOL else float) for kind in kinds]

    def add(
        self, rows: Sequence[int], maps: Mapping[Any, Mapping[int, Map]], out: Map, deadline: float
    ) -> None:
        """Take some outer rows of one group into its result."""
        size = max(1, _CELLS_AT_ONCE // len(out[0]))
        parts = [slice(start, start + size) for start in range(0, len(self.inner.groups), size)]
        work = partial(self._add_part, rows, maps, out)
        for part, running in zip(
            parts, in_threads(work, parts, deadline, 1 if len(parts) == 1 else None), strict=True
        ):
            if running:
                groups = self.inner.groups[part]
                for (step, _), result, values in zip(self._steps(), out, running, strict=True):
                    target = result[:, groups[0] : groups[-1] + 1]
                    with np.errstate(all="ignore"):
                        step(target, values, out=target)

    def at_values(
        self, row: int, entry: Entry, values: Floats, maps: Mapping[Any, Mapping[int, Map]], draws: int
    ) -> Map:
        """What an outer row adds where the only entry that varies along the inner side has these values."""
        known, added = self.outer.at(row), self.blank(draws, len(values))
        known |= {
            each: _read(each, maps[each.array], known, {}) for each in self.entries if each is not entry
        }
        with np.errstate(all="ignore"):
            self._take_in(known | {entry: values[None]}, added)
        return added

    def _add_part(
        self, rows: Sequence[int], maps: Mapping[Any, Mapping[int, Map]], out: Map, part: slice
    ) -> Map:
        """Writes to `out`; but if inner rows share groups, returns subtotals to be added in order."""
        groups, of_inner = self.inner.groups[part], self.inner.at(part)
        is_direct = self.inner.count == len(self.inner.groups)
        running = [values[:, part] for values in out] if is_direct else self.blank(len(out[0]), len(groups))
        places = {
            term: _as_slice(of_inner[term])
            for term in {each.place for each in self.entries} & of_inner.keys()
        }
        with np.errstate(all="ignore"):
            for row in rows:
                values = of_inner | self.outer.at(row)
                values |= {entry: _read(entry, maps[entry.array], values, places) for entry in self.entries}
                self._take_in(values, running)
            if is_direct:
                return []
            starts = np.flatnonzero(np.diff(groups, prepend=-1))
            return [
                step.reduceat(each, starts, axis=1)
                for (step, _), each in zip(self._steps(), running, strict=True)
            ]

    def _take_in(self, values: dict[Term, Any], running: Map) -> None:
        present = computed(self.node.where, values, self._read_once)
        if not self.node.grouped:
            running[0][...] = present
            for at, term in enumerate(self.node.values, 1):
                value = split(computed(term, values, self._read_once))
                running[at][...], running[at + len(self.node.values)][...] = value
        elif np.any(present):
            running[0] |= present
            present = np.True_ if np.all(present) else present
            for aggregate, target in zip(self._aggregates(), running[1:], strict=True):
                data, known = split(computed(aggregate.args[0], values, self._read_once))
                if aggregate.function == "any":
                    target |= both(present, data)
                else:
                    counted = both(present, known)
                    _STEPS[aggregate.function][0](
                        target, data, out=target, where=counted is np.True_ or counted
                    )

    @cached_property
    def _read_once(self) -> set[Term]:
        roots = (self.node.where, *self.node.values)
        calls = walk(*roots, into=lambda node: isinstance(node, Call | Aggregate))
        readings = Counter(
            [*roots, *(arg for call in calls if isinstance(call, Call | Aggregate) for arg in call.args)]
        )
        return {term for term, count in readings.items() if count == 1}

    def _aggregates(self) -> Iterator[Aggregate]:
        return (value for value in self.node.values if isinstance(value, Aggregate))

    def _steps(self) -> list[tuple[np.ufunc, float | bool]]:
        return [_STEPS["any"], *(_STEPS[aggregate.function] for aggregate in self._aggregates())]


def _read(
    entry: Entry, maps: Mapping[int, Map], values: Mapping[Term, Any], places: Mapping[Term, Any]
) -> Any:
    """As [draw, inner row], with an axis of 1 where it is the same all along."""
    number, place = values.get(entry.map, 0), values.get(entry.place, 0)
    if not maps or not next(iter(maps.values()))[0].size:  # only an outer join reads an empty array
        return np.False_ if entry.type == BOOL else np.float64(0)
    if np.ndim(number) and number.min() < number.max():
        found = np.empty((len(maps[0][0]), len(number)), maps[0][entry.value].dtype)
        order = np.argsort(number, kind="stable")
        for some in np.split(order, np.flatnonzero(np.diff(number[order])) + 1):
            found[:, some] = maps[number[some[0]]][entry.value][:, place[some] if np.ndim(place) else [place]]
        return found
    matrix: NDArray[Any] = maps[int(np.min(number))][entry.value]
    return matrix[:, places[entry.place] if np.ndim(place) else slice(place, place + 1)]


def _as_slice(places: Ints) -> Ints | slice:
    """A slice of an array is no copy."""
    low, high = places.min(), places.max() + 1
    is_run = high - low == 1 or (high - low == len(places) and (places[1:] > places[:-1]).all())
    return slice(low, high) if is_run else places
