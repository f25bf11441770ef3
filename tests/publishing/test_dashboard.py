"""examples/dashboard.py, in a browser, on the synthetic database."""

import ast
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import probdb
from tests.browsers import browser, page  # noqa: F401
from tests.publishing.samples import AWKWARD

pytestmark = pytest.mark.long

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def db(demo_folder, tmp_path):
    with probdb.connect(shutil.copytree(demo_folder, tmp_path / "it's a db")) as db:
        with db.store.commit() as change:
            for table in ("regions", "region_voxels"):
                [stored] = change.stored(table, ("synthetic",))
                renamed = f"if(region = 'left_amygdala', $t${AWKWARD}$t$, region) AS region"
                change.put(table, f"SELECT * REPLACE ({renamed}) {stored}", ("synthetic",))
        for name in ("topic_map", "region_topics"):
            db.publish((EXAMPLES / f"dashboard_{name}.dl").read_text(), name, live=True)
        yield db


@pytest.fixture
def address(db, require, tmp_path):
    require(importlib.util.find_spec("marimo"), "needs marimo: pip install marimo")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        sys.executable,
        "-m",
        "marimo",
        "run",
        EXAMPLES / "dashboard.py",
        "--headless",
        "--port",
        str(port),
    ]
    environment = os.environ | {"MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    server = subprocess.Popen([*command, "--", "--db", db.store.path], env=environment, cwd=tmp_path)
    try:
        deadline = time.monotonic() + 60
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def test_the_dashboard_does_not_import_probdb():
    tree = ast.parse((EXAMPLES / "dashboard.py").read_text())
    imports = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert "import duckdb" in imports and not any("probdb" in line for line in imports)


def test_picking_a_topic_and_a_region(db, address, page, tmp_path):  # noqa: F811
    def shows(heading, best):
        page.get_by_role("heading", name=heading, exact=True).wait_for()
        page.locator("tbody tr").first.filter(has_text=best).wait_for()
        page.screenshot(path=tmp_path / f"{heading[:6]}.png")
        assert page.locator("img[src^='data:image']").first.bounding_box()["width"] > 500

    page.goto(address)
    page.get_by_role("heading", name="Voxels of attention").wait_for()
    page.locator("select").first.select_option("reading")
    best = (
        db.query((EXAMPLES / "dashboard_topic_map.dl").read_text(), {"topic": "reading"}).to_pandas().prob[0]
    )
    shows("Voxels of reading", str(round(best, 4)))

    db.publish("ans(1)", "meanwhile")
    page.get_by_role("radio", name="Region").click()
    page.get_by_role("heading", name="Topics of").wait_for()
    page.locator("select").first.select_option(AWKWARD)
    shows(f"Topics of {AWKWARD}", "emotion")
    ranked = db.query((EXAMPLES / "dashboard_region_topics.dl").read_text(), {"region": AWKWARD}).to_pandas()
    assert list(ranked.topic[:10]) != list(ranked.sort_values("prob", ascending=False).topic[:10])
    assert page.locator("tbody tr td:first-child").all_inner_texts()[:10] == list(ranked.topic[:10])

    page.get_by_role("radio", name="Topic").click()
    page.get_by_role("heading", name="Voxels of reading").wait_for()
    page.reload()
    page.get_by_role("heading", name="Voxels of reading").wait_for()
