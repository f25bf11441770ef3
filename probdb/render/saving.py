"""The files that a result is saved as."""

from __future__ import annotations

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.errors import Error
from probdb.render.files import IMAGES, PICTURES, Writer, beside, suffix_of
from probdb.render.rows import write_delimited

if TYPE_CHECKING:
    from probdb.results.result import Result


def writers(result: Result, path: Path, value: str | None, plot: Mapping[str, Any]) -> dict[Path, Writer]:
    """The file itself first, and then those that go beside it."""
    suffix = suffix_of(path)
    if suffix == ".xlsx":
        from probdb.render.workbook import write_workbook

        return {
            path: partial(
                write_workbook, {"result": result.head(None), **result.annexes()}, result.provenance
            )
        }
    if suffix == ".html":
        from probdb.render.page import page

        text = page(result, {"value": value, **plot})
        return {path: lambda draft: draft.write_text(text, encoding="utf-8")}
    with ThreadPoolExecutor(1) as pool:  # a map's clusters take as long as its image
        annexes = pool.submit(result.annexes)
        files = _own_files(result, path, value, plot)
    for name, table in annexes.result().items():
        files[beside(path, f"_{name}.tsv")] = partial(write_delimited, table, delimiter="\t")
    return files


def _own_files(result: Result, path: Path, value: str | None, plot: Mapping[str, Any]) -> dict[Path, Writer]:
    suffix = suffix_of(path)
    if suffix in PICTURES:
        picture = result.plot(value=value, **plot).to_bytes(suffix[1:])
        return {path: lambda draft: draft.write_bytes(picture)}
    if suffix in IMAGES:
        return _image(result, path, value)
    if suffix == ".parquet":
        return {path: partial(_write_parquet, result)}
    record = json.dumps(dict(result.provenance), default=str, indent=2) + "\n"
    return {
        path: partial(write_delimited, result.head(None), delimiter="," if suffix == ".csv" else "\t"),
        path.with_name(f"{path.name}.json"): lambda draft: draft.write_text(record),
    }


def _image(result: Result, path: Path, value: str | None) -> dict[Path, Writer]:
    from probdb.render.nifti import image_of, nifti_bytes, volume_table

    maps = result.maps(value)
    data = nifti_bytes(image_of(maps, result.provenance), compressed=suffix_of(path) == ".nii.gz")
    files: dict[Path, Writer] = {path: lambda draft: draft.write_bytes(data)}
    if maps.labels.num_columns:
        files[beside(path, "_volumes.tsv")] = partial(write_delimited, volume_table(maps), delimiter="\t")
    return files


def _write_parquet(result: Result, path: Path) -> None:
    import pyarrow.parquet

    record = {"probdb": json.dumps(dict(result.provenance), default=str)}
    with path.open("wb") as file:
        try:
            pyarrow.parquet.write_table(result.head(None).replace_schema_metadata(record), file)
        except pyarrow.ArrowNotImplementedError as error:
            message = f"a column has a type that can't be written as Parquet ({error})"
            raise Error(message, hint="Cast it to VARCHAR, or save a .csv file.") from error
