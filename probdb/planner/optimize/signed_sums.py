"""Sums over studies of a negation or a union, without listing every key with every study.

Before: Σ  T(t, s) · Region(r) · ~R(r, s)
After:  Region(r) · (Σ T(t, s)  −  Σ T(t, s) · R(r, s))

Where the terms nearly cancel, that key alone is summed the plain way.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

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
from probdb.planner.lifted import circuit as c
from probdb.planner.lower.joins import union
from probdb.planner.lower.lowering import Summand, support
from probdb.planner.lower.totals import plain_total
from probdb.planner.optimize.reordering import may_be_reordered

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

_LEAST_KEYS = 30  # fewer are quicker to list with every study
_MOST_TERMS = 8
_LEAST_REMAINDER = 1e-3  # a long sum has about thirteen sure digits, and ten must be left

Signed = list[tuple[int, c.Circuit]]


def signed_total(
    planner: "Planner",
    circuit: c.Circuit,
    summed: Sequence[Var],
    summands: Sequence[Summand],
    choice: str | None,
) -> Table | None:
    """As `plain_total`; or None if the sum does not have that shape."""
    domain, event = _apart(circuit, summed)
    if not gives(domain) or not may_be_reordered(circuit):
        return None
    if not _has_many(planner, domain, ordered(_loose(planner, event))):
        return None
    terms = _expanded(planner, event, is_linear=all(summand.power == 1 for summand in summands))
    if not terms:
        return None
    kept = ordered(circuit.variables.difference(summed))
    nets, grosses = ([planner.fresh("sum", REAL) for _ in summands] for _ in range(2))
    tables = []
    for sign, term in terms:
        whole = c.both([term, c.Leaf(domain)])
        core = c.both(part for part in c.factors(whole) if part.variables <= term.variables)
        own = ordered(core.variables.difference(summed))
        if not (core.variables.issuperset(summed) and gives(domain, frozenset(own)).issuperset(kept)):
            return None
        found = Atom(planner.total(core, summed, summands, choice), (*own, *grosses))
        signed = [product([const(float(sign)), each]) for each in grosses]
        tables.append(planner.rows(conjoin([found, domain]), [*kept, *grosses, *signed]))
    sums = Atom(
        GroupSum(union(tables, tables[0].types, distinct=False), 0, len(kept)), (*kept, *grosses, *nets)
    )

    def where(condition: Term) -> Formula:
        return conjoin([sums, Test(condition)])

    if c.is_sure(circuit) or all(sign > 0 for sign, _ in terms):  # counts are exact
        return planner.rows(where(positive(nets[0])), [*kept, *nets], distinct=False)
    least = [product([const(_LEAST_REMAINDER), gross]) for gross in grosses]
    is_sound = test("and", *(test("precedes", *pair) for pair in zip(least, nets, strict=True)))
    doubtful = Atom(planner.rows(where(test("not", is_sound)), kept, distinct=False), kept)
    parts = [
        planner.rows(where(is_sound), [*kept, *nets], distinct=False),
        plain_total(planner, c.both([c.Leaf(doubtful), event]), summed, summands, None),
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


def _loose(planner: "Planner", event: c.Circuit) -> frozenset[Var]:
    """The variables for any value of which the event may happen."""
    return event.variables - gives(support(planner, event))


def _has_many(planner: "Planner", domain: Formula, keys: tuple[Var, ...]) -> bool:
    listing = conjoin(part for part in conjuncts(domain) if is_safe(part))
    if not keys or not listing.variables.issuperset(keys):
        return False
    table, properties = planner.rows(listing, keys), planner.properties
    is_wide = any(properties.has_many_values(table, at) for at in range(len(keys)))
    return planner.is_eager or (is_wide and properties.rows(table) >= _LEAST_KEYS)


def _expanded(planner: "Planner", event: c.Circuit, *, is_linear: bool) -> Signed | None:
    """The event as a signed sum of events that have no loose variables."""
    done: Signed = []
    waiting = [(1, event)]
    while waiting:
        sign, term = waiting.pop()
        loose, parts = _loose(planner, term), list(c.factors(term))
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
    """Of a union, the branch with the fewest variables is the cheapest to negate."""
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
