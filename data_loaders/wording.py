"""Counts and lists in reports and messages."""

from collections.abc import Sequence

# Vocabularies leave these out: Neurosynth's term is "theory mind".
SMALL_WORDS = {"a", "an", "and", "at", "by", "for", "from", "in", "of", "on", "or", "the", "to", "with"}


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def some(items: Sequence[object], shown: int = 5) -> str:
    """The first few items, for a message."""
    rest = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(map(str, items[:shown])) + rest
