"""Each .dl file here is a program whose lines that start with `%=` are the rows of its answer."""

import ast
from pathlib import Path

import pytest

import probdb
from tests.planner.lifted import routes


@pytest.mark.parametrize("route", [routes.by_plan, routes.by_lineage], ids=["plan", "lineage"])
@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("*.dl")), ids=lambda path: path.stem)
def test_a_program_gives_its_answer(path, route):
    text = path.read_text()
    expected = sorted(
        ast.literal_eval(f"{line[2:].strip()},") for line in text.splitlines() if line[:2] == "%="
    )
    with probdb.connect() as db:
        found = routes.rows_of(route(db, text, {}))
    assert routes.agree(found, expected), found
