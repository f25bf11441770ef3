"""Highlighting, completion and keys."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import is_searching
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import Lexer, PygmentsLexer
from pygments import token
from pygments.lexer import RegexLexer, words
from pygments.lexers.sql import SqlLexer

from probdb.console.entries import is_command, is_complete, is_datalog
from probdb.console.vocabulary import Word, needs_quotes
from probdb.language import KEYWORDS, MEASURES
from probdb.render.text import printable
from probdb.sql.quoting import identifier
from probdb.user_sql.datalog_calls import DATALOG_COMMENT, DATALOG_TEXT

_OPEN_PROGRAM = re.compile(
    r"\bdatalog\s*\(\s*(?:\$\$(?:(?!\$\$).)*|'(?:[^']|'')*+)\Z", re.IGNORECASE | re.DOTALL
)
_TYPED = re.compile(r'(?:\b(\w+)\.)?("[^"\n]*|\w*)\Z')


class _DatalogLexer(RegexLexer):  # type: ignore[misc]
    tokens: ClassVar[dict[str, Any]] = {
        "root": [
            (DATALOG_COMMENT, token.Comment),
            (DATALOG_TEXT, token.String),
            (r"\$\w+", token.Name.Variable),
            (r"\d[\d.]*(?:[eE][-+]?\d+)?", token.Number),
            (words((".use", *KEYWORDS, *MEASURES), suffix=r"\b"), token.Keyword),
            (r"\w+(?=\()", token.Name.Function),
            (r":-|::|:~:|//|[&|~←∧∨¬∃]", token.Operator.Word),
            (r"\w+|\s+|.", token.Text),
        ]
    }


class Highlighter(Lexer):
    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        return PygmentsLexer(_DatalogLexer if is_datalog(document.text) else SqlLexer).lex_document(document)


class Names(Completer):
    def __init__(self, words: Callable[[], Sequence[Word]], commands: Iterable[str]) -> None:
        self._words = words
        self._commands = [f".{command}" for command in commands]

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor[-10_000:]
        if re.fullmatch(r"\.\w*", before):
            yield from (Completion(each, -len(before)) for each in self._commands if each.startswith(before))
            return
        last_line = before.rpartition("\n")[2][-200:]
        found = _TYPED.search(last_line if last_line.count('"') % 2 else last_line.replace('"', " "))
        assert found
        qualifier, typed = found.groups()
        if not (typed or qualifier):
            return
        words = self._fitting(document)
        if qualifier:
            words = [word for word in words if word.kind == "column"]
            words = [word for word in words if word.table.lower() == qualifier.lower()] or words
        seen = set()
        for word in words:
            if word.name.lower().startswith(typed.lower().removeprefix('"')) and word.name not in seen:
                seen.add(word.name)
                text = word.name if self._is_bare(word, typed, document) else identifier(word.name)
                yield Completion(text, -len(typed), printable(word.name), printable(str(word)))

    def description(self, document: Document) -> str:
        """The description of the name at the cursor."""
        before = re.findall(r"\w*\Z", document.current_line_before_cursor[-200:].removesuffix("("))[0]
        name = (before + re.findall(r"\A\w*", document.current_line_after_cursor)[0]).lower()
        described = (
            word for word in self._fitting(document) if word.description and word.name.lower() == name
        )
        return printable(str(next(described, "")))

    def _fitting(self, document: Document) -> list[Word]:
        """The words of the language at the cursor. Columns come last unless the text names their table."""
        text = document.text.lower()
        words = self._words()
        if is_datalog(document.text) or _OPEN_PROGRAM.search(document.text_before_cursor):
            words = [word for word in words if word.in_datalog]
        elif not is_command(text) and not re.fullmatch(r"\s*\w*", text):
            words = [word for word in words if word.in_sql]
        return sorted(words, key=lambda word: word.kind == "column" and word.table.lower() not in text)

    def _is_bare(self, word: Word, typed: str, document: Document) -> bool:
        if is_command(document.text) or word.kind not in ("table", "macro", "column"):
            return True
        return not typed.startswith('"') and not needs_quotes(word.name)


def keys() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=~is_searching)
    def run_or_go_on(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None
        elif is_complete(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.newline(copy_margin=False)

    @bindings.add("c-o")
    def open_a_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return bindings
