"""PROB rules, and the marginals of a probabilistic result."""

from probdb.logic.formulas import Atom, Defined, Formula, conjoin, conjuncts, ordered, variables_of
from probdb.logic.node import walk
from probdb.logic.program import Relation, Rule
from probdb.logic.terms import REAL, Measure, Term, Var, cast, replace_terms
from probdb.plan.nodes import Table
from probdb.plan.scalars import ZERO, at_most_one, may_be_null, positive, real, test
from probdb.planner.context import Context, remembered
from probdb.planner.evidence.counts import evidence_table
from probdb.planner.lifted.circuit import Circuit
from probdb.planner.lower.block import Block, selected
from probdb.planner.lower.bodies import closed, typed_head
from probdb.planner.lower.probabilities import circuit_of, probability_table, study_counts
from probdb.planner.lower.subjects import Query


def marginals(context: Context, relation: Relation) -> Table:
    labels = zip(relation.columns, relation.types, strict=True)
    head = tuple(Var(f"{label}#{at}", kind) for at, (label, kind) in enumerate(labels))
    context.span = relation.span
    circuit = circuit_of(context, context.unfolding.whole(Atom(Defined(relation.name), head)), relation.name)
    table, p = probability_table(context, circuit, head), context.fresh("p", REAL)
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


def _probability(
    context: Context, relation: Relation, rule: Rule, variables: tuple[Var, ...], choices: list[Atom]
) -> tuple[Block, Term]:
    block = Block(context)
    joint, given = context.fresh("joint", REAL), context.fresh("given", REAL)
    title = f"{relation.name} (line {rule.span.line})"

    def circuit(formula: Formula, role: str) -> tuple[Circuit, tuple[Var, ...]]:
        kept = tuple(variable for variable in variables if variable in formula.variables)
        return circuit_of(context, closed(context, formula, kept), title + role), kept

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
