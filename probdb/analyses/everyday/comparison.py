"""A second set of studies, with which a question compares its first."""

import re
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from probdb.analyses.everyday.recipe import Recipe
from probdb.errors import Error

IMAGE_SUFFIXES = (".nii", ".nii.gz", ".img", ".hdr", ".mgz")
_KINDS = {
    "name": ("source", "threshold"),
    "concept": ("source", "threshold"),
    "at": (),
    "region": ("atlas",),
    "mask": (),
}
_DEFINED = re.compile(r"^(\w+)\(", re.MULTILINE)
_USE = re.compile(r"^\.use\((.*)\)\n", re.MULTILINE)
_SETTING = re.compile(r"(\w+) = \$(\w+)")
_SHARED = "NearSeed"  # both seeds add to it


def second_subject(versus: Any, first: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that name the second set, such as {"region": "insula", "atlas": None}.

    A bare name is of the same kind as the first set's, and takes over its options.
    """
    if isinstance(versus, Mapping):
        given = {option: value for option, value in versus.items() if value is not None}
        kinds = [kind for kind in _KINDS if kind in given]
        if len(kinds) != 1 or not given.keys() <= {kinds[0], *_KINDS[kinds[0]]}:
            ways = "; ".join(", ".join([kind, *options]) for kind, options in _KINDS.items())
            raise Error(
                f"versus can't be given by {', '.join(map(str, given)) or 'nothing'}", hint=f"Use {ways}."
            )
        return given
    if (
        isinstance(versus, PathLike)
        or hasattr(versus, "affine")
        or str(versus).lower().endswith(IMAGE_SUFFIXES)
    ):
        return {"mask": versus}
    if hasattr(versus, "__len__") and not isinstance(versus, str):
        return {"at": versus}
    kind = next((kind for kind in ("name", "concept") if first.get(kind) is not None), "region")
    return {kind: versus, **{option: first.get(option) for option in _KINDS[kind]}}


def compared(first: Recipe, second: Recipe) -> Recipe:
    """One program with both. The second's About becomes Versus, and its other names get that prefix."""
    if (first.text, first.params) == (second.text, second.params):
        raise Error(
            f"both sets of studies are the same: {first.subject}",
            hint="Give versus another set, or leave it out to compare with all other studies.",
        )
    text = _without_settings_of(first, second)
    for name in set(_DEFINED.findall(text)) - {_SHARED}:
        text = re.sub(rf"\b{name}\(", "Versus(" if name == "About" else f"Versus{name}(", text)
    params = {f"versus_{name}": value for name, value in second.params.items() if f"${name}" in text}
    return replace(
        first,
        text=f"{first.text}\n% They are compared with these.\n{text.replace('$', '$versus_')}",
        params={**first.params, **params},
        design=f"{first.design} {second.design} The first set of studies was compared with the second.",
        terms={**first.terms, **second.terms},
        versus=second,
    )


def _without_settings_of(first: Recipe, second: Recipe) -> str:
    """The second's text. A program may make each setting only once."""
    made = {name: first.params[param] for name, param in _SETTING.findall(",".join(_USE.findall(first.text)))}

    def rest(use: re.Match[str]) -> str:
        settings = dict(_SETTING.findall(use[1]))
        for name in settings.keys() & made.keys():
            if (own := second.params[settings.pop(name)]) != made[name]:
                raise Error(
                    f"{first.subject} is of {made[name]}, but {second.subject} is of {own}",
                    hint="Compare within one source, which the source option picks.",
                )
        kept = ", ".join(f"{name} = ${param}" for name, param in settings.items())
        return f".use({kept})\n" if kept else ""

    return _USE.sub(rest, second.text)
