"""Text to tokens. Names, constants and flat calls, which are most of a program, leave here as tree nodes."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from probdb.errors import Error, LimitError
from probdb.language.parsing.fact_lists import as_list, unquoted
from probdb.language.parsing.syntax import Call, Constant, Leaf, Name, Parameter, Statement, Wildcard
from probdb.language.source import Source
from probdb.logic.program import Kind
from probdb.settings import Limits

_NAME = r"[^\W\d]\w*+"
_TEXT = r"""'(?:[^']++|'')*+'|"(?:[^"]++|"")*+\""""
_SPACE = r"(?:\s++|[%\#][^\r\n]*+)*+"
_EXPONENT = r"[eE][-+]?[0-9]++"
# A point with digits on one side alone belongs to the number, unless it could close a statement.
_LAST_POINT = rf"\.(?={_EXPONENT}(?![\w(])|{_SPACE}(?:[-+*/,;:&|∧∨^<>=!@)\]]|in\b))"
_FIRST_POINT = r"""(?<![\w)'"])\.[0-9]++(?!\.[0-9])"""
_NUMBER = rf"(?:[0-9]++(?:\.[0-9]++|{_LAST_POINT})?+|{_FIRST_POINT})(?:{_EXPONENT})?+"
_NOT_KEYWORD = r"(?!(?:in|exists)\b)"
_LEAF = rf"{_TEXT}|-?{_NUMBER}|{_NOT_KEYWORD}{_NAME}|\${_NAME}|\.\.\."
_LEAVES = re.compile(_LEAF)
_ARGUMENTS = rf"\(\s*+(?:(?:{_LEAF})\s*+(?:,\s*+(?!\))|(?=\))))*+\)"
_FACT = re.compile(
    rf"""{_SPACE}(?:(?P<weight>{_NUMBER})\s*+(?P<sign>::|:~:)\s*+)?
    {_NOT_KEYWORD}(?P<name>{_NAME})(?P<arguments>{_ARGUMENTS})
    (?(sign)|(?:\s*+(?P<late_sign>::|:~:)\s*+(?P<late_weight>{_NUMBER})(?!{_SPACE}[-+*/]))?)
    (?!{_SPACE}[:←^])(?:\.(?=\s))?""",
    re.VERBOSE,
)
_NEGATED = re.compile(rf"(?=\s){_SPACE}[\w(∃]")
LONG_LIST = 100
_VERSUS = re.compile(rf"{_SPACE}(versus)\b")
_BOUND = rf"{_SPACE}\({_SPACE}{_NAME}(?:{_SPACE},{_SPACE}{_NAME})*+{_SPACE}"
_SUCH_THAT = re.compile(rf"{_BOUND}st\b")
_PIECES = re.compile(
    rf"""{_SPACE}(?P<piece>
    {_TEXT}|{_NUMBER}|\${_NAME}|(?P<variable>(?!(?:true|false)\b){_NAME}(?!\s*+\())|{_NAME}|.
    )""",
    re.VERBOSE,
)
_TOKEN = re.compile(
    rf"""{_SPACE}(?:
    (?P<PROBABILITY>(?:PROB|PROB_WITH_ZEROS|MARG)\s*+\[)
    |(?P<AGGREGATE>AGGREGATE\s*+\[)
    |(?P<EXISTS>exists\b|∃|EXISTS(?={_BOUND}(?:;|st\b)))
    |(?P<FLAT_CALL>{_NOT_KEYWORD}{_NAME}{_ARGUMENTS})
    |(?P<NUMBER>{_NUMBER})
    |(?P<VALUE>{_TEXT}|\${_NAME}|\.\.\.|(?:_|true|false)\b)
    |(?P<NAME>{_NOT_KEYWORD}{_NAME})
    |(?P<USE>\.use\s*+\((?={_SPACE}{_NAME}\s*+=))
    |(?P<symbol>in|:~:|::|:-|//|\*\*|[=!<>:]=|.)
    )""",
    re.VERBOSE | re.DOTALL,
)

SYMBOLS = {
    spelling: kind
    for kind, spellings in {
        "_IF": ":- ←",
        "COIN": "::",
        "CHOICE": ":~: ^",
        "_GIVEN": "//",
        "_OR": "| ∨",
        "_AND": "& ∧",
        "_COMMA": ",",
        "NOT": "~ ¬",
        "_IN": "in",
        "COMPARE": "== = != < <= > >=",
        "PLUS": "+",
        "MINUS": "-",
        "TIMES": "* /",
        "POWER": "**",
        "OPEN": "(",
        "_CLOSE": ")",
        "END": "]",
        "_AT": "@",
        "_DEFINE": ":=",
        "SEMICOLON": ";",
        "_COLON": ":",
        "_DOT": ".",
    }.items()
    for spelling in spellings.split()
}

# The tokens that may end a statement.
ENDINGS = ("NAME", "NUMBER", "VALUE", "FLAT_CALL", "FACTS", "_CLOSE", "_DOT")

OPENINGS = ("OPEN", "USE", "PROBABILITY", "AGGREGATE")
CLOSINGS = ("_CLOSE", "END")

_KINDS = {None: Kind.PLAIN, "::": Kind.COIN, ":~:": Kind.CHOICE}
_STRAY_HINTS = {
    "‘’“”`´": "Text stands in straight quotes, as in 'pain'.",
    "−–—": "Write a minus sign as -.",
    "!\\": "Negation is written ~, and 'is not equal to' is written !=.",
    "[{}": "Only round parentheses group, and a list is written x in ('a', 'b').",
    "$": "A parameter is written $name.",
    "≠≤≥": "Comparisons are written !=, <= and >=.",
}


class Token(NamedTuple):
    type: str
    value: Any  # a node of the tree, or a symbol's spelling
    at: int
    end: int


def tokens(source: Source, nesting: int) -> Iterator[Token]:
    opened: list[str] = []  # the kinds of the openings that are not yet closed
    end = 0
    such_that = None
    kind: str | None = "_DOT"
    while True:
        if not opened and kind in ENDINGS and (facts := _facts(source, end)):
            yield facts
            end = facts.end
        if opened[-1:] in ([], ["PROBABILITY"]) and kind in ENDINGS and (keyword := _versus(source, end)):
            kind, end = keyword.type, keyword.end
            yield keyword
        match = _TOKEN.match(source.text, end)
        if match is None or (kind := match.lastgroup) is None:
            return
        at, end = match.span(kind)
        text = match[kind]
        if kind == "NAME" and text.lower() == "not" and _NEGATED.match(source.text, end):
            # The statement could end at this word, and what it negates would pass for a fact.
            raise source.error(at, f"unexpected {text!r}", "Write ~ for it, as in ~R(x) or ~(x in (1, 2)).")
        if kind == "EXISTS":
            such_that = _SUCH_THAT.match(source.text, end)
        if such_that and at == such_that.end() - len("st"):
            kind, end = "SEMICOLON", such_that.end()
            yield Token(kind, "st", at, end)
        elif kind == "FLAT_CALL":
            yield Token(kind, _flat_call(source, at, end), at, end)
        elif kind in ("symbol", "EXISTS", *OPENINGS):
            if kind == "symbol" and text not in SYMBOLS:
                raise _stray(source, text, at)
            if opened and text == ":-" and source.text[end : end + 1].isdigit():  # as in Voxel(z:-2)
                text, end = ":", at + 1
            is_given = text == "|" and opened[-1:] == ["PROBABILITY"]  # as in P(A | B)
            kind = "_GIVEN" if is_given else SYMBOLS.get(text, kind)
            if kind in OPENINGS:
                opened.append(kind)
            elif kind in CLOSINGS:
                del opened[-1:]
            if len(opened) > nesting:
                raise too_deep(source, at, nesting)
            yield Token(kind, text, at, end)
        else:
            yield Token(kind, _leaf(source, text, at), at, end)


def _versus(source: Source, end: int) -> Token | None:
    """Where a statement may end, `versus` is the keyword, unless it names the relation of the next one."""
    match = _VERSUS.match(source.text, end)
    if match is None or _is_head(source.text, match.end()):
        return None
    return Token("_VERSUS", match[1], *match.span(1))


def _is_head(text: str, end: int) -> bool:
    """Whether the arguments of a head follow: they have no variable, or a rule's sign comes after them."""
    pieces = _PIECES.finditer(text, end)
    if (first := next(pieces, None)) is None or first["piece"] != "(":
        return False
    depth, has_variable = 1, False
    for piece in pieces:
        if depth == 0:
            return not has_variable or piece["piece"] in (":", "←", "^")
        depth += (piece["piece"] == "(") - (piece["piece"] == ")")
        has_variable |= piece["variable"] is not None
    return not has_variable


def _facts(source: Source, end: int) -> Token | None:
    """A run of simple facts as one token, which spares long lists the parser."""
    alike: defaultdict[tuple[str, ...], list[re.Match[str]]] = defaultdict(list)
    text = source.text
    while match := _FACT.match(text, end):
        alike[match.group("name", "sign", "late_sign")].append(match)
        end = match.end()
    statements = [statement for matches in alike.values() for statement in _statements(source, matches)]
    statements.sort(key=lambda statement: statement.head.at)
    return Token("FACTS", statements, statements[0].head.at, end) if statements else None


def _statements(source: Source, matches: list[re.Match[str]]) -> list[Statement]:
    """One for a long and sound list. Else one for each fact, in which the checks can point at a fault."""
    if len(matches) >= LONG_LIST:
        first = _fact(source, matches[0])
        leaves = re.findall(rf"{_LEAF}|\)", "".join([match["arguments"] for match in matches]))
        weights = [match["weight"] or match["late_weight"] for match in matches] if first.weight else None
        if statement := as_list(first, len(matches), leaves, weights):
            return [statement]
    return [_fact(source, match) for match in matches]


def _fact(source: Source, match: re.Match[str]) -> Statement:
    number = "weight" if match["weight"] else "late_weight"
    weight = _leaf(source, match[number], match.start(number)) if match[number] else None
    head = _flat_call(source, match.start("name"), match.end("arguments"))
    return Statement(_KINDS[match["sign"] or match["late_sign"]], head, weight)


def _flat_call(source: Source, at: int, end: int) -> Call:
    opening = source.text.index("(", at)
    args = [_leaf(source, leaf[0], leaf.start()) for leaf in _LEAVES.finditer(source.text, opening, end)]
    return Call(source.text[at:opening], tuple(args), at)


def too_deep(source: Source, at: int, nesting: int) -> Error:
    hint = f"Split it into several rules, or raise {Limits.variable('nesting')}."
    return source.error(at, f"this is nested more than {nesting} levels deep", hint, LimitError)


def _leaf(source: Source, text: str, at: int) -> Leaf:
    first = text[0]
    if first in "'\"":
        return Constant(unquoted(text), at)
    if first in "-.0123456789" and text != "...":
        return Constant(_number(source, text, at), at)
    if first == "$":
        return Parameter(text[1:], at)
    if text in ("_", "..."):
        return Wildcard(at)
    return Constant(text == "true", at) if text in ("true", "false") else Name(text, at)


def _number(source: Source, text: str, at: int) -> int | float:
    if len(text) < 19 and text.isdigit():
        return int(text)
    real = float(text)
    if math.isinf(real):
        raise source.error(at, "this number is too large for a double", "The largest is about 1.8e308.")
    digits = text.removeprefix("-")
    if not digits.isdigit():
        return real
    whole = int(digits.lstrip("0") or "0")  # int() refuses thousands of digits, even zeros
    return whole if digits == text else -whole


def _stray(source: Source, text: str, at: int) -> Error:
    if text in ("'", '"'):
        hint = "Close it with the same quote. A quote inside text is doubled, as in 'it''s'."
        return source.error(at, "this text is never closed", hint)
    hints = (hint for characters, hint in _STRAY_HINTS.items() if text in characters)
    return source.error(at, f"unexpected character {text!r}", next(hints, "Remove it, or put it in quotes."))
