"""The output folder of an ALE."""

import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from probdb.errors import Error
from probdb.scratch import ScratchFolder

_MAPS = (
    "ale p log10_p z clusters ale_thresholded log10_bfb posterior_bound bfb_grade conjunction stability "
    "r r_thresholded"
)
_TABLES = "clusters peaks contributions experiments conjunction explanations decoding activation"
_OUTPUTS = [
    *(f"{name}.nii.gz" for name in _MAPS.split()),
    *(f"{name}.tsv" for name in _TABLES.split()),
    *("summary.json", "report.html", "figure.png", "tables.xlsx"),
]
_SCATTER_PLOT = re.compile(r"scatter_\d+\.svg")
_GROUPS = ("first", "second")
_LONGEST_NAME = 50


def folder_names(texts: Iterable[str]) -> list[str]:
    """A plain name for each text. They differ from each other and from the files, also without their case."""
    names, taken = [], set(_OUTPUTS)
    for text in texts:
        name = stem = re.sub(r"[^\w .+-]", "_", text)[:_LONGEST_NAME].strip(". ") or "_"
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}_{copy}"
        taken.add(name.casefold())
        names.append(name)
    return names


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
            for part in _earlier_results(folder):
                _remove_result(part)
            for path in [path for path in staging.rglob("*") if path.is_file()]:
                target = folder / path.relative_to(staging)
                target.parent.mkdir(parents=True, exist_ok=True)
                path.replace(target)
    except OSError as error:
        raise Error(f"the result can't be written ({error.strerror or error})", file=str(folder)) from error
    return folder


def _earlier_results(folder: Path) -> list[Path]:
    """The folders of an earlier result, the innermost first. A result saved inside it is not among them."""
    try:
        listed = [
            folder / part for part in json.loads((folder / "summary.json").read_bytes()).get("parts", _GROUPS)
        ]
    except (OSError, ValueError, AttributeError, TypeError):
        return [folder]
    inside = [path for path in listed if folder.resolve() in path.resolve().parents]
    return [*sorted(inside, key=lambda path: -len(path.parts)), folder]


def _remove_result(folder: Path) -> None:
    if not (folder / "summary.json").is_file():
        return
    for path in list(folder.iterdir()):
        if path.name in _OUTPUTS or _SCATTER_PLOT.fullmatch(path.name):
            path.unlink()
    if not any(folder.iterdir()):
        folder.rmdir()
