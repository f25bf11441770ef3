"""Estimates `Lineage` nodes as shares of sampled worlds, in place of counting them exactly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy
from probdb.arrays.threads import in_threads
from probdb.arrays.types import Floats, Ints
from probdb.engine.arrow_tables import result_table
from probdb.engine.lineage.numbering import number_atoms
from probdb.engine.lineage.pruning import prune
from probdb.engine.lineage.worlds import Simulator, add_counts
from probdb.engine.runner import Runner
from probdb.errors import warn
from probdb.plan.nodes import Lineage, inputs, tables_in
from probdb.progress import progress

# The estimate, one of its 95% bounds, or the number of a replicate, from 1. "possible" is the estimate, but
# with a tiny chance for each outcome of a part that no world had.
Reading = Literal["estimate", "low", "high", "possible"] | int

UNMET = "It is rare or impossible. Sample more worlds, or ask about a likelier condition."

_MOST_WORDS = 16
_WORDS_IN_MEMORY = 4_000_000
_FEW = 10
_TINY = 1e-30


@dataclass(frozen=True)
class _Counts:
    """In how many worlds a row's goal and its condition hold: of all worlds, and then of each half."""

    arguments: list[pa.ChunkedArray]
    hits: Ints
    trials: Ints


class Sampler:
    """The worlds are sampled once, and `reading` says what is read from them.

    A replicate is the estimate from a random half of the worlds, which varies round the whole estimate as
    that does round the truth. All nodes that are sampled together have the same worlds and the same halves.
    """

    def __init__(self, nodes: Sequence[Lineage], worlds: int, seed: int, replicates: int) -> None:
        self.reading: Reading = "estimate"
        self._nodes, self._worlds, self._seed, self._replicates = nodes, worlds, seed, replicates
        self._counts: dict[Lineage, _Counts] = {}
        # Their weights or rules come from other estimates, and so change with the reading.
        self._resting = {node for node in nodes if not set(nodes).isdisjoint(tables_in(*inputs(node)))}

    def __call__(self, nodes: Sequence[Lineage], runner: Runner) -> list[pa.Table]:
        if fresh := [node for node in nodes if node not in self._counts or node in self._resting]:
            self._counts.update(zip(fresh, self._sampled(fresh, runner), strict=True))
        return [self._table(node) for node in nodes]

    def parts_with_unseen_outcomes(self) -> list[Lineage]:
        """The hard parts of maps and tests that, for some row, hold in all worlds or in none."""
        return [
            node
            for node, counts in self._counts.items()
            if not node.given and np.isin(counts.hits[:, 0], (0, self._worlds)).any()
        ]

    def _sampled(self, nodes: list[Lineage], runner: Runner) -> list[_Counts]:
        conditions = [replace(node, goal=node.given) for node in nodes if node.given]
        program, goals = number_atoms([*nodes, *conditions], runner)
        random = np.random.default_rng([self._seed, self._nodes.index(nodes[0])])
        counts = self._count(Simulator.of(prune(program)), random, runner.deadline)
        parts = np.split(counts, np.cumsum([rows for rows, _ in goals]))
        trials = iter(parts[len(nodes) :])
        return [
            _Counts(arguments, hits, next(trials) if node.given else np.broadcast_to(counts[-1], hits.shape))
            for node, (_, arguments), hits in zip(nodes, goals, parts, strict=False)
        ]

    def _count(self, simulator: Simulator, random: np.random.Generator, deadline: float) -> Ints:
        """In how many worlds each goal holds. The last row is for a goal that always holds."""
        words, size = -(-self._worlds // 64), max(1, min(_MOST_WORDS, _WORDS_IN_MEMORY // len(simulator.p)))
        pieces = (range(start, min(start + size, words)) for start in range(0, words, size))
        work = partial(simulator.goal_bits, random.integers(2**64, dtype=np.uint64))
        counts = np.zeros((len(simulator.goals) + 1, 1 + self._replicates), np.int64)
        left = self._worlds
        with progress("Sampling worlds", left) as advance:
            for bits in in_threads(work, pieces, deadline):
                wanted = np.packbits(np.arange(64 * bits.shape[1]) < left).view(np.uint64)
                halves = random.integers(2**64, size=(self._replicates, len(wanted)), dtype=np.uint64)
                add_counts(counts, np.vstack([bits, wanted]), np.vstack([wanted, halves & wanted]))
                left -= 64 * len(wanted)
                advance(64 * len(wanted))
        return counts

    def _table(self, node: Lineage) -> pa.Table:
        counts = self._counts[node]
        met = np.flatnonzero(counts.trials[:, 0])
        if self.reading == "estimate" and (unmet := len(counts.trials) - len(met)):
            message = f"none of the {self._worlds:,} sampled worlds meets the condition of this rule"
            if not len(met):
                raise node.span.error(message, UNMET)
            warn(f"line {node.span.line}: for {unmet:,} of its rows, which are left out, {message}. {UNMET}")
        p = self._read(node, counts, met)
        arguments = [column.take(from_numpy(met)) for column in counts.arguments]
        least = _TINY if self.reading == "possible" and not node.given else 0
        return result_table([*arguments, *(from_numpy(np.maximum(side, least)) for side in (p, 1 - p))])

    def _read(self, node: Lineage, counts: _Counts, rows: Ints) -> Floats:
        hits, trials = counts.hits[rows, 0], counts.trials[rows, 0]
        estimates: Floats = hits / trials
        if self.reading in ("estimate", "possible"):
            return estimates
        if isinstance(self.reading, str):
            return (
                _lower_bound(hits, trials)
                if self.reading == "low"
                else 1 - _lower_bound(trials - hits, trials)
            )
        some, all_ = (2.0 * each[rows, self.reading] for each in (counts.hits, counts.trials))
        outcomes = np.array([some, all_ - some])
        if self.reading % 4 == 0:
            # No half shows how much more common a rare outcome may be. Adding to it in every replicate would
            # shift a sum over many rows.
            random = np.random.default_rng([self._seed, self._nodes.index(node), self.reading])
            outcomes += random.exponential(size=outcomes.shape) * (np.array([hits, trials - hits]) < _FEW)
        total = outcomes.sum(axis=0)
        np.divide(outcomes[0], total, out=estimates, where=total > 0)
        return estimates


def _lower_bound(hits: Ints, trials: Ints) -> Floats:
    """The lower end of the 95% interval of Clopper and Pearson (1934)."""
    from scipy.special import betaincinv

    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), trials - hits + 1, 0.025), 0.0)
