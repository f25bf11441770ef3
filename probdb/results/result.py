"""The answer to a query."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from probdb.errors import Error
from probdb.render import columns
from probdb.render.files import IMAGES, PICTURES, Writer, beside, check_output, suffix_of, write_all
from probdb.render.roles import Meaning, Roles, with_roles
from probdb.render.rows import best_first, write_delimited, write_parquet
from probdb.render.space import Space
from probdb.render.text import html_table, plain_table

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from nibabel import Nifti1Image

    from probdb.arrays.types import Floats
    from probdb.render.drawing.figure import Picture
    from probdb.render.maps import Maps
    from probdb.results.clusters import Clusters
    from probdb.store import Snapshot

_PREVIEW_ROWS = 15
_SQL_WITH_AN_ORDER = re.compile(r"\b(order\s+by|describe|summarize|show|explain|pragma)\b", re.IGNORECASE)


class Result:
    """A table that can become a frame, an image, a picture or a file, also once its database is closed.

    `provenance` says how it was made, and goes into every file. `probabilistic` is whether the last
    column holds the marginals of a probabilistic relation, and `ordered` whether the rows are to
    stay in the order that they have. A column whose role is neither in `roles` nor in its field is given
    one by its name.
    """

    _lists_clusters = False

    def __init__(
        self,
        table: pa.Table,
        snapshot: Snapshot | Space,
        provenance: Mapping[str, Any],
        *,
        probabilistic: bool = False,
        ordered: bool = False,
        roles: Mapping[str, Meaning] | None = None,
    ) -> None:
        if len(set(table.column_names)) < table.num_columns:
            table = table.rename_columns(columns.distinct_names(table.column_names))
        self._table = with_roles(table, Roles(table) if roles is None else roles)
        self.space = snapshot if isinstance(snapshot, Space) else Space.of(snapshot)
        self.provenance = provenance
        self.probabilistic = probabilistic
        self.ordered = ordered or bool(_SQL_WITH_AN_ORDER.search(provenance.get("sql", "")))

    def __len__(self) -> int:
        return int(self._table.num_rows)

    def __repr__(self) -> str:
        return "\n".join([plain_table(self.head(_PREVIEW_ROWS), len(self)), *self.notes()])

    def _repr_html_(self) -> str:
        return html_table(self.head(_PREVIEW_ROWS), len(self), self.notes())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._table.__arrow_c_stream__(requested_schema)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self._table.column_names)

    @property
    def roles(self) -> Roles:
        """The meaning of each column, as the metadata of its Arrow field has it."""
        return Roles(self._table)

    @property
    def usual_value(self) -> str | None:
        """The column that an image shows unless another is asked for."""
        return columns.value_column(self._table, None, columns.score_column(self._table))

    @property
    def ranked_by(self) -> str | None:
        """The column that puts the best rows first; None if there is none, or if the rows have an order."""
        return None if self.ordered else columns.score_column(self._table)

    @property
    def is_comparison(self) -> bool:
        """Whether its z scores come from `versus`, so that the lowest are findings too."""
        return bool(self.provenance.get("versus") and self.roles.find("z_score"))

    def to_arrow(self) -> pa.Table:
        """The rows as the engine gave them: no copy, and no order unless SQL asked for one."""
        return self._table

    def to_pandas(self) -> pd.DataFrame:
        """A frame with the best rows first."""
        return self.head(None).to_pandas()

    def head(self, rows: int | None = 10) -> pa.Table:
        """The best rows, by `z_score` or else `prob`; with None, all of them. An SQL order is kept."""
        if rows is not None and rows < 0:
            raise Error(f"rows is a number of 0 or more, not {rows}")
        table = self._table if self.ordered else best_first(self._table, rows)
        # A longer slice of a table without columns would claim that many rows.
        return table if rows is None else table.slice(0, min(rows, table.num_rows))

    def notes(self) -> list[str]:
        """The sentences that are shown with the rows, such as which test they come from."""
        from probdb.render.text import printable

        test, chance, estimate = map(self.provenance.get, ("test", "chance", "estimate"))
        notes = estimate and f"Estimate: {estimate}.", test and f"Test: {test}.", chance
        return [printable(note) for note in notes if note]

    def methods(self) -> str:
        """A paragraph for a paper: the data, the test and its correction. It is empty without a test."""
        from probdb.render.methods import methods_paragraph
        from probdb.render.significance import criterion_of
        from probdb.results.clusters import clustering_in_words

        if not self.provenance.get("test"):
            return ""
        clustering = clustering_in_words(self._table, self.provenance) if self.has_clusters else None
        return methods_paragraph(self.provenance, criterion_of(self._table, self.provenance), clustering)

    @cached_property
    def has_clusters(self) -> bool:
        """Whether the rows are voxels with a test. A table of clusters or peaks has none of its own."""
        roles = self.roles
        if not (roles.coordinates() and roles.find("z_score")) or self._lists_clusters:
            return False
        from probdb.render.maps import off_centre, points

        return not len(off_centre(points(self._table, roles.coordinates()), self.space.grid()))

    @cached_property
    def clusters(self) -> Result:
        """The face-connected voxels that pass the correction, largest first, with the values at each peak."""
        return self._listing(self._clusters.cluster_table())

    @cached_property
    def peaks(self) -> Result:
        """The local maxima of each cluster, at least 8 mm apart, highest first."""
        return self._listing(self._clusters.peak_table())

    def without_clusters_below(self, mm3: float) -> Self:
        """The same rows. Clusters of a smaller volume are left out of `clusters`, `peaks` and pictures."""
        from probdb.results.clusters import check_volume

        self._require_clusters()
        made = {**self.provenance, "min_cluster": check_volume(mm3)}
        return type(self)(
            self._table, self.space, made, probabilistic=self.probabilistic, ordered=self.ordered
        )

    def annexes(self) -> dict[str, pa.Table]:
        """Further tables that are saved with this one, by name."""
        if not self.has_clusters:
            return {}
        return {"clusters": self.clusters.to_arrow(), "peaks": self.peaks.to_arrow()}

    def maps(self, value: str | None = None) -> Maps:
        from probdb.render.maps import maps_of

        value = columns.value_column(self._table, value, self.usual_value)
        return maps_of(self._table, self.space, value, self.provenance.get("atlas"))

    def to_nifti(self, value: str | None = None) -> Nifti1Image:
        """An image of a column: by default `z_score`, else `prob`, else the last number.

        Further key columns make it 4D, and `volume_labels` then names its volumes.
        """
        from probdb.render.nifti import image_of

        return image_of(self.maps(value), self.provenance)

    def volume_labels(self, value: str | None = None) -> pd.DataFrame:
        """The keys of each volume of `to_nifti(value)`."""
        from probdb.render.nifti import volume_table

        return volume_table(self.maps(value)).to_pandas()

    def plot(
        self,
        kind: str | None = None,
        value: str | None = None,
        *,
        title: str | None = None,
        label: str | None = None,
        top: int | None = None,
        threshold: float | None = None,
        centre: float | None = None,
        max: float | None = None,
        slices: Sequence[float] | None = None,
        x: str | None = None,
        y: str | None = None,
        colour: str | None = None,
    ) -> Picture:
        """A Matplotlib figure: bars, lines, scatter, slices, glass or surface; by default, one that fits.

        `value` is the column to show and `label` its name in the picture. `top` is the number of bars in
        a panel. A brain hides magnitudes below `threshold` or, without one, rows that fail the correction.
        Its scale diverges about `centre`, or about 0 if any value is negative, and ends at `max`.
        `slices` are the heights of the axial slices, in mm.
        `x` and `y` are the columns of a scatter plot or of lines, and `colour` classes a scatter's points.
        """
        from probdb.render.drawing.figure import Options
        from probdb.render.drawing.pictures import draw

        options = Options(value, title, label, top, threshold, centre, max, slices, x, y, colour)
        large = self._clusters.members() if self.provenance.get("min_cluster") and self.has_clusters else None
        return draw(self._table, self.space, self.provenance, self.usual_value, kind, options, large)

    def save(
        self, path: str | os.PathLike[str], value: str | None = None, kind: str | None = None, **plot: Any
    ) -> list[Path]:
        """Write the format that the suffix names. Gives that file and those written beside it.

        A picture takes the arguments of `plot`.
        """
        target = Path(path).expanduser()
        check_output(target, value, kind, **plot)
        if not self.columns:
            raise Error("the statement gives no table, so there is nothing to save", file=str(target))
        files = self._writers(target, {"value": value, "kind": kind, **plot})
        write_all(files)
        return list(files)

    @cached_property
    def _clusters(self) -> Clusters:
        from probdb.results.clusters import clusters_of

        self._require_clusters()
        return clusters_of(self._table, self.space, self._findings(), self.provenance)

    def _findings(self) -> Floats:
        """The z score of each row that passes the correction, and 0 for the others."""
        from probdb.results.clusters import passing_z

        return passing_z(self._table, self.space, self.provenance)

    def _require_clusters(self) -> None:
        if not self.has_clusters:
            raise Error(
                "only a map with a test has clusters",
                hint="Its rows must be voxel centres x, y and z with a z_score, which --evidence adds.",
            )

    def _listing(self, table: pa.Table) -> Result:
        listing = Result(table, self.space, self.provenance, ordered=True)
        listing._lists_clusters = True
        return listing

    def _writers(self, path: Path, plot: Mapping[str, Any]) -> dict[Path, Writer]:
        """The file itself first, and then those that go beside it."""
        if suffix_of(path) == ".xlsx":
            from probdb.render.workbook import write_workbook

            sheets = {"result": self.head(None), **self.annexes()}
            return {path: partial(write_workbook, sheets, self.provenance)}
        if suffix_of(path) == ".html":
            from probdb.render.page import ROWS, page

            tables = {name: (table.slice(0, ROWS), len(table)) for name, table in self.annexes().items()}
            tables["rows"] = self.head(ROWS), len(self)
            text = page(tables, self.provenance, self.methods(), self.plot, plot)
            return {path: lambda draft: draft.write_text(text, encoding="utf-8")}
        with ThreadPoolExecutor(1) as pool:  # a map's clusters take as long as its image
            annexes = pool.submit(self.annexes)
            files = self._own_files(path, plot)
        for name, table in annexes.result().items():
            files[beside(path, f"_{name}.tsv")] = partial(write_delimited, table, delimiter="\t")
        return files

    def _own_files(self, path: Path, plot: Mapping[str, Any]) -> dict[Path, Writer]:
        suffix = suffix_of(path)
        if suffix in PICTURES:
            picture = self.plot(**plot).to_bytes(suffix[1:])
            return {path: lambda draft: draft.write_bytes(picture)}
        if suffix in IMAGES:
            from probdb.render.nifti import image_files

            return image_files(self.maps(plot["value"]), self.provenance, path)
        record = json.dumps(dict(self.provenance), default=str, indent=2) + "\n"
        if suffix == ".parquet":
            return {path: partial(write_parquet, self.head(None), record)}
        return {
            path: partial(write_delimited, self.head(None), delimiter="," if suffix == ".csv" else "\t"),
            path.with_name(f"{path.name}.json"): lambda draft: draft.write_text(record),
        }
