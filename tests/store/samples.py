"""Small synthetic data for the store's tests. Run as a script, it writes the database of format 1."""

import shutil
from pathlib import Path

import duckdb
import nibabel as nib
import numpy as np
import pyarrow as pa

from probdb.arrays import arrow
from probdb.data_loaders.corpus import STUDIES, TERM_WEIGHTS, TOPIC_LOADINGS, TOPICS, Corpus, peaks_table
from probdb.loading.atlas import load_atlas
from probdb.loading.corpus import store_corpus
from probdb.loading.table import load_table
from probdb.store import Published, Store, TableInfo
from probdb.voxels.geometry.grid import Grid

FORMAT_1 = Path(__file__).parent / "format1"
AFFINE = np.array([[-2.0, 0, 0, 4], [0, 2, 0, -4], [0, 0, 2, -4], [0, 0, 0, 1]])


def grid():
    """A cube from -4 to 4 mm, without its corner at (4, -4, -4)."""
    mask = np.ones((5, 5, 5), np.uint8)
    mask[0, 0, 0] = 0
    return Grid.from_image(nib.Nifti1Image(mask, AFFINE))


def halves():
    """An atlas image: 1 where x > 0, and 2 where x < 0."""
    labels = np.zeros((5, 5, 5), np.int16)
    labels[:2], labels[3:] = 1, 2
    return nib.Nifti1Image(labels, AFFINE)


def corpus(first="synthetic-a", second="synthetic-b", model="lda", unit="article"):
    points = np.array([[1.0, -1, 0.2], [1.4, -1.8, -0.2], [0, 0, 0], [51, 0, 0]])
    features = {"study": [second, first, first]}
    return Corpus(
        studies=arrow.table(STUDIES, {"study": [first, second], "year": [2001, None]}),
        peaks=peaks_table(points.T, np.zeros(4, int), study=[first, first, second, second]),
        unit=unit,
        topics=arrow.table(TOPICS, {"model": [model] * 2, "topic": ["pain", "faces"]}),
        topic_loadings=pa.table(
            {"model": [model] * 3, "topic": ["pain", "pain", "faces"], **features, "prob": [1, 0.25, 0.75]},
            TOPIC_LOADINGS,
        ),
        term_weights=pa.table(
            {"vocabulary": ["terms"] * 3, "term": ["heat", "heat", "gaze"], **features, "weight": [3, 2, 1]},
            TERM_WEIGHTS,
        ),
        relations={"Tag": pa.table({"study": [first], "tag": ["synthetic"]})},
    )


def put_numbers(store, name, values):
    with store.commit() as change:
        change.add_table(TableInfo(name, "user", ()), pa.table({"n": values}), replace_old=True)


def published(store, name, uses, **fields):
    return Published(name, {"program": "synthetic"}, uses, store.snapshot().fingerprint(uses), **fields)


def rows(snapshot, query):
    with duckdb.connect() as connection:
        snapshot.attach(connection)
        return connection.execute(query).fetchall()


def client(folder):
    return duckdb.connect(str(folder / "catalog.duckdb"), read_only=True)


def client_rows(folder, query):
    with client(folder) as connection:
        return connection.execute(query).fetchall()


def build(folder):
    """A database with one of everything."""
    store = Store.create(folder, grid())
    store_corpus(store, corpus(), name="synthetic")
    load_atlas(store, halves(), name="halves")
    load_table(store, {"seed": ["a", "b"], "p": [0.5, 0.25]}, "Seed", probability="p")
    with store.commit() as change:
        change.publish_result(published(store, "kept", ("studies",)), pa.table({"prob": [0.5]}))
        change.publish_live(published(store, "counted", ("peaks",), query="SELECT count(*) AS n FROM peaks"))
        query = "SELECT study FROM peaks WHERE euclidean(x, y, z, 0, 0, 0) < radius"
        change.publish_live(published(store, "near", ("peaks",), query=query, parameters={"radius": "1"}))
    return store


if __name__ == "__main__":
    from probdb.store.upkeep import vacuum

    vacuum(build(FORMAT_1))
    # These are derived, and the catalog holds the path of the folder.
    for derived in (*FORMAT_1.rglob("*.duckdb"), FORMAT_1 / "writer.lock"):
        derived.unlink()
    shutil.rmtree(FORMAT_1 / "cache", ignore_errors=True)
