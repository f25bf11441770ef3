"""Reads an entry, runs it and shows its result, until the input ends."""

import os
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory, History, InMemoryHistory

import probdb
from probdb.api.database import Database
from probdb.console.editing import Highlighter, Names, keys
from probdb.console.entries import is_command, is_datalog, parameters_in, program_of
from probdb.console.vocabulary import Word, words_of
from probdb.errors import Error, did_you_mean, warn
from probdb.language import Untyped
from probdb.render.text import printable
from probdb.results.result import Result

_COMMANDS = {
    "tables": ("", "The tables and published objects."),
    "relations": ("", "The relations that every program has."),
    "functions": ("", "The functions that probdb adds to DuckDB's."),
    "describe": ("NAME", "A table and its columns, a relation or a function."),
    "param": ("[NAME[=VALUE]]", "List the parameters, unset $NAME, or set it."),
    "evidence": ("on|off", "Whether programs get the evidence columns."),
    "explain": ("", "How the last program's probabilities are computed."),
    "save": ("FILE", "Write the last result, in the format of the suffix."),
    "help": ("", "This text."),
    "quit": ("", "Leave, as Ctrl-D does."),
}
_KINDS = {"tables": ("table", "macro"), "relations": ("relation",), "functions": ("function",)}
_HELP = """\
SQL ends with a semicolon. A Datalog program ends with a semicolon or an empty line.
Tab completes, Ctrl-R searches the history, Ctrl-O opens a line, and Ctrl-C stops a query.
What SQL creates lasts until you leave; `probdb load` and `probdb publish` change the database.
"""


class Console:
    def __init__(self, database: Database, params: Mapping[str, Any], show: Callable[[Result], None]) -> None:
        self._database = database
        self._params = dict(params)
        self._show = show
        self._evidence = False
        self._program: str | None = None
        self._result: Result | None = None
        self._words: list[Word] = []

    def run(self) -> None:
        names = Names(lambda: self._words, _COMMANDS)
        prompt: PromptSession[str] = PromptSession(
            "probdb> ",
            multiline=True,
            prompt_continuation="   ...> ",
            history=_history(),
            lexer=Highlighter(),
            completer=names,
            complete_while_typing=False,
            key_bindings=keys(),
            bottom_toolbar=lambda: (
                names.description(prompt.default_buffer.document) or ".help shows the commands"
            ),
        )
        print(f"probdb {probdb.__version__}. Type SQL, Datalog or .help.", file=sys.stderr)
        self._words = words_of(self._database)
        while True:
            try:
                self.enter(prompt.prompt())
            except EOFError:
                return
            except KeyboardInterrupt:
                print("Interrupted.", file=sys.stderr)
            except (Error, OSError) as error:
                print(f"error: {error}", file=sys.stderr)

    def enter(self, text: str) -> None:
        if is_command(text):
            command, _, argument = text.strip().removeprefix(".").removesuffix(";").partition(" ")
            self._words = words_of(self._database)
            self._command(command, argument.strip())
        elif text.strip():
            start = time.perf_counter()
            if is_datalog(text):
                self._program = program_of(text)
                result = self._database.query(self._program, self._used(text), evidence=self._evidence)
            else:
                result = self._database.sql(text, self._used(text))
            seconds = time.perf_counter() - start
            self._result = result
            self._show(result)
            print(f"Time: {seconds:.3f} s", file=sys.stderr)
            self._words = words_of(self._database)

    def _used(self, text: str) -> dict[str, Any]:
        return {name: self._params[name] for name in parameters_in(text) if name in self._params}

    def _command(self, command: str, argument: str) -> None:
        match command, argument:
            case "quit" | "exit", "":
                raise EOFError
            case "help", "":
                lines = (f".{f'{name} {usage}':22}{text}" for name, (usage, text) in _COMMANDS.items())
                print(_HELP, *lines, sep="\n")
            case "tables" | "relations" | "functions", "":
                _print([word for word in self._words if word.kind in _KINDS[command]])
            case "describe", _ if argument:
                self._describe(argument)
            case "param", _:
                self._param(argument)
            case "evidence", "on" | "off":
                self._evidence = argument == "on"
            case "explain", "":
                if self._program is None:
                    raise Error("no program has run yet", hint="For SQL, put EXPLAIN before the query.")
                print(
                    self._database.explain(self._program, self._used(self._program), evidence=self._evidence)
                )
            case "save", _ if argument:
                if self._result is None:
                    raise Error("there is no result yet")
                print("Wrote", *self._result.save(_unquoted(argument)), file=sys.stderr)
            case _ if command in _COMMANDS:
                raise Error(f"write it as .{command} {_COMMANDS[command][0]}".strip())
            case _:
                hint = did_you_mean(command, _COMMANDS) or ".help lists the commands."
                raise Error(f"there is no command .{command}", hint=hint)

    def _describe(self, name: str) -> None:
        wanted = {name.lower(), _unquoted(name).lower()}
        known = [word for word in self._words if word.kind != "keyword"]
        found = [word for word in known if wanted & {word.name.lower(), word.table.lower() or None}]
        if not found:
            raise Error(f"nothing is named {name}", hint=did_you_mean(name, (word.name for word in known)))
        _print(found)

    def _param(self, argument: str) -> None:
        name, sign, value = argument.partition("=")
        name = name.strip().removeprefix("$")
        if not argument:
            for known, given in self._params.items():
                print(f"${known} = {given}")
        elif sign and name.isidentifier():
            self._params[name] = Untyped(_unquoted(value.strip()))
        elif self._params.pop(name, None) is None:
            raise Error(f"there is no parameter ${name} to unset", hint="Set one with .param NAME=VALUE.")


def _print(words: list[Word]) -> None:
    for word in words:
        print("  " * (word.kind == "column") + printable(str(word)))


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1].replace(text[0] * 2, text[0]) if is_quoted else text


def _history() -> History:
    path = Path(os.environ.get("PROBDB_HISTORY") or "~/.probdb_history").expanduser()
    try:
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    except OSError as error:
        warn(f"the history is not kept, as {path} can't be written: {error.strerror}")
        return InMemoryHistory()
    return FileHistory(path)
