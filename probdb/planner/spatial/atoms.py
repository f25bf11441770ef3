"""What the spatial rules ask about an atom: which spheres it reads, at which voxel, and how many they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    Stored,
    conjoin,
    disjuncts,
    gives,
    ordered,
    variables_of,
)
from probdb.logic.node import Node, walk
from probdb.logic.terms import ANY, REAL, Call, Const, Term, Var, cast, replace_terms
from probdb.plan.distances import CORPUS_PEAKS, MASK, Point, is_all_of
from probdb.plan.nodes import COUNT, DISTANCE, Column, Select, Spheres
from probdb.plan.scalars import real
from probdb.planner.bounds import are_exact
from probdb.planner.context import Context, Declined, remembered
from probdb.planner.lifted.coins import Coin, is_random
from probdb.planner.lower.joins import estimated_rows, rows
from probdb.planner.spheres import InSphere, SphereSet

FEW_SPHERES = Declined("there are so few spheres that a join is quicker")
FEW_VOXELS = Declined("it reads so few voxels that a join is quicker")

_COMPUTED_RADIUS = 20  # a guess, in mm, for a radius that is not a constant


class Near(NamedTuple):
    """An atom that reads some spheres at a voxel whose coordinates are three variables.

    If the atom has `-x` or `x + 4` in place of `x`, then `spheres` are mirrored or shifted the other way.
    """

    atom: Atom
    spheres: SphereSet
    point: tuple[Var, ...]
    group: tuple[Term, ...]
    value: Term | None

    @property
    def is_moved(self) -> bool:
        return self.atom.args[:3] != self.point


def near_of(node: Node) -> Near | None:
    if not (isinstance(node, Atom) and isinstance(node.relation, InSphere | Coin) and node.relation.spheres):
        return None
    spheres = node.relation.spheres
    axes, centre = zip(*map(undone, node.args[:3], spheres.centre), strict=True)
    point = tuple(axis for axis in axes if isinstance(axis, Var) and axis.type == REAL)
    if len(set(point)) < 3 or not variables_of(node.args[3:]).isdisjoint(point):
        return None
    if centre != spheres.centre:
        spheres = replace(derived_from(spheres), centre=centre)
    group, value = node.args[3 : 3 + len(spheres.group)], node.args[3 + len(spheres.group) :]
    return Near(node, spheres, point, group, value[0] if value else None)


def nears_in(nodes: Iterable[Node]) -> Iterator[Near]:
    return filter(None, map(near_of, nodes))


def derived_from(spheres: SphereSet) -> SphereSet:
    """A copy to build on. Any check of probabilities stays with the original, whose rule the user wrote."""
    checked = spheres if spheres.probability_of else spheres.made_from
    return replace(spheres, probability_of=None, one_value_of=None, made_from=checked)


def undone(term: Term, value: Term) -> tuple[Term, Term]:
    """Solve `term == value` for what the term mirrors or shifts: `x + 4` and `a` give `x` and `a - 4`."""
    match term:
        case Call("negate", (inner,)):
            return undone(inner, real("negate", cast(value, REAL)))
        case Call("+", (inner, Const() as shift)) | Call("+", (Const() as shift, inner)):
            return undone(inner, real("-", cast(value, REAL), cast(shift, REAL)))
        case Call("-", (inner, Const() as shift)):
            return undone(inner, real("+", cast(value, REAL), cast(shift, REAL)))
    return term, value


def moves_exactly(context: Context, near: Near) -> bool:
    """Whether shifting the centres gives the same distances, to the last bit, as shifting the voxel."""
    shifts = [float(node.value) for node in walk(*near.atom.args[:3]) if isinstance(node, Const)]
    if not shifts:
        return True
    assert isinstance(near.atom.relation, InSphere | Coin) and near.atom.relation.spheres
    spheres = planned_spheres(context, near.atom.relation.spheres)
    lengths = [*shifts, *(length for axis in context.properties.stored[MASK].axes for length in axis)]
    centre = tuple(range(spheres.keys, spheres.keys + 3))
    return are_exact(lengths) and context.properties.on_lattice(spheres.centres, centre, in_mask=False)


@remembered
def planned_spheres(context: Context, spheres: SphereSet) -> Spheres:
    read = variables_of(filter(None, (spheres.weight, spheres.by))) - {DISTANCE, COUNT}
    outputs = [*spheres.group, *(cast(axis, REAL) for axis in spheres.centre), spheres.radius]
    # Repeated spheres matter to a sum or a count, so there every variable is kept to tell them apart.
    outputs += ordered((read if spheres.combine == "max" else spheres.centres.variables).difference(outputs))
    centres = rows(context, spheres.centres, outputs)
    columns = {variable: Column(0, outputs.index(variable), variable.type) for variable in read}
    weight, by = (term and cast(replace_terms(term, columns), REAL) for term in (spheres.weight, spheres.by))
    corpus_radius = None
    if isinstance(spheres.radius, Const) and is_all_of(centres, CORPUS_PEAKS) and isinstance(centres, Select):
        places = [column.index if isinstance(column, Column) else None for column in centres.outputs]
        corpus_radius = float(spheres.radius.value) if places == [0, 1, 2, 3, None] else None
    return Spheres(
        centres,
        len(spheres.group),
        spheres.closed,
        weight,
        spheres.combine,
        spheres.probability_of,
        corpus_radius,
        None if by is weight else by,
        spheres.one_value_of,
        planned_spheres(context, spheres.made_from) if spheres.made_from else None,
    )


def name_of(context: Context, near: Near) -> str:
    """What the user calls the atom's relation, if anything."""
    relation = near.atom.relation
    return (
        relation.name.partition("#")[0]
        if isinstance(relation, Coin)
        else context.sphere_names.get(relation, "")
    )


def named_spheres(context: Context, near: Near) -> Spheres:
    spheres = planned_spheres(context, near.spheres)
    context.sphere_names.setdefault(spheres, name_of(context, near))
    return spheres


def are_many(context: Context, spheres: SphereSet | Spheres) -> bool:
    """Whether the spheres hold so many voxels that a kernel is worth starting."""
    if context.target.eager:
        return True
    planned = spheres if isinstance(spheres, Spheres) else planned_spheres(context, spheres)
    radius = planned.centres.outputs[planned.keys + 3] if isinstance(planned.centres, Select) else None
    reach = min(float(radius.value), 200) if isinstance(radius, Const) else _COMPUTED_RADIUS
    return context.properties.rows(planned.centres) * reach**3 >= context.target.least_volume


def has_one_sphere_each(context: Context, spheres: SphereSet) -> bool:
    others = ordered(spheres.centres.variables.difference(spheres.group))
    table = rows(context, spheres.centres, [*spheres.group, *others])
    return context.properties.unique(table, frozenset(range(len(spheres.group))))


def in_mask(context: Context, point: Point) -> Formula:
    width = len(context.table(Stored(MASK)).types)
    return Atom(Stored(MASK), (*point, *[ANY] * (width - 3)))


def confines(context: Context, part: Formula, point: Point) -> bool:
    """Whether a literal holds only where the point is a voxel of the mask."""
    if not isinstance(part, Atom) or not all(axis in part.args for axis in point):
        return False
    if isinstance(part.relation, InSphere):
        return part.args[:3] == point
    places = tuple(part.args.index(axis) for axis in point)
    if is_random(part) or not context.is_table(part.relation):
        return False
    return context.properties.on_lattice(context.table(part.relation), places, in_mask=True)


def is_whole_mask(context: Context, part: Formula, point: Point) -> bool:
    """Whether a literal says that the point is a voxel of the mask, and nothing more."""
    if not (confines(context, part, point) and isinstance(part, Atom) and context.is_table(part.relation)):
        return False
    plain = [arg for arg in part.args if arg is not ANY] == list(point)
    return plain and is_all_of(context.table(part.relation), MASK)


def few_voxels(context: Context, parts: Iterable[Formula], point: Point) -> Formula | None:
    """The conjuncts that limit a point to so few places, such as seeds, that a join beats a kernel."""
    small = [part for part in parts if not is_random(part) and is_few(context, part)]
    given = gives(conjoin(small))
    if not variables_of(point) <= given:
        return None
    return conjoin(part for part in small if part.variables <= given and part.variables & variables_of(point))


def is_few(context: Context, formula: Formula) -> bool:
    """Whether it is a list of constants, or an atom with few rows."""
    if not (isinstance(formula, Atom) and context.is_table(formula.relation)):
        return all(isinstance(part, Equal) and not part.right.variables for part in disjuncts(formula))
    if context.target.joins_regions:
        return not is_all_of(context.table(formula.relation), MASK)
    return not context.target.eager and estimated_rows(context, formula) < context.target.few_voxels
