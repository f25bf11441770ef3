"""A result to a file, a terminal or a pipe."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from probdb.cli.options import given

if TYPE_CHECKING:
    import pyarrow as pa

    from probdb.results.result import Result

_TERMINAL_ROWS = 40
# What a narrow terminal loses, first to last.
_DISPENSABLE = (
    "count_total",
    "dispersion",
    "lrt",
    "log10_p",
    "log10_bfb",
    "count_event",
    "p_value",
    "log10_jab",
    "prob_mean",
    "source",
    "count_both",
    "prob_otherwise",
    "posterior",
    "count_given",
    "q_value",
    "kind",
)


def deliver(result: Result, output: Path | None, **picture: Any) -> None:
    """`picture` has arguments of `Result.plot`, with None for those not given."""
    from probdb.render.rows import csv_bytes
    from probdb.render.text import row_count

    print_notes(result)
    if output is not None:
        files = ", ".join(map(str, result.save(output, **given(**picture))))
        print(f"Wrote {files} ({row_count(len(result), len(result))}).", file=sys.stderr)
    elif not result.columns:
        return
    elif sys.stdout.isatty() and result.is_comparison and result.ranked_by and len(result) > _TERMINAL_ROWS:
        rows, half = result.head(None), _TERMINAL_ROWS // 2
        print_table(rows.slice(0, half), len(result))
        print("\nThe rows that favour the second set most:")
        print_table(rows.slice(len(result) - half)[::-1], len(result))
    elif sys.stdout.isatty():
        print_table(result.head(_TERMINAL_ROWS), len(result))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(csv_bytes(result.head(None)))
        sys.stdout.buffer.flush()


def print_notes(result: Result) -> None:
    for note in result.notes():
        print(note, file=sys.stderr)


def print_table(head: pa.Table, total: int) -> None:
    """The first of `total` rows. Numbers are never cut: columns that don't fit are left out, and named."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from probdb.render.roles import is_number
    from probdb.render.text import cells, printable, row_count

    console, rows = Console(highlight=False), cells(head)
    numeric = {field.name: is_number(field.type) for field in head.schema}
    texts = {name: [row[index] for row in rows] for index, name in enumerate(head.column_names)}
    widths = {name: max(map(len, [name, *column])) for name, column in texts.items()}
    needed = {name: 2 + (width if numeric[name] else min(width, 28)) for name, width in widths.items()}
    for name in dict.fromkeys([*(name for name in _DISPENSABLE if name in needed), *list(needed)[:0:-1]]):
        if sum(needed.values()) - 2 > console.width:
            del needed[name]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for name in needed:
        table.add_column(
            Text(printable(name)),
            justify="right" if numeric[name] else "left",
            no_wrap=numeric[name],
            overflow="fold",
        )
    for row in zip(*(texts[name] for name in needed), strict=True):
        table.add_row(*map(Text, row))
    console.print(table)
    note = row_count(len(rows), total).capitalize()
    if hidden := [printable(name) for name in texts if name not in needed]:
        note += f", without {', '.join(hidden)}"
    whole = " A pipe or -o FILE gets everything." if hidden or len(rows) < total else ""
    Console(stderr=True).print(Text(f"{note}.{whole}", "dim"))
