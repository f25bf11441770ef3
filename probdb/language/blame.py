"""Finds the rule behind an error that arose while SQL computed an expression."""

import re

from probdb.errors import Error
from probdb.logic.node import walk
from probdb.logic.program import Program, Rule
from probdb.logic.terms import ORDERINGS, Aggregate, Call

# DuckDB's messages name these by a word of their own.
_CALLED_IN_MESSAGES = {
    "+": "addition",
    "-": "subtraction",
    "*": "multiplication",
    "negate": "negation",
    "sqrt": "square root",
    "sum": "INT128",
    **dict.fromkeys(("ln", "log", "log2", "log10"), "logarithm"),
}
_KEEP_OUT = "Keep such values out with a condition."
_OVERFLOW = re.compile("overflow|out of range", re.IGNORECASE)
_USE_REALS = "Numbers past 64 bits need reals, as in 2.0 * x."


def at_its_rule(error: Error, program: Program, file: str | None) -> Error:
    """The error at the first rule of `file` that may have raised it. The hint lists any others."""
    rules = [rule for relation in program.relations.values() for rule in relation.rules]
    calls = [(rule.span, name) for rule in rules if rule.span.file == file for name in _functions(rule)]
    named = [span for span, name in calls if _is_named(name, error.message)]
    spans = named or [span for span, name in calls if name not in _CALLED_IN_MESSAGES]
    if not spans:
        return error
    first = min(spans, key=lambda span: (span.line, span.column))
    others = ", ".join(map(str, sorted({span.line for span in spans} - {first.line})))
    message = re.split(r" in expression | Use TRY\(", error.message)[0]  # the rest speaks of SQL
    hint = f"{_KEEP_OUT} {_USE_REALS}" if _OVERFLOW.search(message) else _KEEP_OUT
    return first.error(message, f"It arose here or on line {others}. {hint}" if others else hint)


def _functions(rule: Rule) -> set[str]:
    names = {
        node.function
        for node in walk(*rule.parts)
        if isinstance(node, Call) or (isinstance(node, Aggregate) and node.function in ("sum", "std", "corr"))
    }
    return names - {*ORDERINGS, "!=", "cast", "/", "**", "euclidean"}  # these never fail


def _is_named(function: str, message: str) -> bool:
    return re.search(rf"\b{re.escape(_CALLED_IN_MESSAGES.get(function, function))}\b", message) is not None
