"""What the server and its Python client agree on."""

import ipaddress
import re
from collections.abc import Mapping
from typing import Any

from probdb.errors import Error, LimitError

NOTES_KEY = b"probdb"  # in an Arrow result's schema: JSON with all of a JSON answer but its table
VERSION_HEADER = "Probdb-Version"
RESULT_HEADER = "Probdb-Result"  # the id of a result that the server keeps
JOB_HEADER = "Probdb-Job"  # a name of the client's choice, under which it may ask for the progress

_PLACE = ("hint", "file", "line", "column", "source_line")


class Gone(Error):
    """The server no longer keeps a table or a file that was sent to it, or a result."""


def error_fields(error: Error) -> dict[str, Any]:
    kind = "limit" if isinstance(error, LimitError) else "gone" if isinstance(error, Gone) else "input"
    return {"kind": kind, "message": error.message, **{name: getattr(error, name) for name in _PLACE}}


def error_from(fields: Mapping[str, Any]) -> Error:
    kind = {"limit": LimitError, "busy": LimitError, "gone": Gone}.get(fields["kind"], Error)
    return kind(fields["message"], **{name: fields.get(name) for name in _PLACE})


def check_token(token: str) -> None:
    if not re.fullmatch(r"[!-~]+", token):
        raise Error("a token must be printable ASCII text without spaces, and not empty")


def is_loopback(host: str) -> bool:
    address = address_of(host)
    return host == "localhost" or bool(address and address.is_loopback)


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """None for a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
