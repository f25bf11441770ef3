"""The console: its parts, and the whole of it on a pseudo-terminal whose screen is emulated."""

import importlib.util
import os
import sys
import time
from contextlib import suppress

import pytest
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document

import probdb
from probdb.console.editing import Names
from probdb.console.entries import is_complete, is_datalog, parameters_in
from probdb.console.loop import Console
from probdb.console.vocabulary import words_of
from tests.publishing.samples import AWKWARD, rows


@pytest.mark.parametrize(
    ("text", "datalog", "complete"),
    [
        ("SELECT 1", False, False),
        ("select(1); -- done", False, True),
        ("SELECT ';", False, False),
        ("FROM datalog('ans(x) :- R(x)\n", False, False),
        ("COPY (FROM studies) TO 'x.csv';", False, True),
        ("FROM (FROM datalog($$ans(s) :- Study(s)$$))", False, False),
        ("SELECT (title)[1:-2] FROM studies", False, False),
        ("Values(1)\nans(v):-Values(v)", True, False),
        ("From(x) :- R(x);", True, True),
        ("ans(x) :- R(x)", True, False),
        ("ans(x) :- R(x)\n", True, True),
        ("ans(x) :- exists(y;", True, False),
        ("% it's;\n0.5 :: R(')');  % done", True, True),
        (".use(radius = 6)", True, False),
        (".tables", False, True),
    ],
)
def test_entries(text, datalog, complete):
    assert (is_datalog(text), is_complete(text)) == (datalog, complete)


def test_parameters_are_not_found_in_text_or_comments():
    assert parameters_in("ans(x) :- R(x, $a, '$b') % $c") == {"a"}
    assert parameters_in("FROM datalog('ans($b)', b := $a) -- $c") == {"a"}


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("FROM stud", "studies"),
        ("FROM peaks WHERE s", "space"),
        ("SELECT studies.ye", "year"),
        ("SELECT log10_bf", "log10_bfb"),
        ("SELECT regexp_extract_a", "regexp_extract_all"),
        ("ans(s) :- SelectedS", "SelectedStudy"),
        ("FROM datalog('ans(s) :- s != ''a'' & VoxelR", "VoxelReported"),
        ('SELECT "a" FROM "it\'s ', '"' + AWKWARD.replace('"', '""') + '"'),
        ("FROM mine WHERE ord", '"order"'),
        ("FROM mac", "macro_of_mine"),
    ],
)
def test_completion(names, typed, first):
    offered = [completion.text for completion in names.get_completions(Document(typed), CompleteEvent())]
    assert first in offered[:4]


@pytest.fixture(scope="module")
def names():
    with probdb.connect() as db:
        db.publish("ans(1)", AWKWARD)
        db.publish("ans(x) :- x == $v", "macro_of_mine", live=True)
        db.sql('CREATE TABLE mine ("order" INT)')
        words = words_of(db)
    return Names(lambda: words, [])


def test_commands(small, capsys, tmp_path):
    shown = []
    console = Console(small, {}, shown.append)
    for entry in (
        f".param v={AWKWARD}",
        ".param unused=1",
        "ans(v, PROB) :- v == $v & SelectedStudy(s);",
        f".save {tmp_path}/the result.csv",
        ".explain",
        ".describe peaks",
        ".relations",
        ".functions",
        ".help",
    ):
        console.enter(entry)
    assert rows(shown[0]) == [(AWKWARD, 1.0)] and (tmp_path / "the result.csv").exists()
    printed = capsys.readouterr().out
    for text in ("SelectedStudy", "peaks.space VARCHAR: The space", "Voxel(x, y, z)", "bfb(p)", ".save FILE"):
        assert text in printed
    for entry, message in {
        ".tabels": "'tables'",
        ".save": ".save FILE",
        ".describe peak s": "nothing",
    }.items():
        with pytest.raises(probdb.Error, match=message):
            console.enter(entry)


def test_parameters_and_evidence_can_be_set_and_unset(small, capsys):
    shown = []
    console = Console(small, {"a": 1}, shown.append)
    for entry, message in {
        ".explain": "no program",
        ".save a.csv": "no result",
        ".param b": "no parameter",
    }.items():
        with pytest.raises(probdb.Error, match=message):
            console.enter(entry)
    for entry in (".param $b = 'two words'", ".param a", ".param", ".evidence on"):
        console.enter(entry)
    assert capsys.readouterr().out == "$b = two words\n"
    console.enter("ans(PROB) :- Peak(x, _, _, s) & x > 0 // Peak(_, y, _, s) & y > 0 & SelectedStudy(s);")
    assert "z_score" in shown[0].columns


def test_a_dot_completes_to_the_commands():
    offered = Names(list, ["save", "help"]).get_completions(Document(".s"), CompleteEvent())
    assert [completion.text for completion in offered] == [".save"]


class Terminal:
    def __init__(self, *arguments, history):
        import pexpect
        import pyte

        self.screen = pyte.Screen(120, 60)
        self._stream = pyte.ByteStream(self.screen)
        environment = os.environ | {"TERM": "xterm-256color", "PROBDB_HISTORY": str(history)}
        environment.pop("NO_COLOR", None)
        self.process = pexpect.spawn(sys.executable, list(arguments), env=environment, dimensions=(60, 120))
        self.screen.write_process_input = self.process.send  # the answer to "where is the cursor?"

    def type(self, keys, then):
        """Wait until the screen has one more of `then` than it had."""
        before = self.text.count(then)
        self.process.send(keys)
        self._wait(lambda: self.text.count(then) > before)

    def enter(self, keys, then):
        """And wait for the next prompt, as the terminal itself would take keys that came earlier."""
        self.type(keys, then)
        self._wait(lambda: self.screen.display[self.screen.cursor.y].strip() == "probdb>")

    def _wait(self, condition):
        import pexpect

        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.text
            with suppress(pexpect.TIMEOUT):
                self._stream.feed(self.process.read_nonblocking(65536, timeout=0.2))

    @property
    def text(self):
        return "\n".join(line.rstrip() for line in self.screen.display)


def test_a_session_in_a_terminal(small, tmp_path, require):
    require(all(map(importlib.util.find_spec, ("pexpect", "pyte"))), "needs pexpect and pyte")
    history = tmp_path / "history"
    history.write_text("\n# earlier\n+SELECT 6 * 7 AS remembered;\n")
    terminal = Terminal("-m", "probdb", "sql", str(small.store.path), history=history)
    with terminal.process:
        terminal.enter("", then="Type SQL")
        terminal.type("SELECT count(*) + 100 FROM studi\t", then="The studies of the corpus")
        line = terminal.screen.buffer[terminal.screen.cursor.y]
        assert line[len("probdb> S")].fg != line[len("probdb> SELECT count(*) + 100 FROM s")].fg
        terminal.enter("\r;\r", then="Time: ")
        assert "112" in terminal.text

        terminal.enter("ans(x) :- x == 1000 + 1\r\r", then="Time: ")
        assert "1001" in terminal.text
        terminal.enter("SELECT 1;\x0fSELECT 2000 + 2;\r", then="Time: ")  # Ctrl-O opens a line
        assert "...> SELECT 2000 + 2;" in terminal.text and "2002" in terminal.text
        terminal.enter("SELECT nope;\r", then="line 1, column 8")

        terminal.type("SELECT sleep_ms(20) FROM range(100000);\r", then="range(100000);")
        time.sleep(0.5)
        terminal.enter("\x03", then="Interrupted.")
        terminal.enter("SELECT chr(27) || '[2J';\r", then="Time: ")
        assert "1001" in terminal.text  # the value did not clear the screen

        terminal.type("\x12remem", then="AS remembered")
        terminal.enter("\r\r", then="Time: ")
        assert " 42\n" in terminal.text
        terminal.process.send(".quit\r")
        terminal.process.read()
    assert terminal.process.exitstatus == 0 and "Traceback" not in terminal.text
    assert "+ans(x) :- x == 1000 + 1" in history.read_text()
