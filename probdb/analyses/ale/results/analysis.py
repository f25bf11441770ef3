"""What the results of all kinds of ALE share: named maps and tables, a summary, and the files they become."""

import csv
import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from probdb.analyses.ale.results.folder import fill_folder
from probdb.analyses.ale.results.tables import Table, stacked
from probdb.errors import Error
from probdb.progress import progress
from probdb.render.anatomy import Anatomy
from probdb.voxels.clusters import Cluster
from probdb.voxels.geometry.mask import Mask

NamedMaps = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """The result of `probdb.ale`, or one of its `parts`, which are named as their folders are.

    `summary` has the counts, thresholds, warnings and settings. `maps` are vectors in the order of the grid's
    coordinates, and `tables` are dictionaries of columns.
    """

    mask: Mask
    anatomy: Anatomy | None
    settings: Mapping[str, Any]
    _: KW_ONLY
    parts: Mapping[str, "Analysis"] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    explanations: Mapping[str, Table] = field(default_factory=dict)
    is_brief: bool = False  # its figure shows only what survives

    @cached_property
    def clusters(self) -> list[Cluster]:
        raise NotImplementedError

    @cached_property
    def maps(self) -> NamedMaps:
        """The maps that `image` takes, by name."""
        raise NotImplementedError

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The tables that `table` takes, by name."""
        return {**self._tables(), **self.explanations}

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Counts, thresholds, warnings and settings, as in `summary.json`."""
        common = {"clusters": len(self.clusters), "warnings": list(self.warnings), "parts": list(self.parts)}
        return {**self._facts(), **common, **self.settings}

    def _tables(self) -> dict[str, Table]:
        raise NotImplementedError

    def _facts(self) -> dict[str, Any]:
        raise NotImplementedError

    def image(self, name: str | None = None) -> Any:
        """One of the maps as a NIfTI image; by default the corrected one. Outside the mask, p is 1."""
        name = name or next(name for name in self.maps if name.endswith("_thresholded"))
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
        parts = f"; parts {', '.join(self.parts)}" if self.parts else ""
        return f"<{type(self).__name__}: maps {', '.join(self.maps)}; tables {', '.join(self.tables)}{parts}>"


def _named(kind: str, name: str, choices: Mapping[str, Any]) -> Any:
    if name not in choices:
        raise Error(f"there is no {kind} {name!r}", hint=f"The {kind}s are {', '.join(choices)}.")
    return choices[name]


def _write(whole: Analysis, root: Path) -> None:
    analyses = {"": whole, **whole.parts}
    with progress("Writing the results", None):
        for path, analysis in analyses.items():
            (folder := root / path).mkdir(parents=True, exist_ok=True)
            summary = json.dumps(analysis.summary, indent=2, default=str)
            (folder / "summary.json").write_text(summary + "\n", "utf-8")
            for name, table in analysis.tables.items():
                _write_table(table, folder / f"{name}.tsv")
        maps = [(one, name, root / path) for path, one in analyses.items() for name in one.maps]
        # Compressing needs no GIL, so it goes on beside the drawing, which does.
        with ThreadPoolExecutor(1) as beside:
            images = beside.submit(_write_images, maps)
            _write_reports(analyses, root)
            _write_workbook(analyses, root)
            images.result()


def _write_images(maps: list[tuple[Analysis, str, Path]]) -> None:
    for analysis, name, folder in maps:
        analysis.image(name).to_filename(folder / f"{name}.nii.gz")


def _write_reports(analyses: Mapping[str, Analysis], root: Path) -> None:
    from probdb.render.ale_report import Section, report
    from probdb.render.drawing.ale_figure import draw
    from probdb.render.drawing.ale_scatter import scatter_plots

    sections = {}
    for path, one in analyses.items():
        figure = draw(one.mask.grid, one.maps, one.tables, one.summary, brief=one.is_brief)
        (root / path / "figure.png").write_bytes(figure)
        plots = scatter_plots(one.tables["activation"], one.summary) if "activation" in one.tables else []
        for number, plot in enumerate(plots, 1):
            (root / path / f"scatter_{number}.svg").write_text(plot, "utf-8")
        sections[path] = Section(path, one.summary, one.tables, figure, plots)
    for path, section in sections.items():
        page = report([section] if path else list(sections.values()))
        (root / path / "report.html").write_text(page, "utf-8")


def _write_workbook(analyses: Mapping[str, Analysis], root: Path) -> None:
    """A sheet for each kind of table, whose first column says which analysis a row is of."""
    from probdb.render.workbook import write_workbook

    sheets: dict[str, dict[str, Table]] = {}
    for path, analysis in analyses.items():
        kind = analysis.summary["analysis"]
        for name, table in analysis.tables.items():
            sheets.setdefault(name if kind == "ale" else f"{kind} {name}", {})[path or "all"] = table
    tables = {name: stacked(own) for name, own in sheets.items()}
    write_workbook(
        tables, {**analyses[""].settings, "warnings": list(analyses[""].warnings)}, root / "tables.xlsx"
    )


def _write_table(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_cell, table))
        writer.writerows(map(_cell, row) for row in zip(*table.values(), strict=True))


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
