"""Orders the relations, and refuses negation, aggregation and PROB through recursion."""

from collections.abc import Iterable, Mapping

from probdb.language.clauses import Clause, Definition
from probdb.logic.graphs import reachable, strong_components
from probdb.logic.program import Kind

Graph = Mapping[str, Iterable[str]]


def dependencies(definitions: Mapping[str, Definition], strata: str | None) -> dict[str, dict[str, None]]:
    """What each relation reads, in order. Evidence reads the strata."""
    return {
        name: {read: None for clause in definition.clauses for read, _, _ in _reads(clause, strata)}
        for name, definition in definitions.items()
    }


def stratify(definitions: Mapping[str, Definition], graph: Graph, strata: str | None) -> list[list[str]]:
    """The strongly connected components, each after those that it reads."""
    components = list(strong_components(graph, graph.__getitem__))
    home = {name: index for index, component in enumerate(components) for name in component}
    for name, definition in definitions.items():
        for clause in definition.clauses:
            for read, at, barrier in _reads(clause, strata):
                if barrier and home[read] == home[name]:
                    cycle = [name, *_path(graph, read, name)]
                    shown = cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-9:]]
                    message = f"{name} depends on itself through {barrier}: {' -> '.join(shown)}"
                    hint = f"{read} must be complete before this rule is applied. Break the cycle."
                    raise definition.error(at, message, hint)
    return components


def _reads(clause: Clause, strata: str | None) -> list[tuple[str, int, str | None]]:
    barrier = "PROB" if clause.kind is Kind.QUERY else "an aggregate" if clause.aggregates else None
    reads = [(atom.relation, atom.at, "a negation" if depth else barrier) for atom, depth in clause.reads()]
    return [*reads, (strata, clause.at, "the strata")] if strata and clause.stratified else reads


def _path(graph: Graph, start: str, end: str) -> list[str]:
    readers = reachable(start, graph.__getitem__)
    path = [end]
    while path[-1] != start:
        path.append(readers[path[-1]])
    return path[::-1]
