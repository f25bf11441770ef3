"""How a server is set up."""

import secrets
from dataclasses import dataclass, field

from probdb import settings

_AMPLE_MEMORY = 2 * 10**9


def _default_workers() -> int:
    """One more than the cores, so that a long query never has the machine to itself."""
    return max(2, min(settings.threads() + 1, settings.memory() // _AMPLE_MEMORY, 8))


@dataclass(frozen=True)
class Options:
    """Port 0 is any free port. `seconds`, `memory` and `result_bytes` are the limits of one query."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)
    allowed_hosts: tuple[str, ...] = ()
    workers: int = field(default_factory=_default_workers)
    waiting: int = 64
    seconds: int = 300
    total_memory: int = field(default_factory=settings.memory)
    result_bytes: int = 10**9
    request_bytes: int = 20 * 10**6
    table_bytes: int = 250 * 10**6
    kept_table_bytes: int = 2 * 10**9
    file_bytes: int = 100 * 10**6
    unpacked_bytes: int = 500 * 10**6
    kept_file_bytes: int = 10**9
    kept_result_bytes: int = 2 * 10**9

    @property
    def memory(self) -> int:
        return self.total_memory // self.workers
