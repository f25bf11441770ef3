"""The limits on one lineage, and the errors past them."""

import time
from dataclasses import dataclass

from probdb.engine.runner import Runner
from probdb.errors import Error, LimitError
from probdb.plan.nodes import Lineage
from probdb.settings import Limits

_OFFER = "For an estimate with an interval, add --worlds 10000 (worlds=10000 in Python)."
_NEEDS_GROUND_RULES = "An estimate with --worlds needs the ground rules too."


@dataclass(frozen=True)
class Budget:
    node: Lineage
    runner: Runner

    def check_time(self) -> None:
        if time.monotonic() > self.runner.deadline:
            raise self.refusal("seconds", "takes more than {:,} seconds")

    def refusal(self, limit: str, excess: str) -> Error:
        """`excess` has a place for the limit's value."""
        amount = excess.format(getattr(self.runner.limits, limit))
        variable = Limits.variable(limit)
        offer = _NEEDS_GROUND_RULES if limit == "lineage" else _OFFER
        return self.node.span.error(
            f"the exact probability of this rule {amount}. It has no safe plan: {self.node.reason}",
            f"Ask about fewer tuples, make a relation deterministic, or raise {variable}. {offer}",
            LimitError,
        )
