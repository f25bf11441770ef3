"""PROB rules, and the marginals of a probabilistic result."""

from typing import TYPE_CHECKING

from probdb.logic.formulas import Atom, Defined, Formula, conjoin, conjuncts, ordered, variables_of
from probdb.logic.node import walk
from probdb.logic.program import Relation, Rule
from probdb.logic.terms import REAL, Measure, Term, Var, cast, replace_terms
from probdb.plan.nodes import Table
from probdb.plan.scalars import ZERO, at_most_one, may_be_null, positive, real, test
from probdb.planner.evidence.counts import evidence_table
from probdb.planner.lifted.circuit import Circuit
from probdb.planner.lower.block import Block
from probdb.planner.lower.lowering import chances, study_counts

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def marginals(planner: "Planner", relation: Relation) -> Table:
    head = tuple(
        Var(f"{label}#{at}", kind)
        for at, (label, kind) in enumerate(zip(relation.columns, relation.types, strict=True))
    )
    table = chances(
        planner, planner.circuit(planner.resolved(Atom(Defined(relation.name), head)), relation.name), head
    )
    block = Block(planner)
    block.join(table, (*head, p := planner.fresh("p", REAL)))
    block.keep(positive(p))
    return block.select([*head, at_most_one(p)], distinct=False)


def query_table(planner: "Planner", relation: Relation, rule: Rule) -> Table:
    variables = ordered(variables_of(rule.head))
    measures = [node for node in walk(*rule.head) if isinstance(node, Measure)]
    choices = [
        part
        for part in conjuncts(rule.given or rule.body)
        if isinstance(part, Atom)
        and isinstance(part.relation, Defined)
        and planner.program.relations[part.relation.name].choice_keys is not None
    ]
    if any(measure.name != "prob" for measure in measures):
        block, values = evidence_table(
            planner, relation, rule, variables, choices, {each.name for each in measures}
        )
    else:
        block, probability = _probability(planner, relation, rule, variables, choices)
        values = {"prob": probability}
    names = {measure: cast(values[measure.name], measure.type) for measure in measures}
    for term in filter(may_be_null, rule.head):
        block.keep(test("present", replace_terms(term, names)))
    head = zip(rule.head, relation.types, strict=True)
    return block.select([cast(replace_terms(term, names), kind) for term, kind in head])


def _probability(
    planner: "Planner", relation: Relation, rule: Rule, variables: tuple[Var, ...], choices: list[Atom]
) -> tuple[Block, Term]:
    block = Block(planner)
    joint, given = planner.fresh("joint", REAL), planner.fresh("given", REAL)
    title = f"{relation.name} (line {rule.span.line})"

    def circuit(formula: Formula, role: str) -> tuple[Circuit, tuple[Var, ...]]:
        kept = tuple(variable for variable in variables if variable in formula.variables)
        return planner.circuit(planner.closed(formula, kept), title + role), kept

    if rule.given is None:
        block.join(chances(planner, circuit(rule.body, "")[0], variables), (*variables, joint))
        block.keep(positive(joint))
        return block, at_most_one(joint)
    both, _ = circuit(conjoin([rule.body, rule.given]), ", both sides")
    condition, right = circuit(rule.given, ", the condition")
    is_whole = both.variables == set(variables) and condition.variables == set(right)
    counts = study_counts(planner, both, condition) if is_whole else None
    numerator, denominator = counts or (chances(planner, both, variables), chances(planner, condition, right))
    top: Term = joint
    if rule.with_zeros:
        event, left = circuit(conjoin([rule.body, *choices]), ", the left side alone")
        block.join(chances(planner, event, left), left)
    else:
        block.join(numerator, (*variables, joint))
        block.keep(positive(joint))
    block.join(denominator, (*right, given))
    block.keep(positive(given))
    if rule.with_zeros:
        block.is_empty |= not block.known.issuperset(variables)
        (found,), _ = block.lookup(numerator, variables)
        top = real("coalesce", found, ZERO)
    return block, at_most_one(real("/", top, given))
