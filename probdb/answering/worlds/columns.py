"""Finds the columns of a result whose values come from estimates."""

from collections.abc import Callable
from enum import IntEnum

from probdb.logic.formulas import Atom, Defined, Equal
from probdb.logic.node import walk
from probdb.logic.program import Kind, Program, Rule
from probdb.logic.span import Span
from probdb.logic.terms import Aggregate, Measure, Term, Var


class Origin(IntEnum):
    EXACT = 0
    ESTIMATE = 1  # a share of the worlds, unchanged
    COMPUTED = 2  # from estimates


def origins(program: Program, is_sampled: Callable[[Span], bool]) -> list[Origin]:
    """For each column of the result, with its marginals. `is_sampled` takes the place of a query."""
    columns = {name: [Origin.EXACT] * len(each.types) for name, each in program.relations.items()}
    resting: set[str] = set()  # the relations whose rows depend on an estimate
    before = None
    while before != (columns, resting):  # A recursion may need several rounds.
        before = dict(columns), set(resting)
        for name, relation in program.relations.items():
            for rule in relation.rules:
                read = (node.name for node in walk(*rule.parts) if isinstance(node, Defined))
                reads_estimates = not resting.isdisjoint(read)
                is_estimate = rule.kind is Kind.QUERY and is_sampled(rule.span)
                if reads_estimates or is_estimate:
                    resting.add(name)
                whole = Origin.COMPUTED if reads_estimates else Origin(is_estimate)
                found = _variables(rule, columns)
                columns[name] = [
                    max(old, _of(term, found, whole))
                    for old, term in zip(columns[name], rule.head, strict=True)
                ]
    result = program.relations[program.result]
    marginals = Origin.COMPUTED if result.name in resting else Origin(is_sampled(result.span))
    return columns[result.name] + [marginals] * result.probabilistic


def _variables(rule: Rule, columns: dict[str, list[Origin]]) -> dict[Term, Origin]:
    found: dict[Term, Origin] = {}
    nodes = list(walk(*rule.parts))
    for atom in nodes:
        if isinstance(atom, Atom) and isinstance(atom.relation, Defined):
            for arg, origin in zip(atom.args, columns[atom.relation.name], strict=True):
                found[arg] = max(origin, found.get(arg, origin))
    equalities = [node for node in nodes if isinstance(node, Equal)]
    for _ in equalities:  # enough rounds for any chain
        for equal in equalities:
            for one, other in (equal.left, equal.right), (equal.right, equal.left):
                found[one] = max(found.get(one, Origin.EXACT), _of(other, found, Origin.EXACT))
    return found


def _of(term: Term, variables: dict[Term, Origin], whole: Origin) -> Origin:
    """`whole` is the origin of what is computed from all of the rule's bindings."""
    if isinstance(term, Var):
        return variables.get(term, Origin.EXACT)
    if isinstance(term, Measure | Aggregate):
        return whole
    parts = (_of(part, variables, whole) for part in term.children() if isinstance(part, Term))
    return Origin.COMPUTED if any(parts) else Origin.EXACT
