"""Rules for a plan that will be evaluated on subsamples of the studies."""

from dataclasses import replace

from probdb.logic.formulas import Atom, Formula, ordered, variables_of
from probdb.logic.node import walk
from probdb.logic.terms import REAL, Measure, Var, replace_terms
from probdb.plan.nodes import Estimate, Source, Table, Total, tables_in
from probdb.plan.properties import columns_of
from probdb.plan.scalars import product
from probdb.planner.context import Context
from probdb.planner.lifted.circuit import Choose
from probdb.planner.lifted.coins import key_of
from probdb.planner.lower.block import Block
from probdb.planner.lower.bodies import closed, typed_head
from probdb.planner.lower.joins import rows
from probdb.planner.lower.probabilities import circuit_of, group_sum, probability_table, study_counts
from probdb.planner.lower.subjects import Query, Reduce
from probdb.planner.relations.queries import plain_query


def mark_estimates(context: Context, node: Query) -> Table:
    """The table of a PROB rule is marked, so that in a subsample later rules can see a 0 and not a gap.

    Before: Map(-x, PROB) :- A(x, s) // B(s)
    After:  Map(-x, p) :- Estimate(x, p), of the rule with the head (x, PROB)
    """
    rule, variables = node.rule, ordered(variables_of(node.rule.head))
    measures = {m: context.fresh(m.name, m.type) for m in walk(*rule.head) if isinstance(m, Measure)}
    bare = replace(rule, head=(*variables, *measures))
    table = plain_query(context, replace(node.relation, types=tuple(term.type for term in bare.head)), bare)
    if any(isinstance(each, Total) and each.choice for each in tables_in(table)):
        right = tuple(v for v in variables if any(v in side.variables for side in rule.conditions))
        condition = _possible(context, rule.conditions, right) if rule.given else None
        names, places = tuple(measure.name for measure in measures), tuple(map(variables.index, right))
        table = Estimate((Source(table),), columns_of(table), (), (), True, names, condition, places)
    outputs = [replace_terms(term, measures) for term in typed_head(node.relation, rule)]
    return rows(context, Atom(table, (*variables, *measures.values())), outputs)


def _possible(context: Context, conditions: list[Formula], variables: tuple[Var, ...]) -> Table:
    """The variables, and a number that is above 0 where each of the conditions is possible."""
    block, sizes = Block(context), []
    for condition in conditions:
        keys = tuple(variable for variable in variables if variable in condition.variables)
        circuit = circuit_of(context, closed(context, condition, keys), "the condition")
        counts = study_counts(context, circuit) if circuit.variables == set(keys) else None
        sizes.append(context.fresh("size", REAL))
        block.join(counts[0] if counts else probability_table(context, circuit, keys), (*keys, sizes[-1]))
    return block.select([*variables, product(sizes)], distinct=False)


def keep_inner_sums(context: Context, node: Reduce) -> Table | None:
    """A sum over the studies inside another sum stays an operator of its own, where it can be reweighted.

    Before: Σ_r Σ_s Weight(s) · Picked(r) · InSphere(x, y, z, s), which a kernel would take as one sum
    After:  GroupSum over r of the sum over s
    """
    inner = (part for part in walk(node.event) if isinstance(part, Choose) and not key_of(part.atom))
    return group_sum(context, node) if node.op == "sum" and not node.choice and any(inner) else None
