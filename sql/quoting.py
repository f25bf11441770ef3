"""Names and text as SQL."""

import re
from collections.abc import Callable


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def replace_unquoted(sql: str, pattern: str, replacement: Callable[[str], str]) -> str:
    """Replace each match of `pattern` that is not inside a name or a text from the two functions above."""
    return re.sub(f"""('[^']*'|"[^"]*")|{pattern}""", lambda found: found[1] or replacement(found[0]), sql)
