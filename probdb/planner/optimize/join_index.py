"""A join index (Valduriez 1987) for the standard tables that list voxels."""

from itertools import combinations

from probdb.logic.formulas import Atom, Exists, Formula, conjoin, conjuncts, exists, variables_of
from probdb.logic.terms import BOOL, TEXT, Call, Const, Term, Var
from probdb.plan.nodes import Column, Kept, Scan, Select, Source
from probdb.plan.properties import columns_of
from probdb.planner.context import Context, Declined
from probdb.planner.lower.block import Block


def join_index(context: Context, formula: Formula) -> Formula | Declined | None:
    """Which studies have a peak in which regions is read from an index that the connection keeps.

    Before: exists(x, y, z; PeakReported(x, y, z, s) & RegionVoxel(r, x, y, z))
    After:  Index(s, r)

    The index depends on the corpus and the atlas alone. The question's constants are applied to it later.
    """
    if not isinstance(formula, Exists) or len(formula.bound) < 3:
        return None
    parts, declined = conjuncts(formula.body), None
    points = {part: point for part in parts if isinstance(part, Atom) and (point := _voxel_of(context, part))}
    for one, other in combinations(points, 2):
        point, rest = points[one], [part for part in parts if part not in (one, other)]
        if point != points[other] or one.relation is other.relation:
            continue
        if not variables_of(point) <= set(formula.bound) - variables_of(rest):
            declined = Declined("the rule needs the voxel itself")
            continue
        block, keys = Block(context), dict[Var, Term]()
        for atom in (one, other):
            own = {at: context.fresh("key", TEXT) for at, arg in enumerate(atom.args) if arg not in point}
            block.join(context.table(atom.relation), tuple(own.get(*each) for each in enumerate(atom.args)))
            keys.update({key: atom.args[at] for at, key in own.items()})
        pairs = block.select(list(keys))
        index = Atom(Kept((Source(pairs),), columns_of(pairs)), tuple(keys.values()))
        return exists(formula.bound, conjoin([index, *rest]))
    return declined


def _voxel_of(context: Context, atom: Atom) -> tuple[Term, ...] | None:
    """The atom's x, y and z, if it reads a whole corpus or atlas, and otherwise only one name."""
    if len(atom.args) != 4 or not context.is_table(atom.relation):
        return None
    match context.table(atom.relation):
        case Select((Source(Scan(name)),), outputs, where, ()):
            stored = context.properties.stored[name]
        case _:
            return None
    read = {
        column.index: arg
        for column, arg in zip(outputs, atom.args, strict=False)
        if isinstance(column, Column)
    }
    point = tuple(read.pop(axis) for axis in stored.lattice if axis in read)
    is_whole = all(_picks_a_source(condition, stored.partition) for condition in where)
    is_plain = len({axis for axis in point if isinstance(axis, Var)}) == 3 and len(outputs) == 4
    is_named = [arg.type for arg in read.values() if arg.variables.isdisjoint(point)] == [TEXT]
    return point if is_whole and is_plain and is_named and (stored.partition or stored.references) else None


def _picks_a_source(condition: Term, partition: frozenset[int]) -> bool:
    match condition:
        case Call("==", (Column(_, index, kind), Const())):
            return index in partition or kind == BOOL
    return False
