"""How often the tests of a conditional rule reject where nothing is there to find, on real studies.

Each design draws conditions that depend on nothing about a study but, in most, its number of peaks. A row
gives the share of tests that reject upwards, as a multiple of the nominal share, and the share of conditions
with any row at q < 0.05. The databases are Neurosynth with its 50 topics and Schaefer-400, and NeuroQuery.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import probdb
from probdb.stats.false_discovery import q_values

LEVELS = (0.05, 0.001, 0.00001)
SETTINGS = {
    "strata": ".use(strata = true)",
    "no strata": ".use(strata = false)",
    "paper": ".use(dispersion = false)",
}
USED = "Used(t, count(s)) :- TermAssociation(t, s)"
EVENTS = {
    "voxels": ("x, y, z", "VoxelReported(x, y, z, s)"),
    "regions": ("r", "PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z)"),
    "topics": ("t", "TopicAssociation(t, s)"),
    "terms": ("t", "TermAssociation(t, s) & Used(t, n) & n >= 20"),
}


class Corpus:
    """Draws conditions, each as a probability for every study."""

    def __init__(self, folder: Path, seed: int) -> None:
        self.db, self.random = probdb.connect(folder), np.random.default_rng(seed)
        counted = "SELECT study, count(DISTINCT (x, y, z)) AS peaks FROM peaks GROUP BY study ORDER BY study"
        self.peaks = self.db.sql(counted).to_pandas().set_index("study").peaks
        loadings = self.db.sql("SELECT study, topic, prob FROM topic_loadings").to_pandas()
        by_topic = loadings.pivot(index="study", columns="topic", values="prob")
        self.loadings = by_topic.reindex(self.peaks.index).fillna(0).to_numpy()

    def as_a_seed_picks(self, size: int) -> Any:
        """About this many studies, each as likely as its peaks are to hit a place."""
        chance = 1 - np.exp(-size * self.peaks.to_numpy() / self.peaks.sum())
        return self.random.random(len(chance)) < chance

    def uniformly(self, size: int) -> Any:
        return self.random.permutation(len(self.peaks)) < size

    def shuffled_topic(self) -> Any:
        """A topic's loadings, shuffled among the studies with equally many peaks."""
        peaks, shuffled = self.peaks.to_numpy(), np.empty(len(self.peaks))
        in_order, at_random = (
            np.argsort(peaks, kind="stable"),
            np.lexsort((self.random.random(len(peaks)), peaks)),
        )
        shuffled[in_order] = self.loadings[at_random, self.random.integers(self.loadings.shape[1])]
        return shuffled

    def add_conditions(self, name: str, conditions: list[Any]) -> None:
        numbers, studies = np.nonzero(matrix := np.array(conditions))
        table = pd.DataFrame({"number": numbers, "study": self.peaks.index[studies]})
        if matrix.dtype == bool:
            self.db.add_table(name, table)
        else:
            self.db.add_table(name, table.assign(p=matrix[numbers, studies]), probability="p")


@dataclass(frozen=True)
class Design:
    corpus: str
    event: str
    condition: str
    draw: Callable[[Corpus], Any]
    sets: int
    tests: tuple[str, ...] = ("strata", "no strata")


def designs() -> Iterator[Design]:
    def picked(size: int) -> tuple[str, Callable[[Corpus], Any]]:
        return f"{size} random studies", lambda corpus: corpus.as_a_seed_picks(size)

    def uniform(size: int) -> tuple[str, Callable[[Corpus], Any]]:
        return f"{size} uniformly random studies", lambda corpus: corpus.uniformly(size)

    for size in (25, 300, 2500):
        yield Design("neurosynth", "voxels", *picked(size), sets=50)
    yield Design("neurosynth", "voxels", "a shuffled topic", Corpus.shuffled_topic, sets=50)
    yield Design("neurosynth", "regions", "a shuffled topic", Corpus.shuffled_topic, sets=500)
    for size in (20, 200):
        yield Design("neurosynth", "topics", *picked(size), sets=4000)
        yield Design("neurosynth", "topics", *uniform(size), 4000, ("no strata", "strata", "paper"))
    for size in (30, 100):
        yield Design("neuroquery", "terms", *picked(size), sets=200)


def rates(corpus: Corpus, design: Design, sets: int) -> Iterator[dict[str, Any]]:
    keys, event = EVENTS[design.event]
    program = f"""{USED * (design.event == "terms")}
        ans(number, {keys}, Z_SCORE, P_VALUE, PROB) :- {event} // Drawn(number, s) & SelectedStudy(s)"""
    batch = {"voxels": 1, "terms": 25, "regions": 50}.get(design.event, 1000)
    counts = {test: np.zeros(len(LEVELS) + 2) for test in design.tests}
    for start in range(0, sets, batch):
        corpus.add_conditions("Drawn", [design.draw(corpus) for _ in range(min(batch, sets - start))])
        for test, count in counts.items():
            rows = corpus.db.query(SETTINGS[test] + program).to_arrow().to_pandas()
            upward = rows.p_value[rows.z_score > 0] / 2
            found = rows.groupby("number").p_value.agg(lambda p: q_values(p.to_numpy()).min() < 0.05)
            count += [*((upward < level).sum() for level in LEVELS), found.sum(), len(rows)]
    for test, (*rejected, found, tests) in counts.items():
        multiples = {
            f"p < {level:g}": float(f"{n / tests / level:.2g}")
            for level, n in zip(LEVELS, rejected, strict=True)
        }
        names = {"corpus": design.corpus, "rows": design.event, "condition": design.condition, "test": test}
        yield {
            **names,
            "sets": sets,
            "tests": int(tests),
            **multiples,
            "any q < 0.05": round(found / sets, 3),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("neurosynth", type=Path)
    parser.add_argument("neuroquery", type=Path)
    parser.add_argument("--share", type=float, default=1, help="the share of each design's sets to draw")
    parser.add_argument("--only", default="", help="text that the design's rows or condition must have")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", probdb.ProbdbWarning)
    for seed, design in enumerate(designs()):
        if arguments.only in f"{design.event} {design.condition}":
            corpus = Corpus(getattr(arguments, design.corpus), seed)
            with corpus.db:
                for row in rates(corpus, design, max(1, round(design.sets * arguments.share))):
                    print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
