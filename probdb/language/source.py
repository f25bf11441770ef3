"""A program's text, and places in it."""

from bisect import bisect_right
from io import StringIO
from itertools import accumulate

from probdb.errors import Error
from probdb.logic.span import Span


class Source:
    """The syntax tree holds offsets into `text`; a line and a column are worked out where one is needed."""

    def __init__(self, text: str, file: str | None = None) -> None:
        self.text = text
        self.file = file
        self._lines = StringIO(f"{text}\r", newline="").readlines()  # the end of the text is in a line too
        self._starts = [0, *accumulate(map(len, self._lines))]

    def span(self, at: int) -> Span:
        line = bisect_right(self._starts, at)
        return Span(line, at - self._starts[line - 1] + 1, self._lines[line - 1].rstrip("\r\n"), self.file)

    def error(self, at: int, message: str, hint: str | None = None, kind: type[Error] = Error) -> Error:
        return self.span(at).error(message, hint, kind)


def located(span: Span, message: str) -> str:
    """The text of a warning."""
    return f"{span.file + ', ' if span.file else ''}line {span.line}: {message}"
