"""The forms in which a result is sent."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic_core import to_json

from probdb.api import wire
from probdb.errors import Error

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.results.result import Result

FormatName = Literal["json", "arrow", "packed", "csv", "nifti", "parquet", "xlsx"]

_BATCH_ROWS = 16_384


@dataclass(frozen=True)
class Format:
    media_type: str
    suffix: str


FORMATS: dict[FormatName, Format] = {
    "json": Format("application/json", ".json"),
    "arrow": Format("application/vnd.apache.arrow.stream", ".arrows"),
    "packed": Format("application/vnd.apache.arrow.stream", ".arrows"),
    "csv": Format("text/csv", ".csv"),
    "nifti": Format("application/gzip", ".nii.gz"),
    "parquet": Format("application/vnd.apache.parquet", ".parquet"),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", ".xlsx"),
}


@dataclass(frozen=True)
class Output:
    """`column` is the one that an image shows."""

    format: FormatName = "json"
    column: str | None = None

    def __post_init__(self) -> None:
        if self.column is not None and self.format != "nifti":
            raise Error("only an image has a choice of column", hint="Add format=nifti, or leave it out.")


JSON = Output()


def write(result: "Result", output: Output, warnings: Sequence[str], path: Path) -> None:
    notes = {"warnings": warnings, "probabilistic": result.probabilistic, "provenance": result.provenance}
    notes |= {"value": result.usual_value, "ranked_by": result.ranked_by}
    try:
        if output.format == "arrow":
            _write_arrow(result.to_arrow(), json.dumps(notes, default=str), path)
        elif output.format == "packed":
            from probdb.api.packing import packed

            table, places = packed(result.to_arrow())
            _write_arrow(table, json.dumps({**notes, "packed": places}, default=str), path)
        elif output.format == "json":
            _write_json(result.to_arrow(), notes, path)
        else:
            result.save(path, output.column)
    except (NotImplementedError, OverflowError, ValueError) as error:  # SQL has types that a format lacks
        hint = "Cast it to text, or ask for format=arrow."
        raise Error(f"a value can't be written as {output.format}: {error}", hint=hint) from None


def encoded(value: object) -> bytes:
    return to_json(value, inf_nan_mode="strings", bytes_mode="base64", fallback=str)


def _write_arrow(table: "pa.Table", notes: str, path: Path) -> None:
    import pyarrow as pa

    table = table.replace_schema_metadata({wire.NOTES_KEY: notes})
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
