"""map, decode, coactivation and search: the program for each, and its answer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from probdb.analyses.everyday import subjects
from probdb.analyses.everyday.comparison import compared, second_subject
from probdb.analyses.everyday.concepts import about_concept
from probdb.analyses.everyday.map_result import MapResult
from probdb.analyses.everyday.recipe import Recipe, shipped
from probdb.analyses.everyday.region_names import word_patterns
from probdb.analyses.everyday.subjects import flag, number
from probdb.arrays.arrow import from_numpy
from probdb.data_loaders.wording import SMALL_WORDS
from probdb.errors import Error, did_you_mean, warn
from probdb.logic.program import empty_side
from probdb.question import Question
from probdb.render.maps import floats, points
from probdb.render.significance import criterion_of
from probdb.results.result import Result
from probdb.voxels.geometry.mask import mask_of

if TYPE_CHECKING:
    from probdb.analyses.connection import Connection

RADIUS, MIN_STUDIES, MIN_COMPARED, ALPHA, PRIOR = 10.0, 20, 5, 0.05, 0.5
_RAISED_BY_A_SEED = (
    "association",
    "z_score",
    "prob",
    "prob_reverse",
    "count_both",
    "log10_jab",
    "uniformity",
)
_CORRECTION = ("permutations", "correction", "alpha", "cluster_p", "seed")


def map_recipe(
    db: Connection,
    name: str | None = None,
    *,
    concept: str | None = None,
    source: str | None = None,
    threshold: float | None = None,
    versus: Any = None,
    radius: float = RADIUS,
    **test: Any,
) -> Recipe:
    if (concept is None) == (name is None):
        raise Error("a map is of exactly one of a term, a topic and a concept")
    subject = {"name": name, "concept": concept, "source": source, "threshold": threshold}
    return _mapped(_studies(db, radius, subject, versus), radius=radius, **test)


def coactivation_recipe(
    db: Connection,
    at: Sequence[float] | None = None,
    *,
    region: str | None = None,
    mask: Any = None,
    atlas: str | None = None,
    versus: Any = None,
    radius: float = RADIUS,
    **test: Any,
) -> Recipe:
    seed = {"at": at, "region": region, "mask": mask, "atlas": atlas}
    return _mapped(_studies(db, radius, seed, versus), radius=radius, **test)


def decode_recipe(
    db: Connection,
    at: Sequence[float] | None = None,
    *,
    region: str | None = None,
    mask: Any = None,
    atlas: str | None = None,
    versus: Any = None,
    source: str | None = None,
    radius: float | None = None,
    min_studies: int | None = None,
    negative: bool = False,
    strata: bool = True,
    **correction: Any,
) -> Recipe:
    seed = {"at": at, "region": region, "mask": mask, "atlas": atlas}
    if radius is not None and at is None and (versus is None or "at" not in second_subject(versus, seed)):
        raise Error("a radius is for a point; a region or a mask counts the peaks inside it")
    sources = subjects.sources(db, source)
    recipe = _studies(db, RADIUS if radius is None else radius, seed, versus, *chain(*sources.values()))
    shown = _what_is_shown(recipe, min_studies, negative)
    recipe = _with_test(recipe, strata, shown["negative"], correction)
    for kind, relation in (("topic", "Model"), ("term", "Vocabulary")):
        if sources[kind]:
            recipe = recipe.with_facts(relation, sources[kind]).then(f"decode_{kind}s")
    return recipe.then("decode", **shown)


def search_recipe(text: str) -> Recipe:
    recipe = Recipe(shipped("search"), subject=str(text))
    return recipe.with_facts("Word", _key_words(str(text))).with_facts("Pattern", word_patterns(str(text)))


def _key_words(text: str) -> list[str]:
    """Vocabularies leave out the small words: Neurosynth's term is "theory mind"."""
    words = re.findall(r"[^\s_-]+", text.lower())
    return [word for word in words if word not in SMALL_WORDS] or words or [text.strip()]


def answer_map(db: Connection, recipe: Recipe) -> MapResult:
    result = _tested(db, recipe)
    if not len(result):
        raise _no_studies(recipe, recipe.among)
    made = {**result.provenance, "alpha": recipe.params["alpha"]}
    if recipe.terms:
        made["concept_terms"] = dict(recipe.terms)
    if recipe.is_seed or (recipe.versus and recipe.versus.is_seed):
        made["largest_beyond_seed"] = _largest_beyond_seed(db, recipe, result)
    table = _with_association(result, recipe) if _is_permuted(recipe.options) else result.to_arrow()
    mapped = MapResult(table, result.space, made)
    return mapped.without_clusters_below(recipe.min_cluster) if recipe.min_cluster else mapped


def _without_association(recipe: Recipe) -> Recipe:
    """No rule can read the p-values of permutations, so the column is added to the answer afterwards."""
    params = {name: value for name, value in recipe.params.items() if name != "negative"}
    return replace(
        recipe, text=re.sub(r"association, |\n +& association == .*", "", recipe.text), params=params
    )


def _with_association(result: Result, recipe: Recipe) -> pa.Table:
    table = result.to_arrow()
    criterion, z = criterion_of(table, result.provenance), floats(table, "z_score")
    assert criterion is not None
    is_enough = floats(table, "count_event") >= recipe.params["min_studies"]
    shown = criterion.passing(table) & is_enough & ((z > 0) | ("positive_only" not in recipe.options))
    field = table.field("uniformity").with_name("association")  # a value, as that is
    return table.add_column(table.column_names.index("prob"), field, from_numpy(np.where(shown, z, 0.0)))


def _largest_beyond_seed(db: Connection, recipe: Recipe, result: Result) -> dict[str, float]:
    """The largest magnitude of each column that a seed raises by construction, away from the seed."""
    table, mask = result.to_arrow(), mask_of(result.space.grid())
    near = db.query(recipe.text, recipe.params, relation="NearSeed").to_arrow()
    beyond = ~np.isin(mask.numbers_at(points(table).T), mask.numbers_at(points(near).T))
    return {
        name: float(np.nanmax(np.abs(floats(table, name)[beyond]), initial=0)) for name in _RAISED_BY_A_SEED
    }


def answer_decode(db: Connection, recipe: Recipe) -> Result:
    result = _tested(db, recipe)
    if not len(result):
        if not len(db.query(f"{recipe.text}\nSeen(s) :- Seed(s) & Study(s)", recipe.params, relation="Seen")):
            raise _no_studies(recipe, recipe.among)
        warn(f"no term or topic of at least {recipe.params['min_studies']:g} studies goes with the seed")
    return result


def answer_search(db: Connection, recipe: Recipe) -> Result:
    """The exact name first, and then those with the most studies."""
    result, words = db.query(recipe.text, recipe.params), _key_words(recipe.subject)
    table = result.head(None)
    ranks = [(_key_words(row["name"]) != words, -round(row["studies"], 6)) for row in table.to_pylist()]
    order = np.array(sorted(range(len(ranks)), key=ranks.__getitem__), np.int64)
    return Result(table.take(from_numpy(order)), result.space, result.provenance, ordered=True)


def _studies(db: Connection, radius: float, subject: Mapping[str, Any], versus: Any, *sources: str) -> Recipe:
    """Defines About(s), and for a comparison Versus(s). The question also reads these `sources`."""
    radius = number("radius", radius, above=0)
    recipe = _about(db, radius, subject)
    if versus is not None:
        recipe = compared(recipe, _about(db, radius, second_subject(versus, subject)))
    own = (side.params.get("source") for side in (recipe, recipe.versus) if side)
    return subjects.among_scored(db, recipe, {*sources, *own})


def _about(db: Connection, radius: float, subject: Mapping[str, Any]) -> Recipe:
    for kind, about in (("name", subjects.about), ("concept", about_concept)):
        if subject.get(kind) is not None:
            return about(db, subject[kind], subject.get("source"), subject.get("threshold"))
    at = subject.get("at")
    seed = subjects.seed(db, at, subject.get("region"), subject.get("mask"), subject.get("atlas"), radius)
    reach = radius if at is None else 2 * radius  # a peak near the point, and a voxel near that peak
    design = f"A study counted for a seed if it had {seed.subject}."
    return replace(seed.then("about_seed", reach=reach), design=design, is_seed=True)


def _mapped(
    about: Recipe,
    *,
    radius: float,
    min_studies: int | None = None,
    prior: float = PRIOR,
    negative: bool = False,
    strata: bool = True,
    min_cluster: float = 0,
    **correction: Any,
) -> Recipe:
    shown = _what_is_shown(about, min_studies, negative)
    recipe = _with_test(about, strata, shown["negative"], correction).then(
        "map",
        radius=float(radius),
        prior=number("prior", prior, above=0, below=1),
        **shown,
    )
    recipe = _without_association(recipe) if _is_permuted(recipe.options) else recipe
    design = (
        f"{about.design} A study reported a voxel if one of its peaks lay less than {radius:g} mm from it. "
        f"Voxels that fewer than {shown['min_studies']:g} {'of those ' * bool(about.versus)}studies reported "
        f"were not shown{'' if shown['negative'] else ', nor were negative associations'}."
    )
    return replace(recipe, design=design, min_cluster=number("min_cluster", min_cluster, above=-1))


def _what_is_shown(recipe: Recipe, min_studies: int | None, negative: bool) -> dict[str, Any]:
    """A comparison shows both directions, and counts only the studies of its two sets."""
    usual = MIN_COMPARED if recipe.versus else MIN_STUDIES
    return {
        "min_studies": number("min_studies", usual if min_studies is None else min_studies, above=-1),
        "negative": flag("negative", negative) or bool(recipe.versus),
    }


def _with_test(recipe: Recipe, strata: bool, negative: bool, correction: dict[str, Any]) -> Recipe:
    """Permutations need not guard against the negative associations, unless those are shown."""
    for name in correction.keys() - _CORRECTION:
        raise Error(f"this question has no option {name!r}", hint=did_you_mean(name, _CORRECTION))
    options = {name: value for name, value in correction.items() if value is not None}
    alpha = number("alpha", options.get("alpha", ALPHA), above=0, below=1)
    if _is_permuted(options) and not negative:
        options["positive_only"] = True
    recipe = replace(recipe, options=options).then("correction", alpha=alpha)
    return recipe if flag("strata", strata) else recipe.then("no_strata")


def _is_permuted(options: Mapping[str, Any]) -> bool:
    return Question("", **options).is_permuted


def _tested(db: Connection, recipe: Recipe) -> Result:
    """The provenance gains the question in words, with the number of studies that it rests on."""
    sides = [recipe, *filter(None, [recipe.versus])]
    try:
        result = db.query(recipe.text, recipe.params, **recipe.options)
    except Error as error:
        for side in sides:
            if empty_side(side is recipe) in error.message:
                raise _no_studies(side, recipe.among) from None
        raise
    if len(result):
        sizes = [result.to_arrow()["count_given"][0].as_py()]
        if recipe.versus:
            second = db.query(recipe.then("versus_size").text, recipe.params, relation="VersusSize")
            sizes.append(second.to_arrow()[0][0].as_py())
        question = " versus ".join(map(_heading, sides, sizes)) + recipe.among
        result.provenance = {"question": question, "design": recipe.design, **result.provenance}
        if "atlas" in recipe.params:
            result.provenance = {"atlas": recipe.params["atlas"], **result.provenance}
        if min(sizes) < MIN_STUDIES:
            warn(f"this rests on {_counted(min(sizes))}, too few for the tests to be trusted")
    return result


def _heading(side: Recipe, studies: float) -> str:
    return (
        f"{_counted(studies)} with {side.subject}"
        if side.is_seed
        else f"{side.subject} ({_counted(studies)})"
    )


def _counted(studies: float) -> str:
    return (
        f"{'' if studies.is_integer() else 'about '}{studies:,.0f} {'study' if studies == 1 else 'studies'}"
    )


def _no_studies(side: Recipe, among: str) -> Error:
    if side.is_seed:
        return Error(f"no study has {side.subject}{among}", hint="Coordinates are MNI millimetres.")
    hint = "Lower the threshold." if "threshold" in side.params else None
    return Error(f"no study with peaks counts as about {side.subject}{among}", hint=hint)
