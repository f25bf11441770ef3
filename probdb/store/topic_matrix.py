"""The loadings of a large topic model as a study-by-topic matrix, kept in the database's cache."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from probdb.arrays.arrow import from_numpy, to_numpy
from probdb.arrays.types import Floats
from probdb.sql.quoting import literal
from probdb.store import parquet
from probdb.store.cache import topic_matrix_names
from probdb.store.cached_arrays import read_arrays, write_arrays
from probdb.store.snapshot import Snapshot

_FILES = "loadings-*"
_ROWS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class TopicMatrix:
    """Studies and topics ascend. `values` is 0 where there is no loading, and ends with a row of zeros."""

    studies: pa.Array
    topics: pa.Array
    values: Floats
    is_mapped: bool = False  # from a file, so that it takes no memory of ours


def store_topic_matrices(snapshot: Snapshot) -> None:
    """Write the cache's files after a load, and remove those of loadings that are gone."""
    names = topic_matrix_names(snapshot.manifest)
    snapshot.cache.keep_only(_FILES, names.values())
    for model, name in names.items():
        if not snapshot.cache.find(name):
            _write(snapshot, name, _build(snapshot, model))


def topic_matrix(snapshot: Snapshot, model: str) -> TopicMatrix:
    """The cache's file, mapped into memory. One that is missing, outdated or damaged is built again."""
    names = topic_matrix_names(snapshot.manifest)
    if arrays := read_arrays(snapshot.cache, names[model]):
        studies, topics, values = arrays
        matrix = to_numpy(values).reshape(len(studies) + 1, len(topics))
        return TopicMatrix(studies, topics, matrix, is_mapped=True)
    snapshot.cache.keep_only(_FILES, names.values())
    _write(snapshot, names[model], built := _build(snapshot, model))
    return built


def _write(snapshot: Snapshot, name: str, matrix: TopicMatrix) -> None:
    write_arrays(snapshot.cache, name, [matrix.studies, matrix.topics, from_numpy(matrix.values.ravel())])


def _build(snapshot: Snapshot, model: str) -> TopicMatrix:
    with parquet.connect() as connection:
        snapshot.attach(connection, ["studies", "topics", "topic_loadings"])
        own = f"WHERE model = {literal(model)}"
        studies, topics = (
            connection.sql(f"{query} ORDER BY 1").to_arrow_table().column(0).combine_chunks()
            for query in ("SELECT study FROM studies", f"SELECT topic FROM topics {own}")
        )
        values = np.zeros((len(studies) + 1, len(topics)))
        numbered = "SELECT {0}, row_number() OVER (ORDER BY {0}) - 1 AS place FROM {1}".format
        cells = connection.sql(
            f"""SELECT s.place * {len(topics)} + t.place, prob FROM (FROM topic_loadings {own})
                JOIN ({numbered("study", "studies")}) s USING (study)
                JOIN ({numbered("topic", f"topics {own}")}) t USING (topic)"""
        )
        for batch in cells.to_arrow_reader(_ROWS_AT_ONCE):
            values.reshape(-1)[to_numpy(batch[0])] = to_numpy(batch[1])
    return TopicMatrix(studies, topics, values)
