"""Pushes constants down to the rules that compute a relation."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from probdb.logic.formulas import (
    And,
    Atom,
    Defined,
    Equal,
    Exists,
    Formula,
    conjoin,
    conjuncts,
    disjoin,
    disjuncts,
    equal,
)
from probdb.logic.node import Node, walk
from probdb.logic.program import Kind, Program, Relation, Rule
from probdb.logic.terms import Const, Measure, Param, Term, Var, const, is_rank
from probdb.planner.context import Context, Declined

Constants = tuple[Term, ...]
Ranges = Mapping[Term, Constants]

_MOST_CONSTANTS = 20


def pushdown_constants(_: Context, program: Program) -> Program | Declined | None:
    """If every use of a relation asks for only a few constants, its rules compute only those.

    Before: Map(t, x, PROB) :- A(x, s) // B(t, s)               ans(x, p) :- Map('pain', x, p)
    After:  Map(t, x, PROB) :- A(x, s) // B(t, s) & t == 'pain'

    It stops at a q-value, a rank, a coin or a choice, whose numbers and checks depend on all their rows.
    """
    relations, declined = dict(program.relations), None
    asked: dict[str, list[list[Constants | None]]] = {name: [] for name in relations}
    for name in reversed(relations):
        relation = relations[name]
        is_whole = relation.cycle or name in (program.result, program.strata)
        columns = [] if is_whole else [_union(uses) for uses in zip(*asked[name], strict=True)]
        rules = []
        for rule in relation.rules:
            ranges = _head_ranges(rule, columns)
            if ranges and any(map(_needs_all_rows, walk(*rule.head))):
                ranges, declined = {}, Declined(f"a q-value or a rank of {name} depends on all its rows")
            both_sides = conjoin([rule.body, *rule.conditions])
            # Each side of // is also evaluated alone, so only the head's ranges are common to them.
            for side in (rule.body, *rule.conditions):
                for used, use in _uses(side, ranges, relations):
                    asked[used].append(use)
            is_costly = rule.kind is Kind.QUERY or (
                not relation.probabilistic and len(conjuncts(both_sides)) > 1
            )
            rules.append(_limited(rule, ranges) if is_costly else rule)
        relations[name] = replace(relation, rules=tuple(rules))
    return declined if relations == program.relations else replace(program, relations=relations)


def _union(uses: tuple[Constants | None, ...]) -> Constants | None:
    values = tuple(dict.fromkeys(value for use in uses for value in use or ()))
    return None if None in uses or len(values) > _MOST_CONSTANTS else values


def _head_ranges(rule: Rule, columns: list[Constants | None]) -> Ranges:
    if not any(columns) or rule.kind in (Kind.COIN, Kind.CHOICE):
        return {}
    return {
        term: values
        for term, values in zip(rule.head, columns, strict=True)
        if values and isinstance(term, Var)
    }


def _needs_all_rows(node: Node) -> bool:
    return is_rank(node) or (isinstance(node, Measure) and node.name == "q_value")


def _limited(rule: Rule, ranges: Ranges) -> Rule:
    def limit(side: Formula) -> Formula:
        kept = (
            disjoin(equal(term, value) for value in values)
            for term, values in ranges.items()
            if term in side.variables
        )
        return conjoin([side, *kept])

    return rule.with_sides(limit) if ranges else rule


def _uses(
    formula: Formula, ranges: Ranges, relations: Mapping[str, Relation]
) -> Iterator[tuple[str, list[Constants | None]]]:
    """For each atom, the only values of each argument that can matter to the formula."""
    match formula:
        case Atom(Defined(name), args):
            yield name, [(arg,) if isinstance(arg, Const | Param) else ranges.get(arg) for arg in args]
            return
        case And(parts):
            ranges = {**ranges, **dict(found for part in parts for found in _ranges_of(part, relations))}
        case Exists(bound):
            ranges = {term: values for term, values in ranges.items() if term not in bound}
    for part in formula.subformulas:
        yield from _uses(part, ranges, relations)


def _ranges_of(literal: Formula, relations: Mapping[str, Relation]) -> Iterator[tuple[Term, Constants]]:
    """What a list of constants, or a relation that is such a list, says of a variable."""
    if isinstance(literal, Atom) and isinstance(literal.relation, Defined):
        listed = relations[literal.relation.name]
        if len(listed.facts) + len(listed.rules) <= _MOST_CONSTANTS:
            rows = [
                *(tuple(map(const, values)) for values, _ in listed.facts),
                *(rule.head for rule in listed.rules),
            ]
            for arg, column in zip(literal.args, zip(*rows, strict=True), strict=False):
                if all(isinstance(value, Const | Param) for value in column):
                    yield arg, tuple(dict.fromkeys(column))
        return
    options = [
        part
        for part in disjuncts(literal)
        if isinstance(part, Equal) and isinstance(part.right, Const | Param)
    ]
    if options and len(options) == len(disjuncts(literal)) and len({option.left for option in options}) == 1:
        yield options[0].left, tuple(option.right for option in options)
