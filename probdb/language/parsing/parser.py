"""Tokens to a syntax tree, by the LALR grammar in grammar.lark."""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from io import BytesIO
from pathlib import Path
from typing import Any

import lark
from lark import Lark, Transformer, UnexpectedToken
from lark.lexer import Lexer

from probdb import user_cache
from probdb.errors import LimitError
from probdb.language.parsing.abbreviations import expanded
from probdb.language.parsing.brackets import without_brackets
from probdb.language.parsing.lexer import Token, tokens, too_deep
from probdb.language.parsing.syntax import (
    Abbreviation,
    Bracket,
    Call,
    Comparison,
    Connective,
    Constant,
    Membership,
    Name,
    Node,
    Operation,
    Quantified,
    Setting,
    Statement,
    Tree,
)
from probdb.language.parsing.syntax_errors import BRACKETS, syntax_error, unwritable
from probdb.language.source import Source
from probdb.logic.program import Kind
from probdb.settings import Limits

_KINDS = {"COIN": Kind.COIN, "CHOICE": Kind.CHOICE}
_NO_BODY = (None, None, None)
_SHORT = 10_000


def parse(text: str, file: str | None, limits: Limits) -> tuple[Tree, Source]:
    """A short program's tree is kept, since one text is often run with many values of its parameters."""
    return (_parse_short if len(text) < _SHORT else _parse)(text, file, limits)


def _parse(text: str, file: str | None, limits: Limits) -> tuple[Tree, Source]:
    size = limits.program_bytes
    if len(text) > size or len(text.encode(errors="replace")) > size:
        hint = f"Load long lists of facts as a table, or raise {Limits.variable('program_bytes')}."
        raise LimitError(f"the program is longer than {size:,} bytes", hint=hint, file=file)
    source = Source(text.removeprefix("\ufeff"), file)
    if problem := unwritable(source.text):
        at, what = problem
        span = Source(source.text.encode(errors="replace").decode().replace("\0", "?"), file).span(at)
        raise span.error(f"the program holds {what}", "Save it as UTF-8 text.")
    tree = _tree(source, limits.nesting)
    for statement in tree.statements:
        for node in statement.nodes:
            if node.depth > limits.nesting:
                raise too_deep(source, node.at, limits.nesting)
    return expanded(without_brackets(tree, source), source, limits.nesting), source


_parse_short = lru_cache(maxsize=64)(_parse)


def _tree(source: Source, nesting: int) -> Tree:
    parser = _lark().parse_interactive()
    feed = parser.parser_state.feed_token
    token: Any = None
    try:
        for token in tokens(source, nesting):
            feed(token)
        token = Token("$END", "", len(source.text), len(source.text))
        tree: Tree = feed(token, True)
    except UnexpectedToken:
        raise syntax_error(source, token, nesting) from None
    except _Misplaced as error:
        raise source.error(*error.args) from None
    return tree


class _Misplaced(Exception):
    """An offset, a message and a hint, from the builder, which has no source."""


def _depth(nodes: Iterable[Node]) -> int:
    return 1 + max([node.depth for node in nodes], default=0)


def _connective(operator: str, parts: tuple[Node, ...]) -> Node:
    return Connective(operator, parts, parts[0].at, _depth(parts))


def _result(sign: Token, result: Node) -> Node:
    if sign.value not in ("=", "=="):
        hint = f"{BRACKETS} Compare the result afterwards: ... = p & p {sign.value} 0.5."
        raise _Misplaced(sign.at, f"a bracket is followed by =, not by {sign.value}", hint)
    return result


def _measure(bracket: Token) -> Name:
    return Name("PROB_WITH_ZEROS" if "ZEROS" in bracket.value else "PROB", bracket.at)


def _head(call: Call) -> Call:
    """NeuroLang lists the head's variables again, in PROB(x, y)."""
    if call.depth == 1:  # a flat call, as nearly all are
        return call
    args = (
        Name("PROB", arg.at) if isinstance(arg, Call) and arg.name == "PROB" else arg for arg in call.args
    )
    return call._replace(args=tuple(args))


class _Builder(Transformer[Any, Tree]):
    """One method per rule of the grammar, called as the rule is reduced."""

    def start(self, items: list[Statement | Abbreviation | list[Statement | Setting]]) -> Tree:
        flat = [one for item in items for one in (item if isinstance(item, list) else [item])]
        statements = tuple(one for one in flat if isinstance(one, Statement))
        settings = tuple(one for one in flat if isinstance(one, Setting))
        return Tree(statements, settings, tuple(one for one in flat if isinstance(one, Abbreviation)))

    def plain(self, items: list[Any]) -> Statement:
        head, body = items
        return Statement(Kind.PLAIN, _head(head), None, *(body or _NO_BODY))

    def weight_after(self, items: list[Any]) -> Statement:
        head, sign, weight, body = items
        return Statement(_KINDS[sign.type], head, weight, *(body or _NO_BODY))

    def weight_before(self, items: list[Any]) -> Statement:
        weight, sign, head, body = items
        return Statement(_KINDS[sign.type], head, weight, *(body or _NO_BODY))

    def query_head(self, items: list[Any]) -> Statement:
        bracket, head, _, body = items
        return Statement(Kind.PLAIN, head._replace(args=(*head.args, _measure(bracket))), None, *body)

    def abbreviation(self, items: list[Any]) -> Abbreviation:
        return Abbreviation(*items)

    def use(self, items: list[Any]) -> list[Setting]:
        return items[1:]

    def setting(self, items: list[Any]) -> Setting:
        name, sign, value = items
        return Setting(name, sign.value, value)

    def body(self, items: list[Node]) -> tuple[Node, ...]:
        return tuple(items)

    def disjunction(self, items: list[Node]) -> Node:
        return _connective("|", tuple(items))

    def conjunction(self, items: list[Node]) -> Node:
        return _connective("&", tuple(items))

    def negation(self, items: list[Any]) -> Node:
        sign, body = items
        return Connective("~", (body,), sign.at, body.depth + 1)

    def comparison(self, items: list[Any]) -> Node:
        left, sign, right = items
        operator = "==" if sign.value == "=" else sign.value
        return Comparison(operator, (left, right), sign.at, _depth((left, right)))

    def membership(self, items: list[Any]) -> Node:
        element, _, *members = items
        return Membership((element, *members), element.at, _depth((element, *members)))

    def quantified(self, items: list[Any]) -> Node:
        keyword, _, *names, _, body = items
        return Quantified(tuple(names), body, keyword.at, body.depth + 1)

    def probability(self, items: list[Any]) -> Node:
        bracket, sides, end, sign, result = items
        depth = _depth(filter(None, (*sides, result)))
        return Bracket((_result(sign, result),), _measure(bracket), sides, bracket.at, end.end, depth)

    def aggregation(self, items: list[Any]) -> Node:
        bracket, groups, _, _, body, call, sign, result = items
        depth = _depth((body, call, result))
        return Bracket((*groups, _result(sign, result)), call, (body,), bracket.at, sign.at, depth)

    def groups(self, items: list[Any]) -> list[Name]:
        return [item for item in items if isinstance(item, Name)]

    def operation(self, items: list[Any]) -> Node:
        left, sign, right = items
        return Operation(sign.value, (left, right), sign.at, _depth((left, right)))

    def negative(self, items: list[Any]) -> Node:
        sign, operand = items
        if isinstance(operand, Constant) and not isinstance(operand.value, str | bool):
            return Constant(-operand.value, sign.at)
        return Operation("negate", (operand,), sign.at, operand.depth + 1)

    def positive(self, items: list[Any]) -> Node:
        return self.negative([items[0], self.negative(items)])

    def group(self, items: list[Node]) -> Node:
        return items[1]

    def named(self, items: list[Node]) -> list[Node]:
        return items

    def nested_call(self, items: list[Any]) -> Call:
        name, _, *rest = items
        args: list[Node] = []
        labels: list[Name | None] = []
        keys = 0
        for item in rest:
            if isinstance(item, Token):
                if keys:
                    raise _Misplaced(item.at, "a second ';'", "One ';' ends a choice's key: H(k; x).")
                keys = len(args)
            else:
                label, arg = item if isinstance(item, list) else (None, item)
                labels.append(label)
                args.append(arg)
        return Call(name.name, tuple(args), name.at, _depth(args), tuple(labels) if any(labels) else (), keys)

    def NAME(self, token: Token) -> Any:
        return token.value

    NUMBER = VALUE = FLAT_CALL = FACTS = NAME


class _FedByHand(Lexer):
    """Lark wants a lexer's class, but the tokens are fed to it one by one."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, *state: Any) -> Iterator[Any]:
        return iter(())


@cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    depends_on = grammar, lark.__version__, repr((_Builder, _FedByHand))
    if stored := user_cache.read("parser", depends_on):
        return Lark.load(BytesIO(stored))
    parser = Lark(grammar, parser="lalr", lexer=_FedByHand, transformer=_Builder())
    parser.save(saved := BytesIO())
    user_cache.write("parser", depends_on, saved.getvalue())
    return parser
