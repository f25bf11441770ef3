"""Runs users' SQL in a DuckDB instance of its own, so that nothing it does reaches a Datalog query."""

import glob
import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain, combinations, islice, pairwise
from typing import TYPE_CHECKING, Any

import duckdb

from probdb.answering.answer import answer
from probdb.answering.roles import recorded_roles
from probdb.engine.failures import guarded
from probdb.engine.session import Session
from probdb.errors import Error, LimitError
from probdb.language import Untyped
from probdb.render.roles import Meaning, Role
from probdb.results.result import Result
from probdb.settings import Limits
from probdb.sql.functions import FUNCTIONS, called_in
from probdb.sql.quoting import identifier, literal
from probdb.store import parquet, views
from probdb.user_sql import datalog_calls, guards
from probdb.user_sql.read_only import require_query
from probdb.user_sql.script import Script, Token, split

if TYPE_CHECKING:
    import pyarrow as pa

Params = Mapping[str, Any] | Sequence[Any] | None

_READS_THE_CATALOG = re.compile(r"\b(show|information_schema|(duckdb|pragma|pg|sqlite)_\w+)\b", re.IGNORECASE)
_SELECT = "SELECT "
_MOST_TRIES = 64


@dataclass(frozen=True)
class _Run:
    script: Script
    params: Mapping[str, Any]
    deadline: float
    sources: list[Mapping[str, Meaning]] = field(default_factory=list)  # the roles in what the SQL reads
    made: list[Mapping[str, Any]] = field(default_factory=list)  # the provenance of its calls of datalog(...)


class Workspace:
    """What the SQL creates or sets lasts until `close`. One that is `read_only` reaches no other file."""

    def __init__(self, engine: Session, *, read_only: bool) -> None:
        self._engine = engine
        self._read_only = read_only
        self._open()

    def close(self) -> None:
        self._session.close()

    def run(self, text: str, params: Params = None) -> Result:
        """Run each statement, and give the rows of the last. The engine's session must be held."""
        script = Script(text)
        statements = list(split(script.tokens, ";"))
        if not statements:
            raise Error("there is no SQL statement")
        run = _Run(script, _named(script, params), time.monotonic() + Limits.from_environment().seconds)
        snapshot = self._engine.snapshot
        for statement in () if self._read_only else statements:
            guards.protect_folder(script, statement, snapshot.root)
            guards.protect_names(script, statement, [*snapshot.names, *self._engine.own_tables, *FUNCTIONS])
        for statement in statements:
            rows = self._statement(run, statement)
        said = {key: [made[key] for made in run.made if made.get(key)] for key in ("test", "estimate")}
        notes = {key: "; ".join(dict.fromkeys(words)) for key, words in said.items() if words}
        named = {token.name.lower() for token in statements[-1]}
        read = [recorded_roles(each) for name, each in snapshot.published.items() if name.lower() in named]
        roles = _inherited(rows.column_names, [*read, *run.sources])
        return Result(rows, snapshot, {"sql": text, "parameters": dict(run.params), **notes}, roles=roles)

    def columns(self) -> list[tuple[str, str, str]]:
        """The table, name and type of each column here."""
        query = """SELECT table_name, column_name, data_type FROM duckdb_columns()
            WHERE NOT internal AND table_name NOT LIKE 'rows-%'"""
        with suppress(duckdb.Error):  # as in a transaction that has failed
            return self._session.connection.execute(query).fetchall()
        return []

    def _open(self) -> None:
        snapshot = self._engine.snapshot
        self._session = Session(snapshot)
        self._has_all = False
        self._session.connection.execute("SET GLOBAL errors_as_json = true")
        if self._read_only:
            files = [str(path) for name in snapshot.tables for path in snapshot.paths(name)]
            paths = map(literal, {*files, *map(glob.escape, files)})  # a view names them as patterns
            self._session.connection.execute(
                f"""SET allowed_paths = [{", ".join(paths)}]; SET autoload_known_extensions = false;
                SET enable_external_access = false; SET allowed_configs = ['threads'];
                SET lock_configuration = true"""
            )

    def _follow(self) -> None:
        engine = self._engine
        if self._session.snapshot is not engine.snapshot:
            if self._read_only:  # its list of files is locked
                self.close()
                self._open()
            self._session.follow(engine.snapshot)
            self._has_all = False
        for name, info in engine.own_tables.items():
            if self._session.own_tables.get(name) is not info:
                self._session.add_table(info, engine.connection.table(identifier(name)).to_arrow_table())
        for name, function in engine.own_functions.items():
            if self._session.own_functions.get(name) is not function:
                self._session.add_function(function)

    def _provide_all(self) -> None:
        if not self._has_all:
            session = self._session
            session.provide_functions(FUNCTIONS)
            session.snapshot.comment(session.provide(session.snapshot.names))
            self._has_all = True

    def _provide_named(self, sql: str) -> None:
        """A name may also stand in a string, as in fdr('t', 'p')."""
        folded = sql.lower()
        self._session.provide_functions(called_in(folded))
        snapshot = self._session.snapshot
        named = (name for name in snapshot.names if name.lower() in folded)
        self._session.provide(views.in_order_of_use(snapshot.manifest, named))

    def _statement(self, run: _Run, statement: Sequence[Token]) -> "pa.Table":
        is_query = statement[0].word in guards.READING_WORDS
        with self._reporting(run, statement):
            self._follow()
            # After BEGIN or USE, a view that came later would be rolled back or land elsewhere.
            if not is_query or _READS_THE_CATALOG.search(run.script.sql(statement)):
                self._provide_all()
        held = []
        try:
            for call in datalog_calls.calls_in(run.script, statement):
                held.append(self._answer(run, call))
            return self._rows(run, statement)
        finally:
            is_kept = statement[0].word == "prepare" or (
                statement[0].word == "create"
                and {"view", "macro", "function"} & {t.word for t in statement[:5]}
            )
            for name in () if is_kept and not self._read_only else held:
                with suppress(duckdb.Error):  # as in a transaction that has failed
                    self._session.connection.unregister(name)

    def _answer(self, run: _Run, call: datalog_calls.Call) -> str:
        """Put the name of a view of the program's answer in the call's place."""

        def evaluate(expression: Sequence[Token]) -> Any:
            if len(expression) == 1 and re.fullmatch(r"'([^']|'')*+'", expression[0].text):
                return expression[0].name
            if len(expression) == 2 and expression[0].text == "$" and expression[1].name in run.params:
                return run.params[expression[1].name]  # text from a command line has no type yet
            with self._reporting(run, expression, _SELECT):
                rows = self._relation(run, expression, _SELECT).fetchall()
            if len(rows) != 1:
                raise run.script.error(expression[0].start, "this must be one value")
            return rows[0][0]

        question = datalog_calls.question_of(run.script, call, evaluate)
        try:
            result = answer(self._engine, question)
        except Error as error:
            raise datalog_calls.located(run.script, call, question.text, error) from None
        run.made.append(result.provenance)
        run.sources.append(result.roles)
        with self._reporting(run, call.tokens):
            name = parquet.register(self._session.connection, result.to_arrow())
        run.script.replace(call.tokens[0].start, call.tokens[-1].end, identifier(name))
        return name

    def _rows(self, run: _Run, statement: Sequence[Token]) -> "pa.Table":
        import pyarrow as pa

        with self._reporting(run, statement, sql=self._with_views(run.script.sql(statement))):
            relation = self._relation(run, statement)
            try:
                rows = relation.to_arrow_table()
            except pa.ArrowException as error:
                message = f"the result has no form in Arrow: {error}"
                raise run.script.error(statement[0].start, message, "Cast the column to VARCHAR.") from None
        # For a statement such as SET or CREATE, DuckDB gives a heading without rows.
        is_status = not len(rows) and rows.column_names in (["Success"], ["Count"])
        return pa.table({}) if is_status and statement[0].word not in guards.READING_WORDS else rows

    def _with_views(self, sql: str) -> str:
        """The statement, and the queries of the live objects that it may read."""
        snapshot = self._session.snapshot
        named = (name for name in snapshot.published if name.lower() in sql.lower())
        used = (snapshot.published.get(name) for name in views.in_order_of_use(snapshot.manifest, named))
        return "\n".join([sql, *(live.query or "" for live in used if live)])

    def _relation(self, run: _Run, tokens: Sequence[Token], prefix: str = "") -> Any:
        connection = self._session.connection
        sql = prefix + run.script.sql(tokens)
        statements = connection.extract_statements(sql)
        if len(statements) != 1:
            raise run.script.error(tokens[0].start, "this must be one statement")
        if self._read_only:
            self._require_query(run, tokens, sql)
        wanted = {name.lower() for name in statements[0].named_parameters}
        params = {name: value for name, value in run.params.items() if name.lower() in wanted} or None
        self._provide_named(sql)
        try:
            try:
                return _bound(connection, sql, params)
            except duckdb.CatalogException:  # a view of the user's may read it, and else it has a look-alike
                if self._has_all:
                    raise
                self._provide_all()
                return _bound(connection, sql, params)
        except (duckdb.BinderException, duckdb.CatalogException):
            if statements[0].type == duckdb.StatementType.SELECT:
                connection.execute(sql, params)  # fails as well, and says where
            raise

    def _require_query(self, run: _Run, tokens: Sequence[Token], sql: str) -> None:
        macros = [name for name, live in self._session.snapshot.published.items() if live.parameters]
        try:
            require_query(self._session.connection, sql, [*FUNCTIONS, *macros])
        except Error as error:
            raise run.script.error(tokens[0].start, error.message, error.hint, type(error)) from None

    @contextmanager
    def _reporting(
        self, run: _Run, tokens: Sequence[Token], prefix: str = "", sql: str = ""
    ) -> Iterator[None]:
        try:
            with guarded(self._session.connection, run.deadline, sql):
                yield
        except Error as error:
            if isinstance(error, LimitError) or not isinstance(error.__cause__, duckdb.Error):
                raise
            message, byte = _details(error.message)
            first, _, rest = message.partition("\n")
            place = run.script.origin(tokens, byte - len(prefix))
            raise run.script.error(place, first, rest.strip() or None) from error.__cause__


def _bound(connection: duckdb.DuckDBPyConnection, sql: str, params: dict[str, Any] | None) -> Any:
    """Text from a form or a command line stays text, which DuckDB casts to the type beside it.

    Arithmetic takes no text. So if the statement does not bind, as few values as need be become numbers.
    """
    try:
        return connection.sql(sql, params=params)
    except duckdb.BinderException:
        given = params or {}
        read = {name: value.number() for name, value in given.items() if isinstance(value, Untyped)}
        numbers = [(name, number) for name, number in read.items() if number is not None]
        choices = (chosen for size in range(len(numbers)) for chosen in combinations(numbers, size + 1))
        for chosen in chain(islice(choices, _MOST_TRIES), [numbers] if numbers else []):
            with suppress(duckdb.BinderException):
                return connection.sql(sql, params=given | dict(chosen))
        raise


def _inherited(names: Sequence[str], sources: Sequence[Mapping[str, Meaning]]) -> dict[str, Meaning]:
    """Columns keep the roles that they have in a program's result, if all its keys are kept too."""
    roles: dict[str, Meaning] = {}
    for source in sources:
        if all(name in names for name, each in source.items() if each.role in (Role.KEY, Role.COORDINATE)):
            roles |= source
    return roles


def _details(message: str) -> tuple[str, int]:
    """The text of an error and the byte of the statement that it is about."""
    with suppress(ValueError, LookupError, TypeError):
        fields = json.loads(message)
        return fields["exception_message"], int(fields.get("position", 0))
    return message, 0


def _named(script: Script, params: Params) -> dict[str, Any]:
    """Number each ?, so that a value finds its place in whichever piece of the script runs."""
    if isinstance(params, str | bytes) or not isinstance(params, Mapping | Sequence | None):
        raise Error("params must be a mapping of names to values, or a list")
    given = params if isinstance(params, Mapping) else dict(enumerate(params or (), 1))
    marks = [token for token in script.tokens if token.text == "?"] if given else []
    for number, token in enumerate(marks, 1):
        script.replace(token.start, token.end, f"${number} ")
    used = {str(number + 1) for number in range(len(marks))}
    used |= {name.name.lower() for sign, name in pairwise(script.tokens) if sign.text == "$"}
    for name in given:
        if str(name).lower() not in used:
            hint = "A program gets its parameters as arguments: datalog('...', topic := $topic)."
            raise Error(f"the SQL has no parameter ${name}", hint=hint)
    return {str(name): value for name, value in given.items()}
