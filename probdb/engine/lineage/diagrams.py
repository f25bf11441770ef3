"""Compile a formula to a sentential decision diagram with PySDD. Only the compiler's process runs this."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pysdd.sdd import SddManager, Vtree

from probdb.engine.lineage.formula import Diagram, Formula
from probdb.engine.lineage.layouts import Layout, chain, elimination_tree, first_use, sweep
from probdb.engine.lineage.solving import Algebra, solve

# A poor layout can take long without making anything, so time counts as work too. The usual rate is 5× this.
ELEMENTS_PER_SECOND = 100_000

_QUICK_TRY = 30_000  # elements, before any time goes into choosing a layout
_CAUSES_FIRST_TRY = 2_000_000
_ELEMENTS_PER_GATE = 60
_MOST_SEEDS = 24
_GATES_TO_LAY_OUT = 20_000
_LINE_ADVANTAGE = 16  # measured: at equal size, a line's cost is about this many times a tree's
_ALTERNATIVES_SHARE = 12
_GROWTH = 4


class _TooLarge(Exception):
    pass


class _Overtaken(Exception):
    def __init__(self, roots: list[Any]) -> None:
        self.roots = roots


def compile_formula(formula: Formula, limit: int) -> Diagram | None:
    """None if it takes more than `limit` elements, counting those of intermediate results."""
    allowance = _QUICK_TRY + _ELEMENTS_PER_GATE * len(formula.gates)
    roots = _attempt(formula, elimination_tree(formula), min(allowance, limit))
    if not roots and any(literal & 1 for _, literals in formula.gates for literal in literals):
        # Cases that exclude each other, as in a Bayesian network, are best decided causes first.
        roots = _attempt(formula, first_use(formula), min(_CAUSES_FIRST_TRY, limit))
    roots = roots or _race(formula, _candidates(formula, limit), allowance, limit)
    return _saved(roots, formula.variables) if roots else None


def _candidates(formula: Formula, limit: int) -> list[Layout]:
    """The layouts to try, the most promising first."""
    seeds = range(min(_MOST_SEEDS, 1 + _GATES_TO_LAY_OUT // len(formula.gates)))
    tree = min((elimination_tree(formula, seed) for seed in seeds), key=lambda layout: layout.cost)
    line = min((sweep(formula, seed) for seed in seeds), key=lambda layout: layout.cost)
    lines = [line, chain(line.order[::-1], line.cost)]
    measured = [tree, *lines] if tree.cost * _LINE_ADVANTAGE < line.cost else [*lines, tree]
    # Past the limit, only a formula that is simpler than its graph has a chance, and widths say nothing.
    return [*measured, first_use(formula)] if tree.cost < limit else [first_use(formula), *measured]


def _race(formula: Formula, layouts: list[Layout], allowance: int, limit: int) -> list[Any] | None:
    """Widths only roughly foretell sizes, so whenever the favourite has grown, the others get a try."""
    favourite, *alternatives = layouts

    def watch(work: float) -> float:
        nonlocal allowance
        if work <= min(allowance * _ALTERNATIVES_SHARE, limit):
            return 0
        started = time.process_time()
        for layout in alternatives:
            if roots := _attempt(formula, layout, min(allowance, max(limit // 4, _QUICK_TRY), limit)):
                raise _Overtaken(roots)
        allowance *= _GROWTH
        return time.process_time() - started

    try:
        return _attempt(formula, favourite, limit, watch)
    except _Overtaken as overtaken:
        return overtaken.roots


def _attempt(
    formula: Formula, layout: Layout, allowance: int, watch: Callable[[float], float] | None = None
) -> list[Any] | None:
    """The outputs' diagrams, or None. `watch` is told the work so far, and returns the time it took."""
    manager = SddManager.from_vtree(_vtree(layout, formula.variables, len(formula.outputs) + 1))
    started = time.process_time()

    def checked(node: Any) -> Any:
        nonlocal started
        work = max(manager.size(), (time.process_time() - started) * ELEMENTS_PER_SECOND)
        if watch:
            started += watch(work)
        if work > allowance:
            raise _TooLarge
        return node

    algebra = Algebra(
        manager.false(),
        manager.true(),
        lambda one, other: checked(manager.conjoin(one, other)),
        lambda one, other: checked(manager.disjoin(one, other)),
        manager.negate,
    )
    position = [0] * len(layout.order)
    for index, node in enumerate(layout.order):
        position[node] = index
    try:
        return solve(formula, algebra, [manager.literal(i + 1) for i in range(formula.variables)], position)
    except _TooLarge:
        return None


def _vtree(layout: Layout, variables: int, selectors: int) -> Any:
    """Each variable is decided before the subtrees below it, which follow one another to the right."""
    lines: list[str] = []
    below: dict[int | None, int] = {}

    def put_first(tree: int, node: int | None) -> None:
        if node in below:
            lines.append(f"I {len(lines)} {tree} {below[node]}")
            tree = len(lines) - 1
        below[node] = tree

    for node in reversed(layout.order):
        if node < variables:
            lines.append(f"L {len(lines)} {node + 1}")
            put_first(len(lines) - 1, node)
        if node in below:
            put_first(below[node], layout.parent.get(node))
    for selector in range(variables + 1, variables + 1 + selectors):
        lines.append(f"L {len(lines)} {selector}")
        put_first(len(lines) - 1, None)
    with tempfile.TemporaryDirectory() as folder:  # PySDD takes a tree of a given form only from a file
        path = Path(folder, "vtree")
        path.write_text("\n".join([f"vtree {len(lines)}", *lines, ""]))
        return Vtree.from_file(bytes(path))


def _saved(roots: list[Any], variables: int) -> Diagram:
    manager = roots[0].manager
    whole = manager.literal(variables + 1)  # unlike any output, so that no selector is simplified away
    for selector, root in enumerate(roots, variables + 2):
        whole = (manager.literal(selector) & root) | (manager.literal(-selector) & whole)
    depths = [0] * (2 * manager.var_count() - 1)
    stack = [(manager.vtree(), 0)]
    while stack:
        tree, depth = stack.pop()
        depths[tree.position()] = depth
        if not tree.is_leaf():
            stack += [(tree.left(), depth + 1), (tree.right(), depth + 1)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sdd")
        whole.save(bytes(path))
        return Diagram(path.read_bytes(), len(roots), depths)
