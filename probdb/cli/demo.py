"""`probdb demo`."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from probdb.cli.options import PATH

if TYPE_CHECKING:
    from probdb.api.database import Database

REGION, TOPIC = "left_fusiform", "emotion"

TABLE_PROGRAM = f"""\
.use(atlas = 'synthetic')
Reports(s) :- PeakReported(x, y, z, s) & RegionVoxel('{REGION}', x, y, z)
ans(topic, PROB) :- TopicAssociation(topic, s) // Reports(s) & SelectedStudy(s)
"""
MAP_PROGRAM = f"""\
ans(x, y, z, PROB) :- VoxelReported(x, y, z, s)
    // TopicAssociation('{TOPIC}', s) & SelectedStudy(s)
"""

_EVIDENCE = ("prob", "z_score", "q_value", "grade")
_PEAK_SEPARATION_MM = 20


@click.command()
@click.argument(
    "folder",
    type=PATH,
    metavar="[DIR]",
    default="probdb-demo",
    help="A new or empty folder for the database.  [default: probdb-demo]",
)
def demo(folder: Path) -> None:
    """Build a small synthetic database, with no network, and ask it two questions."""
    import probdb
    from probdb.loading.demo import build_demo

    folder = folder.expanduser()
    tables = build_demo(folder).snapshot().tables
    click.echo(
        f"{folder} holds a synthetic corpus: {tables['studies'].rows:,} made-up studies with "
        f"{tables['peaks'].rows:,} peaks.\nEach topic was planted at known places. None of it is real data."
    )
    examples = folder / "examples"
    examples.mkdir(exist_ok=True)
    for name, program in {"topics.dl": TABLE_PROGRAM, "map.dl": MAP_PROGRAM}.items():
        if not (examples / name).exists():
            (examples / name).write_text(program, encoding="utf-8")
    database = probdb.connect(folder)
    _ask_for_a_table(database)
    _ask_for_a_map(database, examples / f"{TOPIC}.nii.gz")
    _say_how_to_go_on(folder, examples)


def _ask_for_a_table(database: "Database") -> None:
    from probdb.data_loaders.synthetic_anatomy import THEMES

    _heading(f"1. What are the studies about that report a peak in {REGION}?", TABLE_PROGRAM)
    answer = database.query(TABLE_PROGRAM, evidence=True).to_arrow().sort_by([("z_score", "descending")])
    _show(answer.slice(0, 4).to_pylist(), "topic")
    planted = [topic for topic, theme in THEMES.items() if REGION in theme.places]
    click.echo(f"Planted there: {', '.join(planted)}.")


def _ask_for_a_map(database: "Database", file: Path) -> None:
    import numpy as np

    from probdb.arrays.arrow import to_numpy
    from probdb.data_loaders.synthetic_anatomy import PLACES, THEMES

    _heading(f"2. Where do studies of {TOPIC} report peaks? The map's highest points:", MAP_PROGRAM)
    result = database.query(MAP_PROGRAM, evidence=True)
    answer = result.to_arrow().select(["x", "y", "z", *_EVIDENCE]).drop_null()
    centres = np.column_stack([to_numpy(answer[axis]) for axis in "xyz"])
    scores = np.array(to_numpy(answer["z_score"]))
    summits = []
    for _ in THEMES[TOPIC].places:
        best = int(scores.argmax())
        summits += answer.slice(best, 1).to_pylist()
        scores[np.linalg.norm(centres - centres[best], axis=1) < _PEAK_SEPARATION_MM] = -np.inf
    _show(summits, "x", "y", "z")
    planted = [f"{place} {PLACES[place].centre}" for place in THEMES[TOPIC].places]
    result.save(file)
    click.echo(f"Planted: {' and '.join(planted)}.\nThe whole map is in {file}.")


def _say_how_to_go_on(folder: Path, examples: Path) -> None:
    _heading(
        "Edit a program and run it again:",
        shlex.join(["probdb", "run", str(folder), str(examples / "topics.dl"), "--evidence"]),
    )
    _heading(
        "Go on with real data, downloaded or from your own files:",
        "probdb fetch real neurosynth schaefer400\n"
        "probdb decode real --at=-44,-56,-14\n"
        "probdb load mine corpus foci.txt",
    )
    _heading(
        "Explore the demo in your browser, with no code. Run this, and open the address that it prints:",
        shlex.join(["probdb", "serve", str(folder)]),
    )


def _heading(title: str, code: str) -> None:
    click.secho(f"\n{title}\n", bold=True)
    click.echo(textwrap.indent(code, "    "))


def _show(rows: list[dict[str, Any]], *keys: str) -> None:
    columns = [*keys, *_EVIDENCE]
    lines = [columns, *([_cell(row[column]) for column in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for cells in lines:
        click.echo("    " + "  ".join(map(str.rjust, cells, widths)))
    click.echo()


def _cell(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
