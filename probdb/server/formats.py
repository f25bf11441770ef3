"""The forms in which a result is sent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from zipfile import ZipFile

from pydantic import BaseModel, Field
from pydantic_core import to_json

from probdb.api import wire
from probdb.errors import Error

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.render.space import Space
    from probdb.results.result import Result

FormatName = Literal["json", "arrow", "packed", "display", "csv", "parquet", "xlsx", "nifti", "zip", "png"]

_BATCH_ROWS = 16_384
_KEPT = "result.arrows"


@dataclass(frozen=True)
class Format:
    media_type: str
    suffix: str


FORMATS: dict[FormatName, Format] = {
    "json": Format("application/json", ".json"),
    "arrow": Format("application/vnd.apache.arrow.stream", ".arrows"),
    "packed": Format("application/vnd.apache.arrow.stream", ".arrows"),
    "display": Format("application/vnd.apache.arrow.stream", ".arrows"),
    "zip": Format("application/zip", ".zip"),
    "png": Format("image/png", ".png"),
    "csv": Format("text/csv", ".csv"),
    "nifti": Format("application/gzip", ".nii.gz"),
    "parquet": Format("application/vnd.apache.parquet", ".parquet"),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx"),
}


class Output(BaseModel, frozen=True):
    """How a result is to be sent. These are the query parameters of each route that gives rows."""

    format: FormatName = Field(default="json", description="The form of the result.")
    column: str | None = Field(default=None, description="The column that an image or a picture shows.")
    columns: list[str] = Field(default=[], description="With format=display, only these, as 32-bit reals.")
    part: Literal["clusters", "peaks"] | None = Field(default=None, description="In place of a map's rows.")
    keep: bool = Field(
        default=False, description="Keep the result for /api/results. The header Probdb-Result has its id."
    )

    def model_post_init(self, _context: object) -> None:
        if self.column is not None and self.format not in ("nifti", "zip", "png"):
            raise Error("only an image has a choice of column", hint="Add format=nifti, or leave it out.")


JSON = Output()


def keep(result: "Result", entry: Path) -> None:
    _write_arrow(result.to_arrow(), _notes(result, []), entry / _KEPT)


def kept(entry: Path, space: "Space") -> "Result":
    import pyarrow as pa

    from probdb.api.packing import result_from

    try:
        table = pa.ipc.open_stream(pa.memory_map(str(entry / _KEPT))).read_all()
    except FileNotFoundError:
        raise wire.Gone("the server does not have this result", hint="Ask the question again.") from None
    return result_from(table, json.loads(table.schema.metadata[wire.NOTES_KEY]), space)


def write(result: "Result", output: Output, warnings: Sequence[str], path: Path) -> None:
    if output.part:
        result = result.clusters if output.part == "clusters" else result.peaks
    notes = _notes(result, warnings)
    try:
        if output.format == "arrow":
            _write_arrow(result.to_arrow(), notes, path)
        elif output.format == "packed":
            from probdb.api.packing import packed

            table, places = packed(result.to_arrow())
            _write_arrow(table, {**notes, "packed": places}, path)
        elif output.format == "display":
            from probdb.server.display import displayed

            table, further = displayed(result, output.columns)
            _write_arrow(table, json.loads(encoded(notes | further)), path)  # a page's JSON has no NaN
        elif output.format == "json":
            _write_json(result.to_arrow(), notes, path)
        elif output.format == "zip":
            with ZipFile(path, "w") as archive:
                for file in result.save(path.with_suffix(".nii.gz"), output.column):
                    archive.write(file, file.name)
        else:
            result.save(path, output.column)
    except (NotImplementedError, OverflowError, ValueError) as error:  # SQL has types that a format lacks
        hint = "Cast it to text, or ask for format=arrow."
        raise Error(f"a value can't be written as {output.format}: {error}", hint=hint) from None


def encoded(value: object) -> bytes:
    return to_json(value, inf_nan_mode="strings", bytes_mode="base64", fallback=str)


def _notes(result: "Result", warnings: Sequence[str]) -> dict[str, object]:
    return {
        "warnings": warnings,
        "probabilistic": result.probabilistic,
        "provenance": result.provenance,
        "value": result.usual_value,
        "ranked_by": result.ranked_by,
        "ordered": result.ordered,
        "kind": type(result).__name__,
        "notes": result.notes(),
        "methods": result.methods() if "design" in result.provenance else "",
    }


def _write_arrow(table: "pa.Table", notes: dict[str, object], path: Path) -> None:
    import pyarrow as pa

    table = table.replace_schema_metadata({wire.NOTES_KEY: json.dumps(notes, default=str)})
    with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def _write_json(table: "pa.Table", notes: dict[str, object], path: Path) -> None:
    from probdb.render.roles import Roles

    roles = Roles(table)
    columns = [
        {"name": each.name, "type": str(each.type), **roles[each.name]._asdict()} for each in table.schema
    ]
    with path.open("wb") as file:
        file.write(encoded({**notes, "columns": columns}).removesuffix(b"}") + b',"rows":[')
        for number, batch in enumerate(filter(len, table.to_batches(_BATCH_ROWS))):
            rows = list(zip(*(column.to_pylist() for column in batch.columns), strict=True))
            file.write((b"," if number else b"") + encoded(rows)[1:-1])
        file.write(b"]}")
