"""Clients' own tables and images, which wait in files until a query names them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.api.wire import Gone
from probdb.errors import Error
from probdb.server.files import at_hand

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.api.database import Database

ROWS_FILE, _OPTIONS = "rows.arrows", "options.json"


@dataclass(frozen=True)
class Table:
    """A table in its entry of a shelf. Whoever knows the entry's id may use it."""

    entry: Path

    def set_options(self, options: dict[str, Any]) -> None:
        """They are the name, probability and choice of `add_table`."""
        (self.entry / _OPTIONS).write_text(json.dumps(options))

    def read(self) -> tuple["pa.Table", dict[str, Any]]:
        import pyarrow as pa

        try:
            content = (self.entry / ROWS_FILE).read_bytes()
            options = json.loads((self.entry / _OPTIONS).read_text())
        except FileNotFoundError:
            raise Gone("the server does not have this table", hint="Send it again.") from None
        try:
            table = pa.ipc.open_stream(content).read_all()
            table.validate(full=True)
        except (pa.ArrowException, OSError, UnicodeError) as error:
            raise Error(f"the table is no Arrow IPC stream: {error}") from None
        return table, options

    def add_to(self, db: "Database") -> None:
        rows, options = self.read()
        db.add_table(data=rows, **options)


@dataclass(frozen=True)
class Image:
    """An image that was sent as a file. A query that lists its id has it as the relation Image."""

    entry: Path

    def add_to(self, db: "Database") -> None:
        with at_hand([self.entry]) as names:
            db.add_image("Image", names[self.entry])
