"""Flame graphs in Chromium. `make test` leaves this file out, as it does not install Selenium."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from harness import WORKLOAD
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from test_pictures import HOSTILE, SVG, export_all, pprof, read_folded, stacks_in_svg, sum_leaves

pytestmark = pytest.mark.formats


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "no-sandbox",
        "disable-dev-shm-usage",
        "disable-background-networking",
        "host-resolver-rules=MAP * ~NOTFOUND",
        "window-size=1200,800",
    ):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())
        assert browser.get_log("browser") == []

    def element(self, name):
        return self.browser.find_element(By.CSS_SELECTOR, f"#{name}")

    def rectangles(self, name):
        return self.browser.execute_script(
            "return [...document.querySelectorAll('#boxes title')]"
            ".filter(title => title.textContent.startsWith(arguments[0] + ' ('))"
            ".map(title => title.nextSibling)",
            name,
        )

    def shares(self, name):
        whole = self.rectangles("all")[0].rect["width"]
        return [round(box.rect["width"] / whole, 2) for box in self.rectangles(name)]

    def colour(self, name):
        return self.rectangles(name)[0].value_of_css_property("fill")

    def click(self, name):
        ActionChains(self.browser).click(self.rectangles(name)[0]).perform()

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def search(self, text):
        actions = ActionChains(self.browser).click(self.element("search"))
        actions.key_down(Keys.CONTROL).send_keys("a").key_up(Keys.CONTROL).send_keys(text).perform()
        return self.element("matched").text


def test_zoom_reset_and_search_in_a_browser(browser, made_up):
    page = Page(browser, made_up("flamegraph", "shop"))
    kinds = ("main", "Swift.sort(by:)", "App.Order", "<lost stack>")
    plain = page.colour("App.Order")

    assert len({page.colour(name) for name in kinds}) == len(kinds)
    assert page.shares("Swift.sort(by:)") == [0.15, 0.3]
    assert not page.element("reset").is_displayed()
    page.click("App.sell(to:)")
    assert page.element("detail").text == "App.sell(to:) (800 retains and releases, 80.00%)"
    assert (page.shares("main"), page.shares("App.Item")) == ([1], [])
    page.click("App.price()")
    assert page.shares("Swift.sort(by:)") == [1]
    page.element("reset").click()
    assert page.shares("App.Item") == [0.15, 0.05]

    assert page.search("order") == "Matched: 80.00%"
    assert page.colour("App.Order") != plain == page.colour("App.Item")
    assert page.search("App.") == "Matched: 100.00%"
    assert page.search("sort(by") == "Matched: 45.00%"
    page.click("main")
    page.press(Keys.ESCAPE)
    assert (page.element("matched").text, page.shares("main")) == ("", [0.8])
    page.press("/", "lost")
    assert page.element("matched").text == "Matched: 5.00%"
    assert browser.get_log("browser") == []


def test_without_its_script_it_is_the_same_picture(browser, made_up):
    path = made_up("flamegraph", "shop")
    places = (
        "return [...document.querySelectorAll('#boxes svg')].map(box => [box.firstChild."
        "textContent, ...['x', 'y', 'width'].map(key => Math.round(box[key].baseVal.value))])"
    )
    Page(browser, path)
    scripted = browser.execute_script(places)
    path.write_text(re.sub("<script>.*</script>", "", path.read_text(), flags=re.DOTALL))

    assert not Page(browser, path).element("search").is_displayed()
    assert browser.execute_script(places) == scripted != []


def test_hostile_names_and_warnings_stay_text_in_a_browser(browser, made_up):
    path = made_up("flamegraph", "hostile")
    page = Page(browser, path)
    warnings = [line.text for line in browser.find_elements(By.CSS_SELECTOR, ".warning")]

    assert len(list(ElementTree.parse(path).iter(SVG + "script"))) == 1
    assert browser.execute_script("return window.ran") is None
    for name in HOSTILE + ["\\x01\\x1b[2J\\xef\\xbf\\xbe\\xef\\xbf\\xbf\\xff"]:
        assert page.shares(name) == [0.14, 0.14]
        assert f"Warning: {name}." in warnings


def test_a_huge_graph_stays_small_and_says_what_it_left_out(browser, made_up):
    path = made_up("flamegraph", 50000)
    folded = read_folded(made_up("folded", 50000))
    kept = stacks_in_svg(path)
    page = Page(browser, path)
    share = 100 * sum_leaves(folded)["App.Type199"] / sum(folded.values())
    least, most = map(float, re.findall(r"([\d.]+)%", page.search("Type199")))

    assert path.stat().st_size < 5e6
    assert sum(kept.values()) == sum(folded.values())
    assert all(stack.endswith("to keep>") or folded[stack] == kept[stack] for stack in kept)
    assert "--folded and --pprof have them all" in path.read_text()
    assert least < share < most


def test_a_run_with_no_events_gives_empty_exports(browser, tmp_path):
    paths = export_all(tmp_path, "count", "--type", "Absent", "--", WORKLOAD, "pairs", 1)
    page = Page(browser, paths["flamegraph"].rename(tmp_path / "empty.svg"))

    assert "0 retains and releases" in page.element("heading").text
    assert paths["folded"].read_text() == ""
    assert "matches none" in pprof(paths["pprof"], "-comments")
