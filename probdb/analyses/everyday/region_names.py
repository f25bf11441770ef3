"""Regions by the names that people use: "amygdala" for Left_Amygdala and Right_Amygdala."""

import re
from collections.abc import Iterable

_SIDES = {"left": "left", "l": "left", "lh": "left", "right": "right", "r": "right", "rh": "right"}
_IDLE = {"the", "of", "bilateral", "both"}
_WORD = re.compile(r"[^\W\d_]+|\d+")
# So that insula is insular, cuneus is cuneal, and precuneus is the "precuneous" of Harvard-Oxford.
_ENDINGS = "(ous|us|um|al|ar|ic|ae|a|i)"
_LATIN_ENDING = re.compile(rf"(?<=\w{{3}}){_ENDINGS}$")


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


def word_patterns(wanted: str) -> list[str]:
    """Regular expressions for SQL, all of which match a region's name in lower case if the region fits."""
    sides, stems = _parsed(wanted)
    words = [stem if stem.isdigit() else f"{stem}{_ENDINGS}?" for stem in stems]
    if len(sides) == 1:
        words.append("|".join(word for word, side in _SIDES.items() if side in sides))
    edges = (r"\D" if word.isdigit() else r"\PL" for word in words)
    return [f"(^|{edge})({word})($|{edge})" for word, edge in zip(words, edges, strict=True)] or ["^$"]


def _parsed(name: str) -> tuple[set[str], tuple[str, ...]]:
    """The sides that a name gives, and the stems of its other words."""
    words = _WORD.findall(re.sub(r"^ba(?=[\s_-]*\d)", "brodmann area", name.strip().casefold()))
    stems = (_LATIN_ENDING.sub("", word) for word in words if word not in _SIDES and word not in _IDLE)
    return {_SIDES[word] for word in words if word in _SIDES}, tuple(stems)
