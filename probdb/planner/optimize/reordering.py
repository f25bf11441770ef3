"""Whether the parts of a formula or a circuit may be computed apart from each other."""

from probdb.logic.node import Node, walk
from probdb.logic.terms import Call
from probdb.plan.nodes import Table
from probdb.plan.scalars import may_fail
from probdb.planner.lifted.coins import Coin
from probdb.planner.spatial.balls import Ball


def may_be_reordered(root: Node) -> bool:
    """Not if one part may guard another's function, or spare it from listing each voxel with each study."""
    return not any(
        isinstance(node, Ball)
        or (isinstance(node, Coin) and node.is_spread)
        or (isinstance(node, Call) and may_fail(node))
        for node in walk(root, into=lambda node: not isinstance(node, Table | Ball | Coin))
    )
