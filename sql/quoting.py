"""Names and text as SQL, for the few statements that are too simple to be worth importing sqlglot."""


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
