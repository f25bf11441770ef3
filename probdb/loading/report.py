"""What a load tells its user, and what it records of its files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from probdb.errors import warn
from probdb.store import Source
from probdb.store.durable import checksum


@dataclass(frozen=True)
class Report:
    """`counts` are the rows stored in each table."""

    lines: tuple[str, ...]
    counts: Mapping[str, int]

    def __str__(self) -> str:
        return "\n".join(self.lines)

    __repr__ = __str__


def finish(lines: Iterable[str], counts: Mapping[str, int], warnings: Iterable[str] = ()) -> Report:
    for warning in warnings:
        warn(warning)
    return Report(tuple(lines), counts)


def stem(path: Path) -> str:
    """The default name of what a file holds: yeo7 for yeo7.nii.gz."""
    return Path(path.stem).stem if path.suffix.lower() in (".gz", ".bz2", ".zst") else path.stem


def source_rows(
    kind: Literal["mask", "corpus", "terms", "atlas", "ontology", "table"],
    name: str,
    files: Sequence[Path],
    options: Mapping[str, Any],
    counts: Mapping[str, int],
) -> list[Source]:
    """Only a file's name is kept: a database that is passed on should not tell of its maker's folders."""
    given = {option: value for option, value in options.items() if value}
    # A pipe, such as /dev/stdin, can't be read a second time.
    rows = [Source(kind, name, f.name, checksum(f) if f.is_file() else None, given, counts) for f in files]
    return rows or [Source(kind, name, None, None, given, counts)]
