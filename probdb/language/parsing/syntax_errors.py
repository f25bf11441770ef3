"""What to say about text that does not parse."""

import re
from itertools import takewhile

from probdb.errors import Error
from probdb.language.parsing.lexer import CLOSINGS, ENDINGS, OPENINGS, Token, tokens
from probdb.language.source import Source

_UNWRITABLE = re.compile("[\0\ud800-\udfff]")
_BAD_WEIGHT = re.compile(r"[^\r\n()&|]*?:~?:")
WEIGHTS = "Left of :: stands a head or a plain probability. An expression goes on the right: F() :: 1 / 3."
BRACKETS = "The forms are PROB[A] = p, PROB[A // B] = p and AGGREGATE[k](body @ count(s)) = n."
_WORDS = {"and": "&", "or": "|", "not": "~"}
_FORMS = "A statement is a fact such as Seed('a', 1), or a rule such as ans(x) :- Seed(x, _) & x != 'b'."


def unwritable(text: str) -> tuple[int, str] | None:
    """The offset and a description of the first character that no database's text can hold."""
    match = _UNWRITABLE.search(text)
    return match and (match.start(), "a NUL character" if match[0] == "\0" else "bytes that are not UTF-8")


def syntax_error(source: Source, token: Token, nesting: int) -> Error:
    """Explain why the grammar refused `token`, from the tokens before it."""
    before = list(takewhile(lambda other: other.at < token.at, tokens(source, nesting)))
    opened: list[Token] = []
    for other in before:
        if other.type in OPENINGS:
            opened.append(other)
        elif other.type in CLOSINGS:
            opened.pop()

    def text(one: Token) -> str:
        return source.text[one.at : one.end]

    for other in before:
        if other.type == "VALUE" and "\n" in text(other):
            hint = "Is its closing quote missing? A quote inside text is doubled, as in 'it''s'."
            return source.error(other.at, "this text runs past the end of its line", hint)
    ends = ("$END", "_IF", "_DOT", "COIN", "CHOICE")
    if opened and opened[-1].value.endswith("["):
        if token.type in ends:
            return source.error(opened[-1].at, "this '[' is not closed", "Add the missing ']'.")
    elif opened and token.type in (*ends, "_GIVEN", "END"):
        hint = "// stands outside all parentheses." if token.type == "_GIVEN" else "Add the missing ')'."
        return source.error(opened[-1].at, "this '(' is not closed", hint)
    for other in [*before[-1:], token]:
        if sign := _WORDS.get(text(other).lower()):
            return source.error(other.at, f"unexpected {text(other)!r}", f"Write {sign} for it.")
    if token.type == "$END":
        last = before[-1]
        return source.error(last.at, f"the program ends after {text(last)[:40]!r}", _hint(last, token, False))
    hint = _hint(before[-1], token, bool(opened)) if before else _FORMS
    if not before and source.text.startswith(("//", "--", "/*"), token.at):
        hint = "A comment starts with % or #."
    elif re.match(r"(?i)\s*(select|from|with)\s+[\w*]", source.text):
        hint = "This looks like SQL. Run it with `probdb sql`, or in Python with db.sql."
    elif re.fullmatch(r"[\w./-]+\.dl", source.text):
        hint = "This looks like the name of a file. Give the program's text."
    elif not opened and source.text.startswith("<-", token.at):
        hint = "'If' is written :-."
    if not opened and _BAD_WEIGHT.match(source.text, token.at):
        hint = WEIGHTS
    return source.error(token.at, f"unexpected {text(token)[:40]!r}", hint)


def _hint(last: Token, token: Token, in_parentheses: bool) -> str:
    if {last.type, token.type} & {"PROBABILITY", "AGGREGATE", "END", "_AT"}:
        return BRACKETS
    if last.type not in ENDINGS:
        return f"Something is missing after {last.value!r}, or there is a sign too many."
    if token.type == "_CLOSE" and not in_parentheses:
        return "It closes no '('."
    if token.type == "SEMICOLON":
        return "'Or' is written |, and a statement ends in a dot or in nothing."
    if token.type == "_VERSUS" or (in_parentheses and token.type == "NAME" and token.value.name == "versus"):
        return "versus stands once, after the condition and outside all parentheses: A // B versus C."
    if token.type == "_GIVEN" and in_parentheses:
        return "A bracket has one 'given', written // or |. For 'or', put parentheses around the |."
    if token.type == "_DEFINE":
        return ":= is a statement of its own. In a body, write ==."
    if token.type == "_GIVEN":
        return "A rule has one //, in its body. Division is written /."
    if token.type == "CHOICE" and token.value == "^":
        return "^ stands for :~:, after a head. A power is written **."
    if token.type == "COMPARE":
        return "A comparison has two sides and stands in a body, joined to the rest by &: 0 < x & x < 9."
    if in_parentheses:
        return "Is a comma, an & or a ')' missing before it?"
    if last.type == "NAME":
        return f"A relation needs parentheses, as in {last.value.name}(), and literals are joined by &."
    return _FORMS
