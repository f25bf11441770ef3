"""Warns of things that are well defined, but do not do what they seem to."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import takewhile

from probdb.errors import Error
from probdb.language.clauses import Match, parts_of
from probdb.language.definitions import Namespace
from probdb.language.parsing.lexer import tokens
from probdb.language.prelude import prelude
from probdb.language.source import Source, located
from probdb.logic.span import Span

REMAINDER = "% starts a comment. A remainder is written mod(x, 2)."

_LIKE_A_REMAINDER = re.compile(r"%[ \t]*+[0-9]++[ \t]*+(?:[=!<>&|,)]|\.?\r?$)", re.MULTILINE)


def remainders(source: Source, nesting: int) -> Iterator[Span]:
    """Each comment that follows a variable on its line and reads like the rest of `x % 2 == 0`."""
    places = {match.start() for match in _LIKE_A_REMAINDER.finditer(source.text)}
    last = max(places, default=None)
    if last is None:
        return
    with suppress(Error):  # the parser reports what is no token
        for token in takewhile(lambda token: token.at < last, tokens(source, nesting)):
            if token.type == "NAME":
                at = token.end + source.text.startswith(" ", token.end)
                if at in places:
                    yield source.span(at)


def idle_settings(namespace: Namespace) -> Iterator[str]:
    """Any rule may use a setting, since any may be asked for as the result."""
    options = namespace.options
    clauses = [clause for definition in namespace.in_order for clause in definition.clauses]
    for name, at in options.places.items():
        if name == "radius" and not options.is_radius_read:
            yield located(
                namespace.source.span(at),
                "radius changes nothing: no rule reads the prelude's VoxelReported.",
            )
        elif name in ("strata", "dispersion") and not any(clause.has_evidence for clause in clauses):
            yield located(
                namespace.source.span(at), f"{name} changes nothing: no rule has evidence, such as Q_VALUE."
            )


def self_definitions(namespace: Namespace, components: Sequence[list[str]]) -> Iterator[str]:
    """`Study(s) :- Study(s) & ...` is a recursion that nothing starts, and no filter on the prelude's."""
    for name, *others in components:
        definition = namespace.definitions[name]
        if others or definition.facts or not definition.is_users:
            continue
        needs_itself = (
            any(isinstance(part, Match) and part.relation == name for part in parts_of(clause.body))
            for clause in definition.clauses
        )
        if all(needs_itself) and (name in prelude()[0] or namespace.schema.table(name)):
            way_out = "Read studies(study: s) in its body" if name == "Study" else "Give it another name"
            yield located(
                definition.span(definition.head.at),
                f"this {name} replaces the usual one in its own body too, so it is empty. {way_out}.",
            )
