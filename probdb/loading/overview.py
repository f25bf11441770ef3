"""What a database holds, in words."""

from collections.abc import Iterator

from probdb.data_loaders.wording import counted
from probdb.store import Snapshot, TableInfo, catalog, layout


def overview(snapshot: Snapshot) -> str:
    sections = {
        "Database": [_place(snapshot)],
        "Grid": [describe_grid(snapshot)],
        "Corpus": list(_corpus(snapshot)),
        "Topic models": _parts(snapshot.tables["topics"], "topic"),
        "Vocabularies": _parts(snapshot.tables["term_weights"], "weight"),
        "Atlases": list(_atlases(snapshot)),
        "Ontologies": list(_ontologies(snapshot)),
        "Tables": [describe_table(t) for t in snapshot.tables.values() if t.kind in ("corpus", "user")],
        "Published": [_published(snapshot, name) for name in snapshot.published],
        "Catalog": list(_catalog(snapshot)),
    }
    width = max(map(len, sections)) + 2
    return "\n".join(
        ("" if number else title).ljust(width) + line
        for title, lines in sections.items()
        for number, line in enumerate(lines)
    )


def size(count: int) -> str:
    power = min(3, (len(str(count)) - 1) // 3)
    return f"{count / 1000**power:.1f} {'kMG'[power - 1]}B" if power else f"{count} bytes"


def describe_grid(snapshot: Snapshot) -> str:
    grid = snapshot.grid
    steps = "×".join(f"{step:g}" for step in (grid.step if len(set(grid.step)) > 1 else grid.step[:1]))
    inside = snapshot.tables["voxels"].rows if snapshot.root else int(grid.mask.sum())
    return f"{'×'.join(map(str, grid.shape))} voxels of {steps} mm, {inside:,} in the mask"


def describe_table(table: TableInfo) -> str:
    weight = table.probability or table.choice
    arguments = ", ".join(name for name in table.column_names if name != weight)
    meaning = ""
    if table.probability:
        meaning = f", each true with the probability in {weight}"
    elif table.choice:
        meaning = f", of which at most one is true, by the weights in {weight}"
    return f"{table.name}({arguments}): {counted(table.rows, 'row')}{meaning}"


def _place(snapshot: Snapshot) -> str:
    if snapshot.root is None:
        return "in memory"
    stored = size(sum(file.bytes for file in snapshot.manifest.files))
    return f"{snapshot.root} (version {snapshot.manifest.number}, {stored})"


def _corpus(snapshot: Snapshot) -> Iterator[str]:
    studies, peaks = snapshot.tables["studies"].rows, snapshot.tables["peaks"].rows
    names = dict.fromkeys(source.name for source in snapshot.manifest.sources if source.kind == "corpus")
    if names:
        yield f"{counted(studies, 'study', 'studies')} with {counted(peaks, 'peak')}, from {', '.join(names)}"
    else:
        yield "none; `probdb load` or `probdb fetch` adds one"


def _parts(table: TableInfo, noun: str) -> list[str]:
    return [f"{file.part[0]}: {counted(file.rows, noun)}" for file in table.files]


def _atlases(snapshot: Snapshot) -> Iterator[str]:
    for name, line in zip(
        snapshot.sources.atlases, _parts(snapshot.tables["regions"], "region"), strict=True
    ):
        schemes = [scheme for atlas, scheme in snapshot.sources.networks if atlas == name]
        line += "; an anatomy" if name in snapshot.sources.anatomies else ""
        yield line + (f"; networks: {', '.join(schemes)}" if schemes else "")


def _ontologies(snapshot: Snapshot) -> Iterator[str]:
    for file in snapshot.tables["ontology_entries"].files if snapshot.sources.ontologies else ():
        yield f"{file.part[0]}: {counted(file.rows, 'entry', 'entries')}"


def _published(snapshot: Snapshot, name: str) -> str:
    published = snapshot.published[name]
    if published.parameters:
        return f"{name}({', '.join(published.parameters)}): a live table macro"
    if published.query:
        return f"{name}: a live view"
    age = ", and older than its data" if snapshot.is_stale(name) else ""
    return f"{name}: {counted(snapshot.tables[name].rows, 'row')}, stored on {published.created[:10]}{age}"


def _catalog(snapshot: Snapshot) -> Iterator[str]:
    if snapshot.root and not catalog.is_current(snapshot.root, snapshot.version):
        yield f"{layout.CATALOG} was built for another place or version, and could not be rebuilt just now"
