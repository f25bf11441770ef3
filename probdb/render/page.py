"""A result as one self-contained page: its picture, its best rows and how it was made."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from probdb.errors import Error
from probdb.render.text import html_table

if TYPE_CHECKING:
    from probdb.results.result import Result

_ROWS = 500


def page(result: Result, plot: Mapping[str, Any]) -> str:
    """A table that no picture fits still makes a page, unless a picture was asked for."""
    picture = reason = None
    try:
        picture = b64encode(result.plot(**{**plot, "title": ""}).to_bytes("png", 220)).decode()
    except Error as error:
        if any(value is not None for name, value in plot.items() if name != "title"):
            raise
        reason = error.message
    tables = {name: html_table(table.slice(0, _ROWS), len(table)) for name, table in result.annexes().items()}
    tables["rows"] = html_table(result.head(_ROWS), len(result))
    environment = Environment(loader=PackageLoader("probdb.render"), autoescape=True, trim_blocks=True)
    return environment.get_template("result.html").render(
        title=plot.get("title") or result.provenance.get("question", "Result"),
        picture=picture,
        reason=reason,
        tables={name: Markup(table) for name, table in tables.items()},
        made=result.provenance,
    )
