"""Runs the examples of each page in order, in a folder that holds the synthetic demo database as `lit`."""

import re
import shlex
import shutil
import sys
import warnings
from pathlib import Path

import pytest

import probdb
from probdb.cli import application

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LONG_PAGES = {"ale.md", "everyday.md", "images.md", "meta-analysis.md"}  # they run many whole analyses
BLOCK = re.compile(r"(?:<!-- (.*) -->\n)?```(\w+)\n((?s:.*?))```")


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    kinds = ("python", "prolog", "sql", "sh")
    return [block for block in blocks if block[0] != "no-run" and (block[0] or block[1] in kinds)]


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[:1] == ["probdb"]:
        assert not application(words[1:], standalone_mode=False), line


def as_case(page):
    return pytest.param(page, id=page.name, marks=[pytest.mark.long] if page.name in LONG_PAGES else [])


@pytest.mark.parametrize("page", [as_case(page) for page in PAGES if examples(page)])
def test_examples_run(page, demo_folder, tmp_path, monkeypatch):
    shutil.copytree(demo_folder, tmp_path / "lit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["probdb"])
    warnings.simplefilter("ignore", probdb.ProbdbWarning)
    names = {}
    with probdb.connect("lit") as db:
        for note, language, text in examples(page):
            if note.startswith("file: "):
                Path(note.removeprefix("file: ")).write_text(text, encoding="utf-8")
            elif language == "python":
                exec(text, names)
            elif language == "prolog":
                assert len(db.query(text)), text
            elif language == "sql":
                db.sql(text)
            else:
                for line in text.replace("\\\n", " ").splitlines():
                    run_command(line)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]+`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if str(page.relative_to(ROOT)) not in readme] == []
