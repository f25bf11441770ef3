"""What was typed: which language it is in, and whether it has ended."""

import re

from probdb.user_sql.datalog_calls import DATALOG_COMMENT, DATALOG_TEXT, program_parameters
from probdb.user_sql.guards import CHANGING_WORDS, READING_WORDS
from probdb.user_sql.script import split, tokens_of

_DATALOG_START = re.compile(r"\s*(?:[%#\d]|\.use\b|(\w+)\s*\()")
_SQL_BEFORE_A_BRACKET = {*READING_WORDS, "explain", "copy"}


def is_datalog(text: str) -> bool:
    """A program starts with a comment, a probability, `.use` or `Name(`, and SQL never does.

    Where the name is a word of SQL, as in `COPY (`, it is a program only if it has a rule.
    """
    start = _DATALOG_START.match(text)
    if start and (start[1] or "").lower() in _SQL_BEFORE_A_BRACKET:
        return any(token.depth == 0 and text.startswith(":-", token.start) for token in tokens_of(text))
    return bool(start)


def is_command(text: str) -> bool:
    return text.lstrip().startswith(".") and not is_datalog(text)


def is_complete(text: str) -> bool:
    """SQL ends with a semicolon; a program with one too, or with an empty line."""
    if not text.strip() or is_command(text):
        return True
    if is_datalog(text):
        return not text.rpartition("\n")[2].strip() or _closing_semicolon(text) is not None
    return [token.text for token in tokens_of(text)[-1:]] == [";"]


def ends_with_a_change(text: str) -> bool:
    statements = [] if is_datalog(text) else list(split(tokens_of(text), ";"))
    return bool(statements) and statements[-1][0].word in CHANGING_WORDS


def program_of(text: str) -> str:
    """The program without the semicolon that ends it."""
    place = _closing_semicolon(text)
    return text if place is None else text[:place] + text[place + 1 :]


def parameters_in(text: str) -> set[str]:
    """The `$parameters` of a program, or those of SQL outside its strings."""
    if is_datalog(text):
        return program_parameters(text)
    words = [token.name for token in tokens_of(text)]
    return {words[place] for place in range(1, len(words)) if words[place - 1] == "$"}


def _closing_semicolon(program: str) -> int | None:
    code = _code(program).rstrip()
    is_closed = code.endswith(";") and code.count("(") <= code.count(")")  # and so not that of an exists(
    return len(code) - 1 if is_closed else None


def _code(program: str) -> str:
    """The program with blanks for its comments, and quotes for its texts."""
    pattern = rf"({DATALOG_TEXT})|{DATALOG_COMMENT}"
    return re.sub(pattern, lambda found: ("'" if found[1] else " ") * len(found[0]), program)
