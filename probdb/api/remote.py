"""A database that `probdb serve` serves, with the methods of a local one."""

import gzip
import json
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from io import BytesIO
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NoReturn, cast
from zipfile import ZipFile

import pyarrow as pa

from probdb.analyses.everyday.map_result import MapResult
from probdb.api import wire
from probdb.api.endpoint import Endpoint, fields_of
from probdb.api.everyday import EverydayQuestions
from probdb.api.packing import result_from
from probdb.errors import Error
from probdb.language import Untyped
from probdb.question import Question
from probdb.render.space import Space
from probdb.results.result import Result
from probdb.voxels.geometry.grid import Grid

StrPath = str | os.PathLike[str]

_BINARY = {"Content-Type": "application/octet-stream"}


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
        result = self._rows("query", _fields(text, params, options))
        result.provenance = {**result.provenance, "parameters": dict(params or {})}  # JSON has fewer types
        return result

    def map(self, name: str | None = None, **options: Any) -> MapResult:
        return cast(MapResult, self._everyday("map", name=name, **options))

    def coactivation(self, at: Sequence[float] | None = None, **options: Any) -> MapResult:
        return cast(MapResult, self._everyday("coactivation", at=at, **options))

    def decode(self, at: Sequence[float] | None = None, **options: Any) -> Result:
        if options.get("image") is not None:
            return super().decode(at, **options)
        return self._everyday("decode", at=at, **options)

    def _decode_image(self, image: Any, source: str | None, min_studies: float) -> Result:
        with self._sent([image]) as [key]:
            return self._rows("decode", {"image": key, "source": source, "min_studies": min_studies})

    def search(self, text: str) -> Result:
        return self._everyday("search", text=str(text))

    def studies(self, result: Result, row: int | Mapping[str, Any] = 0) -> Result:
        """The studies behind a row, by their share of it. `row` is its rank from 0, or some of its values."""
        from probdb.analyses.everyday.behind import studies_behind

        def shares(question: Question, values: dict[str, Any]) -> Result:
            fields = _fields(question.text, question.params, question.options())
            return self._rows("studies", {**fields, "row": values})

        return studies_behind(result, row, shares)

    def ale(self, foci: StrPath | Sequence[StrPath], output: StrPath, **options: Any) -> Path:
        """Run an ALE of files of foci on the server, and write its report and files into a new folder.

        The options are those of `probdb.ale` that /openapi.json lists, such as `versus` and `annotations`.
        """
        from probdb.analyses.ale.results.folder import check_folder, fill_folder

        check_folder(folder := Path(output).expanduser(), False)
        with ExitStack() as stack:
            for name, given in {"foci": foci, **options}.items():
                if name in ("foci", "versus", "annotations") and given is not None:
                    keys = stack.enter_context(
                        self._sent(given if isinstance(given, list | tuple) else [given])
                    )
                    options[name] = keys[0] if name == "annotations" else keys
            report = fields_of(self._post("ale", options))
        with ZipFile(BytesIO(self._request("GET", f"ale/{report['id']}/ale.zip"))) as archive:
            return fill_folder(folder, False, archive.extractall)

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
        values = _params(params) if isinstance(params, Mapping) else {"params": params}
        return self._result(self._ask("sql", {"sql": text, **values}, {"format": "arrow"}))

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
    published = parcellate = _refuse_as_local

    @cached_property
    def _grid(self) -> Grid:
        from nibabel import Nifti1Image

        content = self._endpoint.request("GET", "mask")
        return Grid.from_image(Nifti1Image.from_bytes(gzip.decompress(content)))

    def _atlas_rows(self, sql: str) -> pa.Table:
        content = self._endpoint.request("POST", "sql", params={"format": "arrow"}, json={"sql": sql})
        return pa.ipc.open_stream(content).read_all()

    def _everyday(self, question: str, **options: Any) -> Result:
        """A mask becomes a table of this connection, so its program is put together here."""
        from probdb.analyses.everyday.comparison import second_subject

        second = {} if options.get("versus") is None else second_subject(options["versus"], options)
        if options.get("mask") is not None or second.get("mask") is not None:
            return cast(Result, getattr(super(), question)(**options))
        return self._rows(question, {name: value for name, value in options.items() if value is not None})

    def _rows(self, route: str, body: dict[str, Any]) -> Result:
        return self._result(self._ask(route, body, {"format": "packed"}))

    @contextmanager
    def _sent(self, files: Sequence[Any]) -> Iterator[list[str]]:
        """The ids of files, or of images in memory, which the server keeps until the block ends."""
        keys: list[str] = []
        try:
            for name, content in map(_as_file, files):
                sent = self._request("POST", "files", params={"name": name}, data=content, headers=_BINARY)
                keys.append(fields_of(sent)["id"])
            yield keys
        finally:
            with suppress(Error):
                for key in keys:
                    self._request("DELETE", f"files/{key}")

    def _post(self, route: str, body: dict[str, Any], query: dict[str, str] | None = None) -> bytes:
        content = json.dumps(body, default=_plain)  # NaN and infinity too
        headers = {"Content-Type": "application/json"}
        return self._request("POST", route, params=query, data=content, headers=headers)

    def _send(self, table: _Table) -> bytes:
        return self._request("POST", "tables", params=table.options, data=table.content, headers=_BINARY)

    def _ask(self, route: str, body: dict[str, Any], query: dict[str, str] | None = None) -> bytes:
        def attempt() -> bytes:
            with self._lock:
                tables = [table.id for table in self._tables.values()]
            return self._post(route, {**body, "tables": tables}, query)

        try:
            return attempt()
        except wire.Gone:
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
        return result_from(table, fields_of(table.schema.metadata[wire.NOTES_KEY]), self.space)


def _fields(text: str, params: Mapping[str, Any] | None, options: Mapping[str, Any]) -> dict[str, Any]:
    question = Question.of(text, params, options)
    return {"program": text, **_params(question.params), "file": question.file, **question.options()}


def _params(params: Mapping[str, Any]) -> dict[str, Any]:
    untyped = {name: value for name, value in params.items() if isinstance(value, Untyped)}
    return {"params": {name: params[name] for name in params if name not in untyped}, "text_params": untyped}


def _as_file(source: Any) -> tuple[str, bytes]:
    """The name and content of a file, or of an image in memory."""
    from probdb.data_loaders.files import reading
    from probdb.render.nifti import nifti_bytes
    from probdb.voxels.geometry.images import read_image

    if not isinstance(source, str | os.PathLike):
        return "image.nii.gz", nifti_bytes(read_image(source))
    with reading(path := Path(source).expanduser(), "a file"):
        return path.name, path.read_bytes()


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
