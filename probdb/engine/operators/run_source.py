"""Finding the runs of some balls: in this process, in the database's cache, or by building them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np

from probdb.arrays.groups import Groups
from probdb.arrays.memory import recall, remember
from probdb.arrays.types import Ints
from probdb.engine.operators import STORED_FROM_PEAKS
from probdb.engine.operators.run_file import STORED_RADIUS, read_runs, write_runs
from probdb.engine.runner import Runner
from probdb.plan.nodes import Spheres
from probdb.voxels.geometry.centres import Centres, centres_of
from probdb.voxels.geometry.planes import planes_of
from probdb.voxels.spheres.runs import Runs, build_runs

_FEW_BALLS = 0.2  # of all: these are built for one query alone, which is quicker than building all to keep


@dataclass(frozen=True, eq=False)
class RunSource:
    """The owners of some balls, which are known before their runs have to be."""

    balls: Spheres
    runner: Runner
    key: Hashable
    content: Runs | Centres

    @property
    def owners(self) -> Groups:
        return self.content.owners

    def runs(self, needed: Ints | None = None) -> Runs:
        """Owners that are not needed may be left without runs."""
        centres, snapshot = self.content, self.runner.snapshot
        if isinstance(centres, Runs):
            return centres
        known: Runs | None = recall(self.key)
        if known:
            return replace(known, owners=centres.owners)
        planes = planes_of(snapshot.grid)
        is_stored = _is_stored(self.balls) and len(centres.balls) >= STORED_FROM_PEAKS
        if needed is not None and not is_stored:
            wanted = np.bincount(needed, minlength=centres.owners.count + 1).astype(bool)
            wanted_balls = wanted.repeat(np.diff(centres.starts))
            if np.count_nonzero(wanted_balls) < _FEW_BALLS * len(wanted_balls):
                return build_runs(centres.only(wanted_balls), planes, self.runner.deadline)
        runs = build_runs(centres, planes, self.runner.deadline)
        if is_stored:
            write_runs(snapshot, runs)
        return remember(self.key, runs)


def run_source(balls: Spheres, runner: Runner) -> RunSource:
    snapshot = runner.snapshot
    if balls.corpus_radius is None:
        centres = centres_of(balls, runner)
        return RunSource(balls, runner, (snapshot.grid, centres.digest()), centres)
    key = snapshot.cache.key, balls.corpus_radius, balls.closed
    runs = recall(key)
    if runs is None and _is_stored(balls) and (runs := read_runs(snapshot)):
        remember(key, runs)
    return RunSource(balls, runner, key, runs or centres_of(balls, runner))


def _is_stored(balls: Spheres) -> bool:
    return balls.corpus_radius == STORED_RADIUS and not balls.closed
