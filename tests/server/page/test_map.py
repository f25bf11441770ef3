"""The map in Chromium and in Firefox, through the few things that both of their drivers can do."""

import io
from urllib.parse import urlencode

import numpy as np
import pytest
from PIL import Image

from tests.server.page.using import PATIENCE_MS
from tests.server.running import MAP

pytestmark = pytest.mark.long

POINT = "[...document.querySelectorAll('.readout input')].map(input => input.valueAsNumber)"
MAPS = "[...document.querySelectorAll('[aria-label=\"Map of\"] option')].map(option => option.text)"


class Chromium:
    def __init__(self, page):
        self.page, self.open, self.value, self.picture = page, page.goto, page.evaluate, page.screenshot

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def until(self, condition):
        self.page.wait_for_function(f"() => {condition}")

    def click(self, selector, across=0.5, down=0.5):
        box = self.page.locator(selector).bounding_box()
        self.page.locator(selector).click(position={"x": across * box["width"], "y": down * box["height"]})

    def page_up(self):
        self.page.keyboard.press("PageUp")

    def choose(self, label, option):
        self.page.locator(f"[aria-label='{label}']").select_option(label=option)

    def enter(self, selector, text):
        self.page.locator(selector).fill(text)
        self.page.keyboard.press("Enter")


class Firefox:
    def __init__(self, driver):
        from selenium.webdriver import ActionChains, Keys
        from selenium.webdriver.support.ui import Select, WebDriverWait

        self.driver, self.open, self.picture = driver, driver.get, driver.get_screenshot_as_png
        self.actions, self.keys, self.select = lambda: ActionChains(driver, 0), Keys, Select
        self.waiting = WebDriverWait(driver, PATIENCE_MS / 1000, 0.05)
        driver.get("about:blank")

    def find(self, selector):
        self.until(f"document.querySelector({selector!r})")
        return self.driver.find_element("css selector", selector)

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def resize(self, width, height):
        self.driver.set_window_size(width, height + self.value("outerHeight - innerHeight"))

    def until(self, condition):
        self.waiting.until(lambda _: self.value(f"Boolean({condition})"))

    def click(self, selector, across=0.5, down=0.5):
        target = self.find(selector)
        offset = (across - 0.5) * target.rect["width"], (down - 0.5) * target.rect["height"]
        self.actions().move_to_element_with_offset(target, *map(round, offset)).click().perform()

    def page_up(self):
        self.actions().send_keys(self.keys.PAGE_UP).perform()

    def choose(self, label, option):
        self.select(self.find(f"[aria-label='{label}']")).select_by_visible_text(option)

    def enter(self, selector, text):
        self.find(selector).clear()
        self.find(selector).send_keys(text, self.keys.ENTER)


@pytest.fixture(params=["chromium", "firefox"])
def tab(request):
    fixture, kind = ("page", Chromium) if request.param == "chromium" else ("firefox", Firefox)
    made = kind(request.getfixturevalue(fixture))
    made.resize(1200, 800)
    return made


def draw(tab, served, text, language="datalog", **fields):
    tab.open(f"{served.address}#{urlencode({language: text, **fields})}")
    tab.until("document.querySelector('#sidebar button')")
    tab.click("#run")
    tab.until("document.querySelector('#status').textContent.includes(' in ')")
    tab.click("#tab-map")
    tab.until("document.querySelector('.readout')")


def text_of(tab, selector):
    return tab.value(f"document.querySelector({selector!r}).textContent")


def number_at_crosshair(tab, column):
    pairs = tab.value("[...document.querySelectorAll('.values > span')].map(span => span.textContent)")
    return next(float(pair.split()[1]) for pair in pairs if pair.split()[0] == column)


def pixels_of(tab, selector):
    """As they are on the screen."""
    box = tab.value(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
    image = Image.open(io.BytesIO(tab.picture())).convert("RGB")
    return np.asarray(image.crop([round(box[side]) for side in ("left", "top", "right", "bottom")]), int)


def test_a_map_is_drawn_where_its_values_are(tab, served, db):
    draw(tab, served, MAP, **{"$topic": "reading"})
    rows = db.query(MAP, {"topic": "reading"}).to_pandas().set_index(["x", "y", "z"]).prob
    x, y, z = tab.value(POINT)
    assert (x, y, z) == rows.index[0] and x < 0
    tab.enter(".map .bar input[type=number]:not(.readout *)", "0.4")
    assert f"{(rows >= 0.4).sum():,} voxels shown" in text_of(tab, ".legend")

    # The overlay's centre on the screen is the crosshair's, on the left of the picture.
    pixels = pixels_of(tab, ".axial")
    down, across = (places.mean() for places in np.nonzero(pixels[..., 0] - pixels[..., 2] > 100))
    tab.click(".axial", across / pixels.shape[1], down / pixels.shape[0])
    assert across < pixels.shape[1] / 2 and tab.value(POINT) == pytest.approx([x, y, z], abs=4)

    tab.click(".coronal", 0.313, 0.577)
    point = tab.value(POINT)
    assert [mm % 2 for mm in point] == [0, 0, 0]
    assert number_at_crosshair(tab, "prob") == pytest.approx(rows[tuple(point)], rel=1e-3)
    tab.page_up()
    assert tab.value(POINT) == [*point[:2], point[2] + 2]


def test_keys_make_maps_and_a_switch_keeps_the_threshold_and_the_crosshair(tab, served, db):
    program = """T('reading') T('pain') Y(2008) Y(2015)
        ans(t, year, x, y, z, PROB) :- VoxelReported(x, y, z, s)
            // T(t) & Y(year) & TopicAssociation(t, s) & studies(study: s, year: year) & SelectedStudy(s)"""
    draw(tab, served, program)
    assert tab.value(MAPS) == ["pain, 2008", "pain, 2015", "reading, 2008", "reading, 2015"]
    threshold = ".map .bar input[type=number]:not(.readout *)"
    tab.enter(threshold, "0.25")
    point = tab.value(POINT)
    tab.choose("Map of", "reading, 2015")
    assert (tab.value(POINT), tab.value(f"document.querySelector({threshold!r}).value")) == (point, "0.25")
    tab.click(".readout button")
    peak = db.query(program).to_pandas().query("t == 'reading' and year == 2015").prob.max()
    assert number_at_crosshair(tab, "prob") == pytest.approx(peak, rel=1e-3)


def test_a_decimal_key_makes_maps_and_a_label_does_not(tab, served):
    program = """T('b') T('a') K(10.5) K(2.5)
        ans(t, probe, n, x, y, z, sum(w)) :- T(t) & K(probe) & RegionVoxel(r, x, y, z) & NetworkRegion(n, r)
            & w == -probe * (100 + x)"""
    draw(tab, served, program)
    assert tab.value(MAPS) == ["a, 2.5", "a, 10.5", "b, 2.5", "b, 10.5"]
    assert tab.value(POINT)[0] > 0  # the peak of a negative map is its lowest value


def test_the_peak_is_the_strongest_voxel_and_both_signs_are_drawn(tab, served):
    sql = """SELECT x, y, z, -abs(x - 10.0) AS log10_p, x - 10.0 AS difference FROM voxels
        WHERE y = 0 AND abs(x) <= 40"""
    draw(tab, served, sql, "sql")
    for column in ("−log10_p", "difference"):
        tab.choose("Column", column)
        tab.click(".axial")
        tab.click(".readout button")
        assert tab.value(POINT)[0] == -40
    red, _, blue = np.moveaxis(pixels_of(tab, ".coronal"), 2, 0)
    assert (blue - red > 100).sum() > (red - blue > 100).sum() > 500


def test_regions_are_drawn(tab, served):
    draw(tab, served, "ans('left_amygdala', 2.5)  ans('left_insula', 1.5)")
    assert "left_amygdala" in text_of(tab, ".values") and "2 regions shown" in text_of(tab, ".legend")


def test_the_crosshair_and_the_readout_are_in_sight_on_a_small_screen(tab, served):
    tab.resize(600, 800)
    draw(tab, served, "SELECT x, y, z, 1.5 AS v FROM voxels WHERE x = 30 AND y = 0 AND z = 0", "sql")
    assert tab.value("document.querySelector('.readout').getBoundingClientRect().bottom <= innerHeight + 1")
    for plane in (".sagittal", ".coronal", ".axial"):
        pixels = pixels_of(tab, plane)
        green = pixels[..., 1] - pixels[..., 0] > 40
        assert green.mean(axis=0).max() > 0.8 and green.mean(axis=1).max() > 0.8


def test_a_click_on_the_explorer_s_brain_opens_the_place(tab, served):
    tab.open(served.address)
    tab.until("document.querySelector('.viewer')")
    tab.click(".coronal", 41 / 162, 0.5)
    tab.until("document.querySelector('[aria-label=Coactivation]')")
    point = tab.value(POINT)
    assert point == pytest.approx([-40, -18, 8], abs=2)
    assert tab.value("location.hash") == "#at={},{},{}".format(*point)
    red, _, blue = np.moveaxis(pixels_of(tab, ".coronal"), 2, 0)
    assert (red - blue > 100).sum() > 100
