"""A result as one self-contained page: its picture, its best rows and how it was made."""

from base64 import b64encode
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from probdb.errors import Error
from probdb.render.drawing.figure import Picture
from probdb.render.text import html_table

ROWS = 500


def page(
    tables: Mapping[str, tuple[pa.Table, int]],
    provenance: Mapping[str, Any],
    methods: str,
    draw: Callable[..., Picture],
    plot: Mapping[str, Any],
) -> str:
    """Each of the `tables` is its first rows and its length.

    A table that no picture fits still makes a page, unless a picture was asked for.
    """
    picture = reason = None
    try:
        picture = b64encode(draw(**{**plot, "title": ""}).to_bytes("png", 220)).decode()
    except Error as error:
        if any(value is not None for name, value in plot.items() if name != "title"):
            raise
        reason = error.message
    environment = Environment(loader=PackageLoader("probdb.render"), autoescape=True, trim_blocks=True)
    return environment.get_template("result.html").render(
        title=plot.get("title") or provenance.get("question", "Result"),
        picture=picture,
        reason=reason,
        tables={name: Markup(html_table(*shown)) for name, shown in tables.items()},
        methods=methods,
        made=provenance,
    )
