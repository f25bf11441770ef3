"""The memory limit: refusing arrays that would pass it, and keeping the geometry used last within it."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Protocol, TypeVar

from probdb import settings
from probdb.errors import LimitError

_ENTRIES = 8
_SHARE_OF_MEMORY = 0.15


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


S = TypeVar("S", bound=_Sized)

_kept: OrderedDict[Hashable, _Sized] = OrderedDict()
_lock = threading.Lock()


def require_memory(size: float, what: str, hint: str) -> None:
    allowed = settings.memory()
    if size > allowed:
        raise LimitError(
            f"{what} would take {size / 1e6:,.0f} MB or more, but the limit is {allowed / 1e6:,.0f} MB",
            hint=f"{hint}, or raise PROBDB_MEMORY.",
        )


def recall(key: Hashable) -> Any:
    with _lock:
        if key in _kept:
            _kept.move_to_end(key)
        return _kept.get(key)


def forget() -> None:
    with _lock:
        _kept.clear()


def remember(key: Hashable, value: S) -> S:
    room = _SHARE_OF_MEMORY * settings.memory()
    if value.nbytes <= room:
        with _lock:
            _kept[key] = value
            while len(_kept) > _ENTRIES or sum(kept.nbytes for kept in _kept.values()) > room:
                _kept.popitem(last=False)
    return value
