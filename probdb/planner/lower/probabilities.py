"""A circuit as joins and arithmetic.

A table holds only the rows that can have a probability above 0. The probability of an event and that
of its complement each have their own arithmetic, so that neither is ever 1 minus a number near 1.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
from probdb.plan.nodes import CANCELLED, GroupSum, Table, Values
from probdb.plan.scalars import ONE, ZERO, added, any_of, at_most_one, positive, product, real, test, when
from probdb.planner.context import Context, remembered
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import is_random, key_of, possible
from probdb.planner.lifted.simplify import simplify
from probdb.planner.lower.block import Block, selected
from probdb.planner.lower.coin_tables import members, no_pick
from probdb.planner.lower.grounding import lineage
from probdb.planner.lower.joins import holds, require, union
from probdb.planner.lower.precision import precise
from probdb.planner.lower.subjects import NoneOf, Reduce, Summand

# Inclusion–exclusion may lose six of a double's sixteen digits, or two more where it is nested.
_LEAST_REMAINDER = 1e-6
_LEAST_NESTED_REMAINDER = 1e-2
# DuckDB plans a long row of joins in more than quadratic time, and a union in linear time.
_MOST_JOINED_BRANCHES = 8
_LARGEST_GROUNDED = 12


def circuit_of(context: Context, formula: Formula, title: str) -> c.Circuit:
    """How the probability of an unfolded formula is computed. `title` names it in the explanation."""
    plain = c.Counted(formula, "lifted inference is turned off")
    circuit: c.Circuit = context.normalise(plain if is_random(formula) else c.Leaf(simplify(formula)))
    if isinstance(circuit, c.Counted) and (outline := outline_for(context, formula, circuit)):
        circuit = c.Counted(outline, circuit.reason)
    context.circuits.append((title, circuit))
    return circuit


def outline_for(context: Context, formula: Formula, circuit: c.Circuit) -> Formula | None:
    """A long unfolded join has far more ground instances than its rules, so those are grounded instead."""
    return context.unfolding.outlines.get(formula) if c.counted_size(circuit) > _LARGEST_GROUNDED else None


def total(context: Context, node: Reduce) -> Table:
    return context.choose(node) or group_sum(context, node)


def group_sum(context: Context, node: Reduce) -> Table:
    """The plain way to sum: list the terms, and group them in SQL."""
    picks = node.over if node.choice else ()
    listed = terms(context, node.event, [*picks, *node.keep], node.summands)
    return GroupSum(listed, len(picks), len(node.keep), node.choice)


def terms(context: Context, event: c.Circuit, columns: Sequence[Term], summands: Sequence[Summand]) -> Table:
    """For each binding of the event's variables, the columns and then the summands."""
    variables, block = ordered(event.variables), Block(context)
    block.join(probability_table(context, event, variables), (*variables, p := context.fresh("p", REAL)))
    block.is_empty = not all(column.variables <= block.known for column in columns)
    values = [product([*[p] * summand.power, summand.times]) for summand in summands]
    return block.select([*columns, *values], distinct=False)


@remembered
def probability_table(
    context: Context, circuit: c.Circuit, variables: tuple[Var, ...], happens: bool = True
) -> Table:
    """The bindings for which the event is possible, each with its probability or that of its complement."""
    if circuit is c.ZERO or not circuit.variables.issuperset(variables):
        return Values((), (*(variable.type for variable in variables), REAL))
    block = Block(context)
    parts, numbers = list(c.factors(_conditions_inside(circuit))), list[Term]()
    joins: list[Formula] = []
    for group in _narrow_groups(context, parts) if happens else []:
        inner = ordered(c.both(group).variables)
        numbers.append(number := context.fresh("p", REAL))
        joins.append(Atom(probability_table(context, c.both(group), inner), (*inner, number)))
        parts = [part for part in parts if part not in group]
    simple = [part for part in parts if isinstance(part, c.Leaf) or _table(context, part, happens)]
    joins += [support(context, part, happens) for part in simple]
    for part in parts:
        if part not in simple and not circuit.variables <= gives(conjoin(joins)):
            joins.append(support(context, part, happens))
    require(block, conjoin(joins))
    chance = product([*numbers, _Arithmetic(block).number(c.both(parts), happens)])
    if happens and not all(isinstance(part, c.Leaf) for part in parts):
        # The filter reads the finished column, so that the arithmetic is written once.
        table = block.select([*variables, chance], distinct=_repeats(block, variables))
        columns = (*variables, p := context.fresh("p", REAL))
        return selected(context, table, columns, columns, positive(p))
    return block.select([*variables, chance], distinct=_repeats(block, variables))


def study_counts(context: Context, *circuits: c.Circuit) -> list[Table] | None:
    """If all are sums over one uniform choice, their expected counts. Its size cancels in a ratio."""
    sums = [each for each in map(_conditions_inside, circuits) if isinstance(each, c.Choose)]
    choices = {each.choice for each in sums}
    if len(sums) < len(circuits) or len(choices) > 1 or not all(choice.uniform for choice in choices):
        return None
    if not all(_stands_alone(context, each) for each in sums):
        return None
    return [_count(context, each, each.picked, TRUE) for each in sums]


def _conditions_inside(circuit: c.Circuit) -> c.Circuit:
    """A condition on the keys of a sum goes inside it, so that the other keys are never summed."""
    parts = c.factors(circuit)
    for part in parts:
        if isinstance(part, c.Choose) and part.otherwise is c.ZERO:
            inside = [other for other in parts if c.is_sure(other) and other.variables <= part.variables]
            narrowed = replace(part, picked=c.both([part.picked, *inside]))
            return c.both(narrowed if other is part else other for other in parts if other not in inside)
    return circuit


def _stands_alone(context: Context, choose: c.Choose) -> bool:
    return choose.otherwise is c.ZERO and is_limited(context, choose.picked, choose.atom)


def is_limited(context: Context, circuit: c.Circuit, beside: Formula = TRUE) -> bool:
    """Whether the support lists the values of every variable. It lacks those that occur only under `~`."""
    return circuit.variables | beside.variables <= gives(conjoin([beside, support(context, circuit)]))


def _repeats(block: Block, variables: Sequence[Var]) -> bool:
    bindings = block.select(variables, distinct=False)
    return not block.context.properties.unique(bindings, frozenset(range(len(variables))))


def _narrow_groups(context: Context, parts: list[c.Circuit]) -> list[list[c.Circuit]]:
    """Groups of factors that use only some of the variables. Each is multiplied out before the big join."""
    everything = c.both(parts).variables
    spans = dict.fromkeys(part.variables for part in reversed(parts) if part.variables < everything)
    widest = [span for span in spans if not any(span < other for other in spans)]
    found: list[list[c.Circuit]] = []
    for span in sorted(widest, key=lambda span: -sum(part.variables == span for part in parts)):
        group = [part for part in parts if part.variables <= span]
        only_joins = all(isinstance(part, c.Leaf) and isinstance(part.formula, Atom) for part in group)
        if len(group) > 1 and not only_joins and is_limited(context, c.both(group)):
            found.append(group)
            parts = [part for part in parts if part not in group]
    return found


def support(context: Context, circuit: c.Circuit, happens: bool = True) -> Formula:
    """A deterministic formula that holds wherever the event is possible."""
    if table := _table(context, circuit, happens):
        return Atom(table, ordered(circuit.variables))
    match circuit:
        case c.Leaf(formula) | c.Branch(formula=formula) | c.Signed(formula=formula) | c.Counted(formula):
            return possible(formula)
        case c.Both(parts):
            return conjoin(support(context, part) for part in parts)
        case c.Either(parts):
            return disjoin(support(context, part) for part in parts)
        case c.Some(bound, inner) | c.HowMany(bound, inner):
            return exists(bound, support(context, inner))
        case c.Choose(bound, atom, picked, otherwise):
            return disjoin(
                [exists(bound, conjoin([atom, support(context, picked)])), support(context, otherwise)]
            )
    return TRUE


def _table(context: Context, circuit: c.Circuit, happens: bool) -> Table | None:
    """The table of a quantifier, a sum or a lineage, if it can list its own variables' values."""
    match circuit:
        case c.Some(_, inner) | c.HowMany(_, inner) if is_limited(context, inner):
            return _projected(context, circuit, TRUE, happens)
        case c.Choose(picked=picked) if _stands_alone(context, circuit):
            return _picked(context, circuit, picked, TRUE)
        case c.Either(parts) if len(parts) > _MOST_JOINED_BRANCHES and all(
            part.variables == circuit.variables and is_limited(context, part) for part in parts
        ):
            return _united(context, circuit, happens)
        case c.Counted(formula) if formula.variables <= gives(possible(formula)):
            return lineage(context, circuit, TRUE)
    return None


def _projected(context: Context, some: c.Some | c.HowMany, bindings: Formula, happens: bool) -> Table:
    if isinstance(some, c.HowMany):
        return _tallied(context, some, bindings, happens)
    node = Reduce("noisy_or" if happens else "none", c.both([c.Leaf(bindings), some.inner]), some.bound)
    if found := context.choose(node):
        return found
    variables = (*(kept := ordered(some.variables)), *some.bound)
    events = probability_table(context, node.event, variables, happens)
    return _any_row(context, events, variables, kept, happens)


def _tallied(context: Context, tally: c.HowMany, bindings: Formula, happens: bool) -> Table:
    variables, block = (*(kept := ordered(tally.variables)), *tally.bound), Block(context)
    require(block, conjoin([bindings, support(context, tally.inner)]))
    numbers = [_Arithmetic(block).number(tally.inner, side) for side in (True, False)]
    events = block.select([*variables, *numbers], distinct=_repeats(block, variables))
    chances = context.fresh("p", REAL), context.fresh("q", REAL)
    reduced = Aggregate("prob_count", (*chances, *(const(each == happens) for each in tally.accepted)), REAL)
    result = reduced if kept else real("coalesce", reduced, ZERO if happens else ONE)
    return selected(context, events, [*variables, *chances], [*kept, result], group=kept)


def _united(context: Context, either: c.Either, happens: bool) -> Table:
    kept = ordered(either.variables)
    branches = [probability_table(context, part, kept, happens) for part in either.parts]
    return _any_row(context, union(branches, branches[0].types, distinct=False), kept, kept, happens)


def _any_row(
    context: Context, events: Table, variables: tuple[Var, ...], kept: tuple[Var, ...], happens: bool
) -> Table:
    p = context.fresh("p", REAL)
    reduced = Aggregate("prob_or" if happens else "prob_and", (at_most_one(p),), REAL)
    result = reduced if kept else real("coalesce", reduced, ZERO if happens else ONE)
    return selected(context, events, [*variables, p], [*kept, result], group=kept)


def _picked(context: Context, choose: c.Choose, event: c.Circuit, bindings: Formula) -> Table:
    """The probability that the choice picks a tuple for which the event happens."""
    if not (coin := choose.choice).uniform:
        weighted = c.both([c.Leaf(bindings), event, c.Leaf(choose.atom)])
        name = None if coin.choice_keys else coin.name
        return total(context, Reduce("sum", weighted, choose.bound, choice=name))
    kept = ordered((bindings.variables | event.variables).difference(choose.bound))
    block = Block(context)
    count, size = context.fresh("count", REAL), context.fresh("size", REAL)
    block.join(_count(context, choose, event, bindings), (*kept, count))
    block.join(_count(context, choose, c.ONE, TRUE), (size,))
    return block.select([*kept, real("/", count, size)], distinct=False)


def _count(context: Context, choose: c.Choose, event: c.Circuit, bindings: Formula) -> Table:
    """The expected number of a uniform choice's tuples for which the event happens."""
    member = c.Leaf(Atom(members(context, choose.choice), choose.bound))
    counted = c.both([c.Leaf(bindings), event, member])
    return total(context, Reduce("sum", counted, choose.bound, choice=choose.choice.name))


class _Arithmetic:
    """Writes the probabilities of circuits as terms over a block that has bound all their variables."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._context = block.context
        self._done: dict[tuple[c.Circuit, bool], Term] = {}

    def number(self, circuit: c.Circuit, happens: bool) -> Term:
        if (circuit, happens) not in self._done:
            self._done[circuit, happens] = ZERO if self._block.is_empty else self._number(circuit, happens)
        return self._done[circuit, happens]

    def _number(self, circuit: c.Circuit, happens: bool) -> Term:
        context, block = self._context, self._block
        kept = ordered(circuit.variables)
        impossible = ZERO if happens else ONE
        match circuit:
            case c.Leaf(Atom(relation, args) as atom) if is_random(atom):
                return self._looked_up(context.table(relation), args, 0 if happens else 1, impossible)
            case c.Leaf(formula):
                if formula is TRUE or formula in block.holding:
                    return ONE if happens else ZERO
                if circuit is c.ZERO or negate(formula) in block.holding:
                    return impossible
                return when(holds(block, formula), ONE if happens else ZERO, impossible)
            case c.Complement(inner):
                return self.number(inner, not happens)
            case c.Either() if united := _table(context, circuit, happens):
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
                summed = precise(context, circuit, block.bindings(kept), partial(support, context))
                return self._looked_up(summed, kept, 0 if happens else 1, impossible)
            case c.Signed():
                return self._signed(circuit, happens)
            case c.Choose():
                return self._chosen(circuit, happens)
            case c.Some() if not happens and (found := context.choose(NoneOf(block, circuit))):
                return found
            case c.Some() | c.HowMany():
                table = _table(context, circuit, happens)
                table = table or _projected(context, circuit, block.bindings(kept), happens)
                return self._looked_up(table, kept, 0, impossible)
        assert isinstance(circuit, c.Counted)
        table = _table(context, circuit, happens) or lineage(context, circuit, block.bindings(kept))
        return self._looked_up(table, kept, 0 if happens else 1, impossible)

    def _looked_up(self, table: Table, args: tuple[Term, ...], column: int, default: Term) -> Term:
        values, is_there = self._block.lookup(table, args)
        return values[column] if is_there else real("coalesce", values[column], default)

    def _chosen(self, choose: c.Choose, happens: bool) -> Term:
        context = self._context
        event = choose.picked if happens else c.complement(choose.picked)
        picked: Term = ZERO
        if event is not c.ZERO:
            alone = is_limited(context, event, choose.atom)
            kept = ordered((event.variables | choose.atom.variables).difference(choose.bound))
            table = _picked(context, choose, event, TRUE if alone else self._block.bindings(kept))
            picked = self._looked_up(table, kept, 0, ZERO)
        otherwise = self.number(choose.otherwise, happens)
        if otherwise is ZERO:
            return picked
        nothing = self._looked_up(no_pick(context, choose.choice), key_of(choose.atom), 0, ONE)
        return added([picked, product([nothing, otherwise])])

    def _signed(self, signed: c.Signed, happens: bool) -> Term:
        """The sum can be written over the unions or their complements. Without a constant, it rounds less."""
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
