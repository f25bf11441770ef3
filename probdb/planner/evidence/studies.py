"""The studies of a rule's uniform choice: events within one of them, sums over them, and their strata."""

from collections.abc import Sequence
from dataclasses import dataclass

from probdb.logic.formulas import Atom, Defined, Formula, Not, conjoin, ordered
from probdb.logic.program import DEFAULT_STRATA, Relation, Rule
from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Term, Var, const
from probdb.plan.nodes import Check, Kept, Source, Table, Values
from probdb.plan.properties import columns_of
from probdb.plan.scalars import ZERO, real
from probdb.planner.context import Context
from probdb.planner.evidence.statistics import Side
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, Opaque
from probdb.planner.lifted.independence import occurrences
from probdb.planner.lifted.lift import given_pick
from probdb.planner.lower.aggregation import aggregated
from probdb.planner.lower.block import Block
from probdb.planner.lower.bodies import closed
from probdb.planner.lower.coin_tables import members
from probdb.planner.lower.joins import rows
from probdb.planner.lower.probabilities import circuit_of, total
from probdb.planner.lower.subjects import Margin, Reduce, Summand


@dataclass(frozen=True)
class Event:
    """What may happen within one study, for each value of the rule's variables that it has: its `keys`."""

    circuit: c.Circuit
    keys: tuple[Var, ...]

    def within(self, strata: Atom) -> "Event":
        """The same event, with the study's stratum as one more key."""
        return Event(
            c.both([self.circuit, c.Leaf(strata)]), ordered([*self.keys, *strata.args[-1].variables])
        )


@dataclass(frozen=True)
class Sums:
    """A table with the columns `keys`, and then `values`."""

    table: Table
    keys: tuple[Var, ...]
    values: tuple[Var, ...]

    def join(self, block: Block) -> Side:
        block.join(self.table, (*self.keys, *self.values))
        return Side(self.values)

    def lookup(self, block: Block) -> list[Term]:
        """The sums for keys that the block has bound. Without a row they are 0."""
        found, _ = block.lookup(self.table, self.keys)
        return [real("coalesce", value, ZERO) for value in found]


@dataclass(frozen=True)
class Studies:
    """`choice` is the atom as the rule has it, and `variables` are those of the rule's head."""

    context: Context
    rule: Rule
    choice: Atom
    coin: Coin
    picks: tuple[Var, ...]
    variables: tuple[Var, ...]
    title: str

    @property
    def membership(self) -> Atom:
        return Atom(members(self.context, self.coin), self.picks)

    @property
    def everyone(self) -> Event:
        return Event(c.Leaf(self.membership), ())

    def event(self, role: str, *formulas: Formula) -> Event:
        """That all the formulas hold. `role` names the event in an explanation."""
        formula = conjoin(formulas)
        keys = tuple(variable for variable in self.variables if variable in formula.variables)
        within = given_pick(closed(self.context, formula, keys), Atom(self.coin, self.picks))
        circuit = circuit_of(self.context, within, f"{self.title}, {role}, within one study")
        return Event(c.both([circuit, self.everyone.circuit]), keys)

    def sums(self, event: Event, powers: int = 1) -> Sums:
        """The expected count and, if they differ from it, the sums of higher powers of the probability."""
        return self.sums_of(event, [Summand(n + 1) for n in range(1 if c.is_sure(event.circuit) else powers)])

    def sums_of(self, event: Event, summands: Sequence[Summand], numbers: tuple[Var, ...] = ()) -> Sums:
        """`numbers` are further variables of the event, which have one value in each study."""
        values = tuple(self.context.fresh("sum", REAL) for _ in summands)
        if not event.circuit.variables.issuperset([*event.keys, *self.picks, *numbers]):
            return Sums(Values((), tuple(term.type for term in (*event.keys, *values))), event.keys, values)
        node = Reduce("sum", event.circuit, (*self.picks, *numbers), tuple(summands), self.coin.name)
        return Sums(self._margin(total(self.context, node)), event.keys, values)

    def strata(self) -> Atom:
        """Each study with its stratum. For a test without strata, all studies are in one."""
        context, picks = self.context, self.picks
        name = context.program.strata if self.rule.stratified else None
        stratum = Var("stratum#strata", context.program.relations[name].types[-1] if name else INT)
        if name and name != DEFAULT_STRATA:
            within = Atom(Defined(name), (*picks, stratum))
            context.checks.append(self._one_stratum_each(within, stratum))
            return within
        block, band = Block(context), const(0)
        block.join(members(context, self.coin), picks)
        if name:  # a study that the corpus has no peak of is in band 0
            bands = context.table(Defined(name))
            (found,), _ = block.lookup(Kept((Source(bands),), columns_of(bands)), picks)
            listed = self._margin(block.select([*picks, Call("coalesce", (found, band), INT)]))
            return Atom(listed, (*picks, stratum))
        return Atom(block.select([*picks, band]), (*picks, stratum))

    def _margin(self, table: Table) -> Table:
        return self.context.choose(Margin(table)) or table

    def _one_stratum_each(self, within: Atom, stratum: Var) -> Check:
        counts = aggregated(self.context, within, [*self.picks, Aggregate("count", (stratum,), INT)])
        faulty = conjoin([self.membership, Not(Atom(counts, (*self.picks, const(1))))])
        text = Call("concat", (const("'"), *self.picks, const("' has none, or several")), TEXT)
        return Check(
            rows(self.context, faulty, [text]),
            "each study has one stratum",
            f"{self.context.program.strata} must give each study of {self.coin.name} one stratum, but ",
            "Narrow the choice to the studies that have one.",
            self.rule.span,
        )


def studies_of(
    context: Context, relation: Relation, rule: Rule, variables: tuple[Var, ...], choices: list[Atom]
) -> Studies:
    choice, chosen = next(
        (atom, found)
        for atom in choices
        if isinstance(found := context.unfolding.whole(atom), Atom)
        and isinstance(found.relation, Coin)
        and found.relation.uniform
    )
    coin = chosen.relation
    assert isinstance(coin, Coin)
    for condition in rule.conditions:
        for use in occurrences(closed(context, conjoin([rule.body, condition]), variables)):
            if isinstance(use.atom.relation, Opaque) and coin in use.atom.relation.coins:
                name = use.atom.relation.name
                raise rule.span.error(
                    f"evidence needs each study on its own, but {name} rests on {coin.name}",
                    f"Give it the study as a column, and keep {coin.name} in this rule alone.",
                )
    picks = context.lifter.pick_of(chosen, conjoin([rule.body, *rule.conditions]).variables)
    return Studies(context, rule, choice, coin, picks, variables, f"{relation.name} (line {rule.span.line})")
