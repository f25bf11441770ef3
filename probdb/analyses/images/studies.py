"""The corpus's studies with their strata, and the terms and topics as weights on them."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from probdb.analyses.everyday.subjects import TERM_WEIGHT
from probdb.analyses.peak_bands import BANDS
from probdb.arrays.arrow import to_numpy
from probdb.arrays.types import Floats, Ints
from probdb.sql.functions import create_functions
from probdb.sql.quoting import literal
from probdb.store import Snapshot, parquet
from probdb.store.manifest import UNSCORED

# For each kind: its table, and the SQL of its (source, name, study, weight) as `probdb map` counts a study.
_FEATURES = {
    "topic": ("topic_loadings", "SELECT model, topic, study, prob FROM topic_loadings WHERE prob > 0"),
    "term": (
        "term_weights",
        f"SELECT vocabulary, term, study, 1e0 FROM term_weights WHERE weight >= {TERM_WEIGHT}",
    ),
}


@dataclass(frozen=True)
class Studies:
    """In the order of their names, each with its band of peak count."""

    names: pa.ChunkedArray
    bands: Ints


def studies_of(snapshot: Snapshot) -> Studies:
    with parquet.connect() as connection:
        snapshot.attach(connection, ["studies", "peaks"])
        create_functions(connection, {"peak_count_band"})
        table = connection.sql(BANDS).to_arrow_table()
    return Studies(table["study"], to_numpy(table["band"]))


def strata_for(snapshot: Snapshot, studies: Studies, source: str) -> Ints:
    """The studies that the source does not cover are a stratum apart, which adds nothing to a test."""
    if source not in snapshot.sources.partial:
        return studies.bands
    with parquet.connect() as connection:
        snapshot.attach(connection, [UNSCORED])
        unscored = connection.sql(f"SELECT study FROM {UNSCORED} WHERE source = {literal(source)}").fetchall()
    return np.where(np.isin(studies.names.to_pylist(), unscored), -1, studies.bands)


def table_of(kind: str) -> str:
    return _FEATURES[kind][0]


def features_of(snapshot: Snapshot, kind: str, source: str) -> dict[str, tuple[Ints, Floats]]:
    """Each term or topic of a source: its studies, as places in `studies_of`, and their weights."""
    table, rows = _FEATURES[kind]
    with parquet.connect() as connection:
        snapshot.attach(connection, ["studies", table])
        found = connection.sql(
            f"""SELECT name, list(place) AS places, list(weight) AS weights
                FROM ({rows}) features (source, name, study, weight)
                JOIN (SELECT study, row_number() OVER (ORDER BY study) - 1 AS place FROM studies)
                USING (study) WHERE source = {literal(source)} GROUP BY name ORDER BY name"""
        ).to_arrow_table()
    if not len(found):
        return {}
    lists = [found[name].combine_chunks() for name in ("places", "weights")]
    places, weights = (np.split(to_numpy(each.values), to_numpy(each.offsets)[1:-1]) for each in lists)
    return dict(zip(found["name"].to_pylist(), zip(places, weights, strict=True), strict=True))
