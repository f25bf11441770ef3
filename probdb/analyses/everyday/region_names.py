"""Regions by the names that people use: "amygdala" for Left_Amygdala and Right_Amygdala."""

import re
from collections.abc import Iterable

_SIDES = {"left": "left", "l": "left", "lh": "left", "right": "right", "r": "right", "rh": "right"}
_IDLE = {"the", "of", "bilateral", "both"}
_WORD = re.compile(r"[^\W\d_]+|\d+")
# So that insula is insular, cuneus is cuneal, and precuneus is the "precuneous" of Harvard-Oxford.
_LATIN_ENDING = re.compile(r"(?<=\w{3})(ous|us|um|al|ar|ic|ae|a|i)$")


def fitting_regions(wanted: str, regions: Iterable[str]) -> list[list[str]]:
    """The regions that have all the wanted words, with those that differ only in their side together.

    If some have no further words, the others are left out.
    """
    sides, words = _parsed(wanted)
    alike: dict[tuple[str, ...], list[str]] = {}
    for region in sorted(regions):
        own_sides, own_words = _parsed(region)
        if words and set(words) <= set(own_words) and (len(sides) != 1 or sides <= own_sides):
            alike.setdefault(own_words, []).append(region)
    whole = [group for own_words, group in alike.items() if set(own_words) == set(words)]
    return whole or list(alike.values())


def _parsed(name: str) -> tuple[set[str], tuple[str, ...]]:
    """The sides that a name gives, and the stems of its other words."""
    words = _WORD.findall(re.sub(r"^ba(?=[\s_-]*\d)", "brodmann area", name.strip().casefold()))
    stems = (_LATIN_ENDING.sub("", word) for word in words if word not in _SIDES and word not in _IDLE)
    return {_SIDES[word] for word in words if word in _SIDES}, tuple(stems)
