"""The passes that turn a checked program into a plan."""

from collections.abc import Mapping

from probdb.errors import Error, did_you_mean
from probdb.logic.formulas import Defined
from probdb.logic.program import Kind, Program
from probdb.plan.costs import heaviest, slow_rules
from probdb.plan.nodes import Choice, Plan
from probdb.plan.properties import StoredTable
from probdb.plan.sizes import Sizes
from probdb.planner.context import Context
from probdb.planner.explanation import explained
from probdb.planner.lifted.coins import Coin, is_spatial
from probdb.planner.relations.queries import marginals
from probdb.planner.relations.tables import plan_relations
from probdb.planner.rules import RULE_NAMES, RULES
from probdb.planner.target import Target


def plan_program(program: Program, stored: Mapping[str, StoredTable], target: Target) -> Plan:
    for name in sorted(target.without.difference(RULE_NAMES)):
        hint = did_you_mean(name, RULE_NAMES) or f"Its rules are {', '.join(RULE_NAMES)}."
        raise Error(f"the planner has no rule {name!r}", hint=hint)
    context = Context(program, stored, target, RULES)
    context.program = program = context.normalise(program)
    plan_relations(context)
    result = program.relations[program.result]
    table = marginals(context, result) if result.probabilistic else context.table(Defined(result.name))
    for coin in [coin for coin in context.coins if not is_spatial(coin)]:
        context.table(coin)  # Its probabilities are checked even if the result does not read them.
    table = context.normalise(table)

    columns = (*result.columns, "prob") if result.probabilistic else result.columns
    names = {t: r.name for r, t in reversed(context.tables.items()) if isinstance(r, Defined | Coin)}
    spans = {each: span for each, span in context.spans.items() if span.file == result.span.file}
    spans.setdefault(table, result.span)
    return Plan(
        table,
        columns,
        tuple(dict.fromkeys(context.checks)),
        program.parameters,
        probabilistic=result.probabilistic or any(rule.kind is Kind.QUERY for rule in result.rules),
        names=names,
        choices={c.name: Choice(context.table(c), c.uniform) for c in context.coins if c.choice_keys == 0},
        rules=frozenset(attempt.rule.name for attempt in context.trace if not attempt.declined),
        describe=lambda: explained(context, table, names),
        heaviest=lambda: heaviest(table, spans, context.properties),
        slow_rules=lambda: slow_rules(table, spans, Sizes(stored)),
    )
