"""The output folder of an ALE."""

import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.errors import Error
from probdb.scratch import ScratchFolder

if TYPE_CHECKING:
    from probdb.analyses.ale.result import Analysis
    from probdb.analyses.ale.tables import Table

_MAPS = "ale p log10_p z clusters ale_thresholded log10_bfb posterior_bound bfb_grade conjunction"
_TABLES = "clusters peaks contributions experiments conjunction"
_OUTPUTS = [
    *(f"{name}.nii.gz" for name in _MAPS.split()),
    *(f"{name}.tsv" for name in _TABLES.split()),
    *("summary.json", "report.html", "figure.png"),
]
_GROUPS = ("first", "second")


def check_folder(folder: Path, replace: bool) -> None:
    """Refuse a folder that can't take a result, so that this is known before the work."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir():
        raise Error("this is a file, and the result needs a folder", file=str(existing))
    if not os.access(existing, os.W_OK):
        raise Error("this folder can't be written to", file=str(existing))
    if existing == folder and not replace and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise Error(
            "the folder is not empty",
            hint="Name another, or use --replace to write over an earlier result. Other files are kept.",
            file=str(folder),
        )


def save_analysis(analysis: "Analysis", folder: Path, replace: bool) -> Path:
    """Write the files aside first, so that a failure leaves an earlier result whole."""
    check_folder(folder, replace)
    try:
        _write_and_move(analysis, folder)
    except OSError as error:
        raise Error(f"the result can't be written ({error.strerror or error})", file=str(folder)) from error
    return folder


def _write_and_move(analysis: "Analysis", folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with ScratchFolder(".partial-", folder) as staging:
        _write(analysis, staging)
        for part in (*_GROUPS, "."):
            _remove_result(folder / part)
        for path in [path for path in staging.rglob("*") if path.is_file()]:
            target = folder / path.relative_to(staging)
            target.parent.mkdir(exist_ok=True)
            path.replace(target)


def _remove_result(folder: Path) -> None:
    if not (folder / "summary.json").is_file():
        return
    for name in _OUTPUTS:
        (folder / name).unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def _write(analysis: "Analysis", folder: Path) -> None:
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


def _write_images(analysis: "Analysis", names: list[str], folder: Path) -> None:
    for name in names:
        analysis.image(name).to_filename(folder / f"{name}.nii.gz")


def _write_report(analysis: "Analysis", folder: Path) -> None:
    from probdb.render.ale_report import report
    from probdb.render.drawing.ale_figure import draw

    figure = draw(analysis.mask.grid, analysis.maps, analysis.tables)
    (folder / "figure.png").write_bytes(figure)
    (folder / "report.html").write_text(report(analysis.summary, analysis.tables, figure), "utf-8")


def _write_table(table: "Table", path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(table)
        writer.writerows(map(_cell, row) for row in zip(*table.values(), strict=True))


def _cell(value: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
