"""Questions that fit the database that is served, and the names that an editor can complete."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from probdb.server.messages import Example
from probdb.sql.quoting import literal
from probdb.store import Snapshot

if TYPE_CHECKING:
    from probdb.api.database import Database

_MOST_NAMES = 20_000
_NAMED_IN = {
    "topic": ("topics", "model"),
    "term": ("term_weights", "vocabulary"),
    "region": ("regions", "atlas"),
    "network": ("network_regions", "scheme"),
    "concept": (
        "(SELECT ontology, entry AS concept FROM ontology_entries WHERE kind = 'concept')",
        "ontology",
    ),
}
_FAMILIAR = ("reading", "language", "memory", "pain", "attention", "default")
_WORD_FORM_AREA = {"x": "-44", "y": "-56", "z": "-14", "radius": "10"}
_NEAR = """\
Near(s) :- PeakReported(a, b, c, s)
    & EUCLIDEAN(a, b, c, $x, $y, $z) < $radius
"""

Names = dict[str, dict[str, list[str]]]  # by kind, then by source


def suggestions(db: "Database") -> dict[str, Any]:
    names = {kind: _names(db, kind) for kind in _NAMED_IN}
    return {
        "examples": list(_examples(db.store.snapshot(), names)),
        "names": {
            kind: sorted({name for listed in sources.values() for name in listed})
            for kind, sources in names.items()
        },
    }


def _names(db: "Database", kind: str) -> dict[str, list[str]]:
    table, source = _NAMED_IN[kind]
    query = f"SELECT {source}, list(DISTINCT {kind} ORDER BY {kind})[:{_MOST_NAMES}] FROM {table} GROUP BY 1"
    rows = db.sql(query, read_only=True).to_arrow()
    return dict(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def _examples(snapshot: Snapshot, names: Names) -> Iterator[Example]:
    if snapshot.tables["studies"].rows:
        yield from _about_topics(snapshot, names)
        yield from _about_terms(snapshot, names)
        yield from _about_peaks()
    yield Example(
        title="Coins and conditions",
        text="""\
% How likely is rain, given that the grass is wet?
0.3 :: Cause('rain')
0.4 :: Cause('sprinkler')
Wet() :- Cause(_)

ans(cause, PROB) :- Cause(cause) // Wet()
""",
    )
    yield Example(
        title="What a p-value can be worth (SQL)",
        language="sql",
        text="""\
SELECT p, bfb(p) AS bayes_factor_bound, evidence_grade(log10(bfb(p))) AS grade
FROM unnest([0.05, 0.01, 0.005, 0.001, 0.0001]::DOUBLE[]) AS t(p)
""",
    )


def _about_topics(snapshot: Snapshot, names: Names) -> Iterator[Example]:
    sources = snapshot.sources
    if not sources.topics:
        return
    model = sources.topics[0]
    use, topic = _use(topics=sources.topics), {"topic": _familiar(names["topic"][model])}
    yield Example(
        title="Map of a topic",
        text=f"""\
% Where do studies on a topic report activity?
{use}ans(x, y, z, PROB) :- VoxelReported(x, y, z, s)
    // TopicAssociation($topic, s) & SelectedStudy(s)
""",
        params=topic,
        evidence=True,
    )
    yield Example(
        title="Topics at a coordinate",
        text=f"""\
% What are the studies about that report a peak near here?
{use}{_NEAR}
ans(topic, PROB) :- TopicAssociation(topic, s)
    // Near(s) & SelectedStudy(s)
""",
        params=_WORD_FORM_AREA,
        evidence=True,
    )
    yield Example(
        title="Reverse inference map",
        text=f"""\
% How likely is a topic, given activity at each voxel?
{use}ans(x, y, z, PROB) :- TopicAssociation($topic, s)
    // VoxelReported(x, y, z, s) & SelectedStudy(s)
""",
        params=topic,
        evidence=True,
    )
    if sources.atlases:
        yield Example(
            title="Regions of a topic",
            text=f"""\
% Which regions do studies on a topic report?
{_use(topics=sources.topics, atlas=sources.usual_atlases)}\
Reports(region, s) :- PeakReported(x, y, z, s)
    & RegionVoxel(region, x, y, z)

ans(region, PROB) :- Reports(region, s)
    // TopicAssociation($topic, s) & SelectedStudy(s)
""",
            params=topic,
            evidence=True,
        )
    if sources.networks:
        atlas, scheme = sources.networks[0]
        settings = _use(
            topics=sources.topics,
            atlas=[atlas, *(other for other in sources.usual_atlases if other != atlas)],
            networks=[scheme for _, scheme in sources.networks],
        )
        networks = names["network"][scheme]
        first = _familiar(networks)
        if others := [network for network in networks if network != first]:
            yield Example(
                title="One network and not another",
                text=f"""\
% What are the studies about that report one network but not another?
{settings}Reports(n, s) :- PeakReported(x, y, z, s)
    & RegionVoxel(r, x, y, z) & NetworkRegion(n, r)

ans(topic, PROB) :- TopicAssociation(topic, s)
    // Reports($network, s) & ~Reports($without, s)
     & SelectedStudy(s)
""",
                params={"network": first, "without": _familiar(others)},
                evidence=True,
            )


def _about_terms(snapshot: Snapshot, names: Names) -> Iterator[Example]:
    if vocabularies := snapshot.sources.terms:
        yield Example(
            title="Map of a term",
            text=f"""\
% Where do studies that use a term report activity?
{_use(terms=vocabularies)}ans(x, y, z, PROB) :- VoxelReported(x, y, z, s)
    // TermAssociation($term, s) & SelectedStudy(s)
""",
            params={"term": _familiar(names["term"][vocabularies[0]])},
            evidence=True,
        )


def _about_peaks() -> Iterator[Example]:
    yield Example(
        title="Coactivation with a coordinate",
        text=f"""\
% What else do the studies report that have a peak near here?
{_NEAR}
ans(x, y, z, PROB) :- VoxelReported(x, y, z, s)
    // Near(s) & SelectedStudy(s)
""",
        params=_WORD_FORM_AREA,
        evidence=True,
    )
    yield Example(
        title="Where peaks are reported",
        text="""\
% The share of all studies that report a peak near each voxel.
ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) & SelectedStudy(s)
""",
    )
    yield Example(
        title="Studies with the most peaks (SQL)",
        language="sql",
        text="""\
SELECT study, title, year, count(*) AS peaks
FROM studies JOIN peaks USING (study)
GROUP BY ALL ORDER BY peaks DESC, study LIMIT 100
""",
    )


def _use(**choices: Sequence[str]) -> str:
    """A line that picks the first of each kind of source of which there are several."""
    picks = [f"{setting} = {literal(names[0])}" for setting, names in choices.items() if len(names) > 1]
    return f".use({', '.join(picks)})\n" if picks else ""


def _familiar(names: Sequence[str]) -> str:
    matches = (sorted((name for name in names if word in name.lower()), key=len) for word in _FAMILIAR)
    return next(filter(None, matches), names)[0]
