"""The parameters of a query that is being written, so that a form can have a field for each."""

import re
from itertools import pairwise

from probdb.user_sql.datalog_calls import DATALOG_COMMENT, DATALOG_TEXT
from probdb.user_sql.script import Script

_KINDS = ("topic", "term", "region", "network", "concept")
_IN_A_PROGRAM = re.compile(rf"{DATALOG_TEXT}|{DATALOG_COMMENT}|(?:\b(\w+)\(\s*)?\$([^\W\d]\w*)")


def parameters_in(text: str, language: str) -> list[dict[str, str | None]]:
    """Each one's name, and the kind of name that it stands for, if its own or its relation's name tells."""
    if language == "sql":
        pairs = pairwise(Script(text).tokens)
        uses = [("", name.name) for sign, name in pairs if sign.text == "$" and name.start == sign.end]
    else:
        uses = _IN_A_PROGRAM.findall(text)
    kinds: dict[str, str | None] = {}
    for relation, name in uses:
        fitting = (kind for kind in _KINDS if name == kind or relation.lower().startswith(kind))
        kinds[name] = kinds.get(name) or next(fitting, None)
    return [{"name": name, "kind": kind} for name, kind in kinds.items() if name]
