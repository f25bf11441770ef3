"""The index of NeuroStore's releases, and the download of one."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import requests

from probdb.data_loaders.download import (
    TIMEOUT_SECONDS,
    cache_folder,
    download_failed,
    download_file,
)
from probdb.data_loaders.wording import some
from probdb.errors import Error, without_secrets

CREDIT = "NeuroStore, the database behind Neurosynth Compose (https://neurostore.org). Licence: none stated."
VERSION = re.compile(r"\d{4}-\d\d|nightly")
_SERVER, _INDEX = "https://neurostore.org/", "api/neurostore-studyset-releases/"
_BY_HAND = "get a release's archive in another way, and run: probdb load DB corpus ARCHIVE"


@dataclass(frozen=True)
class NeurostoreRelease:
    version: str
    url: str
    checksum: str


def find_release(version: str | None, mirror: str | None) -> NeurostoreRelease:
    """The release of a version such as 2026-01 or nightly; by default, the latest monthly one."""
    url, entries = _index(mirror)
    by_age = sorted(entries, key=lambda entry: (str(entry.get("built_at") or ""), entry["version"]))
    versions = [entry["version"] for entry in reversed(by_age)]
    fitting = [e for e in by_age if (e["version"] == version if version else e["version"] != "nightly")]
    if not fitting:
        hint = f"It has {some(versions, 12)}; name one as in neurostore-{versions[0]}." if versions else None
        raise Error(f"NeuroStore has no {f'release {version}' if version else 'monthly release'}", hint=hint)
    entry = fitting[-1]
    # A mirror's copy of the index may still hold the publisher's full addresses.
    keys = ("download_path", "download_url") if mirror else ("download_url", "download_path")
    place = next((str(entry[key]) for key in keys if entry.get(key)), None)
    checksum = str(entry.get("archive_checksum")).lower()
    if place is None or not re.fullmatch("[0-9a-f]{64}", checksum):
        message = f"the index gives no address or no checksum for the release {entry['version']}"
        raise Error(message, file=without_secrets(url), hint=f"Try again later, or {_BY_HAND}")
    return NeurostoreRelease(entry["version"], urljoin(url, place), checksum)


def download_release(release: NeurostoreRelease, mirror: str | None) -> Path:
    path = cache_folder(mirror) / "neurostore" / f"neurostore-studyset-{release.version}.tar.gz"
    try:
        return download_file(release.url, path, release.checksum)
    except requests.RequestException as error:
        raise download_failed("neurostore", error, _BY_HAND) from error


def _index(mirror: str | None) -> tuple[str, list[dict[str, Any]]]:
    """The index's address and its releases. A mirror is the address of a server, or of the index itself."""
    server = mirror or _SERVER
    url = server if server.endswith(_INDEX) else server + _INDEX
    try:
        response = requests.get(url, timeout=TIMEOUT_SECONDS)
        if mirror and response.status_code == requests.codes.not_found:
            response = requests.get(url := mirror, timeout=TIMEOUT_SECONDS)
        response.raise_for_status()
        return url, [entry for entry in response.json()["results"] if VERSION.fullmatch(entry["version"])]
    except (requests.JSONDecodeError, LookupError, TypeError):
        message = f"{without_secrets(url)} is no index of NeuroStore's releases"
        raise Error(message, hint=f"Try again later, or {_BY_HAND}") from None
    except requests.RequestException as error:
        raise download_failed("neurostore", error, _BY_HAND) from error
