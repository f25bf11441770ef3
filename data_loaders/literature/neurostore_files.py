"""The Parquet tables of a NeuroStore studyset, in a folder or in the archive of a release."""

import gzip
import json
import re
import tarfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from probdb.data_loaders.files import read_json, reading
from probdb.data_loaders.literature.nimads import structure_of
from probdb.errors import Error, LimitError

MANIFEST = "studyset.json"
MAX_UNPACKED_BYTES = 2 * 10**9
KIND = "a NeuroStore studyset"
_REQUIRED = ("studies", "analyses", "coordinates")
_OPTIONAL = ("metadata", "annotations")
_ARCHIVE_SUFFIXES = (".tar.gz", ".tgz", ".tar")
_RELEASE = re.compile(r"neurostore-studyset(-(\d{4}-\d\d|nightly)\b.*)?")


@dataclass(frozen=True)
class Studyset:
    """`tables` has each table's file, or its content if it was in an archive."""

    path: Path
    label: str
    is_release: bool
    tables: Mapping[str, Path | bytes]

    @property
    def files(self) -> list[Path]:
        return [file for file in self.tables.values() if isinstance(file, Path)] or [self.path]

    def read(self, name: str, wanted: Callable[[str], object] = bool) -> pa.Table:
        """The wanted columns of a table; none, if the studyset lacks it."""
        from pyarrow.parquet import ParquetFile

        if name not in self.tables:
            return pa.Table.from_arrays([], [])
        source = self.tables[name]
        with reading(source if isinstance(source, Path) else self.path / f"{name}.parquet", "a Parquet file"):
            file = ParquetFile(source if isinstance(source, Path) else pa.BufferReader(source))
            return file.read(list(filter(wanted, file.schema_arrow.names)))


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith(_ARCHIVE_SUFFIXES)


def is_neurostore(folder: Path) -> bool:
    return (folder / "analyses.parquet").exists() or all(
        (folder / name).exists() for name in (MANIFEST, "coordinates.parquet")
    )


def open_studyset(path: Path) -> Studyset:
    if not path.is_dir():
        return _from_archive(path)
    manifest = read_json(path / MANIFEST) if (path / MANIFEST).exists() else {"tables": {}}
    with structure_of(path, KIND):
        names = _file_names(manifest, lambda name: (path / name).exists())
        label = path.resolve().name
        tables = {table: path / name for table, name in names.items()}
        return Studyset(path, label, _is_release(manifest, label), tables)


def _from_archive(path: Path) -> Studyset:
    try:
        members = _members(path)
    except tarfile.TarError as error:
        raise Error(f"it is cut short, damaged or not a tar archive ({error})", file=str(path)) from None
    manifests = [name for name in members if name.name == MANIFEST]
    if len(manifests) != 1:
        raise Error(
            f"the archive has {len(manifests) or 'no'} {MANIFEST}, so it is not one NeuroStore studyset",
            file=str(path),
            hint="If it holds another kind of corpus, unpack it and name the folder.",
        )
    folder = manifests[0].parent
    with structure_of(path, KIND):
        manifest = json.loads(members[manifests[0]])
        names = _file_names(manifest, lambda name: folder / name in members)
        if missing := [name for name in names.values() if folder / name not in members]:
            raise Error(f"the archive lacks {missing[0]}; it may be cut short", file=str(path))
        tables = {table: members[folder / name] for table, name in names.items()}
        return Studyset(path, path.name, _is_release(manifest, folder.name, path.name), tables)


def _members(path: Path) -> dict[PurePosixPath, bytes]:
    """The JSON and Parquet files in an archive. They stay in memory, so no name in it can reach the disk."""
    members, unpacked = {}, 0
    with reading(path, "a tar archive"), path.open("rb") as file:
        # Some browsers unpack the outer layer of a download and keep its name.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
        with tarfile.open(fileobj=stream, mode="r:") as archive:
            for member in archive:
                unpacked += member.size + tarfile.BLOCKSIZE
                _check_size(unpacked, path)
                name = PurePosixPath(member.name)
                is_wanted = member.isfile() and name.suffix in (".json", ".parquet")
                if is_wanted and (content := archive.extractfile(member)):
                    members[name] = content.read()
        while rest := stream.read(1 << 20):  # gzip verifies its checksum at the very end
            _check_size(unpacked := unpacked + len(rest), path)
    return members


def _check_size(unpacked: int, path: Path) -> None:
    if unpacked > MAX_UNPACKED_BYTES:
        raise LimitError(
            f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**9} GB",
            file=str(path),
            hint="Unpack it, and name the folder.",
        )


def _file_names(manifest: Any, exists: Callable[[str], bool]) -> dict[str, str]:
    """The file of each table that is needed, listed or there."""
    listed = manifest["tables"]
    names = {table: Path(listed.get(table, f"{table}.parquet")).name for table in _REQUIRED + _OPTIONAL}
    return {table: name for table, name in names.items() if table in (*_REQUIRED, *listed) or exists(name)}


def _is_release(manifest: Any, *names: str) -> bool:
    """A release calls itself neurostore-studyset, and its folder and archive add the version to that."""
    own = (str(manifest.get(key)) for key in ("name", "id"))
    return any(map(_RELEASE.fullmatch, own)) or any(
        (match := _RELEASE.fullmatch(name)) and match[1] for name in names
    )
