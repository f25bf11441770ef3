"""Loading a synthetic release of NeuroStore's full size, beside Neurosynth, and making its terms."""

import json
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import DATA, WORK, Row, Timing, command, fresh, median_of

PAPERS, ANALYSES, FOCI = 32_444, 115_747, 871_660
GROUPS, FIELDS_PER_GROUP, METADATA_COLUMNS = 41, 12, 152
WORDS, THEMES, TITLE_WORDS, ABSTRACT_WORDS = 30_000, 80, 12, 150
MOST_TIMES_NEUROSYNTH, MOST_MEGABYTES = 5, 3000


def releases() -> Iterator[Row]:
    archive = WORK / "neurostore-studyset-2000-01.tar.gz"
    if not archive.exists():
        write_synthetic_release(archive)

    def load(source: Path) -> Timing:
        return median_of(command("load", fresh("neurostore"), "corpus", source) for _ in range(3))

    neurosynth, release = load(DATA / "neurosynth"), load(archive)
    work = "`probdb load`, a synthetic NeuroStore release"
    yield Row(work, release, "Neurosynth", neurosynth.seconds, 1 / MOST_TIMES_NEUROSYNTH, MOST_MEGABYTES)
    terms = command("load", WORK / "neurostore", "terms", "--topics", 50)
    yield Row("`probdb load terms --topics 50`, on its titles and abstracts", terms)


def write_synthetic_release(archive: Path, times: float = 1) -> None:
    """Made-up papers in the layout of a release, with its hundreds of sparse columns, and all abstracts."""
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w:gz", compresslevel=6) as packed:
        tables = _tables(np.random.default_rng(0), *(round(times * n) for n in (PAPERS, ANALYSES, FOCI)))
        for name, columns in tables.items():
            pq.write_table(pa.table(columns), Path(scratch, f"{name}.parquet"))
        manifest = {"name": "neurostore-studyset", "tables": {name: f"{name}.parquet" for name in tables}}
        Path(scratch, "studyset.json").write_text(json.dumps(manifest))
        packed.add(scratch, archive.name.removesuffix(".tar.gz"))


def _tables(rng: np.random.Generator, count: int, analyses: int, foci: int) -> dict[str, dict[str, object]]:
    papers = np.array([f"synthetic{number:06d}" for number in range(count)])
    paper_of = np.sort(np.concatenate([np.arange(count), rng.integers(count, size=analyses - count)]))
    analysis_of = np.sort(np.concatenate([np.arange(analyses), rng.integers(analyses, size=foci - analyses)]))
    contrasts = np.array([f"analysis{number:06d}" for number in range(analyses)])
    keys = {
        "id": pa.array(np.char.add(np.char.add(papers[paper_of], "-"), contrasts)),
        "study_id": pa.array(papers[paper_of]),
        "contrast_id": pa.array(contrasts),
    }

    def sparse(values: np.ndarray, share: float) -> pa.Array:
        """A value for some of the papers, repeated for their analyses."""
        return pa.array(values, mask=rng.random(count) > share).take(paper_of)

    features, sizes, yes = {}, rng.integers(8, 60, count).astype(float), np.full(count, "yes")
    for group in range(GROUPS):
        fields = {"count": sizes, "imaging_sample": yes}
        fields |= {f"field{number}": (sizes, yes)[number % 2] for number in range(FIELDS_PER_GROUP - 2)}
        for field, values in fields.items():
            key = f"ParticipantDemographicsExtractor.groups[{group}].{field}"
            features[key] = sparse(values, 0.95 / (1 + group) ** 1.5)
    points = rng.normal((0, -20, 15), (30, 35, 25), (foci, 3)).round(1)
    return {
        "studies": {
            "study_id": papers,
            "name": _texts(rng, count, TITLE_WORDS),
            "description": _texts(rng, count, ABSTRACT_WORDS),
            "authors": np.full(count, "Synthetic, A;Synthetic, B"),
            "publication": np.full(count, "Synthetic"),
        },
        "analyses": {**keys, "name": np.full(analyses, "Table 1")},
        "coordinates": {
            **{name: column.take(analysis_of) for name, column in keys.items()},
            **dict(zip("xyz", points.T, strict=True)),
            "space": np.where(rng.random(count) < 0.2, "TAL", "MNI")[paper_of][analysis_of],
            "z_stat": rng.normal(4, 1, foci).round(2),
        },
        "metadata": keys | {f"column{number}": sparse(yes, 0.01) for number in range(METADATA_COLUMNS)},
        "annotations": keys | features,
    }


def _texts(rng: np.random.Generator, count: int, length: int) -> list[str]:
    """Words by Zipf's law. A third of them are shifted to the part of the vocabulary of the paper's theme."""
    ranks = (WORDS ** rng.random((count, length))).astype(int)
    shifts = np.arange(count)[:, None] % THEMES * (WORDS // THEMES) * (rng.random(ranks.shape) < 1 / 3)
    return [" ".join(f"word{word}" for word in row) for row in ((ranks + shifts) % WORDS).tolist()]
