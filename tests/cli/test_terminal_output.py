"""What the commands print where standard output is a terminal. The data is synthetic."""

import shlex
import sys

import pytest

from probdb.cli import application
from tests.analyses.everyday.conftest import db, folder

__all__ = ["db", "folder"]


@pytest.fixture
def printed(folder, capsys, monkeypatch):
    def run(command, *arguments):
        monkeypatch.setenv("COLUMNS", "120")
        monkeypatch.setenv("LINES", "40")  # a dumb terminal takes neither size without the other
        monkeypatch.setenv("TERM", "dumb")
        monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
        application([command, str(folder), *arguments], standalone_mode=False)
        return capsys.readouterr().out

    return run


def test_a_map_is_shown_as_its_clusters_and_peaks(db, printed):
    expected = db.map("words")
    clusters, _, peaks = printed("map", "words").partition("The highest local peaks:")
    header, _, *lines = clusters.strip().splitlines()
    rows = [line for line in lines if line.split()[0].isdigit()]  # a long list of regions wraps
    assert header.split()[header.split().index("z_score") + 1] == "region"
    assert len(rows) == min(len(expected.clusters), 10)
    assert expected.clusters.head(1)["region"][0].as_py() in rows[0]
    assert bool(peaks) == (len(expected.peaks) > len(expected.clusters))


def test_a_long_comparison_shows_both_ends(db, printed):
    expected = db.decode(region="left_fusiform", versus="left_amygdala", min_studies=0).head(None)["name"]
    text = printed("decode", "--region", "left_fusiform", "--versus", "left_amygdala", "--min-studies", "0")
    first, second = (half.strip().splitlines()[2] for half in text.split("favour the second set most:"))
    assert expected[0].as_py() in first and expected[-1].as_py() in second


def test_a_printed_program_comes_with_the_command_that_runs_it(db, printed, tmp_path):
    options = {"permutations": 20, "seed": 3}
    (program := tmp_path / "map.dl").write_text(
        text := printed("map", "words", "--program", *(f"--{name}={n}" for name, n in options.items()))
    )
    arguments = shlex.split(text.splitlines()[0].removeprefix("% probdb run DB FILE"))
    printed("run", str(program), *arguments, "-o", str(tmp_path / "map.parquet"))
    total = "SELECT count(*), round(sum(p_fwe), 6) FROM '{}'".format
    db.map("words", **options).save(tmp_path / "expected.parquet")
    found, expected = (
        db.sql(total(tmp_path / name)).to_arrow() for name in ("map.parquet", "expected.parquet")
    )
    assert found == expected


def test_the_plan_of_sql_is_printed_as_it_is_drawn(printed):
    assert "explain_value" not in (text := printed("sql", "EXPLAIN SELECT 1")) and "│" in text
