"""SQL text as DuckDB's own tokens, and rewritten pieces of it that can still say where an error is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import duckdb

from probdb.errors import Error
from probdb.language.parsing.syntax_errors import unwritable


@dataclass(frozen=True)
class Token:
    """`depth` counts the brackets round it. A bracket has the depth of what is outside it."""

    text: str
    kind: str
    start: int
    depth: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def word(self) -> str:
        """In lower case, with its quotes if it has any."""
        return self.text.lower()

    @property
    def name(self) -> str:
        """An identifier or a plain string without its quotes."""
        quote = self.text[0]
        return self.text[1:-1].replace(quote * 2, quote) if quote in "\"'" else self.text


@dataclass(frozen=True)
class Edit:
    start: int
    end: int
    text: str


def tokens_of(text: str) -> list[Token]:
    """The tokens, without comments."""
    encoded = text.encode()
    marks = duckdb.tokenize(text)
    bounds = pairwise([*(offset for offset, _ in marks), len(encoded)])
    start, depth = len(encoded[: marks[0][0]].decode()) if marks else 0, 0
    tokens = []
    for (first, last), (_, kind) in zip(bounds, marks, strict=False):
        piece = encoded[first:last].decode()
        bare = piece.rstrip()
        depth -= bare in (")", "]", "}")
        if bare and kind.name != "comment":
            tokens.append(Token(bare, kind.name, start, depth))
        depth += bare in ("(", "[", "{")
        start += len(piece)
    return tokens


def split(tokens: Sequence[Token], mark: str, depth: int | None = None) -> Iterator[list[Token]]:
    """The non-empty pieces between the marks at one depth, or at any."""
    piece: list[Token] = []
    for token in tokens:
        if token.text != mark or depth not in (None, token.depth):
            piece.append(token)
        elif piece:
            yield piece
            piece = []
    if piece:
        yield piece


class Script:
    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise Error(f"SQL is text, not {type(text).__name__}", hint="Read the file first.")
        self.text = text
        if problem := unwritable(text):
            raise self.error(problem[0], f"the SQL holds {problem[1]}", "Give it as UTF-8 text.")
        self.tokens = tokens_of(text)
        self._edits: list[Edit] = []

    def replace(self, start: int, end: int, text: str) -> None:
        """This takes the place of earlier edits inside the range."""
        kept = [edit for edit in self._edits if not start <= edit.start < end]
        self._edits = sorted([*kept, Edit(start, end, text)], key=lambda edit: edit.start)

    def sql(self, tokens: Sequence[Token]) -> str:
        """A run of tokens, as edited."""
        pieces, place = [], tokens[0].start
        for edit in self._edits_in(tokens):
            pieces += [self.text[place : edit.start], edit.text]
            place = edit.end
        return "".join(pieces) + self.text[place : tokens[-1].end]

    def origin(self, tokens: Sequence[Token], byte: int) -> int:
        """The place in the text of a byte of `sql(tokens)`."""
        place = tokens[0].start + len(self.sql(tokens).encode()[: max(byte, 0)].decode(errors="ignore"))
        for edit in self._edits_in(tokens):
            if place < edit.start + len(edit.text):
                return min(place, edit.start)
            place += edit.end - edit.start - len(edit.text)
        return place

    def error(self, place: int, message: str, hint: str | None = None, kind: type[Error] = Error) -> Error:
        before = self.text[:place].split("\n")
        shown = (before[-1] + self.text[place:].partition("\n")[0]).rstrip("\r")
        printable = shown.encode(errors="replace").decode()
        return kind(message, hint=hint, line=len(before), column=len(before[-1]) + 1, source_line=printable)

    def _edits_in(self, tokens: Sequence[Token]) -> list[Edit]:
        return [edit for edit in self._edits if tokens[0].start <= edit.start < tokens[-1].end]
