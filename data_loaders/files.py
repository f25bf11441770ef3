"""Files as text, JSON or Parquet, with a message for one that is missing or damaged."""

from __future__ import annotations

import gzip
import json
import re
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from probdb.errors import Error

if TYPE_CHECKING:
    import pyarrow as pa

# Left to choose among all code pages, the detector takes a few accents for Japanese or Turkish.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac-roman", "cp1251", "gb18030"),
]
_INVISIBLE = re.compile("[\x00\x1a\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_FIXED_SPACES = re.compile("[\xa0\u2000-\u200a\u202f]")


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn a failure to open or decode `path`, which should be `kind`, into an Error."""
    try:
        yield
    except FileNotFoundError:
        raise Error("there is no such file or folder", file=str(path)) from None
    except (PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise Error(f"it can't be opened ({error.strerror or error})", file=str(path)) from None
    except (OSError, EOFError, ValueError, NotImplementedError, BadZipFile, zlib.error) as error:
        raise Error(f"it is cut short, damaged or not {kind} ({str(error)[:200]})", file=str(path)) from None


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if its name ends in .gz."""
    with reading(path, "a gzip file"):
        content = path.read_bytes()
        return gzip.decompress(content) if path.suffix == ".gz" else content


def read_text(path: Path) -> str:
    """The file's text, with every kind of line end as a line feed."""
    import chardet

    content = read_bytes(path)
    encoding = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise Error("it is not a text file", file=str(path))
    with reading(path, "text in one encoding"):
        return tidy(content.decode(encoding))


def tidy(text: str) -> str:
    """The text as it looks: one kind of line end, space and accent, and nothing invisible."""
    text = _INVISIBLE.sub("", text.replace("\r\n", "\n").replace("\r", "\n"))
    return text if text.isascii() else unicodedata.normalize("NFC", _FIXED_SPACES.sub(" ", text))


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        try:
            return json.loads(read_bytes(path))
        except json.JSONDecodeError as error:
            message = f"it is cut short or not valid JSON ({error.msg})"
            raise Error(message, file=str(path), line=error.lineno, column=error.colno) from None


def read_parquet(path: Path) -> pa.Table:
    from pyarrow.parquet import ParquetFile

    with reading(path, "a Parquet file"):
        return ParquetFile(path).read()
