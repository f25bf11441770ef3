"""The result of a parcellation, and its folder."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from probdb.analyses.ale.results.folder import check_folder
from probdb.arrays.types import Ints
from probdb.errors import Error
from probdb.render.files import Writer, write_all
from probdb.render.nifti import nifti_bytes
from probdb.render.parcellation_report import report
from probdb.render.rows import write_delimited
from probdb.results.result import Result

if TYPE_CHECKING:
    from nibabel import Nifti1Image


@dataclass(frozen=True, eq=False, repr=False)
class Parcellation:
    """A region, divided into each number of parts that was asked for.

    `measures` has a row for each number, to help choose one. `decoding` has the terms and topics that go with
    each part more than with the others.
    """

    voxels: Ints
    labels: Mapping[int, Ints]
    measures: Result
    decoding: Result

    def __repr__(self) -> str:
        return repr(self.measures)

    def image(self, parts: int) -> Nifti1Image:
        """The division into so many parts, which are numbered from 1 for the largest."""
        if parts not in self.labels:
            raise Error(f"the region was divided into {', '.join(map(str, self.labels))} parts, not {parts}")
        grid = self.measures.space.grid()
        labels = np.zeros(len(grid.coordinates()), np.uint8)
        labels[self.voxels] = self.labels[parts]
        return grid.image(labels)

    def save(self, folder: str | os.PathLike[str], *, replace: bool = False) -> Path:
        """Write the images, the tables and the report. Only `replace` writes into a folder that has files."""
        target, made = Path(folder).expanduser(), self.measures.provenance
        check_folder(target, replace)
        tables = {"measures": self.measures.to_arrow(), "decoding": self.decoding.to_arrow()}
        page = report(made, self.measures.space, self.voxels, self.labels, **tables)
        contents = {f"parts_{parts}.nii.gz": nifti_bytes(self.image(parts)) for parts in self.labels}
        contents |= {"report.html": page.encode(), "summary.json": json.dumps(made, indent=2).encode()}
        files: dict[Path, Writer] = {target / name: partial(_write, data) for name, data in contents.items()}
        for name, table in tables.items():
            if table.num_columns:
                files[target / f"{name}.tsv"] = partial(write_delimited, table, delimiter="\t")
        target.mkdir(parents=True, exist_ok=True)
        earlier = _earlier_files(target)
        write_all(files)
        for path in earlier - files.keys():
            path.unlink(missing_ok=True)
        return target


def _write(content: bytes, path: Path) -> None:
    path.write_bytes(content)


def _earlier_files(folder: Path) -> set[Path]:
    """Those of an earlier parcellation, which its table of measures lists."""
    measures = folder / "measures.tsv"
    lines = measures.read_text("utf-8", "replace").splitlines() if measures.is_file() else []
    counts = [count for line in lines if (count := line.partition("\t")[0]).isdigit()]
    return {folder / name for count in counts for name in (f"parts_{count}.nii.gz", "decoding.tsv")}
