"""The counts behind a conditional query's evidence: sums over the studies of its uniform choice."""

from collections.abc import Collection

from probdb.logic.formulas import FALSE, Atom
from probdb.logic.program import EVIDENCE, Relation, Rule
from probdb.logic.terms import REAL, Aggregate, Term, Var
from probdb.plan.nodes import FalseDiscovery, Table, Values
from probdb.plan.scalars import ZERO, positive, real
from probdb.planner.context import Context
from probdb.planner.evidence import statistics
from probdb.planner.evidence.statistics import Moments
from probdb.planner.evidence.studies import Event, Studies, studies_of
from probdb.planner.evidence.versus import against_another
from probdb.planner.lower.block import Block


def evidence_table(
    context: Context,
    relation: Relation,
    rule: Rule,
    variables: tuple[Var, ...],
    choices: list[Atom],
    wanted: Collection[str],
) -> tuple[Block, dict[str, Term]]:
    """A row for each test, and the evidence columns."""
    if FALSE in (rule.body, rule.given):  # that side has lost its variables, and its choice
        return _no_tests(context, variables, wanted)
    studies, block = studies_of(context, relation, rule, variables, choices), Block(context)
    values = (against_another if rule.versus else _against_the_rest)(studies, block)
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


def _against_the_rest(studies: Studies, block: Block) -> dict[str, Term]:
    """Fills the block with a row for each test, and gives the evidence columns."""
    rule, program = studies.rule, studies.context.program
    assert rule.given is not None
    events = (
        studies.event("the left side", rule.body, studies.choice),
        studies.event("the condition", rule.given),
    )
    sides = []
    for event in events:
        sides.append(studies.sums(event, 2 if program.dispersion else 1).join(block))
        block.keep(positive(sides[-1].count))
    size = studies.sums(studies.everyone).join(block)
    stratified = None
    if rule.stratified and program.strata:
        looked_up, _ = block.lookup(_moments(studies, *events, studies.strata()), studies.variables)
        stratified = Moments(*(real("coalesce", moment, ZERO) for moment in looked_up))
    (count,) = studies.sums(studies.event("both sides", rule.body, rule.given)).lookup(block)
    return statistics.evidence(count, sides[0], sides[1], size.count, stratified)


def _no_tests(
    context: Context, variables: tuple[Var, ...], wanted: Collection[str]
) -> tuple[Block, dict[str, Term]]:
    columns: dict[str, Term] = {name: context.fresh(name, EVIDENCE.get(name, REAL)) for name in wanted}
    terms, block = (*variables, *columns.values()), Block(context)
    block.join(Values((), tuple(term.type for term in terms)), terms)
    return block, columns


def _moments(studies: Studies, left: Event, given: Event, within: Atom) -> Table:
    """For each test, its `Moments`."""
    block = Block(studies.context)
    a, b, size = (
        studies.sums(each.within(within), 3).join(block) for each in (left, given, studies.everyone)
    )
    sums = [Aggregate("sum", (term,), REAL) for term in statistics.stratum_moments(a, b, size.count)]
    return block.select([*studies.variables, *sums], group=studies.variables, distinct=False)
