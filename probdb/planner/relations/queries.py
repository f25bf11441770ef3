"""PROB rules, and the marginals of a probabilistic result."""

from probdb.logic.formulas import (
    TRUE,
    Atom,
    Defined,
    Formula,
    conjoin,
    conjuncts,
    gives,
    ordered,
    variables_of,
)
from probdb.logic.node import walk
from probdb.logic.program import Relation, Rule
from probdb.logic.terms import REAL, Measure, Term, Var, cast, replace_terms
from probdb.plan.nodes import Table
from probdb.plan.scalars import ZERO, at_most_one, may_be_null, positive, real, test
from probdb.planner.context import Context, remembered
from probdb.planner.evidence.counts import evidence_table
from probdb.planner.lifted.circuit import Circuit, Counted, is_counted, spatial_atoms
from probdb.planner.lifted.coins import possible
from probdb.planner.lower.block import Block, selected
from probdb.planner.lower.bodies import closed, typed_head
from probdb.planner.lower.grounding import conditional_lineage
from probdb.planner.lower.probabilities import circuit_of, outline_for, probability_table, study_counts
from probdb.planner.lower.subjects import Query


def marginals(context: Context, relation: Relation) -> Table:
    labels = zip(relation.columns, relation.types, strict=True)
    head = tuple(Var(f"{label}#{at}", kind) for at, (label, kind) in enumerate(labels))
    context.span = relation.span
    formula, p = context.unfolding.whole(Atom(Defined(relation.name), head)), context.fresh("p", REAL)
    if estimates := _estimates(context, formula, TRUE, possible(formula), head):
        return estimates
    table = probability_table(context, circuit_of(context, formula, relation.name), head)
    return selected(context, table, [*head, p], [*head, at_most_one(p)], positive(p))


@remembered
def query_table(context: Context, name: str, rule: Rule) -> Table:
    context.span, node = rule.span, Query(context.program.relations[name], rule)
    table = context.choose(node) or plain_query(context, node.relation, rule)
    context.spans.setdefault(table, rule.span)
    return table


def plain_query(context: Context, relation: Relation, rule: Rule) -> Table:
    variables = ordered(variables_of(rule.head))
    measures = [node for node in walk(*rule.head) if isinstance(node, Measure)]
    choices = [
        part
        for part in conjuncts(rule.given or rule.body)
        if isinstance(part, Atom)
        and isinstance(part.relation, Defined)
        and context.program.relations[part.relation.name].choice_keys is not None
    ]
    if rule.versus or any(measure.name != "prob" for measure in measures):
        block, values = evidence_table(
            context, relation, rule, variables, choices, {each.name for each in measures}
        )
    else:
        block, probability = _probability(context, relation, rule, variables, choices)
        values = {"prob": probability}
    names = {measure: cast(values[measure.name], measure.type) for measure in measures}
    for term in filter(may_be_null, rule.head):
        block.keep(test("present", replace_terms(term, names)))
    return block.select([replace_terms(term, names) for term in typed_head(relation, rule)])


def _estimates(
    context: Context, both: Formula, given: Formula, bindings: Formula, head: tuple[Var, ...]
) -> Table | None:
    """The bindings with their shares of the sampled worlds, unless the query has a safe plan.

    The query is sampled as a whole, so that a share is binomial. A row that no world has keeps its 0.
    """
    if not context.target.estimated:
        return None
    circuits = [circuit_of(context, formula, "") for formula in (both, given)]
    if not any(map(is_counted, circuits)) or not gives(bindings).issuperset(head):
        return None
    is_map = any(variables_of(atom.args[:3]).intersection(head) for atom in spatial_atoms(circuits[0]))
    if is_map and not any(
        spatial_atoms(part.formula) for part in walk(*circuits) if isinstance(part, Counted)
    ):
        return None  # A map has too many ground rules, so only its hard parts are sampled.
    both, given = (outline_for(context, each, Counted(each, "")) or each for each in (both, given))
    table = conditional_lineage(context, Counted(both, _reason(circuits)), given, bindings, head)
    p, q = context.fresh("p", REAL), context.fresh("q", REAL)
    return selected(context, table, [*head, p, q], [*head, p])


def _reason(circuits: list[Circuit]) -> str:
    return next(part.reason for part in walk(*circuits) if isinstance(part, Counted))


def _probability(
    context: Context, relation: Relation, rule: Rule, variables: tuple[Var, ...], choices: list[Atom]
) -> tuple[Block, Term]:
    block = Block(context)
    joint, given = context.fresh("joint", REAL), context.fresh("given", REAL)
    title = f"{relation.name} (line {rule.span.line})"

    def side(formula: Formula) -> Formula:
        return closed(context, formula, [variable for variable in variables if variable in formula.variables])

    def circuit(formula: Formula, role: str) -> tuple[Circuit, tuple[Var, ...]]:
        kept = tuple(variable for variable in variables if variable in formula.variables)
        return circuit_of(context, side(formula), title + role), kept

    if context.target.estimated:
        whole, if_ = side(conjoin([rule.body, rule.given or TRUE])), side(rule.given or TRUE)
        listed = [side(conjoin([rule.body, *choices])), if_] if rule.with_zeros else [whole]
        if estimates := _estimates(context, whole, if_, conjoin(map(possible, listed)), variables):
            block.join(estimates, (*variables, joint))
            return block, joint
    if rule.given is None:
        block.join(probability_table(context, circuit(rule.body, "")[0], variables), (*variables, joint))
        block.keep(positive(joint))
        return block, at_most_one(joint)
    both, _ = circuit(conjoin([rule.body, rule.given]), ", both sides")
    condition, right = circuit(rule.given, ", the condition")
    is_whole = both.variables == set(variables) and condition.variables == set(right)
    counts = study_counts(context, both, condition) if is_whole else None
    numerator, denominator = counts or (
        probability_table(context, both, variables),
        probability_table(context, condition, right),
    )
    top: Term = joint
    if rule.with_zeros:
        event, left = circuit(conjoin([rule.body, *choices]), ", the left side alone")
        block.join(probability_table(context, event, left), left)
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
