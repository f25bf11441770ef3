"""The counts behind a conditional query's evidence: sums over the studies of its uniform choice."""

from collections.abc import Collection
from dataclasses import dataclass

from probdb.logic.formulas import FALSE, Atom, Defined, Formula, Not, conjoin, ordered
from probdb.logic.program import DEFAULT_STRATA, EVIDENCE, Relation, Rule
from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Term, Var, const
from probdb.plan.nodes import Check, FalseDiscovery, Kept, Source, Table, Values
from probdb.plan.properties import columns_of
from probdb.plan.scalars import ZERO, positive, real
from probdb.planner.context import Context
from probdb.planner.evidence import statistics
from probdb.planner.evidence.statistics import Moments, Side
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
from probdb.planner.lower.subjects import Reduce, Summand


@dataclass(frozen=True)
class _Studies:
    context: Context
    chosen: Atom
    coin: Coin
    picks: tuple[Var, ...]
    variables: tuple[Var, ...]
    title: str

    @property
    def membership(self) -> Atom:
        return Atom(members(self.context, self.coin), self.picks)

    @property
    def member(self) -> c.Circuit:
        return c.Leaf(self.membership)

    def event(self, formula: Formula, role: str) -> c.Circuit:
        """The event within one study."""
        kept = [variable for variable in self.variables if variable in formula.variables]
        within = given_pick(closed(self.context, formula, kept), self.chosen)
        return c.both(
            [circuit_of(self.context, within, f"{self.title}, {role}, within one study"), self.member]
        )

    def sums(self, event: c.Circuit, kept: tuple[Var, ...], *, powers: int = 1) -> tuple[Table, Side]:
        """A table of the variables, the expected count and, if they differ, the sums of higher powers."""
        summands = [Summand(power + 1) for power in range(1 if c.is_sure(event) else powers)]
        numbers = tuple(self.context.fresh("sum", REAL) for _ in summands)
        if event.variables.issuperset([*kept, *self.picks]):
            table = total(self.context, Reduce("sum", event, self.picks, tuple(summands), self.coin.name))
        else:
            table = Values((), tuple(term.type for term in (*kept, *numbers)))
        return table, Side(numbers)


def evidence_table(
    context: Context,
    relation: Relation,
    rule: Rule,
    variables: tuple[Var, ...],
    choices: list[Atom],
    wanted: Collection[str],
) -> tuple[Block, dict[str, Term]]:
    """A row for each test, and the evidence columns."""
    assert rule.given is not None
    if FALSE in (rule.body, rule.given):  # that side has lost its variables, and its choice
        return _no_tests(context, variables, wanted)
    choice, chosen = next(
        (atom, found)
        for atom in choices
        if isinstance(found := context.unfolding.whole(atom), Atom)
        and isinstance(found.relation, Coin)
        and found.relation.uniform
    )
    coin = chosen.relation
    assert isinstance(coin, Coin)
    joint = conjoin([rule.body, rule.given])
    for use in occurrences(closed(context, joint, variables)):
        if isinstance(use.atom.relation, Opaque) and coin in use.atom.relation.coins:
            message = (
                f"evidence needs each study on its own, but {use.atom.relation.name} rests on {coin.name}"
            )
            raise rule.span.error(
                message, f"Give it the study as a column, and keep {coin.name} in this rule alone."
            )
    picks = context.lifter.pick_of(chosen, joint.variables)
    studies = _Studies(
        context, Atom(coin, picks), coin, picks, variables, f"{relation.name} (line {rule.span.line})"
    )
    formulas = conjoin([rule.body, choice]), rule.given
    events = [
        studies.event(formula, role)
        for formula, role in zip(formulas, ("the left side", "the condition"), strict=True)
    ]
    kept = [
        tuple(variable for variable in variables if variable in formula.variables) for formula in formulas
    ]

    block = Block(context)
    sides = []
    for event, columns in zip(events, kept, strict=True):
        table, side = studies.sums(event, columns, powers=2 if context.program.dispersion else 1)
        block.join(table, (*columns, *side.sums))
        block.keep(positive(side.count))
        sides.append(side)
    everyone, size = studies.sums(studies.member, ())
    block.join(everyone, size.sums)
    strata = context.program.strata if rule.stratified else None
    stratified = None
    if strata:
        moments = _moments(studies, events, kept, _strata(studies, strata, rule))
        looked_up, _ = block.lookup(moments, variables)
        stratified = Moments(*(real("coalesce", moment, ZERO) for moment in looked_up))
    both, _ = studies.sums(studies.event(joint, "both sides"), variables)
    (count,), _ = block.lookup(both, variables)
    values = statistics.evidence(real("coalesce", count, ZERO), sides[0], sides[1], size.count, stratified)

    names = [name for name in values if name in wanted or (name == "p_value" and "q_value" in wanted)]
    table = block.select([*variables, *(values[name] for name in names)], distinct=False)
    if "q_value" in wanted:
        table = FalseDiscovery(table, len(variables) + names.index("p_value"))
        names.append("q_value")
    columns = tuple(
        context.fresh(name, kind) for name, kind in zip(names, table.types[len(variables) :], strict=True)
    )
    block = Block(context)
    block.join(table, (*variables, *columns))
    return block, dict(zip(names, columns, strict=True))


def _no_tests(
    context: Context, variables: tuple[Var, ...], wanted: Collection[str]
) -> tuple[Block, dict[str, Term]]:
    columns: dict[str, Term] = {name: context.fresh(name, EVIDENCE.get(name, REAL)) for name in wanted}
    terms, block = (*variables, *columns.values()), Block(context)
    block.join(Values((), tuple(term.type for term in terms)), terms)
    return block, columns


def _strata(studies: _Studies, name: str | None, rule: Rule) -> Atom:
    """Each study with its stratum. Without strata, all studies are in one."""
    context, picks = studies.context, studies.picks
    stratum = Var("stratum#strata", context.program.relations[name].types[-1] if name else INT)
    if name and name != DEFAULT_STRATA:
        within = Atom(Defined(name), (*picks, stratum))
        context.checks.append(_one_stratum_each(studies, within, rule))
        return within
    block, band = Block(context), const(0)
    block.join(members(context, studies.coin), picks)
    if name:  # a study that the corpus has no peak of is in band 0
        bands = context.table(Defined(name))
        (found,), _ = block.lookup(Kept((Source(bands),), columns_of(bands)), picks)
        return Atom(block.select([*picks, Call("coalesce", (found, band), INT)]), (*picks, stratum))
    return Atom(block.select([*picks, band]), (*picks, stratum))


def _moments(studies: _Studies, events: list[c.Circuit], kept: list[tuple[Var, ...]], within: Atom) -> Table:
    """For each test, its `Moments`."""
    block = Block(studies.context)
    sides = []
    for event, columns in zip([*events, studies.member], [*kept, ()], strict=True):
        sides.append(_join_by_stratum(block, studies, event, columns, within, powers=3))
    terms = statistics.stratum_moments(sides[0], sides[1], sides[2].count)
    sums = [Aggregate("sum", (term,), REAL) for term in terms]
    return block.select([*studies.variables, *sums], group=studies.variables, distinct=False)


def _join_by_stratum(
    block: Block, studies: _Studies, event: c.Circuit, kept: tuple[Var, ...], within: Atom, powers: int = 1
) -> Side:
    keys = ordered([*kept, *within.args[-1].variables])
    table, side = studies.sums(c.both([event, c.Leaf(within)]), keys, powers=powers)
    block.join(table, (*keys, *side.sums))
    return side


def _one_stratum_each(studies: _Studies, within: Atom, rule: Rule) -> Check:
    context, stratum = studies.context, within.args[-1]
    assert isinstance(stratum, Var)
    counts = aggregated(context, within, [*studies.picks, Aggregate("count", (stratum,), INT)])
    faulty = conjoin([studies.membership, Not(Atom(counts, (*studies.picks, const(1))))])
    text = Call("concat", (const("'"), *studies.picks, const("' has none, or several")), TEXT)
    message = f"{context.program.strata} must give each study of {studies.coin.name} one stratum, but "
    return Check(
        rows(context, faulty, [text]),
        "each study has one stratum",
        message,
        "Narrow the choice to the studies that have one.",
        rule.span,
    )
