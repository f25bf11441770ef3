import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

import probdb
from probdb.cli import COMMANDS, application


def run(line):
    return CliRunner().invoke(application, line.split(), catch_exceptions=False)


def modules_after(*arguments):
    script = (
        "import sys; from probdb.cli import application as a; a(standalone_mode=False); print(*sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
    return set(output.splitlines()[-1].split())


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_is_listed_and_has_help(name):
    assert f"\n  {name} " in run("--help").stdout
    assert run(f"{name} --help").stdout.startswith(f"Usage: probdb {name} [OPTIONS]")


def test_the_version_and_the_short_option_for_help():
    assert run("--version").stdout == f"probdb {probdb.__version__}\n"
    assert run("map -h").stdout == run("map --help").stdout


def test_a_folder_in_place_of_the_program_says_which_comes_first(cli, tmp_path):
    assert "The database comes first" in cli("run", "question.dl", tmp_path, status=1).stderr


@pytest.mark.parametrize("line", ["info", "published", "sql SELECT(1)", "drop a"])
def test_an_empty_name_is_not_the_present_folder(line):
    """As where a shell's variable is not set."""
    command, *arguments = line.split()
    with pytest.raises(probdb.Error, match="the name of the database is empty"):
        application([command, "", *arguments], standalone_mode=False)


@pytest.mark.parametrize("line", ["demo", "load db corpus", "ale foci.txt --replace -o"])
def test_an_empty_path_is_not_the_present_folder(line):
    with pytest.raises(click.BadParameter, match="the name is empty"):
        application([*line.split(), ""], standalone_mode=False)


def test_the_help_imports_nothing_heavy():
    assert not modules_after("--help") & {"duckdb", "numpy", "sqlglot", "lark", "rich", "pydantic"}


def test_a_command_imports_no_other():
    homes = {f"probdb.cli.{home.partition('.')[0]}" for home in COMMANDS.values()}
    assert modules_after("run", "--help") & homes == {"probdb.cli.run"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rnu", "Did you mean 'run'?"),
        ("run :memory: - --param x", "'x' is not NAME=VALUE"),
        ("run :memory: - --param x=1 --param $x=2", "x is given twice"),
        ("decode :memory:", "exactly one of"),
        ("coactivation :memory: --at 0,0,0 --region a", "exactly one of"),
        ("decode :memory: --at 1,2", "--at: '1,2' is not three numbers"),
        ("map :memory: pain --studies here", "--studies: 'here' is not three numbers"),
        ("map :memory: pain --program -o map.nii", "gives no result"),
        ("studies :memory: - --row a=1 --row a=2", "each column once"),
        ("studies :memory: - --row a", "each column once"),
        ("load :memory: atlas a.nii --append", "--append is no option of `load DB atlas`"),
        ("load :memory: corpus a.txt --append --replace", "choose one of --append and --replace"),
        ("load :memory: table a.csv b.csv", "takes one file"),
        ("load :memory: table", "Missing argument"),
        ("init :memory:", "needs no init"),
        ("map :memory:", "exactly one of TERM_OR_TOPIC and --concept"),
        ("map :memory: pain --slices high", "no list of numbers"),
        ("decode :memory: --image a.nii --radius 6", "--radius does not go with it"),
        ("parcellate lit -o out --region a --parts some", "is not like 3"),
        ("parcellate lit -o out", "exactly one of --region and --mask"),
        ("drop lit", "Missing argument"),
        ("decode :memory: --at -42 -56 -16", "with commas between them"),
        ("map :memory: working memory", "several words needs quotes"),
        ("info http://127.0.0.1:8642", "needs the database's folder"),
        ("load http://127.0.0.1:8642 table a.csv", "needs the database's folder"),
    ],
)
def test_bad_usage(line, message):
    done = run(line)
    assert done.exit_code == 2 and message in done.stderr


@pytest.mark.parametrize("variable", ["PROBDB_MEMORY", "PROBDB_THREADS"])
def test_a_bad_setting_is_told_once(cli, monkeypatch, variable):
    monkeypatch.setenv(variable, "lots")
    assert cli("run", ":memory:", "-", input="ans(1)", status=1).stderr.count(f"{variable} is 'lots'") == 1


@pytest.mark.parametrize("memory", ["0MB", "200MB"])
def test_a_result_past_the_memory_setting_is_refused(cli, monkeypatch, tmp_path, memory):
    monkeypatch.setenv("PROBDB_MEMORY", memory)
    program = " ".join(f"N({number})" for number in range(700)) + "\nans(a, b, c) :- N(a) & N(b) & N(c)"
    refusal = cli("run", ":memory:", "-", "-o", tmp_path / "all.parquet", input=program, status=1).stderr
    assert "line 2" in refusal and "PROBDB_MEMORY" in refusal


def test_ctrl_c_has_the_usual_status(monkeypatch):
    def interrupt(_program):
        raise KeyboardInterrupt

    monkeypatch.setattr("probdb.cli.run.read_program", interrupt)
    done = run("run :memory: -")
    assert (done.exit_code, done.output) == (130, "")
