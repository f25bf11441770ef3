"""Explains a plan: how each probability is computed, the steps, and the rules that led to them."""

from collections.abc import Iterator, Mapping
from functools import partial

from probdb.logic import spelling
from probdb.logic.formulas import Formula
from probdb.logic.node import Node
from probdb.plan.costs import why_slow
from probdb.plan.nodes import Table
from probdb.plan.printing import Names, printed
from probdb.plan.sizes import Sizes
from probdb.planner.context import Context
from probdb.planner.lifted import circuit as c
from probdb.planner.spheres import unfolded

_MOST_LINES = 80


def explained(context: Context, result: Table, names: Mapping[Table, str]) -> list[str]:
    """The paragraphs of the explanation."""
    labels: dict[Node, str] = {**context.sphere_names, **dict(names.items())}
    paragraphs = []
    for title, circuit in context.circuits:
        method = "a safe plan round lineage" if c.is_counted(circuit) else "a safe plan"
        heading = f"{title}: {'lineage' if isinstance(circuit, c.Counted) else method}"
        paragraphs.append(_paragraph(heading, list(_lines(labels, circuit, 0, set()))))
    labels[result] = context.program.result
    headings = {name: relation.columns for name, relation in context.program.relations.items()}
    steps = printed(result, labels, headings, partial(why_slow, sizes=Sizes(context.properties.stored)))
    return [
        *(paragraphs or ["The result is deterministic: no probability is computed."]),
        _paragraph("Steps:", steps),
        *([_paragraph("Rules of the planner:", list(_attempts(context)))] if context.trace else []),
    ]


def _paragraph(heading: str, lines: list[str]) -> str:
    if len(lines) > _MOST_LINES:
        slow = [line for line in lines[_MOST_LINES:] if "Slow:" in line]
        lines[_MOST_LINES:] = [f"... and {len(lines) - _MOST_LINES} more steps", *slow]
    return "\n  ".join([heading, *lines])


def _attempts(context: Context) -> Iterator[str]:
    """One line for each rule that fired, and one for each of its reasons to decline."""
    relations: dict[tuple[str, str], dict[str, None]] = {}
    for rule, relation, declined in context.trace:
        words = f"declined, as {declined}." if declined else (rule.apply.__doc__ or "").partition("\n")[0]
        relations.setdefault((rule.name, words), {})[relation.partition("#")[0]] = None
    return (f"{name}, in {', '.join(where)}: {words}" for (name, words), where in relations.items())


def _lines(labels: Names, circuit: c.Circuit, depth: int, seen: set[c.Circuit]) -> Iterator[str]:
    words, parts = _step(labels, circuit)
    if parts and circuit in seen:
        words, parts = f"{words} (as above)", ()
    seen.add(circuit)
    yield "  " * depth + words
    for part in parts:
        yield from _lines(labels, part, depth + 1, seen)


def _step(labels: Names, circuit: c.Circuit) -> tuple[str, tuple[c.Circuit, ...]]:

    def spell(formula: Formula) -> str:
        """Spheres that the user gave no name are shown by their definition."""
        return spelling.spell(unfolded(formula, kept=labels), labels)

    match circuit:
        case c.Leaf(formula):
            return f"{spell(formula)}: {'deterministic' if c.is_sure(circuit) else 'one coin'}", ()
        case c.Complement(inner):
            return "the complement of", (inner,)
        case c.Both(parts):
            return "multiply, as these share no coin", parts
        case c.Either(parts):
            return "noisy-or, as these share no coin", parts
        case c.Some(bound, inner):
            labelled = ", ".join(variable.label for variable in bound)
            return f"noisy-or over {labelled}, as each value has its own coins", (inner,)
        case c.HowMany((variable,), inner, accepted):
            numbers = " or ".join(str(number) for number, counts in enumerate(accepted) if counts)
            words = f"for {numbers}{' or more' * accepted[-1]} values of {variable.label}"
            return f"{words}, as each value has its own coins", (inner,)
        case c.Choose(_, atom, picked, c.ZERO):
            return f"sum over the choice {spell(atom)}, as its tuples exclude each other", (picked,)
        case c.Choose(_, atom, picked, otherwise):
            words = f"sum over the choice {spell(atom)}; then the case that it picks nothing"
            return words, (picked, otherwise)
        case c.Branch(c.Leaf(formula), then, otherwise):
            words = f"expand on {spell(formula)}, which several parts depend on: if true; if false"
            return words, (then, otherwise)
        case c.Signed(_, coefficients, parts):
            signs = ", ".join(f"{-coefficient:+d}" for coefficient in coefficients)
            return f"inclusion–exclusion ({signs}), as the parts share coins but no variable", parts
    assert isinstance(circuit, c.Counted)
    return f"ground, compile and count {spell(circuit.formula)}: it has no safe plan, as {circuit.reason}", ()
