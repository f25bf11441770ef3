"""Recursive relations as semi-naive fixpoints. For a probabilistic one, that gives its possible tuples."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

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
from probdb.logic.terms import Call, Term, cast
from probdb.plan.nodes import Derived, Fixpoint, Recursive, Table
from probdb.planner.lifted.coins import Folded, possible
from probdb.planner.lower.joins import union

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


def fixpoint(planner: "Planner", relation: Relation) -> Table:
    members = [planner.program.relations[name] for name in relation.cycle]
    types = {member.name: member.types for member in members}
    parts, invents, span = [], False, members[0].span
    for member in members:
        base, steps = [planner.fact_table(member)], list[Table]()
        for rule in member.rules:
            if not any(_member(node, types) for node in walk(rule.body)):
                base.append(planner.rule_table(member, rule))
                continue
            body = possible(planner.body(rule))
            head = [cast(term, kind) for term, kind in zip(rule.head, member.types, strict=True)]
            base.append(planner.rows(_reading(body, types, None), head, distinct=False))
            steps += [planner.rows(step, head, distinct=False) for step in _derivatives(body, types)]
            if not invents and _computes(rule.head, rule.body):
                invents, span = True, rule.span
        parts.append(Recursive(member.name, union(base, member.types, distinct=False), tuple(steps)))
    return Fixpoint(tuple(parts), relation.name, invents, span)


Types = Mapping[str, tuple[str, ...]]


def _member(node: Node, types: Types) -> str | None:
    if isinstance(node, Atom) and isinstance(node.relation, Defined | Folded) and node.relation.name in types:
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
