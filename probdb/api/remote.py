"""A database that `probdb serve` serves, with the methods of a local one."""

import gzip
import json
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NoReturn

import pyarrow as pa

from probdb.api import wire
from probdb.api.endpoint import Endpoint, fields_of
from probdb.api.everyday import EverydayQuestions
from probdb.api.packing import unpacked
from probdb.errors import Error
from probdb.language import Untyped
from probdb.question import Question
from probdb.render.space import Space
from probdb.results.result import Result
from probdb.voxels.geometry.grid import Grid


@dataclass(frozen=True)
class _Table:
    """Kept here too, as a server forgets tables when it restarts or is short of room."""

    options: dict[str, str]
    content: bytes
    id: str = ""


class RemoteDatabase(EverydayQuestions):
    """Each query sees the latest commit. Threads may share it, and their queries run side by side."""

    def __init__(self, address: str) -> None:
        self._endpoint = Endpoint(address)
        self._is_closed = False
        self._tables: dict[str, _Table] = {}
        self._lock = threading.Lock()
        try:
            self._request("GET", "status")
        except Error:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"RemoteDatabase({self._endpoint.url!r})"

    def close(self) -> None:
        with suppress(Error):
            while self._tables:
                self._request("DELETE", f"tables/{self._tables.popitem()[1].id}")
        self._endpoint.hang_up()
        self._is_closed = True

    @property
    def space(self) -> Space:
        """It still answers once the database is closed, as a result may be made an image then."""
        return Space(lambda: self._grid, self._atlas_rows)

    def source_names(self) -> Mapping[str, Sequence[str]]:
        return dict(json.loads(self._request("GET", "catalog"))["sources"])

    def query(self, text: str, params: Mapping[str, Any] | None = None, **options: Any) -> Result:
        return self._result(self._ask("query", _fields(text, params, options), {"format": "packed"}))

    def explain(
        self, text: str, params: Mapping[str, Any] | None = None, *, sql: bool = False, **options: Any
    ) -> str:
        return str(fields_of(self._ask("explain", _fields(text, params, options) | {"sql": sql}))["text"])

    def sql(
        self, text: str, params: Mapping[str, Any] | Sequence[Any] | None = None, *, read_only: bool = True
    ) -> Result:
        """Run SQL that only reads. It may hold `FROM datalog('...')`."""
        if not read_only:
            self._refuse_to_write()
        values = dict(params) if isinstance(params, Mapping) else params
        return self._result(self._ask("sql", {"sql": text, "params": values}, {"format": "arrow"}))

    def info(self) -> str:
        return str(fields_of(self._request("GET", "info"))["text"])

    def add_table(
        self,
        name: str,
        data: Any,
        probability: str | None = None,
        choice: str | None = None,
        *,
        columns: Sequence[str] | None = None,
    ) -> None:
        from probdb.data_loaders.sheets.tables import read_table
        from probdb.loading.frames import to_arrow
        from probdb.store.names import check_name

        check_name(name, self._tables)
        file = Path(data).expanduser() if isinstance(data, str | os.PathLike) else None
        data = read_table(file)[0] if file else data
        given = {"name": name, "probability": probability, "choice": choice}
        options = {option: str(value) for option, value in given.items() if value is not None}
        try:
            table = _Table(options, _stream_of(to_arrow(data, columns)))
            kept = fields_of(self._send(table))
        except Error as error:
            error.file = str(file) if file else None
            raise
        with self._lock:
            old, self._tables[name] = self._tables.get(name), replace(table, id=kept["id"])
        if old:
            self._request("DELETE", f"tables/{old.id}")

    def _refuse_to_write(self, *_arguments: Any, **_options: Any) -> NoReturn:
        hint = "Change the database in its folder; the server shows each commit at once."
        raise Error("a server only reads its database", hint=hint)

    def add_function(self, *_arguments: Any, **_options: Any) -> NoReturn:
        hint = "Open the database's folder, or compute the values here and send them with add_table."
        raise Error("a server does not run Python functions", hint=hint)

    def _refuse_as_local(self, *_arguments: Any, **_options: Any) -> NoReturn:
        hint = "Open the folder in place of the server's address."
        raise Error("this needs a connection to the database's folder", hint=hint)

    load_corpus = load_terms = load_atlas = load_table = publish = refresh = drop = _refuse_to_write
    load_ontology = load_image = _refuse_to_write
    studies = published = parcellate = _decode_image = _refuse_as_local

    @cached_property
    def _grid(self) -> Grid:
        from nibabel import Nifti1Image

        content = self._endpoint.request("GET", "mask")
        return Grid.from_image(Nifti1Image.from_bytes(gzip.decompress(content)))

    def _atlas_rows(self, sql: str) -> pa.Table:
        content = self._endpoint.request("POST", "sql", params={"format": "arrow"}, json={"sql": sql})
        return pa.ipc.open_stream(content).read_all()

    def _send(self, table: _Table) -> bytes:
        headers = {"Content-Type": "application/octet-stream"}
        return self._request("POST", "tables", params=table.options, data=table.content, headers=headers)

    def _ask(self, route: str, body: dict[str, Any], query: dict[str, str] | None = None) -> bytes:
        def attempt() -> bytes:
            with self._lock:
                tables = [table.id for table in self._tables.values()]
            content = json.dumps({**body, "tables": tables}, default=_plain)  # NaN and infinity too
            headers = {"Content-Type": "application/json"}
            return self._request("POST", route, params=query, data=content, headers=headers)

        try:
            return attempt()
        except wire.TableGone:
            with self._lock:
                for name, table in self._tables.items():
                    self._request("DELETE", f"tables/{table.id}")
                    self._tables[name] = replace(table, id=json.loads(self._send(table))["id"])
            return attempt()

    def _request(self, method: str, route: str, **options: Any) -> bytes:
        if self._is_closed:
            raise Error("the database has been closed", hint="Open it again with probdb.connect.")
        return self._endpoint.request(method, route, **options)

    def _result(self, content: bytes) -> Result:
        table = pa.ipc.open_stream(content).read_all()
        notes = fields_of(table.schema.metadata[wire.NOTES_KEY])
        return Result(
            unpacked(table.replace_schema_metadata(), notes.get("packed", [])),
            self.space,
            notes["provenance"],
            probabilistic=notes["probabilistic"],
        )


def _fields(text: str, params: Mapping[str, Any] | None, options: Mapping[str, Any]) -> dict[str, Any]:
    question = Question.of(text, params, options)
    typed = {name: value for name, value in question.params.items() if not isinstance(value, Untyped)}
    untyped = {name: value for name, value in question.params.items() if name not in typed}
    return {
        "program": text,
        "params": typed,
        "text_params": untyped,
        "file": question.file,
    } | question.options()


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    hint = "A parameter is one number, text or Boolean. Several values go in a table."
    raise Error(f"a value of type {type(value).__name__} can't be sent to a server", hint=hint)


def _stream_of(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())
