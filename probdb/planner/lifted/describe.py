"""A circuit in words."""

from collections.abc import Iterator

from probdb.planner.lifted import circuit as c
from probdb.planner.lifted.spelling import spell

_MOST_LINES = 80


def describe(title: str, circuit: c.Circuit) -> str:
    lines = list(_lines(circuit, 1, set()))
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"  ... and {len(lines) - _MOST_LINES} more steps"]
    method = "a safe plan round lineage" if c.is_counted(circuit) else "a safe plan"
    return "\n".join([f"{title}: {'lineage' if isinstance(circuit, c.Counted) else method}", *lines])


def _lines(circuit: c.Circuit, depth: int, seen: set[c.Circuit]) -> Iterator[str]:
    words, parts = _step(circuit)
    if parts and circuit in seen:
        words, parts = f"{words} (as above)", ()
    seen.add(circuit)
    yield "  " * depth + words
    for part in parts:
        yield from _lines(part, depth + 1, seen)


def _step(circuit: c.Circuit) -> tuple[str, tuple[c.Circuit, ...]]:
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
            return f"noisy-or over {', '.join(map(spell, bound))}, as each value has its own coins", (inner,)
        case c.Choose(_, atom, picked, c.ZERO):
            return f"sum over the choice {spell(atom)}, as its tuples exclude each other", (picked,)
        case c.Choose(_, atom, picked, otherwise):
            return f"sum over the choice {spell(atom)}; then the case that it picks nothing", (
                picked,
                otherwise,
            )
        case c.Branch(c.Leaf(formula), then, otherwise):
            return f"expand on {spell(formula)}, which several parts hang on: if true; if false", (
                then,
                otherwise,
            )
        case c.Signed(_, coefficients, parts):
            signs = ", ".join(f"{-coefficient:+d}" for coefficient in coefficients)
            return f"inclusion–exclusion ({signs}), as the parts share coins but no variable", parts
    assert isinstance(circuit, c.Counted)
    return f"ground, compile and count {spell(circuit.formula)}: it has no safe plan, as {circuit.reason}", ()
