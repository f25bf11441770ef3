"""Compares a study with all the others that report a voxel through a map of their extreme."""

from probdb.logic import formulas as f
from probdb.logic.formulas import Atom, Equal, Exists, Formula, Not, Test, conjoin
from probdb.logic.terms import BOOL, INT, REAL, Aggregate, Call, Var, cast, const
from probdb.plan.scalars import may_fail, test
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.coins import is_random
from probdb.planner.lifted.minimise import implies
from probdb.planner.lifted.simplify import flattened
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import Block
from probdb.planner.lower.joins import rows
from probdb.planner.lower.ranking import is_number
from probdb.planner.lower.subjects import Conjunction
from probdb.planner.pairs.sides import FLIPPED
from probdb.planner.spatial import atoms
from probdb.planner.spheres import has_sphere


def map_of_extremes(context: Context, node: Conjunction) -> list[Formula] | Declined | None:
    """That no study at a voxel has a smaller, larger or other value is read from a map of them all.

    Before: InSphere(x, y, z, s) & Year(s, k) & ~exists(o, j; InSphere(x, y, z, o) & Year(o, j) & j < k)
    After:  InSphere(x, y, z, s) & Year(s, k) & ~(the least j at x, y, z < k)
    """
    declined = None
    for part in node.parts:
        match part:
            case Not(Exists() as some) if has_sphere(some) and not is_random(some):
                found = _without_quantifier(context, some, [*node.parts, *node.outside])
                if isinstance(found, Formula):
                    return [found if each is part else each for each in node.parts]
                declined = declined if found is None else found
    return declined


def _without_quantifier(context: Context, some: Exists, beside: list[Formula]) -> Formula | Declined | None:
    bound, parts = flattened([], some)
    point = next((near.point for near in atoms.nears_in(parts) if atoms.are_many(context, near.spheres)), ())
    links = [part for part in parts if not part.variables <= {*bound, *point}]
    others = conjoin(part for part in parts if part not in links)
    is_map = point and set(point) <= some.variables and any(atoms.confines(context, p, point) for p in beside)
    if not (is_map and links and f.is_safe(others)):
        return None
    if atoms.few_voxels(context, beside, point):
        return atoms.FEW_VOXELS
    sign: str
    match links:
        case [Test(Call("<" | "<=" | ">" | ">=" as sign, (value, own)))]:
            pass
        case [Not(Equal(value, own))]:
            sign = "!="
        case _:
            return Declined("more than one comparison links the other studies to this one")
    if not own.variables.isdisjoint(bound):
        value, sign, own = own, FLIPPED[sign], value
    if not (value.variables <= others.variables and own.variables.isdisjoint(bound)) or may_fail(value):
        return Declined("the compared value depends on both studies, or may fail")
    as_one_of_them = (
        f.exists(bound, f.substitute(others, {value: own})) if isinstance(value, Var) else f.FALSE
    )
    is_among = (
        value.type == own.type and value in bound and implies(conjoin(beside), as_one_of_them, lambda: None)
    )
    if sign == "!=" and is_among:
        return Atom(
            aggregated(context, others, [*point, Aggregate("count", (value,), INT)]), (*point, const(1))
        )
    if sign == "!=" or value.type not in (INT, REAL):
        return Declined("the value is no number, or != compares it with one that may be no study's")
    extreme = Aggregate("min" if "<" in sign else "max", (value,), value.type)
    extremes = aggregated(
        context, conjoin([others, *[is_number(value)] * (value.type == REAL)]), [*point, extreme]
    )
    if is_among and "=" not in sign and value.type == INT:  # Its own value must then be the extreme.
        return Atom(extremes, (*point, own))
    block = Block(context)
    block.join(rows(context, atoms.in_mask(context, point), point), point)
    (found,), _ = block.lookup(extremes, point)
    columns = Call("coalesce", (found, cast(const(0), value.type)), value.type), test("present", found)
    end, is_there = context.fresh(extreme.function, value.type), context.fresh("present", BOOL)
    known = Atom(block.select([*point, *columns], distinct=False), (*point, end, is_there))
    return f.exists([end, is_there], conjoin([known, Not(Test(test("and", is_there, test(sign, end, own))))]))
