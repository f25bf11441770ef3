"""The test of a conditional rule in a plan, with the parts that a permutation needs."""

from dataclasses import dataclass

from probdb.plan.nodes import Select, Table


@dataclass(frozen=True)
class Association:
    """A test asks whether S is far from 0: the sum over studies of the event times a centred weight.

    The weight is the condition's probability, less its mean in the study's stratum. So S is also the count of
    both sides, less the count that is expected. Permuting the condition within strata changes only `both`.
    """

    left: tuple[int, ...]  # the places of the event's variables among the rule's
    right: tuple[int, ...]  # those of the condition's
    event: Table  # the event's variables, and then the sum over the choice of its probability
    both: Table  # the rule's variables, and then the count of both sides
    weights: Table  # the study, its stratum, the condition's variables, its probability and the weight
    moments: Table | None  # with strata: the rule's variables, the expected count, and V and K of S


class Tested(Select):
    """A row for each test of a rule: its variables, and then its evidence columns but for the q-value."""

    association: Association | None = None
    measures: tuple[str, ...] = ()
