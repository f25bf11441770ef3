"""Recursive relations as semi-naive fixpoints. For a probabilistic one, that gives its possible tuples."""

from collections.abc import Iterator, Mapping

from probdb.logic.formulas import (
    FALSE,
    And,
    Atom,
    Defined,
    Equal,
    Exists,
    Formula,
    Or,
    conjoin,
    exists,
    with_parts,
)
from probdb.logic.node import Node, walk
from probdb.logic.program import Relation
from probdb.logic.terms import Call, Term
from probdb.plan.nodes import Derived, Fixpoint, Recursive, Table
from probdb.planner.context import Context
from probdb.planner.lifted.coins import Opaque, possible
from probdb.planner.lower.bodies import body_of, typed_head
from probdb.planner.lower.joins import rows, union
from probdb.planner.relations.definitions import fact_table, rule_table


def fixpoint(context: Context, relation: Relation) -> Table:
    members = [context.program.relations[name] for name in relation.cycle]
    types = {member.name: member.types for member in members}
    parts, invents, span = [], False, members[0].span
    for member in members:
        base, steps = [fact_table(member)], list[Table]()
        for rule in member.rules:
            if not any(_member(node, types) for node in walk(rule.body)):
                base.append(rule_table(context, member, rule))
                continue
            body = possible(body_of(context, rule))
            head = typed_head(member, rule)
            base.append(rows(context, _reading(body, types, None), head, distinct=False))
            steps += [rows(context, step, head, distinct=False) for step in _derivatives(body, types)]
            if not invents and _computes(rule.head, rule.body):
                invents, span = True, rule.span
        parts.append(Recursive(member.name, union(base, member.types, distinct=False), tuple(steps)))
    return Fixpoint(tuple(parts), relation.name, invents, span)


Types = Mapping[str, tuple[str, ...]]


def _member(node: Node, types: Types) -> str | None:
    if isinstance(node, Atom) and isinstance(node.relation, Defined | Opaque) and node.relation.name in types:
        return node.relation.name
    return None


def _reading(formula: Formula, types: Types, recent: bool | None) -> Formula:
    """The formula over the last round's tuples, over all so far, or (None) before there are any."""
    if isinstance(formula, Atom) and (name := _member(formula, types)):
        return FALSE if recent is None else Atom(Derived(name, types[name], recent), formula.args)
    return with_parts(formula, lambda part: _reading(part, types, recent))


def _derivatives(formula: Formula, types: Types) -> Iterator[Formula]:
    """The ways for the formula to hold through a tuple of the last round."""
    match formula:
        case Atom() if _member(formula, types):
            yield _reading(formula, types, True)
        case Or(parts):
            for part in parts:
                yield from _derivatives(part, types)
        case And(parts):
            for part in parts:
                for step in _derivatives(part, types):
                    yield conjoin(step if other is part else _reading(other, types, False) for other in parts)
        case Exists(bound, body):
            for step in _derivatives(body, types):
                yield exists(bound, step)


def _computes(head: tuple[Term, ...], body: Formula) -> bool:
    sides = [side for node in walk(body) if isinstance(node, Equal) for side in (node.left, node.right)]
    return any(isinstance(term, Call) and term.variables for term in (*head, *sides))
