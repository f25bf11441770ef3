"""Pairs of programs with one meaning, for probdb and for ProbLog, over seeded synthetic data."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from random import Random


@dataclass
class Case:
    """ProbLog's queries are the atoms of `ans`. `target` is how many times quicker probdb must be."""

    name: str
    target: float
    rules: str
    problog_rules: str
    facts: list[tuple[str, tuple[int, ...], float | None]] = field(default_factory=list)

    def add(self, name: str, rows: Iterable[tuple[int, ...]], weights: tuple[float, float] | None) -> "Case":
        rng = Random(name)
        self.facts += [(name, row, weights and round(rng.uniform(*weights), 7)) for row in rows]
        return self

    def text(self, problog: bool) -> str:
        facts = (
            f"{f'{weight:.7f} :: ' if weight else ''}{name}({', '.join(map(str, row))})."
            for name, row, weight in self.facts
        )
        return "\n".join([*facts, self.problog_rules if problog else self.rules, ""])


def _singles(count: int) -> list[tuple[int]]:
    return [(index,) for index in range(count)]


def _reachability(name: str, target: float, edges: Iterable[tuple[int, int]], goal: int) -> Case:
    closure = "path(X, Y) :- edge(X, Y).\npath(X, Z) :- edge(X, Y), path(Y, Z).\n"
    question = f"path(0, {goal})."
    case = Case(name, target, f"{closure}ans(PROB) :- {question}", f"{closure}ans :- {question}\nquery(ans).")
    return case.add("edge", sorted(edges), (0.4, 0.9))


def grid(width: int, height: int) -> Case:
    """From corner to corner, along edges that point right or down. There is no cycle."""
    cells = range(width * height)
    edges = [(i, i + 1) for i in cells if (i + 1) % width] + [(i, i + width) for i in cells[:-width]]
    return _reachability(f"reachability, {width} × {height} grid", 1, edges, cells[-1])


def cyclic_graph(nodes: int, edges: int) -> Case:
    rng = Random(0)
    chosen = {(rng.randrange(node), node) for node in range(1, nodes)}
    while len(chosen) < edges:
        one, other = rng.sample(range(nodes), 2)
        chosen.add((one, other))
    return _reachability(
        f"reachability, cyclic graph of {nodes} nodes and {edges} edges", 1, chosen, nodes - 1
    )


def smokers(people: int, friendships: int) -> Case:
    """Everyone's chance of asthma, given that the first person smokes. Newcomers befriend the popular."""
    rng = Random(0)
    pairs = [(0, 1)]
    while len(pairs) < friendships:
        person = len(pairs) + 1 if len(pairs) + 1 < people else rng.randrange(people)
        friend = rng.choice(rng.choice(pairs))
        if person != friend and {(person, friend), (friend, person)}.isdisjoint(pairs):
            pairs.append((person, friend))
    shared = "smokes(X) :- stress(X).\nsmokes(X) :- influences(Y, X), smokes(Y).\n"
    case = Case(
        f"smokers, {people} people and {friendships} friendships",
        1,
        f"{shared}asthma(X) :: 0.4 :- smokes(X).\nans(X, PROB) :- asthma(X) // smokes(0).",
        f"{shared}0.4 :: ans(X) :- smokes(X).\nevidence(smokes(0)).\nquery(ans(_)).",
    )
    case.add("stress", _singles(people), (0.2, 0.4))
    return case.add("influences", [*pairs, *(pair[::-1] for pair in pairs)], (0.1, 0.3))


def h0(side: int) -> Case:
    body = "r(X), s(X, Y), t(Y)."
    case = Case(f"H0, {side} × {side}", 1, f"ans(PROB) :- {body}", f"ans :- {body}\nquery(ans).")
    case.add("r", _singles(side), (0.1, 0.5)).add("t", _singles(side), (0.1, 0.5))
    return case.add("s", itertools.product(range(side), repeat=2), (0.1, 0.5))


def h0_per_study(studies: int, side: int = 3) -> Case:
    body = "r(S, X), s(S, X, Y), t(S, Y)."
    name = f"H0, {side} × {side} in each of {studies:,} studies"
    case = Case(name, 5, f"ans(S, PROB) :- {body}", f"ans(S) :- {body}\nquery(ans(_)).")
    pairs = list(itertools.product(range(studies), range(side)))
    case.add("r", pairs, (0.1, 0.9)).add("t", pairs, (0.1, 0.9))
    return case.add("s", [(*pair, y) for pair in pairs for y in range(side)], (0.1, 0.9))


def safe_query(studies: int, topics: int, target: float) -> Case:
    body = "reported(S), about(S, T)."
    name = f"safe query, {studies:,} studies × {topics}"
    case = Case(name, target, f"ans(T, PROB) :- {body}", f"ans(T) :- {body}\nquery(ans(_)).")
    case.add("reported", _singles(studies), (0.1 / studies, 1 / studies))
    return case.add("about", itertools.product(range(studies), range(topics)), (0.01, 0.5))


def past_counting() -> list[tuple[Case, int]]:
    """Exact counting refuses these. Each has a number of worlds."""
    dense = cyclic_graph(40, 400)
    dense.facts = [(name, row, round(0.2 * (weight or 1), 7)) for name, row, weight in dense.facts]
    people = smokers(60, 240)
    people.rules = people.rules.replace(" // smokes(0)", "")
    people.problog_rules = people.problog_rules.replace("evidence(smokes(0)).", "")
    return [(dense, 10_000), (people, 2000)]


def cases() -> list[Case]:
    """Sizes that take ProbLog 10 to 60 s."""
    return [
        grid(7, 8),
        cyclic_graph(24, 75),
        smokers(12, 21),
        h0(13),
        h0_per_study(800),
        safe_query(14, 500, 50),
        safe_query(20_000, 1, 5),  # ProbLog spends all its time on reading and grounding this one
    ]
