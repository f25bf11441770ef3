"""The demo database: a small synthetic corpus and atlas, made with no network."""

import os
from pathlib import Path

from probdb.data_loaders.atlases.labels_table import Labels
from probdb.data_loaders.synthetic import DEMO, NAME, synthetic_corpus
from probdb.data_loaders.synthetic_anatomy import PLACES, synthetic_atlas
from probdb.data_loaders.synthetic_paper import write_synthetic_paper
from probdb.errors import Error
from probdb.loading.atlas import load_atlas
from probdb.loading.corpus import store_corpus
from probdb.store import Store


def build_demo(path: str | os.PathLike[str], seed: int = 0) -> Store:
    """Build it in a new or empty folder. A demo that is there already stays, with its additions."""
    name = f"synthetic demo (seed {seed})"
    store = Store.open(path, create=True)
    manifest = store.snapshot().manifest
    if not manifest.number:
        store_corpus(store, synthetic_corpus(DEMO, seed), name=name)
    elif {source.name for source in manifest.sources if source.kind == "corpus"} != {name}:
        raise Error(
            "this database is not the demo, and stays as it is",
            file=os.fspath(path),
            hint="Name a new folder: probdb demo DIR",
        )
    if NAME not in store.snapshot().sources.atlases:
        labels = Labels(
            names=list(PLACES),
            numberings=[list(range(1, len(PLACES) + 1))],
            networks={"network": [place.network for place in PLACES.values()]},
        )
        load_atlas(store, synthetic_atlas(store.snapshot().grid), labels, NAME)
    write_synthetic_paper(Path(path).expanduser() / "examples", seed=seed)
    return store
