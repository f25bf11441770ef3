"""The relations of voxels and the owners whose balls hold them, which are too large to be tables."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    Stored,
    conjoin,
    disjuncts,
    gives,
    substitute,
    variables_of,
)
from probdb.logic.node import Node, per_node, walk
from probdb.logic.terms import ANY, REAL, Call, Const, Term, Var, cast
from probdb.plan.scalars import real
from probdb.planner.lifted.coins import Coin, is_random
from probdb.planner.optimize.distance import MASK, Point, are_exact
from probdb.planner.spatial.spreads import Spread, balls_of, centred_on, is_all_of

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


class Ball(Node):
    """Its columns are x, y and z, the owner's, and, if it is `valued`, the value of the balls there.

    Otherwise a weight is 1 or NULL, and says where in a ball the relation holds.
    """

    spread: Spread
    head: tuple[Var, ...]
    definition: Formula
    valued: bool = False
    aggregation: tuple[Formula, Term] | None = None  # the body and the term that give the value
    name: str = "Near"


class Near(NamedTuple):
    """An atom of a `Ball`, or of a coin that has balls, at a voxel that is three variables.

    Where the atom has `-x` or `x + 4` for `x`, the balls are moved the other way.
    """

    atom: Atom
    spread: Spread
    point: tuple[Var, ...]
    owner: tuple[Term, ...]
    value: Term | None

    @property
    def is_moved(self) -> bool:
        return self.atom.args[:3] != self.point


def near_of(node: Node) -> Near | None:
    if not (isinstance(node, Atom) and isinstance(node.relation, Ball | Coin) and node.relation.spread):
        return None
    spread = node.relation.spread
    axes, centre = zip(*map(undone, node.args[:3], spread.centre), strict=True)
    point = tuple(axis for axis in axes if isinstance(axis, Var) and axis.type == REAL)
    if len(set(point)) < 3 or not variables_of(node.args[3:]).isdisjoint(point):
        return None
    owner, value = node.args[3 : 3 + len(spread.owners)], node.args[3 + len(spread.owners) :]
    return Near(node, centred_on(spread, centre), point, owner, value[0] if value else None)


def undone(term: Term, value: Term) -> tuple[Term, Term]:
    """What a term mirrors or shifts, and what that is where the term has the value."""
    match term:
        case Call("negate", (inner,)):
            return undone(inner, real("negate", cast(value, REAL)))
        case Call("+", (inner, Const() as shift)) | Call("+", (Const() as shift, inner)):
            return undone(inner, real("-", cast(value, REAL), cast(shift, REAL)))
        case Call("-", (inner, Const() as shift)):
            return undone(inner, real("+", cast(value, REAL), cast(shift, REAL)))
    return term, value


def moves_exactly(planner: "Planner", near: Near) -> bool:
    """Whether moving the centres rounds no distance otherwise than moving the voxel would."""
    shifts = [float(node.value) for node in walk(*near.atom.args[:3]) if isinstance(node, Const)]
    if not shifts:
        return True
    assert isinstance(near.atom.relation, Ball | Coin) and near.atom.relation.spread
    balls = balls_of(planner, near.atom.relation.spread)
    lengths = [*shifts, *(length for axis in planner.properties.stored[MASK].axes for length in axis)]
    centre = tuple(range(balls.keys, balls.keys + 3))
    return are_exact(lengths) and planner.properties.on_lattice(balls.centres, centre, in_mask=False)


@per_node
def has_ball(formula: Formula) -> bool:
    if isinstance(formula, Atom):
        return isinstance(formula.relation, Ball)
    return any(has_ball(part) for part in formula.children() if isinstance(part, Formula))


def unfolded(atom: Formula) -> Formula:
    assert isinstance(atom, Atom) and isinstance(atom.relation, Ball)
    return substitute(atom.relation.definition, dict(zip(atom.relation.head, atom.args, strict=True)))


def in_mask(planner: "Planner", point: Point) -> Formula:
    width = len(planner.table(Stored(MASK)).types)
    return Atom(Stored(MASK), (*point, *[ANY] * (width - 3)))


def confines(planner: "Planner", part: Formula, point: Point) -> bool:
    """Whether a literal holds only for voxels of the mask."""
    if not isinstance(part, Atom) or not all(axis in part.args for axis in point):
        return False
    if isinstance(part.relation, Ball):
        return part.args[:3] == point
    places = tuple(part.args.index(axis) for axis in point)
    if is_random(part) or not planner.is_table(part.relation):
        return False
    return planner.properties.on_lattice(planner.table(part.relation), places, in_mask=True)


def few_voxels(planner: "Planner", parts: Iterable[Formula], point: Point) -> Formula | None:
    """What some conjuncts say of a point, if they leave it so few places that a join beats a kernel."""
    small = [part for part in parts if not is_random(part) and (_is_list(part) or planner.is_few(part))]
    given = gives(conjoin(small))
    if not variables_of(point) <= given:
        return None
    return conjoin(part for part in small if part.variables <= given and part.variables & variables_of(point))


def _is_list(formula: Formula) -> bool:
    return all(isinstance(part, Equal) and not part.right.variables for part in disjuncts(formula))


def is_whole_mask(planner: "Planner", part: Formula, point: Point) -> bool:
    if not (confines(planner, part, point) and isinstance(part, Atom) and planner.is_table(part.relation)):
        return False
    plain = [arg for arg in part.args if arg is not ANY] == list(point)
    return plain and is_all_of(planner.table(part.relation), MASK)
