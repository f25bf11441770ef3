"""The studies that a question is about: those on a term or topic, or those that report a seed."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from probdb.analyses.everyday.recipe import Recipe, shipped
from probdb.analyses.everyday.region_names import fitting_regions
from probdb.arrays.arrow import from_numpy, tuples
from probdb.data_loaders.wording import some
from probdb.errors import Error, did_you_mean, warn

if TYPE_CHECKING:
    from probdb.analyses.connection import Connection

TERM_WEIGHT = 0.001  # as in the prelude's TermAssociation, and in Neurosynth
_MOST_LISTED = 24
_PREFERENCE = ("term", "topic", "region", "network")
_HOW_TO_GET = {
    "term or topic": "Make some from its titles and abstracts with `probdb load DB terms`, or fetch some.",
    "region or network": "Get an atlas with `probdb fetch DB anatomy` or `probdb load DB atlas IMAGE`.",
}


@dataclass(frozen=True)
class _Named:
    name: str
    kind: str
    source: str


@dataclass(frozen=True)
class Place:
    """One network, whose `source` is atlas/scheme; or regions of one atlas."""

    kind: str
    source: str
    names: tuple[str, ...]


def about(db: Connection, name: str, source: str | None, threshold: float | None) -> Recipe:
    """Defines About(s)."""
    known = _known(db, "Feature", source, "term or topic", "source")
    if not (found := _by_name(known, name, "source")):
        raise _no_such(known, name, "term or topic")
    params: dict[str, Any] = {"name": found.name, "source": found.source}
    named = f"the {found.kind} “{found.name}” of {found.source}"
    if found.kind == "topic" and threshold is None:
        design = f"A study counted for {named} with its loading as the probability."
        return Recipe(shipped("about_topic"), params, found.name, design)
    params["threshold"] = TERM_WEIGHT if threshold is None else number("threshold", threshold, above=0)
    program, measure = ("about_term", "weight") if found.kind == "term" else ("about_loading", "loading")
    design = f"A study counted for {named} if its {measure} was at least {params['threshold']:g}."
    return Recipe(shipped(program), params, found.name, design)


def seed(
    db: Connection,
    at: Sequence[float] | None,
    region: str | None,
    mask: Any,
    atlas: str | None,
    radius: float,
) -> Recipe:
    """Defines Seed(s)."""
    if sum(given is not None for given in (at, region, mask)) != 1:
        raise Error("a seed is exactly one of a point (at), a region and a mask")
    if atlas is not None and region is None:
        raise Error("atlas picks the atlas of a region, but the seed is no region")
    if at is not None:
        if isinstance(at, str | Set | Mapping) or not hasattr(at, "__len__") or len(at) != 3:
            raise Error(f"a point is three numbers (x, y and z in MNI mm), not {at!r}")
        point = {axis: number(axis, mm) for axis, mm in zip("xyz", at, strict=True)}
        place = ", ".join(f"{mm:g}" for mm in point.values())
        return Recipe(
            shipped("seed_point"), {**point, "radius": radius}, f"a peak within {radius:g} mm of ({place})"
        )
    if region is None:
        return _mask(db, mask)
    found = find_place(db, region, atlas)
    subject = f"a peak in {' or '.join(found.names)}"
    if found.kind == "region":
        return Recipe(shipped("seed_region"), {"atlas": found.source}, subject).with_facts(
            "SeedRegion", found.names
        )
    atlas, _, scheme = found.source.partition("/")
    return Recipe(
        shipped("seed_network"), {"region": found.names[0], "atlas": atlas, "scheme": scheme}, subject
    )


def find_place(db: Connection, name: str, atlas: str | None = None) -> Place:
    """By its whole name; or else the like regions with its words, from the anatomy if it has any."""
    known = _known(db, "Place", atlas, "region or network", "atlas")
    regions: dict[str, list[str]] = {}
    for named in known:
        if named.kind == "region":
            regions.setdefault(named.source, []).append(named.name)
    fits = {source: fit for source in sorted(regions) if (fit := fitting_regions(str(name), regions[source]))}
    # Only the first anatomy that fits counts: that of Brodmann's areas has an "Amygdala" too.
    anatomies = [source for source in db.source_names()["anatomy"] if source in fits]
    if found := _by_name([named for named in known if named.source not in anatomies[1:]], name, "atlas"):
        return Place(found.kind, found.source, (found.name,))
    if not fits:
        raise _no_such(known, name, "region or network")
    source, *others = anatomies[:1] or fits
    if others:
        raise Error(f"{name!r} fits regions of {some([source, *others])}", hint="Pick one with --atlas.")
    if len(fits[source]) > 1:
        names = some([region for alike in fits[source] for region in alike], _MOST_LISTED)
        raise Error(f"{name!r} fits unlike regions of {source}: {names}", hint="Give more of one's name.")
    return Place("region", source, tuple(fits[source][0]))


def sources(db: Connection, wanted: str | None) -> dict[str, list[str]]:
    """The topic models and the vocabularies, by kind; or only the one that is wanted."""
    loaded = db.source_names()
    if not (names := [*loaded["topics"], *loaded["terms"]]):
        raise _nothing_loaded("term or topic")
    if wanted not in (None, *names):
        raise _unknown("source", wanted, names)
    kinds = {"topic": loaded["topics"], "term": loaded["terms"]}
    return {kind: [name for name in own if wanted in (None, name)] for kind, own in kinds.items()}


def among_scored(db: Connection, recipe: Recipe, used: Set[str | None]) -> Recipe:
    """Leaves out the studies that one of these topic models or vocabularies does not cover."""
    if not (partial := sorted(name for name in db.source_names()["partial"] if name in used)):
        return recipe
    recipe = recipe.with_facts("Partial", partial).then("scored")
    if not len(db.query(recipe.text, recipe.params, relation="Study")):
        raise Error(f"no study is covered by all of {some(partial)}", hint="Pick one with --source.")
    among = f", among the studies covered by {some(partial)}"
    design = f"{recipe.design} Studies that were not covered by {some(partial)} were left out."
    return replace(recipe, among=among, design=design)


def number(name: str, value: Any, *, above: float = -math.inf, below: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < below:
        bounds = [
            f" {word} {bound:g}"
            for word, bound in (("above", above), ("below", below))
            if math.isfinite(bound)
        ]
        raise Error(f"{name} must be a number{' and'.join(bounds)}, not {value!r}")
    return float(value)


def flag(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise Error(f"{name} must be True or False, not {value!r}")
    return bool(value)


def _mask(db: Connection, image: Any) -> Recipe:
    from probdb.data_loaders.atlases.atlas_image import mask_voxels
    from probdb.voxels.geometry.images import image_name

    voxels = mask_voxels(image, db.space.grid())
    # A name of its own for each mask, so that an earlier result can still list its studies.
    table = f"SeedMask_{hashlib.sha256(voxels.tobytes()).hexdigest()[:8]}"
    db.add_table(table, pa.Table.from_arrays([from_numpy(column) for column in voxels.T], list("xyz")))
    subject = f"a peak in {image_name(image) or 'the mask'}"
    return Recipe(shipped("seed_mask").replace("SeedMask", table), {}, subject)


def _known(db: Connection, relation: str, source: str | None, noun: str, option: str) -> list[_Named]:
    rows = db.query(shipped("names"), relation=relation).to_arrow()
    known = [_Named(*row) for row in tuples(rows)]
    if not known:
        raise _nothing_loaded(noun)
    if source is not None:
        sources = [named.source for named in known]
        if not (known := [named for named in known if source in (named.source, *named.source.split("/"))]):
            raise _unknown(option, source, sources)
    return known


def _by_name(known: list[_Named], wanted: str, option: str) -> _Named | None:
    """By its exact name, else in any letter case, else (a topic) by its number."""
    wanted = str(wanted)
    loose = " ".join(wanted.casefold().split())
    matches = (
        [named for named in known if named.name == wanted]
        or [named for named in known if named.name.casefold() == loose]
        or [
            named
            for named in known
            if loose.isdigit() and named.kind == "topic" and named.name.startswith(f"{loose}_")
        ]
    )
    if not matches:
        return None
    first, *others = sorted(
        matches, key=lambda named: (_PREFERENCE.index(named.kind), named.source, named.name)
    )
    if others:
        rest = ", ".join(f"a {named.kind} of {named.source}" for named in others)
        warn(
            f"{wanted!r} is taken as the {first.kind} of {first.source}; "
            f"it is also {rest}, which the {option} option picks"
        )
    return first


def _no_such(known: list[_Named], wanted: str, noun: str) -> Error:
    near = did_you_mean(str(wanted), sorted(named.name for named in known))
    return Error(
        f"there is no {noun} {str(wanted)!r}", hint=f"{near or ''} `probdb search` finds names.".strip()
    )


def _nothing_loaded(noun: str) -> Error:
    return Error(f"the database has no {noun}", hint=_HOW_TO_GET[noun])


def _unknown(option: str, wanted: str | None, known: Iterable[str]) -> Error:
    return Error(
        f"there is no {option} {wanted!r}", hint=f"There is {', '.join(map(repr, sorted({*known})))}."
    )
