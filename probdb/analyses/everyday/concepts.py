"""The studies on a concept of an ontology, or on any kind of it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from probdb.analyses.everyday import subjects
from probdb.analyses.everyday.recipe import Recipe, shipped
from probdb.arrays.arrow import tuples
from probdb.data_loaders.wording import some
from probdb.errors import Error, did_you_mean, warn

if TYPE_CHECKING:
    from probdb.analyses.connection import Connection

_NAMES = "ans(spelling, entry, ontology) :- ontology_names(ontology, 'concept', entry, spelling)"


def about_concept(db: Connection, wanted: str, source: str | None, threshold: float | None) -> Recipe:
    """Defines About(s). `source` picks the vocabulary or the ontology."""
    ontologies = db.source_names()["ontology"]
    if not ontologies:
        raise Error("the database has no ontology", hint="Get one with `probdb fetch DB cognitive-atlas`.")
    if source and source in ontologies:
        ontologies, source = [source], None
    name, ontology = _find(db, str(wanted), ontologies)
    vocabularies = subjects.sources(db, source)["term"]
    if not vocabularies:
        message = f"a concept needs terms, and {f'{source} is a topic model' if source else 'there are none'}"
        raise Error(message, hint="Fetch a corpus with terms, or make some with `probdb load DB terms`.")
    vocabulary, *others = sorted(vocabularies)
    if others:
        warn(f"the terms are those of {vocabulary}; the source option picks {some(others)}")
    least = subjects.TERM_WEIGHT if threshold is None else subjects.number("threshold", threshold, above=0)
    params = {"name": name, "ontology": ontology, "source": vocabulary, "threshold": least}
    recipe = Recipe(shipped("about_concept"), params, f"{name} and its kinds")
    used = db.query(recipe.text, recipe.params, relation="UsedTerm").to_arrow()
    if not (terms := dict(sorted(tuples(used), key=lambda pair: (-pair[1], pair[0])))):
        raise Error(f"no study has a term of {vocabulary} for the concept {name!r} or a kind of it")
    design = (
        f"A study counted for the concept “{name}” of {ontology} if a term of {vocabulary} for it or for a "
        f"kind of it had a weight of at least {least:g}. These terms were: {', '.join(terms)}."
    )
    return replace(recipe, design=design, terms=terms)


def _find(db: Connection, wanted: str, ontologies: Sequence[str]) -> tuple[str, str]:
    """The concept and its ontology, by its own name or else by a synonym."""
    from probdb.data_loaders.ontologies.ontology import entry_name, spellings

    rows = [row for row in tuples(db.query(_NAMES).to_arrow()) if row[2] in ontologies]
    ways = spellings(own := entry_name(wanted))
    found = sorted({(name, ontology) for spelling, name, ontology in rows if spelling in ways})
    if not found:
        near = did_you_mean(own, sorted({name for _, name, _ in rows}))
        raise Error(f"there is no concept {wanted!r}", hint=near or "The relation Concept lists them.")
    found = [one for one in found if one[0] == own] or found
    if len(names := dict.fromkeys(name for name, _ in found)) > 1:
        raise Error(f"{wanted!r} fits several concepts: {some([*map(repr, names)], 12)}", hint="Name one.")
    if len(found) > 1:
        warn(f"{wanted!r} is taken as the concept of {found[0][1]}; the source option picks {found[1][1]}")
    return found[0]
