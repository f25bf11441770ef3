"""Sums over studies of a negation or a union, without listing every key with every study."""

from collections.abc import Sequence
from dataclasses import replace

from probdb.logic.formulas import (
    Atom,
    Formula,
    Not,
    Or,
    Test,
    conjoin,
    conjuncts,
    disjoin,
    gives,
    is_safe,
    negate,
    ordered,
)
from probdb.logic.terms import REAL, Term, Var, const
from probdb.plan.nodes import GroupSum, Table
from probdb.plan.scalars import positive, product, test
from probdb.planner.context import Context, Declined
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.joins import rows, union
from probdb.planner.lower.probabilities import group_sum, support, total
from probdb.planner.lower.subjects import Reduce

_LEAST_KEYS = 30  # fewer are quicker to list with every study
_MOST_TERMS = 8
_LEAST_REMAINDER = 1e-3  # a long sum has about thirteen sure digits, and ten must be left

Signed = list[tuple[int, c.Circuit]]


def signed_sum(context: Context, node: Reduce) -> Table | Declined | None:
    """The sum of a negation or a union is a signed sum of plain ones, which list only the pairs that occur.

    Before: Σ_s Topic(t, s) · Region(r) · ~Reports(r, s)
    After:  Region(r) · (Σ_s Topic(t, s) − Σ_s Topic(t, s) · Reports(r, s))

    A key whose terms nearly cancel is summed the plain way.
    """
    circuit, summed, summands, kept = node.event, node.over, node.summands, node.keep
    domain, event = _apart(circuit, summed)
    if node.op != "sum" or not gives(domain) or c.spatial_atoms(circuit):
        return None
    if not (loose := ordered(_loose(context, event))):
        return None
    if not c.may_be_reordered(circuit):
        return Declined("the negation may guard a function that can fail")
    if not _has_many(context, domain, loose):
        return Declined("the keys are few, or are not listed by themselves")
    if not (terms := _expanded(context, event, is_linear=all(summand.power == 1 for summand in summands))):
        return Declined(f"it has more than {_MOST_TERMS} terms, or takes a power of a probability")
    nets, grosses = ([context.fresh("sum", REAL) for _ in summands] for _ in range(2))
    tables = []
    for sign, term in terms:
        whole = c.both([term, c.Leaf(domain)])
        core = c.both(part for part in c.factors(whole) if part.variables <= term.variables)
        own = ordered(core.variables.difference(summed))
        if not (core.variables.issuperset(summed) and gives(domain, frozenset(own)).issuperset(kept)):
            return Declined("one of its terms does not list the keys")
        found = Atom(total(context, replace(node, event=core)), (*own, *grosses))
        signed = [product([const(float(sign)), each]) for each in grosses]
        tables.append(rows(context, conjoin([found, domain]), [*kept, *grosses, *signed]))
    sums = Atom(
        GroupSum(union(tables, tables[0].types, distinct=False), 0, len(kept)), (*kept, *grosses, *nets)
    )

    def where(condition: Term) -> Formula:
        return conjoin([sums, Test(condition)])

    if c.is_sure(circuit) or all(sign > 0 for sign, _ in terms):  # counts are exact
        return rows(context, where(positive(nets[0])), [*kept, *nets], distinct=False)
    least = [product([const(_LEAST_REMAINDER), gross]) for gross in grosses]
    is_sound = test("and", *(test("precedes", *pair) for pair in zip(least, nets, strict=True)))
    doubtful = Atom(rows(context, where(test("not", is_sound)), kept, distinct=False), kept)
    parts = [
        rows(context, where(is_sound), [*kept, *nets], distinct=False),
        group_sum(context, Reduce("sum", c.both([c.Leaf(doubtful), event]), summed, summands)),
    ]
    return union(parts, parts[0].types, distinct=False)


def _apart(circuit: c.Circuit, summed: Sequence[Var]) -> tuple[Formula, c.Circuit]:
    """The conditions on the keys alone, and the rest."""
    parts = c.factors(circuit)
    on_keys = [
        part
        for part in parts
        if isinstance(part, c.Leaf) and c.is_sure(part) and part.variables.isdisjoint(summed)
    ]
    return conjoin(part.formula for part in on_keys), c.both(part for part in parts if part not in on_keys)


def _loose(context: Context, event: c.Circuit) -> frozenset[Var]:
    """The variables whose values the event does not limit, as those under a negation."""
    return event.variables - gives(support(context, event))


def _has_many(context: Context, domain: Formula, keys: tuple[Var, ...]) -> bool:
    listing = conjoin(part for part in conjuncts(domain) if is_safe(part))
    if not listing.variables.issuperset(keys):
        return False
    table, properties = rows(context, listing, keys), context.properties
    is_wide = any(properties.has_many_values(table, at) for at in range(len(keys)))
    return context.target.eager or (is_wide and properties.rows(table) >= _LEAST_KEYS)


def _expanded(context: Context, event: c.Circuit, *, is_linear: bool) -> Signed | None:
    """The event as a signed sum of events that have no loose variables."""
    done: Signed = []
    waiting = [(1, event)]
    while waiting:
        sign, term = waiting.pop()
        loose, parts = _loose(context, term), list(c.factors(term))
        if not loose:
            done += [(sign, term)] * (term is not c.ZERO)
            continue
        part = next((part for part in parts if part.variables & loose and _cases(part)), None)
        if not part or not (is_linear or c.is_sure(part)) or len(done) + len(waiting) >= _MOST_TERMS:
            return None
        parts.remove(part)
        waiting += [(sign * factor, c.both([*parts, case])) for factor, case in _cases(part)]
    return done


def _cases(part: c.Circuit) -> Signed:
    """A factor as a signed sum. A union is split on its narrowest branch, the cheapest one to negate."""
    match part:
        case c.Complement(inner):
            return [(1, c.ONE), (-1, inner)]
        case c.Leaf(Not(body)):
            return [(1, c.ONE), (-1, c.Leaf(body))]
        case c.Leaf(Or(branches)) if branches:
            one, *others = sorted(branches, key=lambda branch: len(branch.variables))
            return [(1, c.Leaf(one)), (1, c.Leaf(conjoin([negate(one), disjoin(others)])))]
        case c.Either(events):
            first, *rest = sorted(events, key=lambda event: len(event.variables))
            return [(1, first), (1, c.both([c.complement(first), c.either(rest)]))]
        case c.Branch(condition, then, otherwise):
            return [(1, c.both([condition, then])), (1, c.both([c.complement(condition), otherwise]))]
    return []
