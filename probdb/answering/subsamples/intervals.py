"""A result with the columns that its subsamples add."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import pyarrow as pa

from probdb.answering.draws.by_draw import indistinct_rows
from probdb.answering.draws.evaluation import Evaluation
from probdb.answering.draws.variation import DERIVED, origins, varies, varying_tables
from probdb.answering.subsamples.estimates import PROBABILITIES, versions, with_q_value
from probdb.answering.subsamples.options import Sampling
from probdb.arrays.arrow import from_numpy
from probdb.arrays.groups import group, reals
from probdb.arrays.memory import require_memory
from probdb.arrays.types import Flags, Floats
from probdb.compilation import planned
from probdb.engine.array_executor.executor import HINT
from probdb.engine.array_executor.sums import Draws
from probdb.engine.runner import Runner
from probdb.engine.session import Session
from probdb.errors import Error
from probdb.logic.program import EVIDENCE, Program
from probdb.logic.terms import INT, REAL
from probdb.plan.nodes import Lineage, Plan, Select, Source, Table, tables_in
from probdb.plan.properties import columns_of
from probdb.planner.target import Target
from probdb.stats.resampling import resample
from probdb.stats.subsampling import Subsamples, Tails, tail_length

SIGNIFICANCE = 0.05
_BLOCK_BYTES = 2**30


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

    sampling: Sampling
    plan: Plan
    choice: str
    keys: tuple[int, ...]
    numbers: tuple[_Number, ...]

    def extend(self, result: pa.Table, runner: Runner) -> pa.Table:
        if group([result.column(key) for key in self.keys], len(result))[0].count < len(result):
            raise indistinct_rows()
        summary = _Summary(self.numbers, len(result), self.sampling)
        statistic = _Statistic(self, result, runner)
        if len(result):
            block = statistic.prepare()
            resample(
                "Subsamples",
                statistic.scheme,
                statistic,
                summary,
                block=block,
                threaded=False,
                deadline=runner.deadline,
            )
        for name, values in summary.columns():
            result = result.append_column(name, from_numpy(values))
        return result


class _Statistic:
    """For a block of subsamples: the rows of the result for which each counts, and the numbers there."""

    def __init__(self, wanted: Subsampling, result: pa.Table, runner: Runner) -> None:
        self._wanted, self._result, self._runner = wanted, result, runner
        self._choice, sampling = wanted.plan.choices[wanted.choice], wanted.sampling
        table = runner.fetch(self._choice.table)
        # Studies are numbered by name, so that a seed draws the same ones however they are stored.
        self._studies, numbers = group(table.columns[:-2], len(table))
        self._weights = None if self._choice.uniform else np.bincount(numbers, reals(table.columns[-2]))
        count = self._studies.count
        if not 0 < (size := round(sampling.fraction * count)) < count:
            raise Error(
                f"a fraction of {sampling.fraction:g} takes {size:,} of the {count:,} tuples "
                f"of {wanted.choice}",
                hint="A subsample must take at least one, and leave at least one out.",
            )
        self.scheme = Subsamples(count, size, sampling.subsamples, sampling.seed)

    def prepare(self) -> int:
        """Makes the joins that all subsamples share, and returns how many subsamples a block should have."""
        keys, result = self._wanted.keys, self._result
        self._evaluation = Evaluation(
            result.select(keys).columns, len(result), self._choice.table, self._runner
        )
        drawn, counting = versions(self._wanted.plan.result, self._of_all_studies)
        self._values = self._evaluation.of(drawn, keys, [number.place for number in self._wanted.numbers])
        self._counting = (
            cache(partial(self._evaluation.of, counting, keys, ())) if counting and varies(counting) else None
        )
        return self._values.block(self._studies.count, _BLOCK_BYTES)

    def __call__(self, has: Flags) -> tuple[Flags, list[Floats]]:
        weights = self._weights  # A weighted choice keeps the sum of weights that it has with all studies.
        draws = Draws(
            self._studies, has, None if weights is None else weights.sum() / (has * weights).sum(axis=1)
        )
        present, values = self._values.dense(draws)
        if present.all():
            return present, values
        counts = self._counting().dense(draws)[0] | present if self._counting else np.ones_like(present)
        for number, matrix in zip(self._wanted.numbers, values, strict=True):
            if number.origin in (DERIVED, *PROBABILITIES):  # 0 is no stand-in for a p-value
                matrix[counts & ~present] = 0
        return counts, values

    def _of_all_studies(self, table: Table) -> Table:
        """This is one more draw, from the terms that are read anyway."""
        everyone = Draws(self._studies, np.ones((1, self._studies.count), bool))
        rows = self._evaluation.by_draw(table).table(everyone, self._runner)
        return Select((Source(rows),), columns_of(rows)[:-1])


class _Summary:
    """The reducer: each number's percentiles, and how often each q-value is significant."""

    def __init__(self, numbers: Sequence[_Number], rows: int, sampling: Sampling) -> None:
        self._numbers, self._fraction, subsamples = numbers, sampling.fraction, sampling.subsamples
        spread = [number for number in numbers if number.has_interval]
        size = 8 * rows * len(spread) * (2 * tail_length(subsamples) + 5)
        require_memory(size, f"the percentiles of {rows:,} rows in {subsamples:,} subsamples", HINT)
        self._tails = {number: Tails(rows, subsamples) for number in spread}
        self._hits = {number: np.zeros(rows) for number in numbers if number.origin == "q_value"}
        self._counted = np.zeros(rows)

    def add(self, block: tuple[Flags, list[Floats]]) -> None:
        counts, matrices = block
        for number, values in zip(self._numbers, matrices, strict=True):
            if number in self._tails:
                self._tails[number].add(values)
            if number in self._hits:
                self._hits[number] += np.count_nonzero(values < SIGNIFICANCE, axis=0)
        if self._hits:
            self._counted += np.count_nonzero(counts, axis=0)

    def columns(self) -> Iterator[tuple[str, Floats]]:
        for number, tails in self._tails.items():
            yield from _interval(number, tails, self._fraction)
        for number, hits in self._hits.items():
            name = "share_significant" if len(self._hits) == 1 else f"{number.name}_share_significant"
            yield name, hits / np.where(self._counted, self._counted, np.nan)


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
    return Subsampling(sampling, plan, choice, keys, tuple(numbers))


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


def _interval(number: _Number, tails: Tails, fraction: float) -> Iterator[tuple[str, Floats]]:
    mean, *bounds = tails.summary()
    yield f"{number.name}_mean", mean
    # A mean over a fraction f varies round that of all studies with (1 − f) / f times the latter's variance.
    scale = math.sqrt(fraction / (1 - fraction))
    for suffix, bound in zip(("low", "high"), bounds, strict=True):
        with np.errstate(invalid="ignore"):
            scaled = bound if scale == 1 else mean + scale * (bound - mean)
        yield f"{number.name}_{suffix}", scaled.clip(0, 1) if number.origin in PROBABILITIES else scaled
