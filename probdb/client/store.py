"""The little of a store's interface that results and the everyday questions read, from a server."""

import gzip
import json
from functools import cached_property
from types import SimpleNamespace
from typing import Self

import pyarrow as pa

from probdb.client.endpoint import Endpoint
from probdb.render.space import Space
from probdb.voxels.geometry.grid import Grid


class ServedStore:
    """It answers after the database is closed too, as a result may be made an image then."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.space = Space(lambda: self.grid, self._rows)

    def snapshot(self) -> Self:
        return self

    @cached_property
    def grid(self) -> Grid:
        from nibabel import Nifti1Image

        content = self._endpoint.request("GET", "mask")
        return Grid.from_image(Nifti1Image.from_bytes(gzip.decompress(content)))

    @property
    def sources(self) -> SimpleNamespace:
        return SimpleNamespace(**json.loads(self._endpoint.request("GET", "catalog"))["sources"])

    def _rows(self, sql: str) -> pa.Table:
        content = self._endpoint.request("POST", "sql", params={"format": "arrow"}, json={"sql": sql})
        return pa.ipc.open_stream(content).read_all()
