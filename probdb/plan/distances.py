"""How distances, the mask and the corpus's peaks appear in formulas and plans."""

from probdb.logic.formulas import Formula
from probdb.logic.node import Node, per_node
from probdb.logic.terms import REAL, Call, Term
from probdb.plan.nodes import Scan, Select, Table

MASK = "voxels"
CORPUS_PEAKS = "reported_peaks"

Point = tuple[Term, ...]


def is_distance(node: Node) -> bool:
    return isinstance(node, Call) and node.function == "euclidean"


@per_node
def has_distance(node: Formula | Term) -> bool:
    inside = (part for part in node.children() if isinstance(part, Formula | Term))
    return is_distance(node) or any(map(has_distance, inside))


def sides_of(distance: Node) -> tuple[tuple[Point, Point], tuple[Point, Point]]:
    """A distance's two points, in both orders."""
    assert isinstance(distance, Call)
    args = tuple(
        arg.args[0] if isinstance(arg, Call) and (arg.function, arg.type) == ("cast", REAL) else arg
        for arg in distance.args
    )
    return (args[:3], args[3:]), (args[3:], args[:3])


def is_all_of(table: Table, name: str) -> bool:
    """Whether the table only picks columns of a stored table, and leaves out no row."""
    while isinstance(table, Select) and len(table.sources) == 1 and not table.where:
        table = table.sources[0].table
    return isinstance(table, Scan) and table.name == name
