"""A circuit as joins and arithmetic.

A table holds only the rows that can have a probability above 0. The probability of an event and that
of its complement each have their own arithmetic, so that neither is ever 1 minus a number near 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from probdb.logic.formulas import (
    TRUE,
    Atom,
    Formula,
    conjoin,
    disjoin,
    exists,
    gives,
    negate,
    ordered,
)
from probdb.logic.terms import REAL, Aggregate, Call, Term, Var, const
from probdb.plan.nodes import CANCELLED, Table, Values
from probdb.plan.scalars import ONE, ZERO, added, any_of, at_most_one, positive, product, real, test, when
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, is_random, key_of, possible
from probdb.planner.lower.block import Block
from probdb.planner.lower.grounding import lineage
from probdb.planner.lower.joins import holds, require, union
from probdb.planner.lower.precision import precise
from probdb.planner.optimize.rivals import none_of_the_others, of_the_others

if TYPE_CHECKING:
    from probdb.planner.planner import Planner

# Inclusion–exclusion may lose six of a double's sixteen digits, or two more where it is nested.
_LEAST_REMAINDER = 1e-6
_LEAST_NESTED_REMAINDER = 1e-2
# DuckDB plans a long row of joins in more than quadratic time, and a union in linear time.
_MOST_JOINED_BRANCHES = 8


@dataclass(frozen=True)
class Summand:
    """A probability to a power, times a term."""

    power: int = 1
    times: Term = ONE


def chances(planner: "Planner", circuit: c.Circuit, variables: Sequence[Var], happens: bool = True) -> Table:
    """The bindings for which the event is possible, each with its probability or that of its complement."""
    key = circuit, tuple(variables), happens
    if key not in planner.chance_tables:
        planner.chance_tables[key] = _chances(planner, circuit, variables, happens)
    return planner.chance_tables[key]


def _chances(planner: "Planner", circuit: c.Circuit, variables: Sequence[Var], happens: bool) -> Table:
    if circuit is c.ZERO or not circuit.variables.issuperset(variables):
        return Values((), (*(variable.type for variable in variables), REAL))
    block = Block(planner)
    parts, numbers = list(c.factors(_conditions_inside(circuit))), list[Term]()
    joins: list[Formula] = []
    for group in _narrow_groups(planner, parts) if happens else []:
        inner = ordered(c.both(group).variables)
        numbers.append(number := planner.fresh("p", REAL))
        joins.append(Atom(chances(planner, c.both(group), inner), (*inner, number)))
        parts = [part for part in parts if part not in group]
    simple = [part for part in parts if isinstance(part, c.Leaf) or _table(planner, part, happens)]
    joins += [support(planner, part, happens) for part in simple]
    for part in parts:
        if part not in simple and not circuit.variables <= gives(conjoin(joins)):
            joins.append(support(planner, part, happens))
    require(block, conjoin(joins))
    chance = product([*numbers, _Arithmetic(block).number(c.both(parts), happens)])
    if happens and not all(isinstance(part, c.Leaf) for part in parts):
        # The filter reads the finished column, so that the arithmetic is written once.
        table = block.select([*variables, chance], distinct=_repeats(block, variables))
        block = Block(planner)
        block.join(table, (*variables, chance := planner.fresh("p", REAL)))
        block.keep(positive(chance))
        return block.select([*variables, chance], distinct=False)
    return block.select([*variables, chance], distinct=_repeats(block, variables))


def study_counts(planner: "Planner", *circuits: c.Circuit) -> list[Table] | None:
    """For sums over one uniform choice: their probabilities times its size, which cancels in a quotient."""
    sums = [each for each in map(_conditions_inside, circuits) if isinstance(each, c.Choose)]
    coins = {each.atom.relation for each in sums}
    if (
        len(sums) < len(circuits)
        or len(coins) > 1
        or not all(isinstance(x, Coin) and x.uniform for x in coins)
    ):
        return None
    if not all(_stands_alone(planner, each) for each in sums):
        return None
    return [_count(planner, each, each.picked, TRUE) for each in sums]


def _conditions_inside(circuit: c.Circuit) -> c.Circuit:
    """A condition on the keys of a sum goes inside it, so that the other keys are never summed."""
    parts = c.factors(circuit)
    for part in parts:
        if isinstance(part, c.Choose) and part.otherwise is c.ZERO:
            inside = [other for other in parts if c.is_sure(other) and other.variables <= part.variables]
            narrowed = replace(part, picked=c.both([part.picked, *inside]))
            return c.both(narrowed if other is part else other for other in parts if other not in inside)
    return circuit


def _stands_alone(planner: "Planner", choose: c.Choose) -> bool:
    return choose.otherwise is c.ZERO and is_limited(planner, choose.picked, choose.atom)


def is_limited(planner: "Planner", circuit: c.Circuit, beside: Formula = TRUE) -> bool:
    """Whether the support gives every variable its values. One that is only under `~` is not in it."""
    return circuit.variables | beside.variables <= gives(conjoin([beside, support(planner, circuit)]))


def _repeats(block: Block, variables: Sequence[Var]) -> bool:
    bindings = block.select(variables, distinct=False)
    return not block.planner.properties.unique(bindings, frozenset(range(len(variables))))


def _narrow_groups(planner: "Planner", parts: list[c.Circuit]) -> list[list[c.Circuit]]:
    """Factors over fewer variables than the product has, which are multiplied before the rest join in."""
    everything = c.both(parts).variables
    spans = dict.fromkeys(part.variables for part in reversed(parts) if part.variables < everything)
    widest = [span for span in spans if not any(span < other for other in spans)]
    found: list[list[c.Circuit]] = []
    for span in sorted(widest, key=lambda span: -sum(part.variables == span for part in parts)):
        group = [part for part in parts if part.variables <= span]
        only_joins = all(isinstance(part, c.Leaf) and isinstance(part.formula, Atom) for part in group)
        if len(group) > 1 and not only_joins and is_limited(planner, c.both(group)):
            found.append(group)
            parts = [part for part in parts if part not in group]
    return found


def support(planner: "Planner", circuit: c.Circuit, happens: bool = True) -> Formula:
    """A deterministic formula that holds wherever the event is possible."""
    if table := _table(planner, circuit, happens):
        return Atom(table, ordered(circuit.variables))
    match circuit:
        case c.Leaf(formula) | c.Branch(formula=formula) | c.Signed(formula=formula) | c.Counted(formula):
            return possible(formula)
        case c.Both(parts):
            return conjoin(support(planner, part) for part in parts)
        case c.Either(parts):
            return disjoin(support(planner, part) for part in parts)
        case c.Some(bound, inner):
            return exists(bound, support(planner, inner))
        case c.Choose(bound, atom, picked, otherwise):
            return disjoin(
                [exists(bound, conjoin([atom, support(planner, picked)])), support(planner, otherwise)]
            )
    return TRUE


def _table(planner: "Planner", circuit: c.Circuit, happens: bool) -> Table | None:
    """A table of the event's own, if it needs no other to give its variables their values."""
    match circuit:
        case c.Some(_, inner) if is_limited(planner, inner):
            return _projected(planner, circuit, TRUE, happens)
        case c.Choose(picked=picked) if _stands_alone(planner, circuit):
            return _picked(planner, circuit, picked, TRUE)
        case c.Either(parts) if len(parts) > _MOST_JOINED_BRANCHES and all(
            part.variables == circuit.variables and is_limited(planner, part) for part in parts
        ):
            return _united(planner, circuit, happens)
        case c.Counted(formula) if formula.variables <= gives(possible(formula)):
            return lineage(planner, circuit, TRUE)
    return None


def _projected(planner: "Planner", some: c.Some, context: Formula, happens: bool) -> Table:
    kept = ordered(some.variables)
    inner = c.both([c.Leaf(context), some.inner])
    if summed := planner.voxel_union(inner, some.bound, happens):
        return summed
    variables = (*kept, *some.bound)
    return _any_row(planner, chances(planner, inner, variables, happens), variables, kept, happens)


def _united(planner: "Planner", either: c.Either, happens: bool) -> Table:
    kept = ordered(either.variables)
    branches = [chances(planner, part, kept, happens) for part in either.parts]
    return _any_row(planner, union(branches, branches[0].types, distinct=False), kept, kept, happens)


def _any_row(
    planner: "Planner", events: Table, variables: tuple[Var, ...], kept: tuple[Var, ...], happens: bool
) -> Table:
    block = Block(planner)
    block.join(events, (*variables, p := planner.fresh("p", REAL)))
    folded = Aggregate("prob_or" if happens else "prob_and", (at_most_one(p),), REAL)
    result = folded if kept else real("coalesce", folded, ZERO if happens else ONE)
    return block.select([*kept, result], group=kept, distinct=False)


def _picked(planner: "Planner", choose: c.Choose, event: c.Circuit, context: Formula) -> Table:
    """The probability that the choice picks a tuple for which the event happens."""
    coin = choose.atom.relation
    assert isinstance(coin, Coin)
    if not coin.uniform:
        weighted = c.both([c.Leaf(context), event, c.Leaf(choose.atom)])
        return planner.total(weighted, choose.bound, [Summand()], coin.name if not coin.choice_keys else None)
    kept = ordered((context.variables | event.variables).difference(choose.bound))
    block = Block(planner)
    count, size = planner.fresh("count", REAL), planner.fresh("size", REAL)
    block.join(_count(planner, choose, event, context), (*kept, count))
    block.join(_count(planner, choose, c.ONE, TRUE), (size,))
    return block.select([*kept, real("/", count, size)], distinct=False)


def _count(planner: "Planner", choose: c.Choose, event: c.Circuit, context: Formula) -> Table:
    """The expected number of a uniform choice's tuples for which the event happens."""
    coin = choose.atom.relation
    assert isinstance(coin, Coin)
    member = c.Leaf(Atom(planner.members(coin), choose.bound))
    return planner.total(c.both([c.Leaf(context), event, member]), choose.bound, [Summand()], coin.name)


class _Arithmetic:
    """The numbers of circuits whose variables a block has all bound."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._planner = block.planner
        self._done: dict[tuple[c.Circuit, bool], Term] = {}

    def number(self, circuit: c.Circuit, happens: bool) -> Term:
        if (circuit, happens) not in self._done:
            self._done[circuit, happens] = ZERO if self._block.is_empty else self._number(circuit, happens)
        return self._done[circuit, happens]

    def _number(self, circuit: c.Circuit, happens: bool) -> Term:
        planner, block = self._planner, self._block
        kept = ordered(circuit.variables)
        impossible = ZERO if happens else ONE
        match circuit:
            case c.Leaf(Atom(relation, args) as atom) if is_random(atom):
                return self._looked_up(planner.table(relation), args, 0 if happens else 1, impossible)
            case c.Leaf(formula):
                if formula is TRUE or formula in block.holding:
                    return ONE if happens else ZERO
                if circuit is c.ZERO or negate(formula) in block.holding:
                    return impossible
                return when(holds(block, formula), ONE if happens else ZERO, impossible)
            case c.Complement(inner):
                return self.number(inner, not happens)
            case c.Either() if united := _table(planner, circuit, happens):
                return self._looked_up(united, kept, 0, impossible)
            case c.Both(parts) | c.Either(parts):
                numbers = [self.number(part, happens) for part in parts]
                return product(numbers) if isinstance(circuit, c.Both) == happens else any_of(numbers)
            case c.Branch(condition, then, otherwise):
                sides = ((True, then), (False, otherwise))
                return added(
                    product([self.number(condition, side), self.number(e, happens)]) for side, e in sides
                )
            case c.Signed(precise=True):
                summed = precise(planner, circuit, block.context(kept), partial(support, planner))
                return self._looked_up(summed, kept, 0 if happens else 1, impossible)
            case c.Signed():
                return self._signed(circuit, happens)
            case c.Choose():
                return self._chosen(circuit, happens)
            case c.Some() if not happens and (alone := self._alone(circuit)):
                return alone
            case c.Some():
                table = _table(planner, circuit, happens) or _projected(
                    planner, circuit, block.context(kept), happens
                )
                return self._looked_up(table, kept, 0, impossible)
        assert isinstance(circuit, c.Counted)
        table = _table(planner, circuit, happens) or lineage(planner, circuit, block.context(kept))
        return self._looked_up(table, kept, 0 if happens else 1, impossible)

    def _looked_up(self, table: Table, args: tuple[Term, ...], column: int, default: Term) -> Term:
        values, is_there = self._block.lookup(table, args)
        return values[column] if is_there else real("coalesce", values[column], default)

    def _alone(self, some: c.Some) -> Term | None:
        """Logarithms lose a digit or two, which inclusion–exclusion can't spare."""
        planner, found = self._planner, of_the_others(some)
        if not found or planner.subtracts() or not is_limited(planner, found[0]):
            return None
        each, own = found
        keys = ordered(some.variables - {own})
        return none_of_the_others(self._block, chances(planner, each, keys + some.bound, False), keys, own)

    def _chosen(self, choose: c.Choose, happens: bool) -> Term:
        planner = self._planner
        event = choose.picked if happens else c.complement(choose.picked)
        picked: Term = ZERO
        if event is not c.ZERO:
            alone = is_limited(planner, event, choose.atom)
            kept = ordered((event.variables | choose.atom.variables).difference(choose.bound))
            table = _picked(planner, choose, event, TRUE if alone else self._block.context(kept))
            picked = self._looked_up(table, kept, 0, ZERO)
        otherwise = self.number(choose.otherwise, happens)
        if otherwise is ZERO:
            return picked
        assert isinstance(choose.atom.relation, Coin)
        no_pick = self._looked_up(planner.no_pick(choose.atom.relation), key_of(choose.atom), 0, ONE)
        return added([picked, product([no_pick, otherwise])])

    def _signed(self, signed: c.Signed, happens: bool) -> Term:
        """Of the two ways to write the sum, the one without a constant keeps small numbers."""
        sign = 1 if happens else -1
        constant = signed.constant if happens else 1 - signed.constant
        in_unions = constant + sign * sum(signed.coefficients) == 0
        scale = -sign if in_unions else sign
        numbers = [self.number(part, in_unions) for part in signed.parts]
        terms = [
            (float(scale * factor), number)
            for factor, number in zip(signed.coefficients, numbers, strict=True)
        ]
        terms += [(float(constant), ONE)] if constant and not in_unions else []
        value = added(product([const(factor), number]) for factor, number in terms)
        if all(factor > 0 for factor, _ in terms):
            return value
        least = _LEAST_NESTED_REMAINDER if any(map(c.subtracts, signed.parts)) else _LEAST_REMAINDER
        gross = added(product([const(abs(factor) * least), number]) for factor, number in terms)
        return when(test("<", value, gross), Call("error", (const(CANCELLED),), REAL), value)
