"""For a careful plan: a join key that may fail is computed after the joins and conditions that guard it.

Before: A JOIN Good ON x JOIN K ON k = divide(4, x)
After:  (SELECT x, divide(4, x) AS key FROM A JOIN Good ON x) JOIN K ON k = key
"""

from dataclasses import replace

from probdb.logic.graphs import sharing
from probdb.logic.terms import ORDERINGS, Call, Term
from probdb.plan.nodes import Column, Select, Source
from probdb.plan.properties import columns_in, rewritten
from probdb.plan.scalars import is_equality, may_fail


def with_guarded_keys(node: Select) -> Select:
    for condition in _conditions(node):
        if isinstance(condition, Call) and condition.function in ("==", "!=", *ORDERINGS):
            for key in filter(may_fail, condition.args):
                guards = _guards(node, key, _sources(condition) - _sources(key))
                if guards and not (condition in node.where and _sources(condition) <= set(guards)):
                    return with_guarded_keys(_computed_first(node, key, guards))
    return node


def _conditions(node: Select) -> list[Term]:
    return [*(condition for source in node.sources for condition in source.on), *node.where]


def _sources(*terms: Term) -> set[int]:
    return {column.source for term in terms for column in columns_in(term)}


def _guards(node: Select, key: Term, matched: set[int]) -> list[int]:
    """The sources of the key, and those that conditions which can't fail join to them. Or none.

    What the key is `matched` with is a guard only through an equality, or the join would compare all pairs.
    """
    links = [
        _sources(each)
        for each in _conditions(node)
        if not may_fail(each) and (is_equality(each) or matched.isdisjoint(_sources(each)))
    ]
    linked = set[int]().union(*sharing([_sources(key), *links], lambda sources: sources)[0])
    guards: list[int] = []
    for at in sorted(linked):
        source = node.sources[at]
        is_safe = not any(map(may_fail, source.on)) and _sources(*source.on) <= {at, *guards}
        if source.join == "inner" or (guards and is_safe):
            guards.append(at)
    return guards if _sources(key) <= set(guards) and len(guards) < len(node.sources) else []


def _computed_first(node: Select, key: Term, guards: list[int]) -> Select:
    others = [at for at in range(len(node.sources)) if at not in guards]
    early = [condition for condition in node.where if _sources(condition) <= set(guards)]
    late = [condition for condition in node.where if condition not in early]
    outer_terms = [
        *node.outputs,
        *node.group,
        *late,
        *(term for at in others for term in node.sources[at].on),
    ]
    read = {column for term in outer_terms for column in columns_in(term) if column.source in guards}
    passed = [*sorted(read, key=lambda column: (column.source, column.index)), key]

    def renumbered(places: list[int], first: int) -> dict[Term, Term]:
        columns = {column for term in (*outer_terms, *_conditions(node)) for column in columns_in(term)}
        return {
            column: Column(first + places.index(column.source), column.index, column.type)
            for column in columns
            if column.source in places
        }

    def sources(places: list[int], moved: dict[Term, Term]) -> list[Source]:
        return [replace(node.sources[at], on=rewritten(node.sources[at].on, moved)) for at in places]

    inside = renumbered(guards, 0)
    guarded = Select(tuple(sources(guards, inside)), rewritten(passed, inside), rewritten(early, inside))
    outside = renumbered(others, 1) | {term: Column(0, place, term.type) for place, term in enumerate(passed)}
    outputs, where, group = (rewritten(terms, outside) for terms in (node.outputs, late, node.group))
    return Select((Source(guarded), *sources(others, outside)), outputs, where, group, node.distinct)
