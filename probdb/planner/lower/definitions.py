"""A relation as one formula, so that it can be unfolded where it is used."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from probdb.logic.formulas import (
    TRUE,
    Atom,
    Formula,
    conjoin,
    disjoin,
    equal,
    exists,
    ordered,
    substitute,
)
from probdb.logic.program import Kind, Relation, Rule
from probdb.logic.terms import Term, Var
from probdb.plan.scalars import has_aggregate
from probdb.planner.lifted.coins import Coin
from probdb.planner.lower.weights import Statements
from probdb.planner.rules.branches import names_in
from probdb.planner.spatial.spread_rules import spread_coin

if TYPE_CHECKING:
    from probdb.planner.planner import Planner


@dataclass(frozen=True)
class Definition:
    head: tuple[Var, ...]
    formula: Formula

    def of(self, args: tuple[Term, ...]) -> Formula:
        return substitute(self.formula, dict(zip(self.head, args, strict=True)))


@dataclass(frozen=True)
class CoinSource:
    """`condition` is what must hold beside the coin; None stands for the rule's own, probabilistic body."""

    coin: Coin
    statements: Statements
    condition: Formula | None = TRUE


def coin_sources(planner: "Planner", relation: Relation) -> list[CoinSource]:
    """Coins that only this relation sees, and that hang on no other, act as one coin per tuple."""
    name = relation.name
    if relation.choice_keys is not None:
        uniform = relation.choice_keys == 0 and any(rule.weight is None for rule in relation.rules)
        return [
            CoinSource(
                Coin(name, relation.choice_keys, uniform),
                Statements(relation, relation.rules, relation.facts),
            )
        ]
    sources, merged = [], []
    for number, rule in enumerate(relation.rules):
        if rule.kind is not Kind.COIN:
            continue
        assert rule.weight is not None
        # A recursive body can't be read until its relations are folded, which needs their coins.
        is_recursive = any(used in relation.cycle for used in names_in(rule.body))
        if not is_recursive and (spread := spread_coin(planner, relation, rule, f"{name}#{number}")):
            coin, head, condition = spread
            sources.append(CoinSource(coin, Statements(relation, (rule,), head=head), condition))
        elif any(planner.program.relations[used].probabilistic for used in names_in(rule.body)):
            sources.append(CoinSource(Coin(f"{name}#{number}"), Statements(relation, (rule,)), None))
        else:
            merged.append(rule)
    if merged or any(weight is not None for _, weight in relation.facts):
        sources.append(CoinSource(Coin(name), Statements(relation, tuple(merged), relation.facts)))
    return sources


def definition(planner: "Planner", relation: Relation) -> Definition:
    labels = zip(relation.columns, relation.types, strict=True)
    head = tuple(Var(f"{label}#head{place}", kind) for place, (label, kind) in enumerate(labels))
    sources = planner.coin_sources(relation.name) if relation.probabilistic else []
    branches: list[Formula] = []
    for source in sources:
        rules = source.statements.rules
        if source.condition is None:
            body = _for_head(head, rules[0], planner.body(rules[0]))
            branches.append(conjoin([Atom(source.coin, head), body]))
        elif source.statements.head:
            branches.append(
                _for_head(
                    head, rules[0], conjoin([source.condition, Atom(source.coin, source.statements.head)])
                )
            )
        else:
            branches.append(Atom(source.coin, head))
    if relation.facts and not any(source.statements.facts for source in sources):
        branches.append(Atom(planner.fact_table(relation), head))
    for rule in relation.rules:
        if valued := planner.valued_ball(relation, rule):
            branches.append(_for_head(head, replace(rule, head=valued[0]), valued[1]))
        elif rule.kind is Kind.QUERY or (rule.kind is Kind.PLAIN and any(map(has_aggregate, rule.head))):
            branches.append(Atom(planner.rule_table(relation, rule), head))
        elif rule.kind is Kind.PLAIN:
            branches.append(_for_head(head, rule, planner.body(rule)))
    return Definition(head, disjoin(branches))


def _for_head(head: tuple[Var, ...], rule: Rule, body: Formula) -> Formula:
    names: dict[Var, Term] = {}
    matches = []
    for variable, term in zip(head, rule.head, strict=True):
        if isinstance(term, Var) and term not in names and term.type == variable.type:
            names[term] = variable
        else:
            matches.append(equal(variable, term))
    formula = conjoin([body, *matches])
    return substitute(exists(ordered(formula.variables.difference(head, names)), formula), names)
