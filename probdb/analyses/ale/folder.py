"""The output folder of an ALE."""

import os
from collections.abc import Callable
from pathlib import Path

from probdb.errors import Error
from probdb.scratch import ScratchFolder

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


def fill_folder(folder: Path, replace: bool, write: Callable[[Path], None]) -> Path:
    """The files are written aside first, so that a failure leaves an earlier result whole."""
    check_folder(folder, replace)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ScratchFolder(".partial-", folder) as staging:
            write(staging)
            for part in (*_GROUPS, "."):
                _remove_result(folder / part)
            for path in [path for path in staging.rglob("*") if path.is_file()]:
                target = folder / path.relative_to(staging)
                target.parent.mkdir(exist_ok=True)
                path.replace(target)
    except OSError as error:
        raise Error(f"the result can't be written ({error.strerror or error})", file=str(folder)) from error
    return folder


def _remove_result(folder: Path) -> None:
    if not (folder / "summary.json").is_file():
        return
    for name in _OUTPUTS:
        (folder / name).unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()
