"""Storing topic models and vocabularies: a file each, with the rows of a topic or a term together."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from probdb.arrays import arrow
from probdb.arrays.threads import chunks, in_threads
from probdb.data_loaders.corpus import Corpus
from probdb.progress import progress
from probdb.store import Snapshot, parquet
from probdb.store.change import Change
from probdb.store.topic_matrix import store_topic_matrices

_PARTS = 32


def add_features(change: Change, corpus: Corpus, *, only_new: bool = False) -> dict[str, int]:
    """Add to the models and vocabularies of the same name, or with `only_new` leave those as they are."""
    counts: Counter[str] = Counter()
    for name in ("topics", "topic_loadings", "term_weights"):
        for source, batches in _by_source(getattr(corpus, name)).items():
            stored = change.stored(name, (source,))
            if stored and only_new:
                continue
            ordered = batches if name == "topics" else chain.from_iterable(map(_by_feature, batches))
            new = change.query(parquet.stream(batches[0].schema, ordered))
            if stored and name == "topics":
                new = f"FROM ({new}) ANTI JOIN ({stored[0]}) USING (topic)"
            change.put(name, " UNION ALL ".join([*stored, new]), (source,))
            counts[name] += sum(map(len, batches))
    return dict(counts)


def index_topics(snapshot: Snapshot) -> None:
    """After a load, so that the first question about all topics of a large model is as quick as the next."""
    with progress("Indexing the topics", None):
        store_topic_matrices(snapshot)


def _by_source(table: pa.Table) -> dict[str, list[pa.RecordBatch]]:
    """The rows of each model or vocabulary, which the first column names."""
    batches: dict[str, list[pa.RecordBatch]] = {}
    for batch in table.to_batches():
        names = pc.dictionary_encode(batch.column(0))
        used = pc.unique(names.indices).to_pylist()
        for code in used:
            rows = batch
            if len(used) > 1:
                rows = batch.take(arrow.from_numpy(np.flatnonzero(arrow.to_numpy(names.indices) == code)))
            batches.setdefault(names.dictionary[code].as_py(), []).append(rows)
    return batches


def _by_feature(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """The rows sorted by their second column's text, so that a filter on it skips most row groups.

    They come in parts, as a sorted copy of them all would take several times their memory.
    """
    features = pc.dictionary_encode(batch.column(1))
    ranks = np.argsort(arrow.to_numpy(pc.sort_indices(features.dictionary)))
    keys = ranks.astype(np.min_scalar_type(len(ranks)))[arrow.to_numpy(features.indices)]

    def part(own: range) -> pa.RecordBatch:
        rows = np.flatnonzero((keys >= own.start) & (keys < own.stop))
        # For up to 65,536 features this is a radix sort, which takes linear time where ORDER BY does not.
        return batch.take(arrow.from_numpy(rows[np.argsort(keys[rows], kind="stable")]))

    return in_threads(part, chunks(len(ranks), len(ranks) // _PARTS + 1))
