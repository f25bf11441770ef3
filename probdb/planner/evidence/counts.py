"""The counts behind a conditional query's evidence: sums over the studies of its uniform choice."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, Defined, Formula, Not, conjoin, ordered
from probdb.logic.program import Relation, Rule
from probdb.logic.terms import INT, REAL, TEXT, Aggregate, Call, Term, Var, const
from probdb.plan.nodes import Check, FalseDiscovery, Table, Values
from probdb.plan.scalars import ZERO, positive, real
from probdb.planner.evidence import statistics
from probdb.planner.evidence.statistics import Side
from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.coins import Coin, Folded
from probdb.planner.lifted.independence import occurrences
from probdb.planner.lifted.lift import given_pick
from probdb.planner.lower.block import Block
from probdb.planner.lower.lowering import Summand

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


@dataclass(frozen=True)
class _Studies:
    planner: "Planner"
    chosen: Atom
    coin: Coin
    picks: tuple[Var, ...]
    variables: tuple[Var, ...]
    title: str

    @property
    def member(self) -> c.Circuit:
        return c.Leaf(Atom(self.planner.members(self.coin), self.picks))

    def event(self, formula: Formula, role: str) -> c.Circuit:
        """The event within one study."""
        kept = [variable for variable in self.variables if variable in formula.variables]
        within = given_pick(self.planner.closed(formula, kept), self.chosen)
        return c.both([self.planner.circuit(within, f"{self.title}, {role}, within one study"), self.member])

    def sums(self, event: c.Circuit, kept: tuple[Var, ...], *, squares: bool) -> tuple[Table, Side]:
        """A table of the variables, the expected count and, if it differs, the sum of squares."""
        summands = [Summand(), Summand(2)] if squares and not c.is_sure(event) else [Summand()]
        numbers = tuple(self.planner.fresh("sum", REAL) for _ in summands)
        if event.variables.issuperset([*kept, *self.picks]):
            table = self.planner.total(event, self.picks, summands, self.coin.name)
        else:
            table = Values((), tuple(term.type for term in (*kept, *numbers)))
        return table, Side(numbers)


def evidence_table(
    planner: "Planner",
    relation: Relation,
    rule: Rule,
    variables: tuple[Var, ...],
    choices: list[Atom],
    wanted: Collection[str],
) -> tuple[Block, dict[str, Term]]:
    """A row for each test, and the evidence columns."""
    assert rule.given is not None
    choice, chosen = next(
        (atom, found)
        for atom in choices
        if isinstance(found := planner.resolved(atom), Atom)
        and isinstance(found.relation, Coin)
        and found.relation.uniform
    )
    coin = chosen.relation
    assert isinstance(coin, Coin)
    joint = conjoin([rule.body, rule.given])
    for use in occurrences(planner.closed(joint, variables)):
        if isinstance(use.atom.relation, Folded) and coin in use.atom.relation.coins:
            message = (
                f"evidence needs each study on its own, but {use.atom.relation.name} rests on {coin.name}"
            )
            raise rule.span.error(
                message, f"Give it the study as a column, and keep {coin.name} in this rule alone."
            )
    picks = planner.lifter.pick_of(chosen, joint.variables)
    studies = _Studies(
        planner, Atom(coin, picks), coin, picks, variables, f"{relation.name} (line {rule.span.line})"
    )
    formulas = conjoin([rule.body, choice]), rule.given
    events = [
        studies.event(formula, role)
        for formula, role in zip(formulas, ("the left side", "the condition"), strict=True)
    ]
    kept = [
        tuple(variable for variable in variables if variable in formula.variables) for formula in formulas
    ]

    block = Block(planner)
    sides = []
    for event, columns in zip(events, kept, strict=True):
        table, side = studies.sums(event, columns, squares=planner.program.dispersion)
        block.join(table, (*columns, *side.sums))
        block.keep(positive(side.count))
        sides.append(side)
    everyone, size = studies.sums(studies.member, (), squares=False)
    block.join(everyone, size.sums)
    stratified = None
    if planner.program.strata:
        (expected, variance), _ = block.lookup(_by_strata(studies, events, kept, rule), variables)
        stratified = real("coalesce", expected, ZERO), real("coalesce", variance, ZERO)
    (both,), _ = block.lookup(
        studies.sums(studies.event(joint, "both sides"), variables, squares=False)[0], variables
    )
    values = statistics.evidence(real("coalesce", both, ZERO), sides[0], sides[1], size.count, stratified)

    names = [name for name in values if name in wanted or (name == "p_value" and "q_value" in wanted)]
    table = block.select([*variables, *(values[name] for name in names)], distinct=False)
    if "q_value" in wanted:
        table = FalseDiscovery(table, len(variables) + names.index("p_value"))
        names.append("q_value")
    columns = tuple(
        planner.fresh(name, kind) for name, kind in zip(names, table.types[len(variables) :], strict=True)
    )
    block = Block(planner)
    block.join(table, (*variables, *columns))
    return block, dict(zip(names, columns, strict=True))


def _by_strata(studies: _Studies, events: list[c.Circuit], kept: list[tuple[Var, ...]], rule: Rule) -> Table:
    """For each test, the count that is expected of both sides within strata, and its variance."""
    planner, name = studies.planner, studies.planner.program.strata
    assert name
    stratum = Var("stratum#strata", planner.program.relations[name].types[-1])
    within = Atom(Defined(name), (*studies.picks, stratum))
    planner.checks.append(_one_stratum_each(studies, within, rule))
    block = Block(planner)
    sides = []
    for event, columns in zip([*events, studies.member], [*kept, ()], strict=True):
        keys = ordered([*columns, stratum])
        table, side = studies.sums(c.both([event, c.Leaf(within)]), keys, squares=True)
        block.join(table, (*keys, *side.sums))
        sides.append(side)
    terms = statistics.stratum_terms(sides[0], sides[1], sides[2].count)
    sums = [Aggregate("sum", (term,), REAL) for term in terms]
    return block.select([*studies.variables, *sums], group=studies.variables, distinct=False)


def _one_stratum_each(studies: _Studies, within: Atom, rule: Rule) -> Check:
    planner, stratum = studies.planner, within.args[-1]
    assert isinstance(stratum, Var)
    counts = planner.aggregated(within, [*studies.picks, Aggregate("count", (stratum,), INT)])
    member = Atom(planner.members(studies.coin), studies.picks)
    faulty = conjoin([member, Not(Atom(counts, (*studies.picks, const(1))))])
    text = Call("concat", (const("'"), *studies.picks, const("' has none, or several")), TEXT)
    message = f"{planner.program.strata} must give each study of {studies.coin.name} one stratum, but "
    return Check(
        planner.rows(faulty, [text]),
        "each study has one stratum",
        message,
        "Narrow the choice to the studies that have one.",
        rule.span,
    )
