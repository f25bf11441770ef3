"""The workbench in a real browser, on the synthetic demo database."""

from urllib.parse import urlencode

import nibabel as nib
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browsers import browser  # noqa: F401

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"

expect.set_options(timeout=90_000)


def is_breach(message):
    """Chromium's own editing tries an inline style when text is typed over a selection."""
    return "Content Security" in message and "style attributes" not in message


@pytest.fixture
def page(browser, served):  # noqa: F811
    """Fails on an exception, on a breach of the page's policy, and on a request to anywhere else."""
    problems = []
    with browser.new_context(viewport={"width": 1200, "height": 700}) as context:
        context.set_default_timeout(90_000)
        page = context.new_page()
        page.on("pageerror", problems.append)
        page.on("console", lambda line: is_breach(line.text) and problems.append(line.text))
        own = (served.base, "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or problems.append(request.url))
        yield page
    assert not problems


def downloaded(page, label, folder):
    with page.expect_download() as download:
        page.get_by_role("button", name=label).press("Enter")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def test_a_table_an_error_and_a_link_with_the_keyboard_alone(page, served, tmp_path):
    page.goto(served.address)
    editor, keyboard = page.get_by_role("textbox", name="Query"), page.keyboard
    expect(editor).to_be_focused()
    keyboard.press("ControlOrMeta+a")
    keyboard.insert_text(
        "ans(t, PROB) :- TopicAssociation(t, s)\n// VoxelReported($x, -56, -16, s) & Selected"
    )
    expect(page.locator(".cm-lintRange-error")).to_be_visible()
    tab_to(page, page.get_by_label("$x"))
    keyboard.type("-42")
    keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Line 2")

    tab_to(page, page.get_by_role("alert").get_by_role("button"))
    keyboard.press("Enter")
    keyboard.press("End")
    keyboard.press("Control+Space")
    expect(page.get_by_role("option", selected=True).filter(has_text="SelectedStudy")).to_be_visible()
    page.wait_for_timeout(150)  # the editor ignores keys for a moment after it offers a list
    keyboard.press("Enter")
    keyboard.type("(s)")
    keyboard.press("Control+Enter")
    first = page.locator("tbody tr").first
    expect(first).to_contain_text("reading")
    expect(first.locator(".grade")).to_have_text("decisive")
    expect(page.get_by_role("alert")).to_have_count(0)

    tab_to(page, page.get_by_role("button", name="t", exact=True))
    keyboard.press("Enter")
    expect(first).to_contain_text("attention")
    assert pd.read_csv(downloaded(page, "CSV", tmp_path))["t"][0] == "reading"
    page.get_by_role("tab", name="Table").press("ArrowLeft")
    expect(page.locator("#plan .sql")).to_contain_text("SELECT")
    keyboard.press("ArrowLeft")
    expect(page.locator("#plot rect")).to_have_count(12)

    link, text = page.url, editor.inner_text()
    assert served.token not in link
    page.goto("about:blank")
    page.goto(link)
    expect(page.get_by_label("$x")).to_have_value("-42")
    assert editor.inner_text() == text


def test_a_map(page, served, tmp_path):
    page.goto(served.address)
    page.get_by_role("button", name="Map of a topic").click()
    readout = page.locator(".readout")
    expect(readout).to_contain_text("decisive")
    peak = [int(readout.get_by_label(axis, exact=True).input_value()) for axis in "xyz"]
    assert peak == pytest.approx([-42, -56, -16], abs=4)
    page.get_by_role("application").press("PageUp")
    expect(readout.get_by_label("z", exact=True)).to_have_value(str(peak[2] + 2))

    page.locator("#map").get_by_label("Column").select_option("prob")
    image = nib.load(downloaded(page, "NIfTI", tmp_path)).get_fdata()
    threshold = page.get_by_label("Threshold", exact=True)
    threshold.fill("0.4")
    threshold.press("Enter")
    assert image.max() < 1
    expect(readout).to_contain_text(f"{(image >= 0.4).sum():,} voxels shown")

    page.get_by_role("tab", name="Table").click()
    page.get_by_role("group", name="Rows").press("End")
    expect(page.locator("tr[aria-current]")).to_have_attribute("aria-rowindex", str((image > 0).sum() + 1))
    assert page.locator("tbody tr").count() < 40


def test_text_stays_text_and_a_link_asks_for_the_token(page, served):
    sql = f"SELECT '{MARKUP}' AS \"{MARKUP}\", 1 AS n"
    page.goto(f"{served.base}/#{urlencode({'sql': sql})}")
    page.get_by_label("Token", exact=True).fill(served.address)
    page.keyboard.press("Enter")
    expect(page.get_by_role("textbox", name="Query")).to_contain_text(MARKUP)
    page.keyboard.press("Control+Enter")
    expect(page.locator("tbody td").first).to_have_text(MARKUP)
    expect(page.locator("th").first).to_have_text(MARKUP)
    page.get_by_role("tab", name="Plot").click()
    expect(page.locator("#plot svg")).to_contain_text(MARKUP)
    page.get_by_role("textbox", name="Query").fill(f"SELECT error('{MARKUP}')")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)
    assert page.locator("main b, main img[src=x]").count() == 0


def run(page, served, text, language="datalog"):
    page.goto(served.address)
    page.get_by_role("textbox", name="Query").wait_for()
    page.goto(f"{served.base}/#{urlencode({language: text})}")
    expect(page.get_by_role("textbox", name="Query")).to_contain_text(text[:12])
    page.keyboard.press("Control+Enter")
    expect(page.locator("#status")).to_contain_text(" in ")


def test_keys_make_maps_and_a_label_does_not(page, served):
    program = """T('b') T('a') K(10.5) K(2.5)
        ans(t, probe, n, x, y, z, sum(w)) :- T(t) & K(probe) & RegionVoxel(r, x, y, z) & NetworkRegion(n, r)
            & w == -probe * (100 + x)"""
    run(page, served, program)
    maps = page.locator("#map").get_by_label("Map of").locator("option")
    expect(maps).to_have_text(["a, 2.5", "a, 10.5", "b, 2.5", "b, 10.5"])
    across = page.locator(".readout").get_by_label("x", exact=True)
    expect(page.locator(".readout")).to_contain_text("sum_w")
    assert int(across.input_value()) > 0  # the peak of a negative map is its lowest value
    page.get_by_role("application").click(position={"x": 101, "y": 103})
    assert [float(box.input_value()) % 2 for box in page.locator(".readout input").all()] == [0, 0, 0]


def test_grades_and_signs_are_shown_for_what_they_are(page, served):
    sql = """SELECT 'r' || i AS name, i - 35 AS z_score,
        CASE i WHEN 0 THEN 'decisive' WHEN 1 THEN 'strong for null' ELSE 'moderate' END AS grade
        FROM range(40) t(i)"""
    run(page, served, sql, "sql")
    page.get_by_role("button", name="grade", exact=True).click()
    expect(page.locator("tbody tr").first.locator(".grade-lower")).to_have_text("decisive")
    page.get_by_role("button", name="grade", exact=True).click()
    expect(page.locator("tbody tr").first.locator(".grade-null")).to_have_text("strong for null")
    page.get_by_role("tab", name="Plot").click()
    expect(page.locator("#plot svg")).to_contain_text("-35")
    expect(page.locator("#plot rect.grade-null")).to_have_count(1)
