"""`datalog('program', name := value, ...)` in a statement."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from probdb.errors import Error
from probdb.question import OPTIONS, Question, option_type
from probdb.user_sql.script import Script, Token, split

_USAGE = "Write FROM datalog('program', name := value), with each ' of the program doubled, or in $$ ... $$."
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}

DATALOG_TEXT = r"""'[^']*+'|"[^"]*+\""""
DATALOG_COMMENT = r"[%#][^\r\n]*+"


@dataclass(frozen=True)
class Call:
    tokens: Sequence[Token]
    program: Sequence[Token]
    arguments: Sequence[tuple[Token, Sequence[Token]]]


def calls_in(script: Script, statement: Sequence[Token]) -> Iterator[Call]:
    """The calls from last to first, so that one in the arguments of another comes before it."""
    for place in reversed(range(1, len(statement) - 1)):
        before, name, opening = statement[place - 1 : place + 2]
        is_table = before.word in ("from", "join", ",", "(", "lateral", "using", "pivot", "unpivot")
        if not (is_table and name.name.lower() == "datalog" and opening.text == "("):
            continue
        ends = (end for end in range(place + 2, len(statement)) if statement[end].depth <= name.depth)
        if (end := next(ends, None)) is None:
            raise script.error(opening.start, "this bracket is never closed", _USAGE)
        pieces = list(split(statement[place + 2 : end], ",", name.depth + 1))
        if not pieces:
            raise script.error(name.start, "datalog needs a program", _USAGE)
        for piece in pieces[1:]:
            if len(piece) < 3 or piece[1].text not in (":=", "=>", "="):
                raise script.error(piece[0].start, "each argument after the program needs a name", _USAGE)
        yield Call(statement[place : end + 1], pieces[0], [(piece[0], piece[2:]) for piece in pieces[1:]])


def program_parameters(program: str) -> set[str]:
    """The name of each `$parameter` that stands outside the program's texts and comments."""
    return set(re.findall(rf"{DATALOG_TEXT}|{DATALOG_COMMENT}|\$(\w+)", program)) - {""}


def question_of(script: Script, call: Call, evaluate: Callable[[Sequence[Token]], Any]) -> Question:
    """If the program has a `$seed`, then `seed := 1` is that parameter, unless "$seed" is given too."""
    text = evaluate(call.program)
    if not isinstance(text, str):
        raise script.error(call.program[0].start, "the program must be text", _USAGE)
    params: dict[str, Any] = {}
    options: dict[str, Any] = {}
    unset = program_parameters(text) - {name.name[1:] for name, _ in call.arguments if name.name[:1] == "$"}
    for name, expression in call.arguments:
        value = evaluate(expression)
        value = float(value) if isinstance(value, Decimal) else value
        is_option = name.name.lower() in OPTIONS and name.name not in unset
        values, key = (options, name.name.lower()) if is_option else (params, name.name.removeprefix("$"))
        if key in values:
            raise script.error(name.start, f"{key} is given twice")
        if value is None:
            raise script.error(expression[0].start, f"{key} is NULL")
        if is_option and not isinstance(value, option_type(key)):
            raise script.error(expression[0].start, f"{key} must be {_TYPE_NAMES[option_type(key)]}")
        values[key] = value
    return Question(text, params, **options)


def located(script: Script, call: Call, program: str, error: Error) -> Error:
    """An error of the program, at its place in the SQL if the program stands there as plain text."""
    hint = _USAGE if error.message.startswith("no value is given for $") else error.hint
    if error.line is None:
        return script.error(call.tokens[0].start, error.message, hint, type(error))
    first, *others = call.program
    if others or first.kind != "string_const" or first.text[0] not in "'$":
        error.file = error.file or "the program of datalog(...)"
        return error
    lines = program.split("\n")[: error.line - 1]
    place = sum(len(line) + 1 for line in lines) + (error.column or 1) - 1
    if first.text[0] == "'":
        place += 1 + program[:place].count("'")
    else:
        place += first.text.index("$", 1) + 1
    return script.error(first.start + place, error.message, hint, type(error))
