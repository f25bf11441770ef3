"""The explorer in Chromium, on Neurosynth: from a search or a click until the map is on the screen.

Each word and each place is new to the page and to the server, whose workers are warm.
"""

import argparse
import shutil
import statistics
from pathlib import Path

from harness import Row, Timing
from playwright.sync_api import Page, sync_playwright
from serving import server

import probdb

TARGET_SECONDS = 0.5
WARM_UP = 4
QUIET = ["--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update"]
# The page's own clock runs from the key or the pointer to the first frame after the map is in the page.
STOPWATCH = """() => {
    window.drawn = new Promise(resolve => {
        let start;
        const begin = event => { start ??= event.timeStamp };
        for (const type of ["keydown", "pointerup"]) addEventListener(type, begin, true);
        new MutationObserver((_, observer) => {
            observer.disconnect();
            requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
        }).observe(document.getElementById("view"), {childList: true});
    });
}"""


def seconds_until_drawn(page: Page, word: str | None, turn: int) -> float:
    page.get_by_role("link", name="Explorer").click()
    page.get_by_role("region", name="Click a place").wait_for()
    page.evaluate(STOPWATCH)
    if word:
        page.get_by_role("combobox").fill(word)
        page.keyboard.press("Enter")
    else:
        page.locator(".coronal").click(position={"x": 50 + 14 * turn, "y": 130})
    seconds = page.evaluate("window.drawn")
    page.get_by_role("region", name="Studies").locator("tbody").wait_for()
    page.locator(".job[hidden]").wait_for(state="attached")
    return seconds


def measure(database_folder: Path, runs: int = 9) -> list[Row]:
    with probdb.connect(database_folder) as db:
        topics = db.sql("SELECT topic FROM topics ORDER BY topic").to_arrow()["topic"].to_pylist()
    rows = []
    with server(database_folder) as (address, _), sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET).new_page()
        page.goto(address)
        for work, words in {"a word": topics, "a click": [None] * len(topics)}.items():
            times = [seconds_until_drawn(page, words[turn], turn) for turn in range(WARM_UP + runs)]
            timing = Timing(statistics.median(times[WARM_UP:]))
            rows.append(Row(f"The explorer draws {work}, warm", timing, "the target", TARGET_SECONDS, 1))
    return rows


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("database", type=Path)
    print("\n".join(" | ".join(row.cells()) for row in measure(parser.parse_args().database)))
