"""What probdb raises and warns of."""

import difflib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Error(Exception):
    """Bad input: what is wrong, where, and a way out.

    `line` and `column` count from 1 in the program or `file`, and `source_line` is that line's text.
    """

    def __init__(
        self,
        message: str,
        *,
        hint: str | None = None,
        file: str | None = None,
        line: int | None = None,
        column: int | None = None,
        source_line: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.file = file
        self.line = line
        self.column = column
        self.source_line = source_line

    def __str__(self) -> str:
        place = [self.file, self.line and f"line {self.line}", self.column and f"column {self.column}"]
        prefix = ", ".join(part for part in place if part)
        lines = [f"{prefix}: {self.message}" if prefix else self.message]
        if self.source_line is not None:
            lines += _excerpt(self.source_line, self.column)
        if self.hint:
            lines.append(self.hint)
        return "\n".join(lines)


class LimitError(Error):
    """Work past a stated limit."""


class ProbdbWarning(UserWarning):
    """The answer is well defined, but may not be what was meant."""


def warn(message: str) -> None:
    warnings.warn(message, ProbdbWarning, stacklevel=3)


@contextmanager
def warned_on_error(pending: Iterable[str]) -> Iterator[None]:
    """Give the warnings that were kept for later before an error ends the work. One may name its cause."""
    try:
        yield
    except Error:
        for message in pending:
            warn(message)
        raise


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    """A hint that lists the candidates that look like `name`, or contain its words."""
    spellings: dict[str, list[str]] = {}
    for candidate in candidates:
        spellings.setdefault(candidate.casefold(), []).append(candidate)
    wanted = name.casefold()
    words = wanted.split() if len(wanted) > 2 else []
    containing = sorted((key for key in spellings if words and all(word in key for word in words)), key=len)
    keys = dict.fromkeys([*difflib.get_close_matches(wanted, spellings), *containing[:3]])
    matches = [repr(candidate) for key in keys for candidate in spellings[key]][:4]
    return f"Did you mean {' or '.join(matches)}?" if matches else None


def without_secrets(url: str) -> str:
    """An address as a message or a record may show it: without its password, and its query's token."""
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _excerpt(text: str, column: int | None, width: int = 160) -> list[str]:
    start = max(0, (column or 0) - width + 20) if len(text) > width else 0
    shown = "    " + text[start : start + width].replace("\t", " ")
    return [shown, " " * (3 + column - start) + "^"] if column else [shown]
