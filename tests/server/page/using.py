"""What the tests of the page do again and again."""

from urllib.parse import urlencode

from playwright.sync_api import expect

PATIENCE_MS = 90_000
MARKUP = "<img src=x onerror=alert(1)><b>bold"

expect.set_options(timeout=PATIENCE_MS)


def visit(page, served, **fields):
    """Open the address with this fragment. After the first time, the page is not loaded again."""
    start = served.address if page.url == "about:blank" else f"{served.base}/"
    page.goto(f"{start}#{urlencode(fields)}")


def editor_of(page):
    return page.get_by_role("textbox", name="Query")


def open_query(page, served, text, language="datalog", **fields):
    visit(page, served, **{language: text}, **fields)
    expect(editor_of(page)).to_contain_text(text.strip().split("\n")[0])


def run(page):
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#status")).not_to_be_empty()
    errors = page.locator("#messages").get_by_role("alert").all_inner_texts()
    assert not errors, errors


def run_query(page, served, text, language="datalog", **fields):
    open_query(page, served, text, language, **fields)
    run(page)


def shown_rows(page):
    """The rows in view, as dictionaries of their values in full."""
    page.get_by_role("tab", name="Table").click()
    expect(page.locator("#table tbody tr").first).to_be_visible()
    return page.locator("#table table").evaluate(
        """table => [...table.tBodies[0].rows].map(row => Object.fromEntries(
            [...row.cells].map((cell, at) => [table.rows[0].cells[at].textContent, cell.title])))"""
    )


def downloaded(within, label, folder):
    page = getattr(within, "page", within)
    with page.expect_download() as download:
        within.get_by_role("button", name=label, exact=True).first.press("Enter")
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path
