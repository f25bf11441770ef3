"""What a worker does for the everyday questions."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.errors import Error
from probdb.server import files, tasks
from probdb.server.analyses import requests

if TYPE_CHECKING:  # only the workers import the engine
    from probdb.analyses.everyday.recipe import Recipe
    from probdb.api.database import Database
    from probdb.render.anatomy import Anatomy
    from probdb.results.result import Result

_LISTINGS = {
    "term": "ans(s, w) :- About(s) & TermWeight($name, s, w)",
    "topic": "ans(s, w) :- AboutTopic($name, s) & TopicLoading($name, s, w)",
    "concept": "ans(s, sum(w)) :- Used(t, s) & TermWeight(t, s, w)",
    "point": "ans(s, count(x, y, z)) :- PeakReported(x, y, z, s) & EUCLIDEAN(x, y, z, $x, $y, $z) < $radius",
    "region": "ans(s, count(x, y, z)) :- PeakReported(x, y, z, s) & SeedPoint(x, y, z)",
}
# A study's name is its PubMed id in Neurosynth and NeuroQuery. pubget's numbers are those of PubMed Central.
_HAS_PUBMED_IDS = """SELECT bool_or(file SIMILAR TO 'data-neuro(synth|query)_.*')
    AND bool_and(file != 'metadata.csv') FROM sources WHERE kind = 'corpus'"""
_DESCRIBED = r"""SELECT study, c1 AS {measure}, year, title, authors, journal, doi,
        if(({pubmed}) AND regexp_full_match(study, '\d{{7,8}}'), study, NULL) AS pubmed
    FROM ({rows}) JOIN studies ON study = c0 ORDER BY c1 DESC, year DESC, study"""

_anatomies: dict[str, Anatomy | None] = {}  # that of the latest version of the database


def ask(question: str, options: Mapping[str, Any], db: Database) -> Result:
    """`question` is the name of the method."""
    result: Result = getattr(db, question)(**options)
    return result


def decode_image(entry: Path, options: Mapping[str, Any], db: Database) -> Result:
    with files.at_hand([entry]) as names:
        return ask("decode", {**options, "image": names[entry]}, db)


def place_name(point: list[float], db: Database) -> tasks.Fields:
    import numpy as np

    from probdb.render.anatomy import anatomy_of

    version = db.store.snapshot().version
    if version not in _anatomies:
        _anatomies.clear()
        _anatomies[version] = anatomy_of(db.space)
    names = anatomy.name_places(np.array([point])) if (anatomy := _anatomies[version]) else {}
    return {"region": "", "brodmann": ""} | {column: name for column, [name] in names.items()}


def studies(request: requests.Studies, db: Database) -> Result:
    from probdb.analyses.everyday.behind import shares_of

    if bool(request.program) == bool(request.subject):
        raise Error("give either a subject, or a program and a row")
    if request.subject:
        return _studies_of(request.subject, db)
    with db.session() as session:
        return shares_of(session, tasks.question_of(request), request.row)


def _studies_of(subject: requests.Subject, db: Database) -> Result:
    """Those with the greatest weight for a word, or the most peaks at a place, come first."""
    from probdb.render.rows import by_position, scratch
    from probdb.results.result import Result

    kind, recipe = _recipe_of(subject, db)
    listed = db.query(f"{recipe.text}\n{_LISTINGS[kind]}", recipe.params)
    with scratch(private=True) as connection:
        db.store.snapshot().attach(connection, ["studies", "sources"])
        rows = by_position(connection, listed.to_arrow())
        measure = "peaks" if kind in ("point", "region") else "weight"
        table = connection.sql(
            _DESCRIBED.format(rows=rows, measure=measure, pubmed=_HAS_PUBMED_IDS)
        ).to_arrow_table()
    return Result(table, listed.space, listed.provenance, ordered=True)


def _recipe_of(subject: requests.Subject, db: Database) -> tuple[str, Recipe]:
    from probdb.analyses.everyday import concepts, questions, subjects

    if sum(given is not None for given in (subject.name, subject.concept, subject.at, subject.region)) != 1:
        raise Error("a subject is exactly one of name, concept, at and region")
    if subject.concept is not None:
        return "concept", concepts.about_concept(db, subject.concept, subject.source, subject.threshold)
    if subject.name is None:
        seed = subjects.seed(db, subject.at, subject.region, None, subject.atlas, questions.RADIUS)
        return "point" if subject.at else "region", seed
    recipe = subjects.about(db, str(subject.name), subject.source, subject.threshold)
    return "term" if recipe.params["source"] in db.source_names()["terms"] else "topic", recipe
