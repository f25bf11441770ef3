"""Which of a database's atlases name places."""

from collections.abc import Iterable, Mapping
from typing import Any

from probdb.data_loaders.atlases.anatomy_files import BRODMANN


def anatomies(atlases: Iterable[tuple[str, Mapping[str, Any]]]) -> tuple[str, ...]:
    """Of atlases with the options of their loads, oldest first, those that were marked as an anatomy.

    The first of the result names places. That is the latest, but Brodmann's areas only go beside another.
    """
    marked = dict.fromkeys(name for name, options in atlases if options.get("anatomy"))
    latest_first = reversed(marked)
    return tuple(sorted(latest_first, key=lambda name: name == BRODMANN))
