"""Finds "this voxel is near one of the group's points" by its shape, and makes it one atom."""

from dataclasses import replace

from probdb.logic.formulas import (
    Atom,
    Equal,
    Formula,
    conjoin,
    conjuncts,
    keeping,
    ordered,
    substitute,
    variables_of,
)
from probdb.logic.terms import Call, Var
from probdb.plan.distances import sides_of
from probdb.plan.scalars import ONE, ZERO, real
from probdb.planner.bounds import binders, distance_bounds
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.coins import Coin, is_random
from probdb.planner.lower.subjects import Conjunction
from probdb.planner.spatial.atoms import (
    FEW_SPHERES,
    are_many,
    confines,
    in_mask,
    is_whole_mask,
    nears_in,
    undone,
)
from probdb.planner.spatial.weights import pooled, splits, weighed
from probdb.planner.spheres import InSphere, SphereSet, has_sphere, unfolded


def recognise_spheres(context: Context, node: Conjunction) -> list[Formula] | Declined | None:
    """A bound on the distance between a voxel and some points becomes the spheres round those points.

    Before: exists(a, b, c; Voxel(x, y, z) & Peak(a, b, c, s) & EUCLIDEAN(x, y, z, a, b, c) < 10)
    After:  InSphere(x, y, z, s)
    """
    parts, local, declined = node.parts, node.local, None
    for bound in distance_bounds(parts):
        sides = sorted(sides_of(bound.distance), key=lambda side: not variables_of(side[0]).isdisjoint(local))
        for axes, centre in sides:
            point = tuple(axis for axis in axes if isinstance(axis, Var))
            needed = variables_of([*centre, bound.radius])
            if len(set(point)) < 3 or not variables_of(centre) or not needed.isdisjoint(point):
                continue
            if not any(confines(context, part, point) for part in (*parts, *node.outside)):
                continue
            near = [bound.test, *filter(None, [bound.definition])]
            rest = [part for part in parts if part not in near]
            inside = _centres(context, [p for p in rest if p.variables.isdisjoint(point)], needed, local)
            if inside is None:
                declined = Declined("the centres or the radius are not given apart from the voxel")
                continue
            others = [part for part in rest if part not in inside and not is_whole_mask(context, part, point)]
            named = bound.definition.left if bound.definition else None
            if bound.definition and (named not in local or named in variables_of(others)):
                others.append(bound.definition)
            group = ordered(v for v in variables_of(inside) if v not in local or v in variables_of(others))
            head, centres = (*point, *group), keeping(conjoin(inside), [*group, *needed])
            definition = conjoin([in_mask(context, point), keeping(conjoin([*inside, *near]), head)])
            spheres = SphereSet(centres, centre, bound.radius, bound.closed, group)
            return [Atom(InSphere(spheres, head, definition), head), *others]
    return declined


def _centres(
    context: Context, parts: list[Formula], needed: frozenset[Var], local: list[Var]
) -> list[Formula] | None:
    """The conjuncts that give the centres and the radius, and any conditions on their local variables.

    If only coins give the centres, their possible tuples are used, and the coins stay beside the spheres.
    """
    sure = [part for part in parts if not is_random(part) and not has_sphere(part)]
    chosen = binders(sure, needed)
    if chosen is None:
        coins = [part for part in parts if isinstance(part, Atom) and isinstance(part.relation, Coin)]
        possible = [Atom(context.table(c.relation), c.args) for c in coins if context.is_table(c.relation)]
        chosen = binders([*sure, *possible], needed)
    if chosen is None:
        return None
    reached = variables_of(chosen)
    own = reached.intersection(local)
    return chosen + [p for p in sure if p not in chosen and p.variables & own and p.variables <= reached]


def absorb_conditions(context: Context, node: Conjunction) -> list[Formula] | Declined | None:
    """Conditions on the distance or on the spheres' value become part of the spheres, as for a shell.

    Before: exists(a, b, c; InSphere(x, y, z, a, b, c, s) & EUCLIDEAN(x, y, z, a, b, c) > 5)
    After:  InSphere(x, y, z, s), with the weight if(distance > 5, 1, NULL)
    """
    if not node.local and len(node.parts) < 2:
        return None
    declined = None
    for split in splits(context, node.parts):
        near = split.near
        if (
            is_random(near.atom)
            or not split.named.issubset(node.local)
            or not are_many(context, near.spheres)
        ):
            continue
        if not (weighted := weighed(context, split, ONE)):
            declined = Declined("the condition can't be decided from one sphere at a time")
            continue
        centre = variables_of(weighted.centre).intersection(node.local, weighted.group)
        dropped = centre - variables_of(split.others)
        spheres = pooled(context, weighted, [each for each in weighted.group if each not in dropped], "max")
        if not (spheres and (dropped or split.named or split.conditions)):
            continue
        head = (*near.point, *spheres.group)
        absorbed = [part for part in node.parts if part is not near.atom and part not in split.others]
        absorbed += [part for part in split.others if part in conjuncts(spheres.centres)]
        definition = keeping(conjoin([unfolded(near.atom), *absorbed]), head)
        return [Atom(InSphere(spheres, head, definition), head), *split.others]
    return declined


def pool_groups(context: Context, node: Conjunction) -> list[Formula] | Declined | None:
    """The spheres of some of a study's analyses are one set of spheres, round those analyses' peaks.

    Before: exists(a; InSphere(x, y, z, s, a) & Chosen(s, a))
    After:  InSphere(x, y, z, s), round the peaks for which Chosen(s, a) holds
    """
    declined = None
    for near in nears_in(node.parts):
        names = {
            arg: own for arg, own in zip(near.group, near.spheres.group, strict=True) if isinstance(arg, Var)
        }
        others = [part for part in node.parts if part is not near.atom]
        wider = [p for p in others if is_random(p) or has_sphere(p) or not p.variables <= names.keys()]
        placing = variables_of([*near.spheres.centre, near.spheres.radius])
        hidden = {arg for arg in node.local if arg in names and names[arg] not in placing}
        pooling = hidden - variables_of(wider)
        if not (isinstance(near.atom.relation, InSphere) and len(near.group) > len(pooling) > 0):
            continue
        is_plain = len(names) == len(near.group) and all(arg.type == own.type for arg, own in names.items())
        if not is_plain or near.is_moved or near.value or near.spheres.weight:
            declined = Declined("the spheres are weighted or moved, or their group is not just variables")
        elif not are_many(context, near.spheres):
            declined = FEW_SPHERES
        else:
            conditions = conjoin(part for part in others if part.variables & pooling)
            group = tuple(own for arg, own in names.items() if arg not in pooling)
            centres = conjoin([near.spheres.centres, substitute(conditions, names)])
            head = (*near.point, *(arg for arg in names if arg not in pooling))
            definition = keeping(conjoin([unfolded(near.atom), conditions]), head)
            atom = Atom(InSphere(replace(near.spheres, centres=centres, group=group), head, definition), head)
            return [atom, *(part for part in others if not part.variables & pooling)]
    return declined


def normalise_coordinates(context: Context, node: Conjunction) -> list[Formula] | Declined | None:
    """Spheres that are read at a mirrored or shifted voxel are written in terms of the voxel itself.

    Before: InSphere(x, y, z, s) & InSphere(m, y, z, s) & m == -x
    After:  InSphere(x, y, z, s) & InSphere(-x, y, z, s)
    """
    parts, local, declined = node.parts, node.local, None
    for equality in (part for part in parts if isinstance(part, Equal)):
        in_spheres = [near.atom for near in nears_in(parts) if not is_random(near.atom)]
        ways = [(equality.left, equality.right)]
        match equality.right:
            case Call("negate", (Var(),)):  # A mirror can be undone exactly, but a shift may round.
                ways.append(undone(equality.right, equality.left))
        for axis, value in sorted(ways, key=lambda way: way[0] not in local):
            source, _ = undone(value, value)
            moving = [atom for atom in in_spheres if axis in atom.args[:3] and source not in atom.variables]
            staying = [p for p in (*parts, *node.outside) if isinstance(p, Atom) and p not in moving]
            if not (isinstance(axis, Var) and isinstance(value, Call) and moving):
                continue
            if axis in variables_of(staying) or not any(source in atom.args for atom in staying):
                declined = Declined(
                    f"another atom reads {axis.label}, or none gives what it is computed from"
                )
                continue
            moved = [substitute(p, {axis: value}) if p in moving else p for p in parts if p is not equality]
            if axis not in local or axis in variables_of(moved):
                moved.append(Equal(axis, real("+", value, ZERO)))  # Adding 0 turns −0 into a voxel's 0.
            return moved
    return declined
