"""The family-wise error of permutations on real studies, and their power to find a planted effect.

A null design draws conditions that depend on nothing about a study but its number of peaks. With a shared
effect, both conditions of versus favour the studies that report a place, and equally so. A row gives the
share of draws with any finding at 0.05, by row and by cluster.

A planted design makes some of the condition's studies ones that report a place. Its row gives the share of
draws with a finding within 10 mm of that place. The corpus is Neurosynth.
"""

import argparse
import json
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import nibabel as nib
import numpy as np
from evidence_error_rates import EVENTS, Corpus
from harness import DATA, MASK, command, fresh

import probdb

PLACE = (-42, -54, -12)


class Planting(Corpus):
    @cached_property
    def reports(self) -> Any:
        """Which studies report the place."""
        studies = self.db.query(f"ans(s) :- VoxelReported({', '.join(map(str, PLACE))}, s)").to_pandas().s
        return self.peaks.index.isin(studies)

    def planted(self, size: int, share: float) -> Any:
        """Random studies, of which a share is drawn from those that report the place."""
        chosen = self.as_a_seed_picks(round(size * (1 - share)))
        chosen[self.random.choice(np.flatnonzero(self.reports), round(size * share), replace=False)] = True
        return chosen

    def raised_topic(self) -> Any:
        """A shuffled topic, at a third of its loadings in the studies that don't report the place."""
        return self.shuffled_topic() * np.where(self.reports, 1, 1 / 3)


@dataclass(frozen=True)
class Design:
    """With two `draws`, the first condition is tested versus the second."""

    condition: str
    draws: tuple[Callable[[Planting], Any], ...]
    is_planted: bool = False


def designs() -> Iterator[Design]:
    def picked(size: int, share: float = 0) -> Callable[[Planting], Any]:
        return partial(Planting.planted, size=size, share=share)

    topic, raised = Planting.shuffled_topic, Planting.raised_topic
    yield Design("two shuffled topics", (topic, topic))
    yield Design("40 versus 400 studies", (picked(40), picked(400)))
    yield Design("25 studies", (picked(25),))
    yield Design("2500 studies", (picked(2500),))
    yield Design("a shuffled topic", (topic,))
    for share in (0.1, 0.2):
        yield Design(f"100 studies, {share:.0%} planted", (picked(100, share),), True)
    yield Design("100 studies, 30% planted, versus 400", (picked(100, 0.3), picked(400)), True)
    yield Design("a raised topic versus a shuffled one", (raised, topic), True)
    yield Design("two shuffled topics with a shared effect", (raised, raised))
    yield Design("300 versus 600 with a shared effect", (picked(300, 0.3), picked(600, 0.3)))


def rates(corpus: Planting, design: Design, sets: int) -> dict[str, Any]:
    keys, event = EVENTS["voxels"]
    versus = " versus Drawn1(0, s)" * (len(design.draws) - 1)
    program = f"ans({keys}, PROB, Z_SCORE) :- {event} // Drawn0(0, s) & SelectedStudy(s){versus}"
    # Nineteen permutations are the fewest that test at exactly 0.05. Power needs more.
    permutations, found = 99 if design.is_planted else 19, []
    for seed in range(sets):
        for number, draw in enumerate(design.draws):
            corpus.add_conditions(f"Drawn{number}", [draw(corpus)])
        rows = corpus.db.query(program, permutations=permutations, seed=seed).to_arrow().to_pandas()
        if design.is_planted:
            rows = rows[np.linalg.norm(rows[list("xyz")].to_numpy() - PLACE, axis=1) < 10]
        found.append(rows.filter(like="p_fwe").min() <= 0.05)
    shares = {name: float(np.mean([each[name] for each in found])) for name in found[0].index}
    return {"condition": design.condition, "sets": sets, **shares}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", type=int, default=2, help="keep every so many voxels of the 2 mm mask")
    parser.add_argument("--sets", type=int, default=200, help="of a null design; a planted one has an eighth")
    parser.add_argument("--only", default="", help="text that the design's condition must have")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", probdb.ProbdbWarning)
    folder = fresh("permutations")
    folder.mkdir()
    every = slice(None, None, arguments.step)
    nib.load(MASK).slicer[every, every, every].to_filename(folder / "mask.nii.gz")
    command("init", folder / "db", "--mask", folder / "mask.nii.gz")
    command("load", folder / "db", "corpus", DATA / "neurosynth")
    for seed, design in enumerate(designs()):
        if arguments.only in design.condition:
            corpus, sets = (
                Planting(folder / "db", seed),
                arguments.sets // (8 if design.is_planted else 1),
            )
            with corpus.db:
                print(json.dumps(rates(corpus, design, sets)), flush=True)


if __name__ == "__main__":
    main()
