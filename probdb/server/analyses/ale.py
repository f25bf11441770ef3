"""What a worker does for an ALE. It reads the client's files, and never changes the database."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import ZipFile

from probdb.server import files
from probdb.server.analyses import requests
from probdb.server.tasks import Fields

if TYPE_CHECKING:
    from probdb.api.database import Database

ARCHIVE = "ale.zip"


def preview(request: requests.Foci, entries: Mapping[str, Path], _db: Database) -> Fields:
    from probdb.analyses.ale import workflow

    with _arguments(request, entries) as arguments:
        arguments["foci"] += arguments.pop("versus", [])
        return dict(workflow.preview(**arguments))


def run(request: requests.Ale, entries: Mapping[str, Path], target: Path, db: Database) -> Fields:
    """The report's files go into an archive in `target`, an entry of a shelf. `db` names the places."""
    from probdb.analyses.ale import workflow
    from probdb.render.anatomy import anatomy_of

    with _arguments(request, entries) as arguments, ZipFile(target / ARCHIVE, "w") as archive:
        result = workflow.ale(**arguments, atlas=anatomy_of(db.space))
        folder = result.save(".result")  # no client's file has a name like it
        if request.kernel != "sphere":
            (folder / "ale.dl").write_text(_program(result), encoding="utf-8")
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            archive.write(path, path.relative_to(folder))
        return {"id": target.name, "files": archive.namelist()}


def _program(result: Any) -> str:
    """The ALE map in Datalog, with the foci as facts. Of two groups, it is the first's."""
    lines = [Path(__file__).with_suffix(".dl").read_text(encoding="utf-8")]
    for number, experiment in enumerate(getattr(result, "first", result).group.experiments, 1):
        foci = (
            "Focus({}, {:g}, {:g}, {:g})".format(number, *focus)
            for focus in result.mask.grid.snap(experiment.foci)
        )
        lines += [
            f"% {' '.join(experiment.name.split())}",
            f"Variance({number}, {experiment.sigma**2:.6f})  {' '.join(foci)}",
        ]
    return "\n".join(lines) + "\n"


@contextmanager
def _arguments(request: requests.Foci, entries: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    """The request's fields, with the names of files in place of their ids."""
    given = request.model_dump(exclude_defaults=True)
    with files.at_hand(list(entries.values())) as names:
        for field in given.keys() & {"foci", "versus"}:
            given[field] = [names[entries[key]] for key in given[field]]
        if request.annotations is not None:
            given["annotations"] = names[entries[request.annotations]]
        yield given
