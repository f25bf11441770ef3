"""Sampled intervals against the exact answers of random programs."""

import math
import warnings
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import count, islice
from statistics import fmean

import probdb
from tests.planner.lifted import generator, routes
from tests.planner.lifted.syntax import PROB, PROB_WITH_ZEROS

_SLACK = 1e-9


@dataclass
class Tally:
    """The rows of a program share their worlds, so each program counts once, with its share of them."""

    shares: list = field(default_factory=list)
    rows: int = 0
    unmet: int = 0  # programs whose condition no world met

    @property
    def programs(self):
        return len(self.shares)

    @property
    def share(self):
        return fmean(self.shares)

    @property
    def holds(self):
        return self.share >= 0.95 - 2.5 * math.sqrt(0.95 * 0.05 / self.programs)


def coverage(programs, worlds, summed_every=4):
    """For that many programs with a probability between 0 and 1. Some also get a rule that sums them."""
    tallies = defaultdict(Tally)
    with probdb.connect() as db, warnings.catch_warnings(action="ignore"):
        for seed, case in islice(_cases(), programs):
            routes.add_tables(db, case.program)
            ask = partial(
                db.query, params=case.program.params, worlds=worlds, seed=seed, without_rules="lift"
            )
            questions = {"Probabilities": (case.text, "ans", case.rows)}
            if seed % summed_every == 0:
                questions["A sum of their squares"] = _summed(case)
            for kind, (text, relation, rows) in questions.items():
                try:
                    covered = _covered(ask(text, relation=relation), rows)
                except probdb.Error as error:
                    assert "meets the condition" in error.message, f"seed {seed}: {error}"
                    tallies[kind].unmet += 1
                    continue
                tallies[kind].shares.append(fmean(covered))
                tallies[kind].rows += len(covered)
    return dict(tallies)


def _cases():
    for seed in count():
        case = generator.case(seed)
        result = case.program.relations["ans"]
        is_query = result.rules[0].head[-1:] in [(PROB,), (PROB_WITH_ZEROS,)]
        if (result.probabilistic or is_query) and any(_is_uncertain(row[-1]) for row in case.rows or ()):
            yield seed, case


def _is_uncertain(value):
    return value > 0 and abs(value - 1) > _SLACK


def _summed(case):
    keys = [f"k{place}" for place in range(len(case.rows[0]) - 1)]
    row = ", ".join([*keys, "p"])
    read = f"ans({row})"
    if case.program.relations["ans"].probabilistic:
        read = f"Shares({row})  Shares({', '.join([*keys, 'PROB'])}) :- ans({', '.join(keys)})"
    return f"{case.text}\nTotal(sum(p * p)) :- {read}", "Total", [(sum(row[-1] ** 2 for row in case.rows),)]


def _covered(found, exact):
    """For each exact row that is not certain. One without an interval is not covered."""
    at = len(exact[0]) - 1
    name, rows = found.columns[at], found.to_arrow().to_pylist()
    bounds = {tuple(row.values())[:at]: (row[f"{name}_low"], row[f"{name}_high"]) for row in rows}
    asked = [
        (row[at], *bounds.get(row[:at], (None, None))) for row in exact if _is_uncertain(row[at]) or not at
    ]
    return [None not in (low, high) and low - _SLACK <= p <= high + _SLACK for p, low, high in asked]
