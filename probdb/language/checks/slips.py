"""Warns of things that are well defined, but do not do what they seem to."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile

from probdb.errors import Error
from probdb.language.clauses import Definition, Match, parts_of
from probdb.language.definitions import Namespace
from probdb.language.options import NUMBERS
from probdb.language.parsing.lexer import tokens
from probdb.language.parsing.syntax import Call, Name, Quantified
from probdb.language.prelude import prelude
from probdb.language.source import Source, located
from probdb.logic.program import Kind
from probdb.logic.span import Span

REMAINDER = "% starts a comment. A remainder is written mod(x, 2)."

_NEGATED_TOPIC = (
    "~{} keeps nearly every study, as TopicAssociation is a coin, and even a study's main topics have small"
    " loadings. To leave out the studies on a topic, use AboutTopic(t, s)."
)
_LOGARITHM = "log(x) is to base 10. Write log10(x) for that, or ln(x) for the natural logarithm."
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
        if name in NUMBERS and name not in options.numbers_read:
            message = f"{name} changes nothing: no rule reads the prelude's {NUMBERS[name][1]}."
            yield located(namespace.source.span(at), message)
        elif name in ("strata", "dispersion") and not any(clause.has_evidence for clause in clauses):
            yield located(
                namespace.source.span(at), f"{name} changes nothing: no rule has evidence, such as Q_VALUE."
            )


def logarithms(namespace: Namespace) -> Iterator[str]:
    """SQL's `log` is to base 10, and that of NumPy, R and NeuroLang to base e."""
    clauses = (clause for each in namespace.in_order if each.is_users for clause in each.clauses)
    nodes, table = [node for clause in clauses for node in clause.statement.nodes], namespace.schema.table
    for node in nodes:
        match node:
            case Call("log" | "LOG" as name, (_,)) if not (name in namespace.definitions or table(name)):
                yield located(namespace.source.span(node.at), _LOGARITHM)
                return
        nodes += [node.body] if isinstance(node, Quantified) else getattr(node, "args", ())


def negated_topics(definitions: Mapping[str, Definition], components: Sequence[list[str]]) -> Iterator[str]:
    """Loadings are small, so even a study that is about a topic is mostly `~TopicAssociation`.

    That is not so for "no other topic", as in the NeuroLang paper's segregation queries.
    """
    coins = definitions.get("TopicAssociation")
    if coins is None or coins.is_users or coins.table:
        return
    resting_on_coins = {coins.name}
    for clause in (
        clause for component in components for name in component for clause in definitions[name].clauses
    ):
        for atom, negations in clause.reads():
            is_about_many = any(isinstance(arg, Name) and clause.negations.get(arg.name) for arg in atom.args)
            if atom.relation in resting_on_coins and negations % 2 and not is_about_many:
                yield located(clause.owner.span(atom.at), _NEGATED_TOPIC.format(atom.relation))
                return
            if atom.relation in resting_on_coins and clause.kind is not Kind.QUERY:
                resting_on_coins.add(clause.owner.name)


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
