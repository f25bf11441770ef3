"""The manifest: all that a version of the database consists of."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from probdb.errors import Error
from probdb.sql.schema import Column, standard_schemas
from probdb.voxels.geometry.grid import Grid

FORMAT = 1
ONTOLOGY_TABLES = ("ontology_entries", "ontology_names", "ontology_links")
UNSCORED = "unscored_studies"
_LATER_TABLES = (*ONTOLOGY_TABLES, UNSCORED)

Kind = Literal["standard", "corpus", "user", "published", "derived"]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class File:
    """`path` is relative to the folder. `part` names the model, vocabulary or atlas that the file holds."""

    path: str
    bytes: int
    sha256: str
    rows: int
    part: tuple[str, ...] = ()

    @property
    def quick_checksum(self) -> str:
        """It stands between the two hyphens of the name. The files of probdb 0.1.0 have none."""
        return "".join(self.path.split("-")[1:-1])


@dataclass(frozen=True)
class Lattice:
    """In every row, the x, y and z `columns` are a voxel centre."""

    columns: tuple[str, ...]
    inside_mask: bool


@dataclass(frozen=True)
class TableInfo:
    """No two rows agree on all the columns of one of the `keys`. A "corpus" table holds tags or notes."""

    name: str
    kind: Kind
    columns: tuple[Column, ...]
    rows: int = 0
    keys: tuple[tuple[str, ...], ...] = ()
    lattice: Lattice | None = None
    probability: str | None = None
    choice: str | None = None
    description: str = ""
    files: tuple[File, ...] = ()

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)


@dataclass(frozen=True)
class Published:
    """A stored result; with a `query`, a view; with `parameters` too, a table macro.

    `parameters` maps each name to the SQL of its default, or to None. `uses` are the tables that it reads or
    was made from, and `data_version` is their fingerprint at that time.
    """

    name: str
    provenance: Mapping[str, Any]
    uses: tuple[str, ...]
    data_version: str
    description: str = ""
    query: str | None = None
    parameters: Mapping[str, str | None] = field(default_factory=dict)
    created: str = field(default_factory=now)


@dataclass(frozen=True)
class Source:
    """A row of the `sources` table."""

    kind: Literal["mask", "corpus", "terms", "atlas", "ontology", "table"]
    name: str
    file: str | None
    checksum: str | None
    options: Mapping[str, Any]
    counts: Mapping[str, int]
    loaded: str = field(default_factory=now)


@dataclass(frozen=True)
class Manifest:
    """`version` is a commit's number and a random suffix, so that copies that diverge never share one."""

    version: str
    matrix: tuple[tuple[float, ...], ...]
    shape: tuple[int, ...]
    mask: File | None
    tables: Mapping[str, TableInfo]
    published: Mapping[str, Published]
    sources: tuple[Source, ...]

    @property
    def number(self) -> int:
        return int(self.version.partition("-")[0])

    @property
    def files(self) -> list[File]:
        files = [file for table in self.tables.values() for file in table.files]
        return [self.mask, *files] if self.mask else files


_LATTICES = {
    "voxels": Lattice(("x", "y", "z"), inside_mask=True),
    "region_voxels": Lattice(("x", "y", "z"), inside_mask=True),
    "reported_peaks": Lattice(("x", "y", "z"), inside_mask=False),
}


def empty_table(name: str) -> TableInfo:
    schema = standard_schemas()[name]
    columns = tuple(replace(column, nullable=False) for column in schema.columns)
    return TableInfo(
        name, "standard", columns, 0, schema.keys, _LATTICES.get(name), None, None, schema.description
    )


def blank(grid: Grid) -> Manifest:
    """What there is before the first commit."""
    tables = {name: empty_table(name) for name in standard_schemas()}
    # The true count needs the mask, which a program without voxels must not wait for.
    tables["voxels"] = replace(tables["voxels"], rows=grid.shape[0] * grid.shape[1] * grid.shape[2] // 4)
    return Manifest("0", grid.matrix, grid.shape, None, tables, {}, ())


def encode(manifest: Manifest) -> bytes:
    return json.dumps({"format": FORMAT, **asdict(manifest)}, indent=1).encode()


def decode(content: bytes, file: Path) -> Manifest:
    try:
        fields = json.loads(content)
        if fields["format"] > FORMAT:
            raise Error(
                f"the database has format {fields['format']}, and this probdb reads up to format {FORMAT}",
                hint="A newer probdb wrote it: pip install --upgrade probdb.",
                file=str(file.parent),
            )
        tables = {name: _table(table) for name, table in fields["tables"].items()}
        # Earlier releases had no such tables. A user's own table of the same name stays.
        taken = {name.lower() for name in (*tables, *fields["published"])}
        tables |= {name: empty_table(name) for name in _LATER_TABLES if name not in taken}
        return Manifest(
            fields["version"],
            tuple(map(tuple, fields["matrix"])),
            tuple(fields["shape"]),
            _record(File, fields["mask"]),
            tables,
            {name: _record(Published, published) for name, published in fields["published"].items()},
            tuple(_record(Source, source) for source in fields["sources"]),
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Error(
            "this is no manifest of a probdb database, or a damaged one",
            hint="If it was one, the highest-numbered .json file in versions/ is a copy of it.",
            file=str(file),
        ) from error


def _table(fields: dict[str, Any]) -> TableInfo:
    nested = {
        "columns": [Column(**column) for column in fields["columns"]],
        "keys": [tuple(key) for key in fields["keys"]],
        "lattice": fields["lattice"] and _record(Lattice, fields["lattice"]),
        "files": [_record(File, file) for file in fields["files"]],
    }
    table: TableInfo = _record(TableInfo, fields | nested)
    return table


def _record(kind: type, fields: dict[str, Any]) -> Any:
    return kind(
        **{name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}
    )
