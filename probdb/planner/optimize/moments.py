"""Correlations and standard deviations of maps, from sums that arrays and matrix products can take."""

from probdb.logic.formulas import atoms_in
from probdb.logic.terms import INT, REAL, Aggregate, Call, Term, cast, const, null, replace_terms
from probdb.plan.nodes import CANCELLED, Table, VoxelSum, tables_in
from probdb.plan.scalars import ONE, ZERO, may_be_null, real, test, when
from probdb.planner.context import Context, Declined
from probdb.planner.lower.aggregation import aggregated, aggregates_in
from probdb.planner.lower.block import selected
from probdb.planner.lower.subjects import GroupBy
from probdb.planner.spheres import has_sphere

_LEAST_REMAINDER = 1e-4  # a long sum has about fourteen sure digits, and ten must be left


def moments_from_sums(context: Context, node: GroupBy) -> Table | Declined | None:
    """The correlation or the standard deviation of maps follows from sums of their values and products.

    Before: corr(a, b) by t of Map(t, x, a) & Image(x, b)
    After:  (Σab − Σa·Σb/n) / √((Σa² − (Σa)²/n) · (Σb² − (Σb)²/n)) by t

    If the terms of a variance nearly cancel, the query starts again without subtraction.
    """
    moments = [each for each in node.aggregates if each.function in ("corr", "std")]
    if not (moments and node.group and _reads_maps(context, node)):
        return None
    if not context.target.subtraction or any(may_be_null(arg) for each in moments for arg in each.args):
        return Declined("a value may be NULL, or is too nearly constant for sums")
    results = [_from_sums(each) if each in moments else each for each in node.aggregates]
    columns = [*node.group, *aggregates_in(results)]
    names = {term: context.fresh("sum", term.type) for term in columns}
    outputs = [replace_terms(term, names) for term in (*node.group, *results)]
    return selected(context, aggregated(context, node.body, columns), names.values(), outputs)


def _reads_maps(context: Context, node: GroupBy) -> bool:
    tables = [context.table(a.relation) for a in atoms_in(node.body) if context.is_table(a.relation)]
    return not has_sphere(node.body) and any(isinstance(table, VoxelSum) for table in tables_in(*tables))


def _from_sums(aggregate: Aggregate) -> Term:
    count, values = cast(Aggregate("count", (), INT), REAL), [cast(arg, REAL) for arg in aggregate.args]

    def products(one: Term, other: Term) -> tuple[Term, Term]:
        """Their sum, and the same for the deviations from the means."""
        first, second, both = (
            Aggregate("sum", (each,), REAL) for each in (one, other, real("*", one, other))
        )
        return both, real("-", both, real("/", real("*", first, second), count))

    def root_of_squares(value: Term) -> Term:
        squares, centred = products(value, value)
        is_sound = test(">=", centred, real("*", squares, _LEAST_REMAINDER))
        return real("sqrt", when(is_sound, centred, Call("error", (const(CANCELLED),), REAL)))

    root, *other = map(root_of_squares, values)
    if other:
        scale = real("nullif", real("*", root, *other), ZERO)
        result = real("/", products(*values)[1], scale)
        result = when(test(">", real("abs", result), ONE), real("/", result, real("abs", result)), result)
    else:
        result = real("/", root, real("sqrt", real("-", count, ONE)))
    return when(test(">", count, ONE), result, null(REAL))
