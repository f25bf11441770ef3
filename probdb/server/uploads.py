"""Clients' own tables, which wait in files until a query names them."""

import secrets
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from probdb.api.wire import TableGone
from probdb.errors import Error

if TYPE_CHECKING:
    import pyarrow as pa

_LEAST_BYTES = 100_000  # what a table counts for, so that their number is bounded too


@dataclass(frozen=True)
class Upload:
    """Whoever knows the `id`, which can't be guessed, may use the table."""

    id: str
    path: Path
    name: str
    probability: str | None
    choice: str | None

    def rows(self) -> "pa.Table":
        import pyarrow as pa

        try:
            content = self.path.read_bytes()
        except FileNotFoundError:
            raise _gone() from None
        try:
            table = pa.ipc.open_stream(content).read_all()
            table.validate(full=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise Error(f"the table is no Arrow IPC stream: {error}") from None
        return table


class Uploads:
    """Past `most_bytes`, the tables that have gone unused for longest are forgotten."""

    def __init__(self, folder: Path, most_bytes: int) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._kept: dict[str, tuple[Upload, int]] = {}

    async def receive(
        self, content: AsyncIterator[bytes], name: str, probability: str | None, choice: str | None
    ) -> Upload:
        key = secrets.token_hex(16)
        upload = Upload(key, self._folder / f"{key}.arrows", name, probability, choice)
        try:
            with upload.path.open("wb") as file:
                async for chunk in content:
                    file.write(chunk)
        except BaseException:
            upload.path.unlink(missing_ok=True)
            raise
        self._kept[key] = upload, max(upload.path.stat().st_size, _LEAST_BYTES)
        while len(self._kept) > 1 and sum(size for _, size in self._kept.values()) > self._most_bytes:
            self.forget(next(iter(self._kept)))
        return upload

    def find(self, keys: Iterable[str]) -> tuple[Upload, ...]:
        found = []
        for key in keys:
            if key not in self._kept:
                raise _gone()
            self._kept[key] = self._kept.pop(key)
            found.append(self._kept[key][0])
        return tuple(found)

    def forget(self, key: str) -> None:
        if key in self._kept:
            self._kept.pop(key)[0].path.unlink(missing_ok=True)


def _gone() -> TableGone:
    return TableGone("the server does not have one of the tables", hint="Send it again: POST /api/tables.")
