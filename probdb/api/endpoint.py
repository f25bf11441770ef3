"""Requests to one server, whose failures become probdb's errors."""

import json
import os
from typing import Any
from urllib.parse import parse_qs, urlsplit

import requests
import urllib3

from probdb.api import wire
from probdb.errors import Error, warn, without_secrets

_TIMEOUTS = (10, None)  # to connect, and to answer: the server limits a query's time


class Endpoint:
    """`url` has no token, so it may be shown."""

    def __init__(self, address: str) -> None:
        try:
            parts = urlsplit(address.strip())
        except ValueError as error:
            raise Error(f"the server's address is not valid: {error}") from None
        self.url = without_secrets(address.strip()).rstrip("/") + "/"
        self._token = parse_qs(parts.query).get("token", [os.environ.get("PROBDB_TOKEN", "")])[0]
        if self._token:
            wire.check_token(self._token)
        self._session = requests.Session()
        self._session.auth = self._signed
        self._session.trust_env = not wire.is_loopback(parts.hostname or "")  # no proxy can reach it

    def request(self, method: str, route: str, **options: Any) -> bytes:
        url = f"{self.url}api/{route}"
        try:
            with self._session.request(
                method, url, timeout=_TIMEOUTS, allow_redirects=False, stream=True, **options
            ) as response:
                # In one piece: gathering a map from small ones takes five times as long.
                content: bytes = response.raw.read(decode_content=True)
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            hint = "Is `probdb serve` running there?"
            raise Error(f"no answer came from {self.url}: {_first_cause(error)}", hint=hint) from None
        if wire.VERSION_HEADER not in response.headers:
            raise Error(f"{self.url} answered with status {response.status_code}, but not as probdb does")
        if not response.ok:
            raise wire.error_from(fields_of(content)["error"])
        return content

    def hang_up(self) -> None:
        """A later request connects again."""
        self._session.close()

    def _signed(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}".strip()
        return request


def fields_of(content: bytes) -> dict[str, Any]:
    """Gives the answer's warnings."""
    fields: dict[str, Any] = json.loads(content)
    for message in fields["warnings"]:
        warn(message)
    return fields


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.__context__) if error.__context__ else error
