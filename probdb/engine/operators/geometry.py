"""The balls of one query, each read and checked once."""

from dataclasses import dataclass, field

from probdb.arrays.groups import Groups
from probdb.engine.operators.probabilities import check_one_value, check_probabilities
from probdb.engine.operators.run_source import RunSource, run_source
from probdb.engine.operators.weights import WeightedBalls, weigh
from probdb.engine.runner import Runner
from probdb.plan.nodes import Spheres
from probdb.voxels.geometry.planes import planes_of


@dataclass(frozen=True)
class Geometry:
    runner: Runner
    _sources: dict[Spheres, RunSource] = field(default_factory=dict)
    _weighted: dict[Spheres, WeightedBalls] = field(default_factory=dict)

    def owners(self, balls: Spheres) -> Groups:
        return self.weighted(balls).lattice.centres.owners if balls.weight else self.source(balls).owners

    def source(self, balls: Spheres) -> RunSource:
        if balls not in self._sources:
            self._check(balls.made_from)
            self._sources[balls] = run_source(balls, self.runner)
        return self._sources[balls]

    def weighted(self, balls: Spheres) -> WeightedBalls:
        if balls not in self._weighted:
            self._check(balls.made_from)
            self._weighted[balls] = weighted = weigh(balls, self.runner)
            planes, deadline = planes_of(self.runner.snapshot.grid), self.runner.deadline
            check_one_value(weighted, balls, planes, deadline)
            check_probabilities(weighted, balls.probability_of, planes, deadline)
        return self._weighted[balls]

    def _check(self, balls: Spheres | None) -> None:
        if balls:
            self.weighted(balls)
