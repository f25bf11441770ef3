"""A result's first rows, for people to read."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from probdb.render.roles import is_number
from probdb.render.rows import with_plain_types

if TYPE_CHECKING:
    import pyarrow as pa

_CONTROLS = {code: repr(chr(code))[1:-1] for code in (*range(32), *range(127, 160))}


def printable(text: str) -> str:
    """Control characters are spelled out, so that stored text can't drive a terminal."""
    return text.translate(_CONTROLS)


def cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"
    return printable(str(value).lower() if isinstance(value, bool) else str(value))


def cells(table: pa.Table) -> list[list[str]]:
    columns = (column.to_pylist() for column in with_plain_types(table).columns)
    return [list(map(cell, row)) for row in zip(*columns, strict=True)]


def row_count(shown: int, total: int) -> str:
    return f"{total:,} row{'s' * (total != 1)}" if shown == total else f"the first {shown} of {total:,} rows"


def plain_table(head: pa.Table, total: int, width: int = 40) -> str:
    rows = [list(map(printable, head.column_names)), *cells(head)]
    rows = [[text if len(text) <= width else text[: width - 1] + "…" for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if is_number(field.type) else str.ljust for field in head.schema]
    lines = [
        "  ".join(pad(text, size) for text, size, pad in zip(row, widths, pads, strict=True)).rstrip()
        for row in rows
    ]
    return "\n".join([*lines, f"({row_count(head.num_rows, total)})"])


def html_table(head: pa.Table, total: int, notes: Sequence[str] = ()) -> str:
    sides = ["right" if is_number(field.type) else "left" for field in head.schema]

    def row(tag: str, texts: list[str]) -> str:
        pairs = zip(texts, sides, strict=True)
        return "<tr>{}</tr>".format(
            "".join(f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>' for text, side in pairs)
        )

    body = "\n".join(row("td", texts) for texts in cells(head))
    footer = "<br>".join(map(escape, [row_count(head.num_rows, total), *notes]))
    # The classes keep a notebook from reading text between two dollar signs as mathematics.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><thead>{row("th", head.column_names)}</thead>\n'
        f"<tbody>{body}</tbody></table><p><small>{footer}</small></p></div>"
    )
