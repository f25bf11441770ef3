"""Public corpora, atlases and ontologies by name: downloaded, and loaded into a database."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from probdb.data_loaders import download_neurostore
from probdb.data_loaders.atlases.download_anatomy import ANATOMIES, anatomy_credit, download_anatomy
from probdb.data_loaders.atlases.download_atlases import ATLASES, download_atlas
from probdb.data_loaders.download import (
    COGNITIVE_ATLAS,
    NEUROQUERY,
    NEUROSYNTH,
    NotServedError,
    Release,
    download,
    mirror_url,
    read_downloads,
)
from probdb.data_loaders.ontologies.cognitive_atlas import CONCEPTS, TASKS
from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error, did_you_mean, warn
from probdb.loading.atlas import load_atlas
from probdb.loading.corpus import store_corpus
from probdb.loading.ontology import load_ontology
from probdb.store import Snapshot, Store

CORPORA: dict[str, tuple[Release, tuple[str, ...]]] = {
    "neurosynth": (NEUROSYNTH, ("terms", "LDA50")),
    **{f"neurosynth-{features.lower()}": (NEUROSYNTH, (features,)) for features in NEUROSYNTH.features},
    "neuroquery": (NEUROQUERY, ("neuroquery7547",)),
    "neuroquery-tfidf": (NEUROQUERY, ("neuroquery6308",)),
}
_ALIASES = {"difumo": "difumo256", "schaefer": "schaefer400", "yeo": "yeo7", "talairach": "brodmann"}


def fetch(
    store: Store, names: Sequence[str], mirror: str | None = None, replace: bool = False, anatomy: bool = True
) -> Iterator[str]:
    """Fetch each in turn, and yield what there is to tell: its licence, and then its load report.

    What the database already has is left alone, unless `replace` is set. With `anatomy`, a corpus brings the
    atlases that name places.
    """
    known = list(dict.fromkeys(map(_known_name, names)))
    corpora, atlases = (
        [name for name in known if name in CORPORA],
        [name for name in known if name in ATLASES],
    )
    if mirror is not None:
        mirror = mirror_url(mirror)
        if fixed := [name for name in atlases if not ATLASES[name].mirror]:
            message = f"nilearn can't fetch {fixed[0]} from a mirror"
            raise Error(message, hint="Fetch it without --mirror, or load its files with `probdb load`.")
    neurostore = [name for name in known if name.startswith("neurostore")]
    if len(neurostore) + bool(corpora) > 1:
        message = "these corpora share many articles, and a database holds one corpus"
        raise Error(message, hint="Fetch each into a database of its own.")
    if neurostore:
        yield from _fetch_neurostore(store, neurostore[0].partition("-")[2] or None, mirror, replace)
    if corpora:
        yield from _fetch_corpus(store, corpora, mirror, replace)
    for name in atlases:
        sources = store.snapshot().sources
        # What came along as an anatomy becomes an atlas like any other once it is asked for.
        if name in sources.atlases and name not in sources.anatomies and not replace:
            yield f"The database already has the atlas {name}."
        else:
            yield ATLASES[name].credit
            yield str(load_atlas(store, *download_atlas(name, mirror), name, replace=True))
    if COGNITIVE_ATLAS.name in known:
        yield from _fetch_cognitive_atlas(store, mirror, replace)
    if "anatomy" in known:
        for name in ANATOMIES:
            yield from _fetch_anatomy(store, name, mirror, replace)
    elif anatomy and (corpora or neurostore) and not store.snapshot().sources.anatomies:
        try:
            for name in ANATOMIES:
                yield from _fetch_anatomy(store, name, mirror, replace=False)
        except Error as error:
            yield f"An atlas that names places is left out: {error.message}. Try `probdb fetch DB anatomy`."


def _fetch_cognitive_atlas(store: Store, mirror: str | None, replace: bool) -> Iterator[str]:
    name = COGNITIVE_ATLAS.name
    if name in store.snapshot().sources.ontologies and not replace:
        yield f"The database already has the ontology {name}."
        return
    yield COGNITIVE_ATLAS.credit
    concepts, _ = download(COGNITIVE_ATLAS, [CONCEPTS, TASKS], mirror)
    yield str(load_ontology(store, concepts, name=name, replace=replace))


def _fetch_anatomy(store: Store, name: str, mirror: str | None, replace: bool) -> Iterator[str]:
    if name in store.snapshot().sources.atlases and not replace:
        yield f"The database already has the atlas {name}."
        return
    files = download_anatomy(name, online=mirror is None)
    yield anatomy_credit(name)
    yield str(load_atlas(store, *files, name, replace, anatomy=True))


def _known_name(text: str) -> str:
    """Case, hyphens and underscores don't matter: Schaefer_400 is schaefer400."""

    def bare(name: str) -> str:
        return "".join(filter(str.isalnum, name.casefold()))

    names = (*CORPORA, "neurostore", "neurostore-nightly", "anatomy", COGNITIVE_ATLAS.name, *ATLASES)
    if monthly := re.fullmatch(r"neurostore(\d{4})(\d\d)", bare(text)):
        return f"neurostore-{monthly[1]}-{monthly[2]}"
    spellings = {bare(name): name for name in names} | _ALIASES
    if bare(text) not in spellings:
        hint = did_you_mean(text, names) or "`probdb fetch --help` lists the names."
        raise Error(f"there is nothing named {text!r} to fetch", hint=hint)
    return spellings[bare(text)]


def _fetch_corpus(store: Store, names: list[str], mirror: str | None, replace: bool) -> Iterator[str]:
    release = CORPORA[names[0]][0]
    if any(CORPORA[name][0] != release for name in names):
        message = "Neurosynth and NeuroQuery share many articles, and a database holds one corpus"
        raise Error(message, hint="Fetch each into a database of its own.")
    snapshot = store.snapshot()
    append = not replace and _holds(snapshot, release)
    stored = {*snapshot.sources.topics, *snapshot.sources.terms} if append else set()
    wanted = dict.fromkeys(features for name in names for features in CORPORA[name][1])
    missing = [features for features in wanted if features not in stored]
    if not missing:
        yield f"The database already has {release.name} with {' and '.join(wanted)}."
        return
    yield release.credit
    files = download(release, release.table_files(), mirror)
    if release == NEUROQUERY and not append:
        files += _spaces_of_neuroquery(mirror)
    asked_by_name = {CORPORA[name][1][0] for name in names if len(CORPORA[name][1]) == 1}
    served = []
    for features in missing:
        try:
            files += download(release, release.feature_files(features), mirror)
            served.append(features)
        except NotServedError as error:
            if not mirror or features in asked_by_name:
                raise
            warn(f"The mirror lacks {features}, which is left out: {error.message}")
    if served or not append:
        yield str(
            store_corpus(store, read_downloads(files), name=release.name, append=append, replace=replace)
        )


def _fetch_neurostore(store: Store, version: str | None, mirror: str | None, replace: bool) -> Iterator[str]:
    loaded = [
        source for source in store.snapshot().manifest.sources if source.kind == "corpus" and not replace
    ]
    if loaded and not loaded[0].name.startswith("neurostore"):
        raise _another_corpus("neurostore")
    release = download_neurostore.find_release(version, mirror)
    if any(source.checksum == release.checksum for source in loaded):
        yield f"The database already has NeuroStore's release {release.version}."
        return
    if loaded:
        raise _another_corpus(f"NeuroStore's release {release.version}")
    yield download_neurostore.CREDIT
    corpus = read_corpus([download_neurostore.download_release(release, mirror)])
    yield str(store_corpus(store, corpus, name=f"neurostore-{release.version}", replace=replace))


def _spaces_of_neuroquery(mirror: str | None) -> list[Path]:
    """NeuroQuery has coordinates as they were reported, and no spaces. Neurosynth knows those of most."""
    metadata = NEUROSYNTH.table_files()[0]
    try:
        return download(NEUROSYNTH, [metadata], mirror)
    except NotServedError:
        if not mirror:
            raise
        warn(
            f"The mirror lacks {metadata}, which tells the studies in Talairach space. They are taken as "
            "MNI, and lie some 6 mm off. Add that file to the mirror, and fetch again with --replace."
        )
        return []


def _holds(snapshot: Snapshot, release: Release) -> bool:
    """Whether the database has this release's studies. Any other corpus is an error."""
    files = {source.file for source in snapshot.manifest.sources if source.kind == "corpus"}
    if files and release.table_files()[1] not in files:
        raise _another_corpus(release.name)
    return bool(files)


def _another_corpus(wanted: str) -> Error:
    return Error(
        f"the database already holds a corpus other than {wanted}",
        hint="Fetch it into a new database, or add --replace to put it in that one's place.",
    )
