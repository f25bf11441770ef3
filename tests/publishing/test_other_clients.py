"""The published objects and every function, in clients that know nothing of probdb."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sysconfig

import pytest

import probdb
from probdb.sql.functions import FUNCTIONS
from tests.publishing.samples import AWKWARD, assert_same, rows

MAP = """About(s) :: 0.3 + 0.1 * length(s) :- Study(s) & s < $last
ans(x, y, z, PROB) :- VoxelReported(x, y, z, s) // About(s) & SelectedStudy(s)"""
CLOSURE = """Next(a, b) :- Study(a) & Study(b) & a < b & b < 's3'
ans(a, b) :- Next(a, b)
ans(a, c) :- ans(a, b) & Next(b, c)"""
ARGUMENTS = {"log10_p": "-3", "k1": "3", "k2": "8", "n": "30", "peaks": "12"}
OLD_CLIENT = """
import duckdb, json, sys
assert duckdb.__version__.startswith("1.4."), duckdb.__version__
connection = duckdb.connect(sys.argv[1], read_only=True)
print(json.dumps([connection.execute(query).fetchall() for query in json.load(sys.stdin)]))
"""


def call(function):
    if function.kind == "table":
        return f"SELECT x, y, z, q_value FROM {function.name}('stored', 'prob')"
    if function.name in ("lrt", "stratified_z"):
        return f"SELECT {function.name}(3, 10, 12, 100)"
    usual = (ARGUMENTS.get(name, "20" if place else "0.25") for place, name in enumerate(function.parameters))
    arguments = ", ".join(usual)
    return f"SELECT {function.name}({arguments})"


@pytest.fixture(scope="module")
def published(small_original, tmp_path_factory):
    """A catalog, and the rows of each query in probdb itself."""
    folder = shutil.copytree(small_original, tmp_path_factory.mktemp("clients") / "db")
    with probdb.connect(folder) as db:
        db.publish(MAP, "stored", {"last": "s5"})
        db.publish(MAP, "live_map", {"last": "s5"}, live=True, evidence=True)
        db.publish(CLOSURE, "closure", live=True)
        db.publish("ans(v) :- v == $v", AWKWARD, {"v": AWKWARD}, live=True)
        queries = [
            "FROM stored",
            "SELECT x, y, z, prob, q_value, grade FROM live_map(last := 's7')",
            "FROM closure",
            'FROM "{}"()'.format(AWKWARD.replace('"', '""')),
            *(call(function) for function in FUNCTIONS.values() if function.public),
        ]
        return folder / "catalog.duckdb", {query: rows(db.sql(query)) for query in queries}


def assert_answers(answers, expected):
    for found, wanted in zip(answers, expected.values(), strict=True):
        assert_same(found, wanted)


def test_the_duckdb_command_line(published, require, tmp_path):
    program = shutil.which("duckdb", path=sysconfig.get_path("scripts")) or shutil.which("duckdb")
    require(program, "needs the duckdb command line: pip install duckdb-cli")
    catalog, expected = published
    command = [program, "-readonly", "-json", "-bail", "-init", os.devnull, catalog]
    script = "".join(f"{query};\n" for query in expected)
    text = subprocess.run(
        command, input=script, capture_output=True, text=True, cwd=tmp_path, check=True
    ).stdout
    tables = json.loads("[" + re.sub(r"\]\s+\[", "],[", text) + "]")
    assert_answers([[row.values() for row in table] for table in tables], expected)


def test_duckdb_1_4(published, require, tmp_path):
    python = os.environ.get("PROBDB_OLD_DUCKDB")
    require(python, "needs PROBDB_OLD_DUCKDB to name a Python that has duckdb 1.4.2")
    catalog, expected = published
    command, queries = [python, "-c", OLD_CLIENT, catalog], json.dumps(list(expected))
    done = subprocess.run(command, input=queries, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert_answers(json.loads(done.stdout), expected)


def test_sqlalchemy(published, require):
    require(importlib.util.find_spec("duckdb_engine"), "needs SQLAlchemy: pip install duckdb-engine")
    import sqlalchemy

    catalog, expected = published
    engine = sqlalchemy.create_engine(f"duckdb:///{catalog}", connect_args={"read_only": True})
    with engine.connect() as connection:
        assert_answers([connection.exec_driver_sql(query).all() for query in expected], expected)
        bound = sqlalchemy.text("SELECT x, y, z, prob FROM live_map(last := :last) WHERE prob > 0")
        assert_same(connection.execute(bound, {"last": "s5"}).all(), expected["FROM stored"])
        assert {"stored", "closure", "peaks"} <= set(sqlalchemy.inspect(connection).get_view_names())
    engine.dispose()
