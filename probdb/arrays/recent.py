"""The geometry that this process used last, kept within a share of the memory setting."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Protocol, TypeVar

from probdb import settings

_ENTRIES = 8
_SHARE_OF_MEMORY = 0.15


class _Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


S = TypeVar("S", bound=_Sized)

_kept: OrderedDict[Hashable, _Sized] = OrderedDict()
_lock = threading.Lock()


def recall(key: Hashable) -> Any:
    with _lock:
        if key in _kept:
            _kept.move_to_end(key)
        return _kept.get(key)


def remember(key: Hashable, value: S) -> S:
    room = _SHARE_OF_MEMORY * settings.memory()
    if value.nbytes <= room:
        with _lock:
            _kept[key] = value
            while len(_kept) > _ENTRIES or sum(kept.nbytes for kept in _kept.values()) > room:
                _kept.popitem(last=False)
    return value
