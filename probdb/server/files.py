"""Clients' files of foci, sheets and images. Only workers open them, and only within the limits."""

import gzip
import math
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, suppress
from pathlib import Path

from probdb.api.wire import Gone
from probdb.errors import Error, LimitError

_LONGEST_NAME = 200  # bytes
_CHUNK_BYTES = 1 << 20


def plain_name(name: str) -> str:
    """A name that can only be that of a file in the present folder. Its suffix tells the format."""
    plain = re.sub(r"^[.~]|[/\\\x00-\x1f\x7f]", "_", name)
    if not 0 < len(plain.encode(errors="replace")) <= _LONGEST_NAME:
        raise Error(f"a file's name must have 1 to {_LONGEST_NAME} bytes")
    return plain


def file_in(entry: Path) -> Path:
    """The one file in an entry of a shelf."""
    with suppress(FileNotFoundError, StopIteration):
        return next(entry.iterdir())
    raise Gone("the server does not have this file", hint="Send it again.")


@contextmanager
def at_hand(entries: Sequence[Path]) -> Iterator[dict[Path, str]]:
    """Makes a folder with these files the present one, so that no message or report has the server's paths.

    Yields the name of each entry's file.
    """
    files = {entry: file_in(entry) for entry in entries}
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "the files")).mkdir()  # a report names SDM's files by their folder
        for file in files.values():
            if (folder / file.name).exists():
                raise Error("two of the files have this name", file=file.name, hint="Rename one.")
            os.link(file, folder / file.name)
        with chdir(folder):
            yield {entry: file.name for entry, file in files.items()}


def require_small(path: Path, most_bytes: int) -> None:
    """Refuse a file that would be larger once unpacked. What is damaged is left to its reader to explain."""
    for measure in (_as_gzip, _as_zip, _as_parquet, _as_image):
        size = 0
        with suppress(OSError, EOFError, ValueError, RuntimeError, zlib.error, zipfile.BadZipFile):
            for part in measure(path):
                if (size := size + part) > most_bytes:
                    message = f"unpacked, it is larger than the limit of {most_bytes / 1e6:g} MB"
                    raise LimitError(message, file=path.name, hint="Use it with probdb on your own machine.")


def _as_gzip(path: Path) -> Iterator[int]:
    if path.suffix.lower() in (".bz2", ".zst"):  # nibabel would unpack these too
        raise Error("only gzip may be used to compress a file", file=path.name)
    with gzip.open(path) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            yield len(chunk)


def _as_zip(path: Path) -> Iterator[int]:
    """Workbooks are zip files. One that understates a member's size fails its checksum, and is refused."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        yield sum(member.file_size for member in archive.infolist())
        if archive.testzip():
            raise Error("it is a damaged workbook or zip file", file=path.name)


def _as_parquet(path: Path) -> Iterator[int]:
    from pyarrow.parquet import read_metadata

    stated = read_metadata(path)
    unpacked = sum(stated.row_group(group).total_byte_size for group in range(stated.num_row_groups))
    yield max(unpacked, 8 * stated.num_rows * stated.num_columns)


def _as_image(path: Path) -> Iterator[int]:
    import nibabel as nib
    from nibabel.filebasedimages import ImageFileError
    from nibabel.spatialimages import HeaderDataError, SpatialImage

    with suppress(ImageFileError, HeaderDataError):
        if path.name.lower().endswith((".nii", ".nii.gz", ".mgz", ".mgh")):
            image = nib.load(path)
            if isinstance(image, SpatialImage):
                yield math.prod(map(int, image.shape)) * image.get_data_dtype().itemsize
