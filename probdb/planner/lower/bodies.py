"""Gets a rule's body ready to plan: unfolds the relations that are not tables, and finds its spheres."""

from collections.abc import Iterable

from probdb.logic.formulas import (
    And,
    Atom,
    Exists,
    Formula,
    conjoin,
    conjuncts,
    exists,
    keeping,
    variables_of,
    with_parts,
)
from probdb.logic.program import Relation, Rule
from probdb.logic.terms import Term, Var, cast
from probdb.plan.distances import has_distance
from probdb.plan.nodes import Table
from probdb.planner.bounds import distance_bounds
from probdb.planner.context import Context, remembered
from probdb.planner.lifted.coins import possible
from probdb.planner.lifted.simplify import flattened
from probdb.planner.lower.aggregation import aggregated, aggregates_in, counts_bindings
from probdb.planner.lower.subjects import Conjunction
from probdb.planner.spheres import has_sphere


def closed(context: Context, formula: Formula, kept: Iterable[Var], *, whole: bool = True) -> Formula:
    """The formula unfolded, with only these variables free. If not `whole`, large relations stay opaque."""
    formula = context.unfolding.outlined(keeping(formula, kept))
    formula = context.unfolding.expanded(formula) if whole else formula
    return formula if context.unfinished else _with_spheres(context, formula, ())


@remembered
def body_of(context: Context, rule: Rule) -> Formula:
    """A rule's body, in which the variables that its head needs are free."""
    terms = [*rule.head, *filter(None, [rule.weight])]
    kept = variables_of(terms)
    if any(map(counts_bindings, aggregates_in(terms))):
        kept |= rule.body.variables - _distance_variables(rule.body)
    return closed(context, rule.body, kept, whole=False)


def typed_head(relation: Relation, rule: Rule) -> tuple[Term, ...]:
    return tuple(cast(term, kind) for term, kind in zip(rule.head, relation.types, strict=True))


@remembered
def head_table(context: Context, rule: Rule, head: tuple[Term, ...]) -> Table:
    """The head for each binding for which the rule's body is possible."""
    table = aggregated(context, possible(body_of(context, rule)), head)
    context.spans.setdefault(table, rule.span)
    return table


def _distance_variables(body: Formula) -> frozenset[Var]:
    """The variables that only name a distance, and so don't tell two bindings apart."""
    named = (bound.definition for bound in distance_bounds(conjuncts(body)) if bound.definition)
    atoms = variables_of([part for part in conjuncts(body) if isinstance(part, Atom)])
    return frozenset(each.left for each in named if isinstance(each.left, Var)) - atoms


def _with_spheres(context: Context, formula: Formula, outside: tuple[Formula, ...]) -> Formula:
    """Offer each spatial conjunction to the rules, from the outside in, until none changes it."""
    if not _is_spatial(formula):
        return formula
    if not isinstance(formula, And | Atom | Exists):
        return with_parts(formula, lambda part: _with_spheres(context, part, outside))
    taken = list(variables_of(outside))
    variables, parts = flattened(taken, formula, _is_spatial)
    local = variables[len(taken) :]
    if rewritten := context.choose(Conjunction(parts, local, outside)):
        return _with_spheres(context, exists(local, conjoin(rewritten)), outside)
    atoms = [part for part in parts if isinstance(part, Atom)]
    inner = (part if part in atoms else _with_spheres(context, part, (*outside, *atoms)) for part in parts)
    return exists(local, conjoin(inner))


def _is_spatial(formula: Formula) -> bool:
    return has_distance(formula) or has_sphere(formula)
