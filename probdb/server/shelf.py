"""Files that the server keeps between requests, each under an id that can't be guessed."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from probdb.api.wire import Gone

_LEAST_BYTES = 100_000  # what an entry counts for, so that their number is bounded too


class Shelf:
    """An entry is a folder named by its id. Past `most_bytes`, those unused for longest are forgotten."""

    def __init__(self, folder: Path, most_bytes: int, noun: str, hint: str) -> None:
        self._folder, self._most_bytes = folder, most_bytes
        self._noun, self._hint = noun, hint
        self._sizes: dict[str, int] = {}

    @contextmanager
    def adding(self) -> Iterator[Path]:
        """Yields the folder of a new entry. It is kept if it holds a file once the block ends well."""
        entry = self._folder / secrets.token_hex(16)
        entry.mkdir()
        try:
            yield entry
            if sizes := [path.stat().st_size for path in entry.iterdir()]:
                self._sizes[entry.name] = max(sum(sizes), _LEAST_BYTES)
        finally:
            if entry.name not in self._sizes:
                shutil.rmtree(entry, ignore_errors=True)
        while len(self._sizes) > 1 and sum(self._sizes.values()) > self._most_bytes:
            self.forget(next(iter(self._sizes)))

    def __contains__(self, key: str) -> bool:
        return key in self._sizes

    def find(self, key: str) -> Path:
        if key not in self._sizes:
            raise Gone(f"the server does not have this {self._noun}", hint=self._hint)
        self._sizes[key] = self._sizes.pop(key)
        return self._folder / key

    def forget(self, key: str) -> None:
        if self._sizes.pop(key, None):
            shutil.rmtree(self._folder / key, ignore_errors=True)
