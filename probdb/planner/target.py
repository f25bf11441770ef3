"""What a plan is made for, which decides the rules that it may use."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from probdb.plan.nodes import Scan, Select


class Needs(Enum):
    """What a rule asks of the target."""

    NOTHING = auto()
    KERNELS = auto()
    MATRICES = auto()
    RESAMPLING = auto()
    MEMORY = auto()  # a connection that keeps things between queries


@dataclass(frozen=True)
class Target:
    """Every target gives the same answer. The default is the fastest way to answer one query in probdb."""

    kernels: bool = True  # whether the spatial operators may be used
    matrices: bool = True  # whether sums may be regrouped, which leaves no per-study terms to resample
    resampled: bool = False  # whether the plan will be evaluated on subsamples of the studies
    estimated: bool = False  # whether a query with no safe plan will be estimated from sampled worlds
    without: frozenset[str] = frozenset()  # the names of rules to leave out
    subtraction: bool = True  # whether inclusion–exclusion runs in doubles, or with many more digits
    # Says whether a selection from a stored table is worth keeping as a matrix between queries.
    is_kept: Callable[[Scan, Select], bool] | None = None

    # The rest steers the choice between a join and a kernel, which takes a few milliseconds to start.
    eager: bool = False  # whether to plan as if every table were large
    joins_regions: bool = False  # whether every part of the mask counts as few voxels
    few_voxels: int = 200
    least_volume: float = 2e6  # the number of spheres times the cube of their radius

    def allows(self, needs: Needs) -> bool:
        flags = {Needs.KERNELS: self.kernels, Needs.MATRICES: self.matrices, Needs.RESAMPLING: self.resampled}
        return self.is_kept is not None if needs is Needs.MEMORY else flags.get(needs, True)


SQL_ONLY = Target(kernels=False, matrices=False)
