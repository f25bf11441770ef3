"""What the results of all kinds of ALE share: named maps and tables, a summary, and the files they become."""

import csv
import json
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.folder import fill_folder
from probdb.analyses.ale.tables import Table
from probdb.errors import Error
from probdb.render.anatomy import Anatomy
from probdb.voxels.geometry.mask import Mask

NamedMaps = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """`maps` are vectors in the order of the grid's coordinates. `settings` are those that ran."""

    mask: Mask
    anatomy: Anatomy | None
    settings: Mapping[str, Any]

    @cached_property
    def maps(self) -> NamedMaps:
        raise NotImplementedError

    @cached_property
    def tables(self) -> dict[str, Table]:
        raise NotImplementedError

    @cached_property
    def summary(self) -> dict[str, Any]:
        raise NotImplementedError

    @property
    def groups(self) -> dict[str, "Analysis"]:
        return {}

    def image(self, name: str = "ale_thresholded") -> Any:
        """One of the maps as a NIfTI image. Outside the mask p is 1, and every other map is 0."""
        values, grid = _named("map", name, self.maps), self.mask.grid
        if values.dtype.kind == "f" and name not in ("p", "log10_p"):
            values = values.astype(np.float32)
        image = grid.image(values)
        if name == "p":
            np.asarray(image.dataobj)[~grid.mask] = 1
        return image

    def table(self, name: str = "clusters") -> Any:
        """One of the tables as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(_named("table", name, self.tables))

    def save(self, folder: str | os.PathLike[str], *, replace: bool = False) -> Path:
        """Write the maps, tables, summary and report. Only `replace` writes into a folder that has files."""
        return fill_folder(Path(folder).expanduser(), replace, partial(_write, self))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: maps {', '.join(self.maps)}; tables {', '.join(self.tables)}>"


def _named(kind: str, name: str, choices: Mapping[str, Any]) -> Any:
    if name not in choices:
        raise Error(f"there is no {kind} {name!r}", hint=f"The {kind}s are {', '.join(choices)}.")
    return choices[name]


def _write(analysis: Analysis, folder: Path) -> None:
    summary, tables = analysis.summary, analysis.tables
    (folder / "summary.json").write_text(json.dumps(summary, indent=2, default=str) + "\n", "utf-8")
    for name, table in tables.items():
        _write_table(table, folder / f"{name}.tsv")
    # Compressing needs no GIL, so it goes on beside the drawing, which does.
    with ThreadPoolExecutor(1) as beside:
        images = beside.submit(_write_images, analysis, list(analysis.maps), folder)
        _write_report(analysis, folder)
        images.result()
    for name, group in analysis.groups.items():
        (folder / name).mkdir()
        _write(group, folder / name)


def _write_images(analysis: Analysis, names: list[str], folder: Path) -> None:
    for name in names:
        analysis.image(name).to_filename(folder / f"{name}.nii.gz")


def _write_report(analysis: Analysis, folder: Path) -> None:
    from probdb.render.ale_report import report
    from probdb.render.drawing.ale_figure import draw

    figure = draw(analysis.mask.grid, analysis.maps, analysis.tables)
    (folder / "figure.png").write_bytes(figure)
    (folder / "report.html").write_text(report(analysis.summary, analysis.tables, figure), "utf-8")


def _write_table(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(table)
        writer.writerows(map(_cell, row) for row in zip(*table.values(), strict=True))


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
