"""The releases of Neurosynth and NeuroQuery, downloaded once into a cache."""

import hashlib
import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import pooch
import requests

from probdb import settings
from probdb.data_loaders.corpus import Corpus
from probdb.data_loaders.literature.checksums import has_checksum, published_checksums
from probdb.data_loaders.sources import read_corpus
from probdb.errors import Error, without_secrets
from probdb.progress import progress

_RETRIES = 2
TIMEOUT_SECONDS = (10, 60)  # to connect, and between two pieces of a file


@dataclass(frozen=True)
class Publisher:
    """A web folder of files. `loaded_as` is the word for them in `probdb load`."""

    name: str
    credit: str
    url: str
    loaded_as: str = field(default="corpus", kw_only=True)


@dataclass(frozen=True)
class Release(Publisher):
    """`features` gives the source and type in the file name of each vocabulary's or topic model's matrix."""

    prefix: str
    features: dict[str, tuple[str, str]]

    def table_files(self) -> list[str]:
        return [f"{self.prefix}_{kind}.tsv.gz" for kind in ("metadata", "coordinates")]

    def feature_files(self, name: str) -> list[str]:
        source, kind = self.features[name]
        endings = [f"source-{source}_type-{kind}_features.npz", "vocabulary.txt"]
        endings += ["keys.tsv"] if name.startswith("LDA") else []
        return [f"{self.prefix}_vocab-{name}_{ending}" for ending in endings]


NEUROSYNTH = Release(
    name="neurosynth",
    credit="Neurosynth, version 7 (Yarkoni et al. 2011; topics: Poldrack et al. 2012). "
    "Licence: Open Database License (ODbL) 1.0.",
    url="https://github.com/neurosynth/neurosynth-data/raw/209c33cd009d0b069398a802198b41b9c488b9b7/",
    prefix="data-neurosynth_version-7",
    features={
        "terms": ("abstract", "tfidf"),
        **{f"LDA{count}": ("abstract", "weight") for count in (50, 100, 200, 400)},
    },
)
NEUROQUERY = Release(
    name="neuroquery",
    credit="NeuroQuery, version 1 (Dockès et al. 2020). Licence: BSD 3-Clause.",
    url="https://github.com/neuroquery/neuroquery_data/raw/4580f86267fb7c14ac1f601e298cbed898d79f2d/data/",
    prefix="data-neuroquery_version-1",
    features={"neuroquery7547": ("abstract", "count"), "neuroquery6308": ("combined", "tfidf")},
)
COGNITIVE_ATLAS = Publisher(
    name="cognitive-atlas",
    credit="The Cognitive Atlas (Poldrack et al. 2011). Licence: CC BY-SA 3.0 US.",
    url="https://github.com/CognitiveAtlas/legacy_cogat_linkml/raw/15052add1197c38edd7aa3ec79bf300448390779/src/data/",
    loaded_as="ontology",
)


class NotServedError(Error):
    """The server answered that it has no such file."""


def mirror_url(text: str) -> str:
    """The address of a folder, with a slash at its end."""
    try:
        parts = urlsplit(text)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or parts.query or parts.fragment:
        raise Error(
            f"the mirror {text!r} is not the address of a folder on a web server",
            hint="Write it like https://example.org/data/. Files on this machine are for `probdb load`.",
        )
    return text.rstrip("/") + "/"


def cache_folder(mirror: str | None) -> Path:
    """Each mirror has its own, so that its files never pass for the publisher's."""
    root = settings.downloads_folder()
    return root / f"mirror-{hashlib.sha256(mirror.encode()).hexdigest()[:12]}" if mirror else root


def download(release: Publisher, names: Sequence[str], mirror: str | None) -> list[Path]:
    """The cached paths of a release's files."""
    url, checksums = mirror or release.url, published_checksums()
    try:
        return [
            download_file(url + name, cache_folder(mirror) / release.name / name, checksums[name])
            for name in names
        ]
    except requests.RequestException as error:
        raise download_failed(
            release.name,
            error,
            f"get its files from {without_secrets(url)} in another way, put them in a folder, "
            f"and run: probdb load DB {release.loaded_as} FOLDER",
        ) from error


def download_file(url: str, path: Path, checksum: str) -> Path:
    """Download a file to `path` in the cache, unless it is there with the right checksum."""

    def verified(url: str, target: str, _files: Any) -> None:
        _stream(url, target, path.name)
        if not has_checksum(Path(target), checksum):
            raise Error(
                f"{without_secrets(url)} is not the published file: its checksum differs",
                hint="It may be cut short, changed or of another release, and was not kept. Fetch it again, "
                "or from another --mirror. Files of your own are for `probdb load`.",
            )

    if path.exists() and not has_checksum(path, checksum):
        path.unlink()
    pooch.get_logger().setLevel(logging.WARNING)
    files = pooch.create(
        path.parent, "", registry={path.name: None}, urls={path.name: url}, retry_if_failed=_RETRIES
    )
    return Path(files.fetch(path.name, downloader=verified))


def read_downloads(files: Sequence[Path]) -> Corpus:
    """The corpus in just these files of the cache."""
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, files[0].parent.name)
        folder.mkdir()
        for file in files:
            shutil.copy(file, folder)
        corpus = read_corpus([folder])
    return replace(corpus, files=tuple(files))


def download_failed(name: str, error: requests.RequestException, by_hand: str) -> Error:
    host = urlsplit(str(error.request.url)).hostname if error.request else None
    if error.response is not None:
        cause = f"{host} answered {error.response.status_code} {error.response.reason}"
    elif isinstance(error, requests.exceptions.SSLError):
        cause = f"no secure connection to {host} could be made"
    elif host:
        cause = f"{host} can't be reached; there may be no network"
    else:
        cause = "the connection failed or broke off; there may be no network"
    return Error(f"{name} can't be downloaded: {cause}", hint=f"Try again later, or {by_hand}")


def _stream(url: str, target: str, name: str) -> None:
    """Download with the project's progress bar. A file that the server lacks is not asked for again."""
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        if response.status_code == requests.codes.not_found:
            raise NotServedError(
                f"there is no {name} at {without_secrets(url).removesuffix(name)}",
                hint="A mirror is one folder that holds the release's files under their own names.",
            )
        response.raise_for_status()
        size = response.headers.get("Content-Length", "")
        with (
            progress(name, int(size) if size.isdecimal() else None) as advance,
            Path(target).open("wb") as file,
        ):
            for piece in response.iter_content(1 << 16):
                advance(file.write(piece))
