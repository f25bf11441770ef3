"""The workbench in a real browser, on the synthetic demo database."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode
from zipfile import ZipFile

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from probdb.language import Untyped
from probdb.server.examples import suggestions
from tests.server.page.using import (
    MARKUP,
    downloaded,
    editor_of,
    open_query,
    run,
    run_query,
    shown_rows,
)
from tests.server.running import MAP, TOPICS

pytestmark = pytest.mark.long

DOCS = Path(__file__).parents[3] / "docs"


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"Tab never reaches {target}")


def assert_shows(page, result):
    """Each row in view is one of the result's, and there are as many in all."""
    expect(page.locator("#status")).to_contain_text(f"{len(result):,} row")
    table = result.to_pandas()
    for row in shown_rows(page)[:5]:
        same = np.ones(len(table), bool)
        for name, text in row.items():
            if pd.api.types.is_numeric_dtype(table[name]):
                same &= np.isclose(table[name], float(text or "nan"), rtol=1e-9, atol=0, equal_nan=True)
            else:
                same &= (table[name].fillna("") == text).to_numpy()
        assert same.any(), row


def test_every_example_gives_its_values(page, served, db):
    page.goto(served.address)
    page.get_by_role("link", name="Workbench").click()
    for example in suggestions(db)["examples"]:
        page.get_by_role("button", name=example.title, exact=True).click()
        params = {name: Untyped(value) for name, value in example.params.items()}
        is_sql = example.language == "sql"
        assert_shows(
            page,
            db.sql(example.text) if is_sql else db.query(example.text, params, evidence=example.evidence),
        )


def test_the_sql_of_the_docs_gives_its_values(page, served, db):
    pages = [
        path for path in sorted(DOCS.rglob("*.md")) if path.name != "dashboards.md"
    ]  # it publishes first
    texts = (path.read_text(encoding="utf-8") for path in pages)
    statements = [sql for text in texts for sql in re.findall(r"(?<!-->\n)```sql\n(.*?)```", text, re.S)]
    assert any("$region" in sql for sql in statements)
    for sql in statements:
        run_query(page, served, sql, "sql")
        expect(page.locator("#parameters input")).to_have_count(0)
        assert_shows(page, db.sql(sql))


def test_a_table_an_error_and_a_link_with_the_keyboard_alone(page, served, tmp_path):
    page.goto(f"{served.address}#workbench")
    editor, keyboard = editor_of(page), page.keyboard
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
    expect(page.get_by_role("listbox").get_by_role("option").first).to_contain_text("SelectedStudy")
    keyboard.press("ArrowDown")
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


def test_text_stays_text_and_a_wrong_token_is_told(page, served):
    sql = f"SELECT '{MARKUP}' AS \"{MARKUP}\", 1 AS n"
    page.goto(f"{served.base}/#{urlencode({'sql': sql})}")
    token = page.get_by_label("Token", exact=True)
    token.fill("wrong")
    expect(page.get_by_role("alert")).to_have_count(0)
    token.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("That token is wrong")
    token.fill(served.address)
    token.press("Enter")
    expect(editor_of(page)).to_contain_text(MARKUP)
    run(page)
    expect(page.locator("tbody td").first).to_have_text(MARKUP)
    expect(page.locator("th").first).to_have_text(MARKUP)
    page.get_by_role("tab", name="Plot").click()
    expect(page.locator("#plot svg")).to_contain_text(MARKUP)
    editor_of(page).fill(f"SELECT error('{MARKUP}')")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text(MARKUP)
    assert page.locator("main b, main img[src=x]").count() == 0


def contrast(locator):
    """Between the brightness of an element's text and of its background, from 0 to 255."""
    colours = locator.evaluate("n => ['color', 'backgroundColor'].map(name => getComputedStyle(n)[name])")
    text, ground = (np.dot([*map(int, re.findall(r"\d+", each)[:3])], [0.3, 0.6, 0.1]) for each in colours)
    return abs(text - ground)


def test_grades_and_signs_are_shown_for_what_they_are(page, served):
    page.emulate_media(color_scheme="dark")
    sql = """SELECT 'r' || i AS name, i - 35 AS z_score,
        CASE i WHEN 0 THEN 'decisive' WHEN 1 THEN 'very strong for null' ELSE 'moderate' END AS grade
        FROM range(40) t(i)"""
    run_query(page, served, sql, "sql")
    page.get_by_role("button", name="grade", exact=True).click()
    expect(page.locator("tbody tr").first.locator(".grade-lower")).to_have_text("decisive")
    page.get_by_role("button", name="grade", exact=True).click()
    expect(page.locator("tbody tr").first.locator(".grade-null")).to_have_text("very strong for null")
    assert contrast(page.locator("tbody .grade-null")) > 120
    page.get_by_role("tab", name="Plot").click()
    expect(page.locator("#plot svg g g, #plot svg > g:has(rect)").first).to_contain_text("r39: 4")
    expect(page.locator("#plot svg > g:has(rect)").last).to_contain_text("r0: -35")
    bars = (page.locator(f"#plot rect.grade-{kind}").first for kind in ("null", "lower", "1"))
    assert len({bar.evaluate("node => getComputedStyle(node).fill") for bar in bars}) == 3


def test_a_download_holds_the_rows_that_are_shown(page, served, tmp_path):
    run_query(page, served, "SELECT study, random() AS r FROM peaks GROUP BY study LIMIT 10", "sql")
    shown = [(row["study"], float(row["r"])) for row in shown_rows(page)]
    readers = {"CSV": pd.read_csv, "Excel": lambda path: pd.read_excel(path, engine="openpyxl")}
    for label, read in {**readers, "Parquet": pd.read_parquet}.items():
        saved = read(downloaded(page, label, tmp_path))
        assert dict(saved.values) == pytest.approx(dict(shown))


def test_an_image_is_of_the_column_and_the_maps_that_are_shown(page, served, tmp_path):
    sql = """SELECT k, x, y, z, k * 1.0 AS prob, -k * 1.0 AS z_score
        FROM (VALUES (10), (9), (100)) t(k), (SELECT x, y, z FROM voxels ORDER BY ALL LIMIT 20)"""
    run_query(page, served, sql, "sql")
    page.get_by_role("tab", name="Map").click()
    expect(page.get_by_label("Map of").locator("option")).to_have_text(["9", "10", "100"])
    page.locator("#map").get_by_label("Column").select_option("prob")
    with ZipFile(downloaded(page, "NIfTI", tmp_path)) as archive:
        archive.extractall(tmp_path)
    assert nib.load(tmp_path / "result.nii.gz").get_fdata().max(axis=(0, 1, 2)).tolist() == [9, 10, 100]
    assert pd.read_csv(tmp_path / "result_volumes.tsv", sep="\t").k.tolist() == [9, 10, 100]


def test_back_shows_a_result_and_a_plan_only_under_their_own_query(page, served):
    run_query(page, served, "0.5 :: F($v)  ans(v) :- F(v)", **{"$v": "first"})
    page.get_by_label("$v").fill("second")
    csv = page.get_by_role("button", name="CSV")
    expect(csv).to_be_disabled()
    expect(page.get_by_text("result of an earlier query")).to_be_visible()
    run(page)
    assert shown_rows(page)[0]["v"] == "second"
    page.get_by_role("tab", name="Plan").click()
    expect(page.locator("#plan .sql")).to_contain_text("second")
    page.go_back()
    expect(page.get_by_label("$v")).to_have_value("first")
    expect(page.locator("#plan .sql")).to_contain_text("first")
    assert shown_rows(page)[0]["v"] == "first"
    expect(csv).to_be_enabled()

    open_query(page, served, "ans('never run')")
    expect(csv).to_be_disabled()
    expect(page.locator("#table")).to_have_css("opacity", "0.45")


def test_values_are_shown_as_they_are_and_can_be_found(page, served):
    sql = """SELECT 1234.56::DOUBLE AS n, TIME '12:30:01' AS t, INTERVAL 3 DAY AS i, DATE '2020-01-02' AS d,
        [1, 2] AS l, year FROM range(2005, 2015) r(year)"""
    run_query(page, served, sql, "sql")
    cells = page.locator("tbody tr").first.locator("td")
    expect(cells).to_have_text(["1234.56", "12:30:01", "3 days", "2020-01-02", "[1, 2]", "2005"])
    page.get_by_label("Filter").fill("2011")
    expect(page.locator("tbody tr td:last-child")).to_have_text(["2011"])

    run_query(page, served, "EXPLAIN SELECT count(*) FROM peaks JOIN studies USING (study)", "sql")
    assert page.locator("#table pre").last.bounding_box()["height"] > 100


def test_enter_takes_no_completion_that_was_not_chosen(page, served):
    open_query(page, served, "", "sql")
    keyboard, offer = page.keyboard, page.get_by_role("listbox").get_by_role("option").first
    lines = page.locator(".cm-line")
    for line in ("select study, title", "from studies"):
        keyboard.type(line)
        expect(offer).to_be_visible()
        keyboard.press("Enter")
    expect(lines).to_have_text(["select study, title", "from studies", ""])

    open_query(page, served, "ans(s) :- TopicLoading('reaXX', s, _)")
    keyboard.press("Home")
    for _ in "ans(s) :- TopicLoading('rea":
        keyboard.press("ArrowRight")
    keyboard.press("Control+Space")
    expect(offer).to_have_text("reading")
    keyboard.press("Tab")
    expect(lines).to_have_text(["ans(s) :- TopicLoading('reading', s, _)"])


def test_a_field_is_read_as_the_type_that_sql_needs(page, served):
    sql = """SELECT $n + 1 AS next, count(*) AS found
        FROM (VALUES ('0123'), ('123'), ('a')) t(study) WHERE study = $id"""
    run_query(page, served, sql, "sql", **{"$id": "123", "$n": "2"})
    assert shown_rows(page) == [{"next": "3", "found": "1"}]


def test_a_draft_outlasts_a_reload_and_an_example(page, served):
    page.goto(f"{served.address}#workbench")
    expect(page.get_by_label("Evidence columns")).to_be_checked()
    editor, draft = editor_of(page), "ans(s) :- Study(s)"
    editor.fill(draft)
    expect(page.get_by_role("button", name="Your last draft")).to_be_visible()
    page.reload()
    expect(editor).to_have_text(draft)
    page.get_by_role("button", name="Coins and conditions").click()
    expect(page.locator("tbody")).to_contain_text("rain")
    page.go_back()
    expect(editor).to_have_text(draft)

    expect(page.get_by_label("Evidence columns")).to_be_checked()
    run(page)
    expect(page.locator("#status")).to_contain_text("1,500 rows")
    expect(page.locator("#messages")).to_contain_text("evidence columns are left out")


def test_a_hidden_option_that_is_not_valid_is_shown(page, served):
    open_query(page, served, TOPICS, subsamples="2.5")
    page.get_by_text("More options").click()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Subsamples")
    expect(page.get_by_label("Subsamples")).to_be_focused()


@pytest.mark.parametrize("language", ["datalog", "sql"])
def test_what_the_sidebar_inserts_is_valid(page, served, language):
    open_query(page, served, "", language)
    for title in ("Relations", "Tables"):
        texts = []
        for entry in page.locator(f"#sidebar [data-title={title}] button").all():
            entry.dispatch_event("click")
            texts.append(editor_of(page).text_content())
            page.keyboard.press("ControlOrMeta+a")
            page.keyboard.press("Delete")
        assert len(texts) > 5
        for text in texts if language == "datalog" or title == "Tables" else texts[:3]:
            answer = (
                served.sql(f"{text} LIMIT 1")
                if language == "sql"
                else served.http.post("/api/check", json={"program": text})
            )
            assert answer.is_success or "anatomy" in answer.text, (text, answer.text)
    has_fdr = page.locator("#sidebar [data-title='Evidence functions'] b", has_text="fdr").count()
    assert has_fdr == (language == "sql")


def test_a_run_clears_old_errors_and_a_download_can_be_stopped(page, served):
    open_query(page, served, "SELECT nothing", "sql")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    held = []
    page.route("**/api/sql?*", lambda route: held.append(route), times=1)
    editor_of(page).fill("SELECT 1")
    with page.expect_request("**/api/sql?*"):
        page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#status")).to_have_text("Stopped")

    run(page)
    page.route("**/api/results/*", lambda route: held.append(route))
    step = json.dumps({"description": "Writing the workbook", "done": 1, "total": 4})
    page.route("**/api/progress/*", lambda route: route.fulfill(body=step))
    page.get_by_role("button", name="Excel").click()
    expect(page.locator("#toasts")).to_contain_text("Writing the workbook: 25%")
    with page.expect_event("requestfailed", lambda request: "/results/" in request.url):
        page.locator("#toasts").get_by_role("button", name="Stop").click()
    expect(page.locator("#toasts")).to_be_empty()


def test_a_narrow_plot_can_be_read_and_says_what_its_whiskers_are(page, served):
    page.set_viewport_size({"width": 390, "height": 800})
    run_query(page, served, TOPICS, subsamples="20", evidence="1")
    page.get_by_role("tab", name="Plot").click()
    expect(page.locator("#plot .key")).to_contain_text("For intervals, choose prob")
    page.locator("#plot").get_by_label("Column").select_option("prob, with intervals")
    expect(page.locator("#plot .key")).to_contain_text("95% intervals, from 20 subsamples")
    assert page.locator("#plot text", has_text="reading").bounding_box()["height"] >= 12
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_large_table_has_few_elements(page, served):
    run_query(page, served, MAP, **{"$topic": "faces"})
    rows = int(re.sub(r"\D", "", page.locator("#status").inner_text().split()[0]))
    page.get_by_role("tab", name="Table").click()
    page.get_by_role("group", name="Rows").press("End")
    expect(page.locator("tr[aria-current]")).to_have_attribute("aria-rowindex", str(rows + 1))
    assert page.locator("tbody tr").count() < 40
    last = shown_rows(page)[-1]
    page.get_by_role("group", name="Rows").press("Enter")
    expect(page.locator(".readout").get_by_label("y", exact=True)).to_have_value(last["y"])
