"""Terms and topics from the studies' own texts."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.decomposition import NMF
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer, strip_accents_unicode

from probdb.arrays import arrow
from probdb.data_loaders.corpus import TERM_WEIGHTS, TOPIC_LOADINGS, TOPICS, features_table
from probdb.data_loaders.wording import counted
from probdb.errors import Error

MAX_TERMS = 10_000
_LEAST_LOADING = 0.001
_WORDS_IN_NAME, _WORDS_LISTED = 3, 20
# scikit-learn's list has words that mean something here, as in go/no-go, n-back and top-down.
_STOP_WORDS = ENGLISH_STOP_WORDS.difference(
    ["go", "back", "top", "down", "bottom", "up", "interest", "move", "name", "system", "side", "front"]
)
# Of the structure of an abstract, and not of what it is about.
_STOP_WORDS |= {"background", "objective", "objectives", "methods", "results", "conclusion", "conclusions"}
_MARKUP = re.compile(r"</?[a-z][^<>]{0,200}>|&#?\w+;|['’]s\b")
_WORD_OR_PAUSE = re.compile(r"[^\W_]+|[.,;:!?()\[\]\n]")


@dataclass(frozen=True)
class TextFeatures:
    terms: int
    least_texts: int
    term_weights: pa.Table
    topics: pa.Table
    topic_loadings: pa.Table


def text_features(
    studies: Sequence[str], texts: Sequence[str], vocabulary: str, model: str, topics: int | None
) -> TextFeatures:
    """tf-idf weights and, if `topics` is given, a topic model. Studies of one paper share a text, once."""
    row_of = {text: row for row, text in enumerate(dict.fromkeys(texts))}
    rows = np.array([row_of[text] for text in texts])
    least = int(np.clip(len(row_of) // 1000, 2, 10))
    vectorizer = TfidfVectorizer(analyzer=_terms_in, min_df=least, max_features=MAX_TERMS)
    try:
        weights = vectorizer.fit_transform(list(row_of))
    except ValueError:
        message = (
            f"no word is in at least {least} of the {counted(len(row_of), 'text')}, so there are no terms"
        )
        raise Error(message, hint="Give a table of the studies' abstracts.") from None
    terms = vectorizer.get_feature_names_out().tolist()
    ids = arrow.from_values(studies, pa.string())

    def long_table(schema: pa.Schema, source: str, names: list[str], matrix: Any) -> pa.Table:
        entries = matrix[rows].tocoo()
        features, owners = arrow.coded(entries.col, names), arrow.coded(entries.row, ids)
        return features_table(schema, source, features, owners, entries.data)

    described, loadings = arrow.table(TOPICS, {}), arrow.table(TOPIC_LOADINGS, {})
    if topics:
        words, shares = _topic_model(weights, terms, topics)
        names = ["_".join([str(number), *own[:_WORDS_IN_NAME]]) for number, own in enumerate(words)]
        columns = {"model": [model] * len(names), "topic": names, "words": [*map(" ".join, words)]}
        described, loadings = arrow.table(TOPICS, columns), long_table(TOPIC_LOADINGS, model, names, shares)
    term_weights = long_table(TERM_WEIGHTS, vocabulary, terms, weights)
    return TextFeatures(len(terms), least, term_weights, described, loadings)


def _terms_in(text: str) -> list[str]:
    """The words, and the pairs of words that only stop words stand between, as in "theory mind"."""
    tokens = _WORD_OR_PAUSE.findall(_MARKUP.sub(" ", strip_accents_unicode(text).lower()))
    words = [
        token if len(token) > 1 and not token.isdigit() else ""
        for token in tokens
        if token not in _STOP_WORDS
    ]
    return [
        *filter(None, words),
        *(f"{first} {second}" for first, second in pairwise(words) if first and second),
    ]


def _topic_model(weights: Any, terms: list[str], count: int) -> tuple[list[list[str]], Any]:
    """Each topic's words, the most typical first, and each text's share of each topic.

    A non-negative factorisation (Lee and Seung 1999) of the single words' weights. It needs no long texts,
    which matters where there are only titles.
    """
    from scipy import sparse

    single = [column for column, term in enumerate(terms) if " " not in term]
    if count > min(weights.shape[0], len(single)):
        sizes = f"{counted(weights.shape[0], 'text')} with {counted(len(single), 'word')}"
        raise Error(f"{count:,} topics can't be found in {sizes}", hint="Ask for fewer --topics.")
    factors = NMF(count, init="nndsvd", tol=1e-3, max_iter=200, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        in_texts = factors.fit_transform(weights[:, single])
    mass = in_texts * factors.components_.sum(axis=1)
    by_size = [topic for topic in np.argsort(-mass.sum(axis=0), kind="stable") if mass[:, topic].any()]
    shares = mass[:, by_size] / np.maximum(mass.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    words = [
        [terms[single[column]] for column in np.argsort(-own, kind="stable")[:_WORDS_LISTED] if own[column]]
        for own in factors.components_[by_size]
    ]
    return words, sparse.csr_array(np.where(shares >= _LEAST_LOADING, np.minimum(shares, 1), 0))
