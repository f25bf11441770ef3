"""Compares a study with all the others that report a voxel through a map of their extreme."""

from probdb.logic import formulas as f
from probdb.logic.formulas import Atom, Exists, Formula, Not, Test, conjoin
from probdb.logic.terms import BOOL, INT, REAL, Aggregate, Call, Var, cast, const
from probdb.plan.scalars import may_fail, test
from probdb.planner.context import Context
from probdb.planner.lifted.coins import is_random
from probdb.planner.lifted.minimise import implies
from probdb.planner.lifted.simplify import flattened
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import Block
from probdb.planner.lower.joins import rows
from probdb.planner.lower.ranking import is_number
from probdb.planner.lower.subjects import Conjunction
from probdb.planner.spatial import atoms
from probdb.planner.spheres import has_sphere


def map_of_extremes(context: Context, node: Conjunction) -> list[Formula] | None:
    """That no study at a voxel has a smaller or a larger value is read from the map of the extreme.

    Before: InSphere(x, y, z, s) & Year(s, k) & ~exists(o, j; InSphere(x, y, z, o) & Year(o, j) & j < k)
    After:  InSphere(x, y, z, s) & Year(s, k) & ~(the least j at x, y, z < k)
    """
    for part in node.parts:
        match part:
            case Not(Exists() as some) if has_sphere(some) and not is_random(some):
                if found := _without_quantifier(context, some, [*node.parts, *node.outside]):
                    return [found if each is part else each for each in node.parts]
    return None


def _without_quantifier(context: Context, some: Exists, beside: list[Formula]) -> Formula | None:
    bound, parts = flattened([], some)
    point = next((near.point for near in atoms.nears_in(parts) if atoms.are_many(context, near.spheres)), ())
    inside = {*bound, *point}
    links = [part for part in parts if not part.variables <= inside]
    others = conjoin(part for part in parts if part not in links)
    if not (point and set(point) <= some.variables and f.is_safe(others)) or atoms.few_voxels(
        context, beside, point
    ):
        return None
    match links:
        case [Test(Call("<" | "<=" | ">" | ">=" as sign, (one, other)))]:
            is_first = one.variables <= set(bound)
            value, own = (one, other) if is_first else (other, one)
        case _:
            return None
    is_apart = value.variables <= others.variables and own.variables.isdisjoint(bound) and not may_fail(value)
    if not (
        is_apart and value.type in (INT, REAL) and any(atoms.confines(context, p, point) for p in beside)
    ):
        return None
    extreme = Aggregate("min" if ("<" in sign) == is_first else "max", (value,), value.type)
    numbers = conjoin([others, *[is_number(value)] * (value.type == REAL)])
    block, extremes = Block(context), aggregated(context, numbers, [*point, extreme])
    if "=" not in sign and isinstance(value, Var) and value.type == own.type == INT:
        as_one_of_them = f.exists(bound, f.substitute(others, {value: own}))
        if implies(conjoin(beside), as_one_of_them, lambda: None):  # Its own value must then be the extreme.
            return Atom(extremes, (*point, own))
    block.join(rows(context, atoms.in_mask(context, point), point), point)
    (found,), _ = block.lookup(extremes, point)
    columns = Call("coalesce", (found, cast(const(0), value.type)), value.type), test("present", found)
    end, is_there = context.fresh(extreme.function, value.type), context.fresh("present", BOOL)
    exceeds = test("and", is_there, test(sign, *((end, own) if is_first else (own, end))))
    known = Atom(block.select([*point, *columns], distinct=False), (*point, end, is_there))
    return f.exists([end, is_there], conjoin([known, Not(Test(exceeds))]))
