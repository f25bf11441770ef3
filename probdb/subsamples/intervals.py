"""A result with the columns that its subsamples add."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from probdb import settings
from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import group
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Floats
from probdb.compilation import planned
from probdb.engine.execution import Execution
from probdb.engine.session import Session
from probdb.logic.program import EVIDENCE, Program
from probdb.logic.terms import INT, REAL
from probdb.plan.nodes import Lineage, Plan, Select, Source, Table, tables_in
from probdb.plan.properties import columns_of
from probdb.plan.scalars import test
from probdb.planner.target import Target
from probdb.progress import progress
from probdb.subsamples.aligned import NotRowByRow, aligned
from probdb.subsamples.arrays import numbered
from probdb.subsamples.by_draw import by_draw, indistinct_rows, most_draws
from probdb.subsamples.estimates import PROBABILITIES, versions, with_q_value
from probdb.subsamples.options import Sampling
from probdb.subsamples.studies import Flags, read_studies
from probdb.subsamples.sums import HINT
from probdb.subsamples.tails import Tails, tail_length
from probdb.subsamples.variation import DERIVED, origins, varies, varying_tables
from probdb.subsamples.workbench import Block, Evaluator, Workbench

_SIGNIFICANCE = 0.05
_LARGEST_BLOCK = 256
_BLOCK_BYTES = 2**30
_BYTES_PER_CELL = {"aligned": 32, "by_draw": 160}


@dataclass(frozen=True)
class _Number:
    """A column of the result that depends on the studies."""

    place: int
    name: str
    origin: str
    has_interval: bool


@dataclass(frozen=True, eq=False)
class Subsampling:
    """What to compute. It is made before the result is, so that a refusal comes at once."""

    session: Session
    sampling: Sampling
    plan: Plan
    choice: str
    keys: tuple[int, ...]
    numbers: tuple[_Number, ...]

    def extend(self, result: pa.Table, runner: Execution) -> pa.Table:
        if group([result.column(key) for key in self.keys], len(result))[0].count < len(result):
            raise indistinct_rows()
        studies = read_studies(self.choice, self.plan.choices[self.choice], self.sampling, runner)
        bench = Workbench(self.session, runner, studies)
        for name, values in self._columns(result, bench):
            result = result.append_column(name, from_numpy(values))
        return result

    def _columns(self, result: pa.Table, bench: Workbench) -> Iterator[tuple[str, Floats]]:
        rows, subsamples = len(result), self.sampling.subsamples
        spread = [number for number in self.numbers if number.has_interval]
        size = 8 * rows * len(spread) * (2 * tail_length(subsamples) + 5)
        require_memory(size, f"the percentiles of {rows:,} rows in {subsamples:,} subsamples", HINT)
        tails = {number: Tails(rows, subsamples) for number in spread}
        hits = {number: np.zeros(rows) for number in self.numbers if number.origin == "q_value"}
        counted = np.zeros(rows)
        with progress("Subsamples", subsamples) as advance:
            for counts, matrices in self._blocks(result, bench) if rows else ():
                for number, values in zip(self.numbers, matrices, strict=True):
                    if number in tails:
                        tails[number].add(values)
                    if number in hits:
                        hits[number] += np.count_nonzero(values < _SIGNIFICANCE, axis=0)
                if hits:
                    counted += np.count_nonzero(counts, axis=0)
                advance(len(counts))
        for number, kept in tails.items():
            yield from _interval(number, kept, self.sampling.fraction)
        for number, significant in hits.items():
            name = "share_significant" if len(hits) == 1 else f"{number.name}_share_significant"
            yield name, significant / np.where(counted, counted, np.nan)

    def _blocks(self, result: pa.Table, bench: Workbench) -> Iterator[tuple[Flags, list[Floats]]]:
        """Where a subsample counts, and the numbers there, as [draw, row]."""
        drawn, counting = versions(self.plan.result, bench.whole)
        named = numbered(bench.runner, result.select(self.keys), [drawn.types[key] for key in self.keys])

        def matched(table: Table, numbers: Sequence[_Number]) -> Table:
            (*names, row), columns = columns_of(named), columns_of(table, 1)
            same = (test("==", name, columns[key]) for name, key in zip(names, self.keys, strict=True))
            values = (columns[number.place] for number in numbers)
            return Select((Source(named), Source(table)), (row, *values), tuple(same))

        evaluate, cell_bytes = _evaluator(matched(drawn, self.numbers), len(result), bench)
        count: Evaluator | None = None
        cells = len(result) * len(self.numbers) + sum(sums.count for sums in bench.totals.values())
        for draws in bench.studies.draws(_block_size(cells * cell_bytes, bench, drawn)):
            found = evaluate(block := Block(bench, draws))
            counts = found.present
            if not counts.all():
                counts = np.ones_like(counts)
                if varies(counting):
                    count = count or _evaluator(matched(counting, ()), len(result), bench)[0]
                    counts = count(block).present | found.present
                for number, values in zip(self.numbers, found.values, strict=True):
                    if number.origin in (DERIVED, *PROBABILITIES):  # 0 is no stand-in for a p-value
                        values[counts & ~found.present] = 0
            yield counts, found.values


def subsampling(
    session: Session, program: Program, target: Target, sampling: Sampling, *, all_evidence: bool
) -> Subsampling:
    """With `all_evidence`, the evidence columns were appended, and not named one by one."""
    tested = with_q_value(program)
    plan = planned(session, tested, replace(target, matrices=False, resampled=True))
    choice = _the_choice(plan, program)
    found = list(origins(plan.result))
    if program.relations[program.result].probabilistic:
        found[-1] = "prob"
    numbers = []
    for place, (name, kind, origin) in enumerate(zip(plan.columns, plan.result.types, found, strict=True)):
        if origin and kind in (INT, REAL):
            is_hidden = tested is not program and place == len(found) - 1
            is_appended = all_evidence and name in EVIDENCE and name not in PROBABILITIES
            numbers.append(_Number(place, name, origin, has_interval=not (is_hidden or is_appended)))
    numbers = [number for number in numbers if number.has_interval or number.origin == "q_value"]
    if not numbers:
        raise program.relations[program.result].span.error(
            f"subsamples add nothing, as {program.result} has no probability and no number derived from one",
            "Keep such a column in its head, or leave the subsamples out.",
        )
    keys = tuple(place for place, origin in enumerate(found) if not origin)
    return Subsampling(session, sampling, plan, choice, keys, tuple(numbers))


def _the_choice(plan: Plan, program: Program) -> str:
    for table in tables_in(plan.result):
        if isinstance(table, Lineage):
            counted = [coins.table for coins in table.coins]
            for name in (name for name, choice in plan.choices.items() if choice.table in counted):
                raise table.span.error(
                    f"subsamples need each study on its own, but here {name} is counted in a lineage, "
                    f"as {table.reason}",
                    f"Give the other relations the study as a column, and keep {name} in the PROB rule.",
                )
    names = sorted(plan.choices) if varying_tables(plan.result) else []
    if len(names) == 1:
        return names[0]
    found = f"several ({', '.join(names)})" if names else "none"
    raise program.relations[program.result].span.error(
        f"subsamples need one choice of studies to draw from, but {program.result} rests on {found}",
        "Use one choice, such as SelectedStudy(s), in every PROB rule.",
    )


def _evaluator(root: Table, rows: int, bench: Workbench) -> tuple[Evaluator, int]:
    try:
        return aligned(root, rows, bench), _BYTES_PER_CELL["aligned"]
    except NotRowByRow:
        return by_draw(root, rows, bench), _BYTES_PER_CELL["by_draw"]


def _block_size(bytes_per_draw: int, bench: Workbench, root: Table) -> int:
    room = min(_BLOCK_BYTES, settings.memory() // 4) // (bytes_per_draw + 16 * bench.studies.names.count)
    size = min(room, most_draws(root) or _LARGEST_BLOCK)
    return size // 8 * 8 or max(size, 1)  # the kernel adds up eight maps at a time


def _interval(number: _Number, tails: Tails, fraction: float) -> Iterator[tuple[str, Floats]]:
    mean, *bounds = tails.summary()
    yield f"{number.name}_mean", mean
    # A mean over a fraction f varies round that of all studies with (1 − f) / f times the latter's variance.
    scale = math.sqrt(fraction / (1 - fraction))
    for suffix, bound in zip(("low", "high"), bounds, strict=True):
        with np.errstate(invalid="ignore"):
            scaled = bound if scale == 1 else mean + scale * (bound - mean)
        yield f"{number.name}_{suffix}", scaled.clip(0, 1) if number.origin in PROBABILITIES else scaled
