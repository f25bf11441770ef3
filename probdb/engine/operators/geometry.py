"""From the `Spheres` of one query to factors of a voxel matrix. Each is read and checked once."""

from probdb.arrays.groups import Groups
from probdb.arrays.types import Ints
from probdb.engine.operators.probabilities import check_one_value, check_probabilities
from probdb.engine.operators.weights import weigh
from probdb.engine.runner import Runner
from probdb.plan.nodes import Spheres
from probdb.store.study_matrix import CorpusSpheres
from probdb.voxels.geometry.centres import Centres, read_centres
from probdb.voxels.geometry.mask import mask_of
from probdb.voxels.matrix import Factor, VoxelMatrix
from probdb.voxels.spheres.runs import Runs, runs_of
from probdb.voxels.weighted.spheres import WeightedSpheres


class Geometry:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.mask = mask_of(runner.snapshot.grid)
        self._plain: dict[Spheres, CorpusSpheres | Centres] = {}
        self._weighted: dict[Spheres, WeightedSpheres] = {}

    def groups(self, spheres: Spheres) -> Groups:
        """The names of the groups, which are known before any voxel has to be."""
        return (self._with_weights(spheres).lattice.centres if spheres.weight else self._read(spheres)).groups

    def matrix(self, *factors: tuple[Spheres, Ints, bool]) -> VoxelMatrix:
        """A factor is some spheres, the group of them that each row takes, and whether it is not negated."""
        all_stamped = any(spheres.weight and positive for spheres, _, positive in factors)
        made = []
        for spheres, groups, positive in factors:
            weighted = self._with_weights(spheres) if spheres.weight else None
            runs = None if weighted and all_stamped else self._runs(spheres, groups)
            made.append(Factor(groups, positive, runs, weighted))
        return VoxelMatrix(tuple(made), self.mask, self.runner.deadline)

    def _runs(self, spheres: Spheres, needed: Ints) -> Runs:
        source, deadline = self._read(spheres), self.runner.deadline
        if isinstance(source, CorpusSpheres):
            return source.runs(needed, deadline)
        return runs_of(source, self.mask, (self.mask.grid, source.digest()), needed, deadline)

    def _read(self, spheres: Spheres) -> CorpusSpheres | Centres:
        if spheres not in self._plain:
            self._check(spheres.made_from)
            self._plain[spheres] = (
                read_centres(self.runner.fetch(spheres.centres), spheres.keys, spheres.closed)
                if spheres.corpus_radius is None
                else CorpusSpheres(self.runner.snapshot, spheres.corpus_radius, spheres.closed)
            )
        return self._plain[spheres]

    def _with_weights(self, spheres: Spheres) -> WeightedSpheres:
        if spheres not in self._weighted:
            self._check(spheres.made_from)
            self._weighted[spheres] = weighted = weigh(spheres, self.runner)
            check_one_value(weighted, spheres, self.runner.deadline)
            check_probabilities(weighted, spheres.probability_of, self.runner.deadline)
        return self._weighted[spheres]

    def _check(self, spheres: Spheres | None) -> None:
        if spheres:
            self._with_weights(spheres)
