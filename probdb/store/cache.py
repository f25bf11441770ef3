"""Files that can be rebuilt from the peaks, the loadings and the grid. They are never a source of truth."""

import hashlib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from probdb.store import durable, layout
from probdb.store.manifest import Manifest

PARTIAL = ".partial"
RUNS, STORED_RADIUS = "runs-2.arrow", 10.0  # the file of the study-by-voxel matrix, and its radius
# With fewer peaks, a query builds the study-by-voxel matrix sooner than a load could import numba.
CACHED_FROM_PEAKS = 50_000
CACHED_FROM_LOADINGS = 1_000_000  # fewer are joined in less time than a matrix is read
_LEAST_DENSE_SHARE = 0.2  # where fewer of the loadings are stored, their rows are the shorter form


def worth_caching(manifest: Manifest) -> bool:
    return manifest.tables["reported_peaks"].rows >= CACHED_FROM_PEAKS


def topic_matrix_names(manifest: Manifest) -> dict[str, str]:
    """For each large and dense topic model, the name that its matrix has in the cache."""
    return {
        file.part[0]: f"loadings-2-{file.sha256[:16]}.arrow"
        for file in manifest.tables["topic_loadings"].files
        if file.rows >= max(CACHED_FROM_LOADINGS, _LEAST_DENSE_SHARE * matrix_cells(manifest, file.part[0]))
    }


def matrix_cells(manifest: Manifest, model: str) -> int:
    topics = sum(file.rows for file in manifest.tables["topics"].files if file.part == (model,))
    return manifest.tables["studies"].rows * topics


def cache_key(manifest: Manifest) -> str:
    files = [manifest.mask, *manifest.tables["reported_peaks"].files]
    content = repr([manifest.matrix, manifest.shape, [file.sha256 for file in files if file]])
    return hashlib.sha256(content.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cache:
    """The files derived from one content of `reported_peaks` on one grid, which `key` stands for."""

    root: Path | None
    key: str
    # By name, the verified content of the files that were read ahead; None once it has been handed out.
    read_ahead: dict[str, Any] = field(default_factory=dict, compare=False)

    def find(self, name: str) -> Path | None:
        path = self._path(name)
        return path if path and path.is_file() else None

    def write(self, name: str, fill: Callable[[Path], object]) -> Path | None:
        """Have `fill` write the file. None where the storage is read-only or full."""
        path = self._path(name)
        if path is None:
            return None
        partial = path.with_name(f"{PARTIAL}-{durable.token()}-{name}")
        try:
            for folder in (path.parent.parent, path.parent):
                folder.mkdir(exist_ok=True)
            fill(partial)
            durable.move_into_place(partial, path)
        except OSError:
            return None
        finally:
            with suppress(OSError):
                partial.unlink()
        return path

    def keep_only(self, pattern: str, names: Collection[str]) -> None:
        """Remove the other files that fit the pattern. A reader that has one open keeps it."""
        for path in (self.root / layout.CACHE / self.key).glob(pattern) if self.root else ():
            if path.name not in names:
                with suppress(OSError):
                    path.unlink()

    def _path(self, name: str) -> Path | None:
        return self.root and self.root / layout.CACHE / self.key / name
