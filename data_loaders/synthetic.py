"""A seeded, made-up corpus of any size, with associations planted between its topics and places.

Each study is about one to three topics. It loads on them, uses their terms, and reports part of its peaks
around their places; the rest lie around hubs that all studies share, or anywhere in the brain.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from probdb.arrays import arrow
from probdb.data_loaders.corpus import (
    STUDIES,
    TERM_WEIGHTS,
    TOPIC_LOADINGS,
    TOPICS,
    Corpus,
    features_table,
    peaks_table,
)
from probdb.data_loaders.spaces import SPACES
from probdb.data_loaders.synthetic_anatomy import PLACES, THEMES, place_centres
from probdb.errors import Error
from probdb.voxels.geometry.grid import Grid
from probdb.voxels.geometry.talairach import mni_to_talairach

NAME = "synthetic"
MODEL, VOCABULARY = f"{NAME}-topics", f"{NAME}-terms"

_THEME_TERMS = [term for theme in THEMES.values() for term in theme.terms]
_COMMON_TERMS = ["task", "brain", "response", "cortex", "control", "patients", "learning", "age"]
_PLACES_PER_TOPIC = _TERMS_PER_TOPIC = 4
_MAIN_TOPICS = 3
_MINOR_TOPICS = 24
_ABSTRACT_WORDS, _PRIOR_WORDS = (60, 200), 2.0
_BACKGROUND_TERMS = 90
_HUBS = 300
_TOPICAL_SHARE, _HUB_SHARE = 0.3, 0.4
_TOPICAL_SPREAD_MM, _HUB_SPREAD_MM = 5.0, 9.0
_TALAIRACH_SHARE = 0.15
_FIRST_YEAR, _LAST_YEAR = 1997, 2018


@dataclass(frozen=True)
class Size:
    studies: int = 1_500
    peaks: int = 30_000
    topics: int = len(THEMES)
    terms: int = len(_THEME_TERMS) + len(_COMMON_TERMS)

    def __post_init__(self) -> None:
        if min(self.studies, self.topics, self.terms) < 1 or self.peaks < self.studies:
            raise Error("a synthetic corpus needs a study, a topic, a term, and a peak for each study")


DEMO = Size()
TENFOLD = Size(studies=144_000, peaks=5_000_000, topics=400, terms=3_000)
TENTH_OF_TENFOLD = Size(studies=14_400, peaks=500_000, topics=400, terms=3_000)


@dataclass(frozen=True)
class _Field:
    """What studies draw from. It depends on the numbers of topics and terms, not on that of studies."""

    topics: list[str]
    terms: list[str]
    topic_places: NDArray[np.float64]
    topic_terms: NDArray[np.int64]
    hubs: NDArray[np.float64]
    brain: NDArray[np.float64]


def synthetic_corpus(size: Size = DEMO, seed: int = 0) -> Corpus:
    """The same size and seed give the same corpus. Topics and terms past the readable ones are numbered."""
    field_rng, rng = np.random.default_rng(seed).spawn(2)
    field = _field(size, field_rng)
    ids = arrow.from_values([f"{NAME}-{number:06d}" for number in range(1, size.studies + 1)], pa.string())
    main_topics = _skewed_choice(rng, size.topics, (size.studies, _MAIN_TOPICS), offset=size.topics)
    shares = -np.sort(-rng.dirichlet([0.4] * _MAIN_TOPICS, size.studies), axis=1)
    words = [" ".join(dict.fromkeys(field.terms[term] for term in terms)) for terms in field.topic_terms]
    return Corpus(
        studies=_studies(rng, ids, [field.topics[topic] for topic in main_topics[:, 0]]),
        peaks=_peaks(rng, field, ids, size.peaks, main_topics, shares),
        unit="article",
        topics=arrow.table(TOPICS, {"model": [MODEL] * size.topics, "topic": field.topics, "words": words}),
        topic_loadings=_loadings(rng, field, ids, main_topics, shares),
        term_weights=_term_weights(rng, field, ids, main_topics, shares),
        notes=(
            f"Synthetic corpus (seed {seed}): {size.studies:,} made-up studies, {size.peaks:,} peaks, "
            f"{size.topics:,} topics and {size.terms:,} terms. None of it is real data.",
        ),
    )


def _field(size: Size, rng: np.random.Generator) -> _Field:
    brain = Grid.default().coordinates()
    topics = _padded(list(THEMES), "topic", size.topics)
    terms = _padded(_THEME_TERMS + _COMMON_TERMS, "term", size.terms)
    hubs = brain[rng.integers(len(brain), size=_HUBS)]
    topic_places = brain[rng.integers(len(brain), size=(size.topics, _PLACES_PER_TOPIC))]
    topic_terms = rng.integers(size.terms, size=(size.topics, _TERMS_PER_TOPIC))
    if size.terms > len(_THEME_TERMS):  # the readable terms stay with their own topics
        topic_terms = rng.integers(len(_THEME_TERMS), size.terms, size=topic_terms.shape)
    centres = dict(zip(PLACES, place_centres(), strict=True))
    for topic, theme in zip(range(size.topics), THEMES.values(), strict=False):
        topic_places[topic] = np.resize([centres[place] for place in theme.places], topic_places.shape[1:])
        topic_terms[topic] = [_THEME_TERMS.index(term) % size.terms for term in theme.terms]
    return _Field(topics, terms, topic_places, topic_terms, hubs, brain)


def _padded(names: list[str], kind: str, count: int) -> list[str]:
    return names[:count] + [f"{NAME}_{kind}_{number}" for number in range(len(names) + 1, count + 1)]


def _studies(rng: np.random.Generator, ids: pa.Array, main_topics: list[str]) -> pa.Table:
    count = len(ids)
    recency = rng.beta(3, 1.3, count)
    years = _FIRST_YEAR + (recency * (_LAST_YEAR - _FIRST_YEAR + 1)).astype(np.int64)
    subjects = 4 + rng.lognormal(2.0 + recency, 0.55).astype(np.int64)
    return arrow.table(
        STUDIES,
        {
            "study": ids,
            "title": [f"Synthetic study {number} of {topic}" for number, topic in enumerate(main_topics, 1)],
            "authors": arrow.repeated("None (synthetic)", count),
            "year": years,
            "journal": arrow.repeated("None (synthetic)", count),
            "subjects": subjects,
            "paper": ids,
            "subject_group": ids,
        },
    )


def _peaks(
    rng: np.random.Generator,
    field: _Field,
    ids: pa.Array,
    count: int,
    topics: NDArray[np.int64],
    shares: NDArray[np.float64],
) -> pa.Table:
    appetite = rng.lognormal(0, 0.85, len(ids))
    counts = 1 + rng.multinomial(count - len(ids), appetite / appetite.sum())
    study = np.repeat(np.arange(len(ids)), counts)
    xyz = field.brain[rng.integers(len(field.brain), size=count)] + rng.uniform(-1, 1, (count, 3))
    kind = rng.random(count)

    topical = np.flatnonzero(kind < _TOPICAL_SHARE)
    rank = (rng.random((len(topical), 1)) > shares.cumsum(axis=1)[study[topical], :-1]).sum(axis=1)
    place = rng.integers(_PLACES_PER_TOPIC, size=len(topical))
    xyz[topical] = rng.normal(field.topic_places[topics[study[topical], rank], place], _TOPICAL_SPREAD_MM)

    shared = np.flatnonzero(kind > 1 - _HUB_SHARE)
    xyz[shared] = rng.normal(field.hubs[_skewed_choice(rng, _HUBS, len(shared), offset=30)], _HUB_SPREAD_MM)

    talairach = (rng.random(len(ids)) < _TALAIRACH_SHARE)[study]
    xyz[talairach] = mni_to_talairach(xyz[talairach])
    spaces = np.where(talairach, SPACES.index("TAL"), SPACES.index("MNI"))
    tables = np.minimum(counts, 1 + rng.poisson(counts / 20))
    position = np.arange(count) - (counts.cumsum() - counts)[study]
    table = (tables.cumsum() - tables)[study] + position * tables[study] // counts[study]
    return peaks_table(
        np.rint(xyz).T + 0.0,  # adding 0 clears a -0.0
        spaces,
        study=arrow.coded(study, ids),
        analysis=table + 1,
    )


def _loadings(
    rng: np.random.Generator, field: _Field, ids: pa.Array, topics: NDArray[np.int64], shares: NDArray[Any]
) -> pa.Table:
    """As in LDA, a topic's share of an abstract's words, with a prior that leaves no loading at 0."""
    minor = rng.integers(len(field.topics), size=(len(ids), min(_MINOR_TOPICS, len(field.topics) // 2 + 1)))
    focus = rng.beta(12, 2, (len(ids), 1))
    loadings = np.hstack([focus * shares, (1 - focus) * rng.dirichlet([0.7] * minor.shape[1], len(ids))])
    study, topic, sums = _summed(np.hstack([topics, minor]), loadings)
    words = rng.spawn(1)[0].integers(*_ABSTRACT_WORDS, size=len(ids))
    counts = np.full((len(ids), len(field.topics)), _PRIOR_WORDS / len(field.topics))
    counts[study, topic] += np.rint(sums * words[study])
    counts /= counts.sum(axis=1, keepdims=True)
    rows, columns = np.indices(counts.shape, np.int32).reshape(2, -1)
    keys = arrow.coded(columns, field.topics), arrow.coded(rows, ids)
    return features_table(TOPIC_LOADINGS, MODEL, *keys, counts.ravel())


def _term_weights(
    rng: np.random.Generator, field: _Field, ids: pa.Array, topics: NDArray[np.int64], shares: NDArray[Any]
) -> pa.Table:
    """Weights like tf-idf: each study's have a length of 1."""
    own = field.topic_terms[topics].reshape(len(ids), -1)
    uses = rng.poisson(2 * np.repeat(shares, _TERMS_PER_TOPIC, axis=1))
    shape = (len(ids), min(_BACKGROUND_TERMS, len(field.terms) // 16 + 1))
    # The commonest terms are those that follow the themes' own.
    background = (_skewed_choice(rng, len(field.terms), shape, offset=2) + len(_THEME_TERMS)) % len(
        field.terms
    )
    study, term, counts = _summed(np.hstack([own, background]), np.hstack([uses, np.ones(shape)]))
    weights = counts * (1 + np.log(len(ids) / np.bincount(term)[term]))
    weights /= np.sqrt(np.bincount(study, weights**2))[study]
    keys = arrow.coded(term, field.terms), arrow.coded(study, ids)
    return features_table(TERM_WEIGHTS, VOCABULARY, *keys, weights)


def _summed(
    columns: NDArray[np.int64], values: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64]]:
    """The row, column and sum of each row's positive values, by the column that each is for."""
    order = np.argsort(columns, axis=1, kind="stable")
    columns, values = np.take_along_axis(columns, order, 1), np.take_along_axis(values, order, 1)
    starts = np.flatnonzero(np.diff(columns, axis=1, prepend=-1))
    sums = np.add.reduceat(values.ravel(), starts)
    kept = starts[sums > 0]
    return kept // columns.shape[1], columns.ravel()[kept], sums[sums > 0]


def _skewed_choice(
    rng: np.random.Generator, count: int, shape: int | tuple[int, int], offset: int
) -> NDArray[np.int64]:
    """Numbers below `count`, each k about as likely as 1 / (k + offset), as by Zipf's law."""
    drawn = offset * ((1 + count / offset) ** rng.random(shape) - 1)
    return np.minimum(drawn.astype(np.int64), count - 1)
