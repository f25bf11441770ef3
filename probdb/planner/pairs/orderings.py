"""Joins on `<` or `>`, which have a pair for every two rows, as a sort or as a look at the extreme."""

from probdb.logic.formulas import (
    Atom,
    Exists,
    Formula,
    Test,
    conjoin,
    conjuncts,
    keeping,
    ordered,
    variables_of,
)
from probdb.logic.terms import INT, ORDERINGS, REAL, Aggregate, Call, Term, cast, const, null
from probdb.plan.nodes import Select, Source, Table, Union, Window
from probdb.plan.properties import columns_of
from probdb.plan.scalars import may_fail, real, test
from probdb.planner.context import Context, Declined
from probdb.planner.lifted.circuit import may_be_reordered
from probdb.planner.lifted.conditions import satisfiable
from probdb.planner.lifted.inclusion_exclusion import polynomial
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.joins import rows
from probdb.planner.lower.subjects import GroupBy
from probdb.planner.pairs.readings import lists_pairs, over_bindings, readings
from probdb.planner.pairs.sides import (
    FEW_PAIRS,
    Sides,
    literals,
    make_many_pairs,
    ordered_sides,
    orderings_in,
)

_LEAST_ROWS = 1000  # on each side; with fewer, the join is as quick
_MOST_COMPARISONS = 8
_COUNT = Aggregate("count", (), INT)

# A sum of conjunctions, each with its coefficient, that is 1 where a condition holds and 0 elsewhere.
Cases = dict[tuple[Formula, ...], int]


def exceeds_extreme(context: Context, formula: Formula) -> Formula | Declined | None:
    """Some other row has a greater value wherever the greatest value of the group is greater.

    Before: exists(u, q; Map(t, x, p) & Map(u, x, q) & q > p)
    After:  Map(t, x, p) & the largest q at x > p
    """
    if not (isinstance(formula, Exists) and orderings_in(formula) and may_be_reordered(formula)):
        return None
    declined = None
    for sides in ordered_sides(context, next(readings(context, formula)).parts):
        if not formula.variables <= sides.left.variables:
            continue
        found = sides.comparisons(sides.links)
        if not found or len(sides.links) != 1 or found[-1].sign not in ORDERINGS:
            declined = Declined("more than one ordering links the two sides")
        elif not make_many_pairs(context, sides, _LEAST_ROWS):
            declined = FEW_PAIRS
        else:
            other, sign, own = found[-1]
            extreme = Aggregate("max" if ">" in sign else "min", (other,), other.type)
            table = aggregated(context, sides.without_nan(found).right, [*sides.shared, extreme])
            end = context.fresh(extreme.function, other.type)
            parts = [sides.left, Atom(table, (*sides.shared, end)), Test(test(sign, end, own))]
            return keeping(conjoin(parts), formula.variables)
    return declined


def running_aggregate(context: Context, node: GroupBy) -> Table | Declined | None:
    """An aggregate over all greater or all smaller values runs along the sorted rows, and a count is a rank.

    Before: count(a, b, c) by x, y, z of Map(x, y, z, p) & Map(a, b, c, q) & q >= p
    After:  the number of rows of Map down to p, in one sort
    """
    if not (orderings_in(node.body) or any(lists_pairs(context, part) for part in literals(node.body))):
        return None
    declined = None
    for flat in over_bindings(context, node):
        for sides in ordered_sides(context, conjuncts(flat.body)):
            if variables_of(flat.group) <= sides.left.variables and may_be_reordered(flat.body):
                is_worth = make_many_pairs(context, sides, _LEAST_ROWS)
                if isinstance(found := by_cases(context, flat, sides) if is_worth else FEW_PAIRS, Table):
                    return found
                declined = found
    return declined


def by_cases(context: Context, node: GroupBy, sides: Sides) -> Table | Declined:
    """Each row of the left side meets the right side's partial aggregates, which are then put together."""
    # `own` aggregates read the left side, and `theirs` the right.
    own = [each for each in node.aggregates if not variables_of(each.args) <= sides.right.variables]
    for each in node.aggregates:
        is_mixed = each in own and not variables_of(each.args) <= sides.left.variables
        if is_mixed or each.function not in ("count", "sum", "mean", "min", "max"):
            return Declined(f"its {each.function} can't be put together from those of each side alone")
    cases = _cases(conjoin(sides.links))
    if not cases or (min(cases.values()) < 0 and any(each.args for each in node.aggregates)):
        return Declined("its conditions are many, or need a subtraction, which only a count takes exactly")
    partial = {each: _partial(each.function, *each.args) for each in node.aggregates if each.args}
    theirs = [each for each in partial if each not in own]
    carried = (*node.group, *(partial[each].args[0] for each in own))
    totalled = [*(partial[each] for each in theirs), _COUNT]
    tables = []
    for conditions, coefficient in cases.items():
        case = sides.given(conditions)
        # A value that may fail is only computed on the rows that the join keeps.
        left = case.joining(case.left) if any(map(may_fail, carried)) else case.left
        right = case.joining(case.right) if any(map(may_fail, theirs)) else case.right
        met = _met(context, Sides(left, right, case.links), carried, totalled)
        if met is None:
            return Declined("more than one ordering links the two sides")
        *columns, number = list[Term](columns_of(met))
        signed = Call("*", (number, const(coefficient)), INT)
        for at, each in enumerate(own, len(node.group)):
            if partial[each].function == "sum":  # The value counts once for each row that it meets.
                columns[at] = Call("*", (columns[at], cast(number, columns[at].type)), columns[at].type)
        tables.append(Select((Source(met),), (*columns, signed), (test(">", number, const(0)),)))
    together = Union(tuple(tables), distinct=False) if len(tables) > 1 else tables[0]
    *columns, number = list[Term](columns_of(together))
    keys, size = tuple(columns[: len(node.group)]), Aggregate("sum", (number,), INT)
    values = dict[Aggregate, Term]()
    for each, column in zip([*own, *theirs], columns[len(keys) :], strict=True):
        values[each] = _partial(each.function, column)
        if each.function == "mean":
            values[each] = real("/", values[each], real("nullif", cast(size, REAL), 0))
    outputs = (*keys, *(values.get(each, size) for each in node.aggregates), size)
    *results, pairs = columns_of(totals := Select((Source(together),), outputs, group=keys))
    return Select((Source(totals),), tuple(results), (test(">", pairs, const(0)),) if keys else ())


def _partial(function: str, term: Term) -> Aggregate:
    if function in ("min", "max"):
        return Aggregate(function, (term,), term.type)
    number = cast(term, REAL) if function == "mean" else term
    return Aggregate("sum", (number,), REAL if number.type == REAL else INT)


def _met(context: Context, sides: Sides, keys: tuple[Term, ...], aggregates: list[Aggregate]) -> Table | None:
    """For each binding of the left side: its keys, and the aggregates of the rows that it joins, or NULL."""
    matched = sides.comparisons(sides.links)
    if (
        matched is None
        or any(each.sign != "==" for each in matched[:-1])
        or "!=" in (m.sign for m in matched)
    ):
        return None
    left, right, _ = sides.without_nan(matched)
    probes = rows(context, left, [*(each.own for each in matched), *keys, *ordered(left.variables)])
    partial = aggregated(context, right, [*(each.other for each in matched), *aggregates])
    width, sign = len(matched), matched[-1].sign if matched else "=="
    own = columns_of(probes)[: width + len(keys)]
    if sign == "==":
        found = columns_of(partial, 1)
        on = tuple(test("==", *pair) for pair in zip(found[:width], own, strict=False))
        return Select((Source(probes), Source(partial)), (*own[width:], *found[width:]), on)
    # The rows of both sides are sorted together. Each kind has NULL in the other's columns.
    found = columns_of(partial)
    no_keys, no_values = ([null(each.type) for each in terms] for terms in (keys, aggregates))
    kinds = (
        Select((Source(probes),), (*own[:width], const(False), *own[width:], *no_values)),
        Select((Source(partial),), (*found[:width], const(True), *no_keys, *found[width:])),
    )
    together = Union(kinds, distinct=False)
    values = zip(aggregates, columns_of(together)[-len(aggregates) :], strict=True)
    running = tuple(_partial(each.function, column) for each, column in values)
    ties_last = [] if "=" in sign else [(width, False)]
    window = Window(together, tuple(range(width - 1)), ((width - 1, ">" in sign), *ties_last), running)
    is_right, *columns = columns_of(window)[width:]
    outputs = (*columns[: len(keys)], *columns[-len(running) :])
    return Select((Source(window),), outputs, (test("not", is_right),))


def _cases(link: Formula) -> Cases:
    """The link as conjunctions without negation, by inclusion–exclusion."""
    if len(known := literals(link)) > _MOST_COMPARISONS:
        return {}
    terms = polynomial(link, lambda literal: {frozenset([known.index(literal)]): 1})
    cases = {tuple(known[at] for at in sorted(places)): times for places, times in terms.items()}
    return {case: times for case, times in cases.items() if satisfiable(case)}
