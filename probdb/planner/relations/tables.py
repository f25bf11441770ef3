"""Decides for each relation whether it is a table, or is unfolded where it is used."""

from functools import partial

from probdb.logic.formulas import Atom, Defined, variables_of
from probdb.logic.program import Kind, Relation, Rule
from probdb.plan.nodes import Table
from probdb.plan.scalars import has_aggregate
from probdb.planner.context import Context
from probdb.planner.lifted.circuit import spatial_atoms
from probdb.planner.lifted.coins import is_random
from probdb.planner.lower.bodies import body_of
from probdb.planner.lower.joins import union
from probdb.planner.relations.definitions import declare_coins, definition, fact_table, inlined, rule_table
from probdb.planner.relations.recursion import fixpoint
from probdb.planner.spheres import InSphere
from probdb.planner.unfolding import Definition


def plan_relations(context: Context) -> None:
    """Plan each relation after those that it reads, so that a long chain needs no deep recursion."""
    relations = context.program.relations
    for relation in relations.values():
        context.recipes[Defined(relation.name)] = partial(_table, context, relation)
    for names in dict.fromkeys(relation.cycle or (name,) for name, relation in relations.items()):
        component = [relations[name] for name in names]
        context.relation, context.unfinished = component[0], component[0].cycle
        if context.unfinished:
            _plan_recursive(context, component)
        elif _needs_table(context, context.relation):
            context.table(Defined(context.relation.name))
    context.relation, context.unfinished = relations[context.program.result], ()


def _plan_recursive(context: Context, component: list[Relation]) -> None:
    random = [relation for relation in component if relation.probabilistic]
    coins = {coin for relation in random for coin in declare_coins(context, relation)}
    context.unfolding.make_opaque(random, coins)
    for relation in component:
        context.table(Defined(relation.name))
    context.unfolding.originals.update((each.name, definition(context, each, coins)) for each in random)


def _needs_table(context: Context, relation: Relation) -> bool:
    """Whether the relation needs a table. If not, this records the definition to unfold in its place."""
    unfolding, name = context.unfolding, relation.name
    if relation.probabilistic:
        coins = declare_coins(context, relation)
        head, formula = unfolding.originals[name] = definition(context, relation, coins)
        whole = Definition(head, unfolding.expanded(formula))
        return not is_random(whole.formula) or unfolding.add_random(relation, whole, coins)
    if not any(_ranges_over_spheres(context, name, rule) for rule in relation.rules):
        return True
    head, formula = unfolding.definitions[name] = definition(context, relation, set())
    if isinstance(formula, Atom) and formula.args == head:
        context.sphere_names.setdefault(formula.relation, name)
    return False


def _ranges_over_spheres(context: Context, name: str, rule: Rule) -> bool:
    """Whether the rule has a row for each voxel of each sphere, which is too many for a table."""
    if rule.kind is not Kind.PLAIN or any(map(has_aggregate, rule.head)):
        return bool(inlined(context, name, rule))
    atoms, head = spatial_atoms(body_of(context, rule)), variables_of(rule.head)
    return any(isinstance(atom.relation, InSphere) and variables_of(atom.args[:3]) & head for atom in atoms)


def _table(context: Context, relation: Relation) -> Table:
    if relation.cycle:
        table = fixpoint(context, relation)
    else:
        parts = [fact_table(relation), *(rule_table(context, relation, rule) for rule in relation.rules)]
        table = union(parts, relation.types, distinct=bool(relation.facts) + len(relation.rules) > 1)
    context.spans.setdefault(table, relation.span)
    return table
