"""A relation as one formula, so that it can be unfolded where it is used."""

from probdb.logic.formulas import Atom, Formula, conjoin, disjoin, equal, keeping, substitute
from probdb.logic.program import Kind, Relation, Rule, names_in
from probdb.logic.terms import Term, Var
from probdb.plan.nodes import Table, Values
from probdb.plan.scalars import has_aggregate
from probdb.planner.context import Context, Statements, remembered
from probdb.planner.lifted.coins import Coin, coins_of
from probdb.planner.lower.bodies import body_of, head_table, typed_head
from probdb.planner.lower.coin_tables import coin_name, declare
from probdb.planner.lower.subjects import Statement
from probdb.planner.relations.queries import query_table
from probdb.planner.unfolding import Definition


def fact_table(relation: Relation) -> Table:
    return Values(
        tuple(dict.fromkeys(values for values, weight in relation.facts if weight != 0)), relation.types
    )


def rule_table(context: Context, relation: Relation, rule: Rule) -> Table:
    if rule.kind is Kind.QUERY:
        return query_table(context, relation.name, rule)
    return head_table(context, rule, typed_head(relation, rule))


@remembered
def inlined(context: Context, name: str, rule: Rule) -> tuple[tuple[Term, ...], Formula] | None:
    """A head and a body that a rewrite gives a `::` rule or an aggregate, so that it needs no table."""
    relation = context.program.relations[name]
    if rule.kind is Kind.COIN:
        # A recursive body can't be read until its relations are opaque, which needs their coins first.
        is_offered = not any(used in relation.cycle for used in names_in(rule.body))
    else:
        is_offered = rule.kind is Kind.PLAIN and not relation.cycle and any(map(has_aggregate, rule.head))
    return context.choose(Statement(relation, rule)) if is_offered else None


def declare_coins(context: Context, relation: Relation) -> set[Coin]:
    """Facts and `::` rules with deterministic bodies share one coin per tuple. Other rules get their own."""
    if (keys := relation.choice_keys) is not None:
        uniform = keys == 0 and any(rule.weight is None for rule in relation.rules)
        choice = Coin(relation.name, keys, uniform)
        return {declare(context, choice, Statements(relation, relation.rules, relation.facts))}
    coins, merged = set[Coin](), []
    for rule in (rule for rule in relation.rules if rule.kind is Kind.COIN):
        if found := inlined(context, relation.name, rule):
            coins |= coins_of(found[1])
        elif _has_random_body(context, rule):
            coins.add(declare(context, Coin(coin_name(relation, rule)), Statements(relation, (rule,))))
        else:
            merged.append(rule)
    if merged or any(weight is not None for _, weight in relation.facts):
        coins.add(declare(context, Coin(relation.name), Statements(relation, tuple(merged), relation.facts)))
    return coins


def _has_random_body(context: Context, rule: Rule) -> bool:
    return any(context.program.relations[used].probabilistic for used in names_in(rule.body))


def definition(context: Context, relation: Relation, coins: set[Coin]) -> Definition:
    """`coins` include those that `declare_coins` gave for the relation."""
    labels = zip(relation.columns, relation.types, strict=True)
    head = tuple(Var(f"{label}#head{place}", kind) for place, (label, kind) in enumerate(labels))
    tossed, others = list[Formula](), list[Formula]()
    for rule in relation.rules:
        if found := inlined(context, relation.name, rule):
            (tossed if rule.kind is Kind.COIN else others).append(_for_head(head, *found))
        elif rule.kind is Kind.COIN and _has_random_body(context, rule):
            body = _for_head(head, rule.head, body_of(context, rule))
            tossed.append(conjoin([Atom(Coin(coin_name(relation, rule)), head), body]))
        elif rule.kind is Kind.QUERY or (rule.kind is Kind.PLAIN and any(map(has_aggregate, rule.head))):
            others.append(Atom(rule_table(context, relation, rule), head))
        elif rule.kind is Kind.PLAIN:
            others.append(_for_head(head, rule.head, body_of(context, rule)))
    shared = [Atom(coin, head) for coin in coins if coin.name == relation.name]
    facts = [Atom(fact_table(relation), head)] if relation.facts and not shared else []
    return Definition(head, disjoin([*tossed, *shared, *facts, *others]))


def _for_head(head: tuple[Var, ...], terms: tuple[Term, ...], body: Formula) -> Formula:
    """A rule's body in the variables of the relation's head."""
    names: dict[Var, Term] = {}
    matches = []
    for variable, term in zip(head, terms, strict=True):
        if isinstance(term, Var) and term not in names and term.type == variable.type:
            names[term] = variable
        else:
            matches.append(equal(variable, term))
    return substitute(keeping(conjoin([body, *matches]), [*head, *names]), names)
