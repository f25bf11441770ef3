"""Sums over a second draw that only needs to know whether it is the first one again."""

from probdb.logic.formulas import Atom, Equal, conjoin, ordered
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Aggregate, Term, Var
from probdb.plan.nodes import Table
from probdb.plan.scalars import ONE, ZERO, added, positive, product, real, test, when
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import Block
from probdb.planner.lower.probabilities import group_sum, is_limited, probability_table
from probdb.planner.lower.subjects import Reduce, Summand
from probdb.planner.spatial.voxel_sums import added_tables


def sum_of_the_others(context: Context, node: Reduce) -> Table | Declined | None:
    """A sum over all other studies is the sum over all, less the study's own term.

    Before: Σ_o Topic(t, s) · (if o == s then 1 else Topic(t, o))
    After:  Topic(t, s) · (1 + Σ_o Topic(t, o) − Topic(t, s))
    """
    if node.op != "sum" or node.summands != (Summand(),) or len(node.over) != 1:
        return None
    (other,), inside = node.over, walk(node.event, into=lambda part: not isinstance(part, Atom))
    pairs = (p for p in inside if isinstance(p, Equal) and other in (p.left, p.right))
    same = next((p for p in pairs if p.left in node.keep or p.right in node.keep), None)
    if same is None or not c.may_be_reordered(node.event):
        return None
    own, apart = same.left if same.right is other else same.right, c.assuming(node.event, same, False)
    each = c.both(part for part in c.factors(apart) if other in part.variables)
    rest = c.both(part for part in c.factors(apart) if other not in part.variables)
    if apart is c.ZERO or own.type != other.type:
        return None
    if own in each.variables or other not in each.variables:
        return Declined(f"more than their being equal links {other.label} to the first draw")
    diagonal = c.both([c.assuming(node.event, same, True), c.Leaf(same)])
    is_whole = rest.variables | each.variables == node.event.variables and own in rest.variables
    is_whole &= diagonal is c.ZERO or diagonal.variables == node.event.variables
    if not (is_whole and all(part is c.ZERO or is_limited(context, part) for part in (each, rest, diagonal))):
        return Declined("the two draws' values can't be listed apart")
    block, known = Block(context), ordered(rest.variables)
    block.join(probability_table(context, rest, known), (*known, factor := context.fresh("p", REAL)))
    block.keep(positive(others := _others(block, each, other, own)))
    parts = [block.select([*node.keep, product([factor, others])], distinct=False)]
    if diagonal is not c.ZERO:
        parts.append(group_sum(context, Reduce("sum", diagonal, node.over)))
    return added_tables(context, parts, node)


def _others(block: Block, each: c.Circuit, other: Var, own: Term) -> Term:
    """Subtracting the largest term could leave only rounding, so those that equal it are counted apart."""
    context, keys = block.context, ordered(each.variables - {other})
    p, largest, smaller, ties = (context.fresh(name, REAL) for name in ("p", "max", "sum", "count"))
    terms = Atom(table := probability_table(context, each, (*keys, other)), (*keys, other, p))
    top = Atom(aggregated(context, terms, [*keys, Aggregate("max", (p,), REAL)]), (*keys, largest))
    cases = (when(test("==", p, largest), *values) for values in ((ZERO, p), (ONE, ZERO)))
    sums = aggregated(
        context, conjoin([terms, top]), [*keys, largest, *(Aggregate("sum", (x,), REAL) for x in cases)]
    )
    block.join(sums, (*keys, largest, smaller, ties))
    (found,), _ = block.lookup(table, (*keys, own))
    but_one = added([smaller, product([real("-", ties, ONE), largest])])
    return added([but_one, real("-", largest, real("coalesce", found, ZERO))])
