"""Rules that bring a sum, a noisy-or or a quantifier over spheres into a form that a kernel can take."""

from dataclasses import replace

from probdb.logic.formulas import (
    And,
    Atom,
    Equal,
    Exists,
    Formula,
    conjoin,
    is_safe,
    ordered,
    substitute,
    variables_of,
    with_parts,
)
from probdb.logic.node import Node
from probdb.logic.terms import REAL, Term, Var, cast
from probdb.plan.nodes import Table
from probdb.plan.scalars import ZERO, at_most_one, real
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, Factors, is_random, is_spatial
from probdb.planner.lifted.simplify import flattened, simplify
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import Reduce, Summand
from probdb.planner.spatial.atoms import are_many, has_one_sphere_each, near_of
from probdb.planner.spatial.overlaps import reduce_overlaps
from probdb.planner.spatial.voxel_sums import added_tables, kept_voxel
from probdb.planner.spatial.weighted_terms import apart, factors_of, separated, weighted_event, with_numbers
from probdb.planner.spatial.weights import Split, pooled, splits, weighed
from probdb.planner.spheres import has_sphere
from probdb.planner.target import Needs


def exists_to_count(context: Context, formula: Formula) -> Formula | Declined:
    """A quantifier over studies or over voxels holds wherever a kernel's count has a row.

    Before: exists(s; InSphere(x, y, z, s))
    After:  the voxels of Σ_s InSphere(x, y, z, s)
    """
    found = _counted(context, formula)
    is_left = found is formula and isinstance(formula, Exists) and has_sphere(formula)
    return Declined("no kernel counts what the quantifier ranges over") if is_left else found


def _counted(context: Context, formula: Formula) -> Formula:
    if not has_sphere(formula):
        return formula
    near = near_of(formula)
    needs_neighbours = isinstance(formula, And) and any(
        isinstance(part, Exists) and has_sphere(part) and not is_safe(part) for part in formula.parts
    )
    if isinstance(formula, Exists) or needs_neighbours or (near and not variables_of(near.atom.args[3:])):
        variables, parts = flattened([], formula, has_sphere)
        count = Reduce("sum", c.Leaf(conjoin(parts)), tuple(variables))
        if counts := context.choose(count, Needs.KERNELS):
            return Atom(rows(context, Atom(counts, count.keep), count.keep), count.keep)
        if isinstance(formula, Exists) and isinstance(simpler := simplify(formula), And):
            return _counted(context, simpler)
    return with_parts(formula, lambda part: _counted(context, part))


def noisy_or_to_log_sum(context: Context, node: Reduce) -> Table | Declined | None:
    """The chance that any of many independent events happens follows from a sum of logarithms.

    Before: noisy-or over s of Near(x, y, z, s)
    After:  1 − exp(−Σ_s −ln(1 − Near(x, y, z, s)))
    """
    if node.op not in ("noisy_or", "none") or not c.spatial_atoms(node.event):
        return None
    if not (found := with_numbers(context, _with_weights(context, node.event, frozenset()))):
        return Declined("the event is not a plain product of spheres and other factors")
    parts, chance = found
    over, summand = (*node.over, *ordered(chance.variables)), Summand(1, hazard(at_most_one(chance)))
    table = context.choose(Reduce("sum", c.Leaf(conjoin(parts)), over, (summand,)), Needs.KERNELS)
    # If both the spheres and the voxels have weights, the kernel must take the logarithm of their product.
    for cases, times in () if table else separated(context, parts, chance, node.keep, "hazard"):
        table = table or reduce_overlaps(context, cases, node.keep, times, "hazard")
    if table is None:
        return Declined("no kernel takes the sum of logarithms")
    total = context.fresh("sum", REAL)
    outputs = [*node.keep, chance_of(total, happens=node.op == "noisy_or")]
    return rows(context, Atom(table, (*node.keep, total)), outputs, distinct=False)


def hazard(chance: Term) -> Term:
    """−ln(1 − p), which adds up over independent events."""
    return real("negate", real("log1p", real("negate", chance)))


def chance_of(hazards: Term, *, happens: bool = True) -> Term:
    """From the sum of their hazards, the probability that some of the events happens, or that none does."""
    log = real("negate", hazards)
    return real("-", ZERO, real("expm1", log)) if happens else real("exp", log)


def plane_from_map(context: Context, node: Reduce) -> Table | Declined | None:
    """One plane of a map is cut from the whole map.

    Before: Σ_s InSphere(x, y, 10, s)
    After:  Σ_s InSphere(x, y, z, s) & z == 10
    """
    if node.op != "sum" or not any(map(_fixed_axis, c.spatial_atoms(node.event))):
        return None
    planes: dict[tuple[int, Term], Var] = {}

    def freed(part: Node) -> Node:
        if not isinstance(part, Atom):
            return part.with_children(freed) if isinstance(part, c.Circuit | Formula) else part
        if not is_spatial(part.relation) or not (plane := _fixed_axis(part)):
            return part
        axis, at = planes.setdefault(plane, context.fresh("axis", REAL)), plane[0]
        return replace(part, args=(*part.args[:at], axis, *part.args[at + 1 :]))

    event = node.event.with_children(freed)
    places = [c.Leaf(Equal(axis, cast(place, REAL))) for (_, place), axis in planes.items()]
    whole = replace(node, event=c.both([event, *places]))
    table, sums = context.choose(whole, Needs.KERNELS), [context.fresh("sum", REAL) for _ in node.summands]
    if table is None:
        return Declined("no kernel takes the whole map")
    return rows(context, Atom(table, (*whole.keep, *sums)), [*node.keep, *sums], distinct=False)


def _fixed_axis(atom: Atom) -> tuple[int, Term] | None:
    """The one coordinate that is a constant, if there is exactly one."""
    fixed = [(at, axis) for at, axis in enumerate(atom.args[:3]) if not axis.variables]
    return fixed[0] if len(fixed) == 1 else None


def coins_to_weights(context: Context, node: Reduce) -> Reduce | Declined | None:
    """Within a sum, a coin for each peak becomes a weight of its sphere, and a factored coin its factors.

    Before: Σ_s noisy-or over a, b, c of Doubtful(a, b, c, s) · InSphere(x, y, z, a, b, c)
    After:  Σ_s the noisy-or of the weights of the spheres of s that contain x, y, z
    """
    if node.op != "sum" or c.is_sure(node.event) or not c.spatial_atoms(node.event):
        return None
    event = _with_weights(context, node.event, frozenset(node.over))
    if c.spatial_atoms(event) != c.spatial_atoms(node.event):
        return replace(node, event=event)
    is_left = any(isinstance(part, c.Some) and c.spatial_atoms(part) for part in c.factors(event))
    return Declined("its noisy-or is not over the centres of one group's many spheres") if is_left else None


def _with_weights(context: Context, event: c.Circuit, over: frozenset[Var]) -> c.Circuit:
    def rewritten(part: c.Circuit) -> c.Circuit:
        match part:
            case c.Leaf(formula):
                return c.both([c.Leaf(_factored(formula))])
            case c.Branch(test, then, otherwise, formula):
                return c.Branch(rewritten(test), rewritten(then), rewritten(otherwise), _factored(formula))
            case c.Some() if not over.isdisjoint(part.variables) and c.spatial_atoms(part):
                return _any_centre(context, part) or part
            case c.Choose():
                return replace(part, picked=rewritten(part.picked))
            case c.Both(parts):
                return c.both(map(rewritten, parts))
        return part.with_children(rewritten) if isinstance(part, c.Either | c.Complement) else part

    return rewritten(event)


def _factored(formula: Formula) -> Formula:
    match formula:
        case Atom(Coin(factors=Factors(head, factors)), args):
            return substitute(factors, dict(zip(head, args, strict=True)))
    return with_parts(formula, _factored) if is_random(formula) else formula


def _any_centre(context: Context, some: c.Some) -> c.Circuit | None:
    """The event that the coin of some centre near the voxel comes up, as weighted spheres."""
    if not (found := with_numbers(context, _with_weights(context, some.inner, frozenset()))):
        return None
    parts, chance = found
    for each in splits(context, parts):
        split = each.absorbing(each.about_group)
        if not (split and variables_of([*split.near.point, *split.others]) <= some.variables):
            continue
        if weighted := weighed(context, split, chance):
            spheres = pooled(context, weighted, [v for v in weighted.group if v in some.variables], "prob_or")
            if spheres and are_many(context, spheres):
                return weighted_event(context, split, spheres)
    return None


def absorb_weights(context: Context, node: Reduce) -> Table | Declined | None:
    """The factors of a deterministic sum that depend on the distance become the weights of the spheres.

    Before: Σ_{a, b, c, s} InSphere(x, y, z, a, b, c, s) · exp(-EUCLIDEAN(x, y, z, a, b, c)) · n
    After:  Σ_s (the sum of exp(-distance) over the spheres of s that contain x, y, z) · n
    """
    leaves = [part for part in c.factors(node.event) if isinstance(part, c.Leaf) and c.is_sure(part)]
    if node.op != "sum" or node.choice or len(leaves) < len(c.factors(node.event)):
        return None
    declined = None
    for split in splits(context, [leaf.formula for leaf in leaves]):
        is_weighted = split.names or split.conditions or any(split.varies(s.times) for s in node.summands)
        is_map = set(split.near.point).isdisjoint(node.over)
        is_per_centre = is_map and variables_of(split.spheres.centre).issubset(node.over)
        is_wanted = (is_weighted or is_per_centre) and split.named.issubset(node.over)
        if is_wanted and are_many(context, split.near.spheres):
            if sums := _weighted_sums(context, split, node):
                return _side_by_side(context, sums, node)
            declined = Declined("the term can't be computed from one sphere at a time")
    return declined


_Sums = dict[c.Circuit, dict[Summand, Summand]]


def _weighted_sums(context: Context, split: Split, node: Reduce) -> _Sums | None:
    """For each weighting of the spheres, the summands that need it, and what is left of each."""
    sums: _Sums = {}
    for summand in node.summands:
        inside, times = apart(split, factors_of(summand.times))
        if not (spheres := weighed(context, split, inside)):
            return None
        centre = variables_of(spheres.centre)
        is_only_summed = centre <= frozenset(node.over) - variables_of([*split.others, times])
        if is_only_summed and has_one_sphere_each(context, spheres):
            spheres = (
                pooled(context, spheres, [v for v in spheres.group if v not in centre], "sum") or spheres
            )
        sums.setdefault(weighted_event(context, split, spheres), {})[summand] = Summand(1, times)
    return sums


def _side_by_side(context: Context, sums: _Sums, node: Reduce) -> Table | None:
    tables = []
    for event, own in sums.items():
        over = tuple(variable for variable in node.over if variable in event.variables)
        if not (table := context.choose(Reduce("sum", event, over, tuple(own.values())), Needs.KERNELS)):
            return None
        values = {summand: context.fresh("sum", REAL) for summand in own}
        outputs = [*node.keep, *(values.get(summand, ZERO) for summand in node.summands)]
        tables.append(rows(context, Atom(table, (*node.keep, *values.values())), outputs, distinct=False))
    return added_tables(context, tables, node)


def merge_nested_sums(context: Context, node: Reduce) -> Reduce | Declined | None:
    """A choice inside a map's summand, such as of one table within a study, joins the outer sum.

    Before: Σ_s Σ_t Picked(s, t) · InSphere(x, y, z, s, t)
    After:  Σ_{s, t} Picked(s, t) · InSphere(x, y, z, s, t)
    """
    if node.op != "sum":
        return None
    for part in (factors := c.factors(node.event)):
        if not (isinstance(part, c.Choose) and part.otherwise is c.ZERO):
            continue
        can_merge = node.event.variables.isdisjoint(part.bound) and not part.choice.uniform
        if can_merge and part.variables.intersection(kept_voxel(context, node) or ()):
            if any(summand.power != 1 for summand in node.summands):
                return Declined("the square of a sum is not the sum of the squares")
            event = c.both(
                [*(other for other in factors if other is not part), part.picked, c.Leaf(part.atom)]
            )
            merged = replace(node, event=event, over=node.over + part.bound)
            return again if isinstance(again := merge_nested_sums(context, merged), Reduce) else merged
    return None
