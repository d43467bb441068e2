"""`--html` in Chromium: from the first finding, by clicks and keys, to each fault's line."""

import re
import signal

import pytest
import test_allocs
import test_cpu_time
import test_suspects
import test_tasks
from harness import CHECKOUT, PROGRAMS, RCPROBE, SANITIZED, WORKLOAD, Tracer, run, wait_for
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from test_browser import browser  # noqa: F401
from test_html import documents
from test_memory_report import SERVICE, record
from test_pictures import HOSTILE
from test_sample import cpu_seconds, sample_for, working

pytestmark = [pytest.mark.formats, pytest.mark.xdist_group("browser_report")]

SERVICE_SOURCE = (CHECKOUT / "tests/programs/memory_report/main.swift").read_text().splitlines()


def service_line(text):
    [number] = [number for number, line in enumerate(SERVICE_SOURCE, 1) if text in line]
    return f"main.swift:{number}"


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.get(path.as_uri())

    def settle(self):
        """Pictures are drawn a frame after they learn their width."""
        self.driver.execute_async_script(
            "const [done] = arguments, next = requestAnimationFrame;"
            "next(() => next(() => next(done)))")

    def all(self, selector, text=""):
        self.settle()
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(each => (each.title || each.textContent).includes(arguments[1]))",
            selector, text)

    def first(self, selector, text=""):
        return self.all(selector, text)[0]

    def texts(self, selector):
        return [each.get_attribute("textContent") for each in self.all(selector)]

    def click(self, selector, text=""):
        """On its top left corner, which a treemap's inner boxes leave free."""
        element = self.first(selector, text)
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'nearest'})", element)
        width, height = element.rect["width"], element.rect["height"]
        if element.tag_name == "a":
            element.click()
        else:
            ActionChains(self.driver, 0).move_to_element_with_offset(
                element, 4 - width // 2, 6 - height // 2).click().perform()

    def press(self, *keys):
        self.settle()
        ActionChains(self.driver).send_keys(*keys).perform()

    def focused(self):
        return self.driver.switch_to.active_element

    def rows(self, heading):
        section = self.first("section h2", heading).find_element(By.XPATH, "..")
        return self.driver.execute_script(
            "return [...arguments[0].querySelectorAll('tbody tr')]"
            ".map(row => [...row.cells].map(cell => cell.textContent))", section)

    def addresses(self):
        return [link.get_attribute("href") for link in self.all("header nav a")]


@pytest.fixture
def open_page(browser):  # noqa: F811
    yield lambda path: Page(browser, path)
    assert browser.get_log("browser") == []


def written(path, *arguments, status=0, program=SANITIZED):
    result = run(arguments[0], "--html", path, *arguments[1:], program=program)
    assert result.status == status, result.stderr
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def heaps(folder):
    return record(folder, "cache=20 cycles=10 serve=10",
                  "cache=180 cycles=90 pointers=900 serve=10")[0]


@pytest.fixture(scope="module")
def heap_page(folder, heaps):
    return written(folder / "heap.html", "report", heaps[1])


@pytest.fixture(scope="module")
def runs(folder):
    """A recording of each kind of run, by its command."""
    paths = {name: folder / f"{name}.rcp"
             for name in ("count", "sample", "allocs", "copies", "history")}
    run("count", "--stacks", "-o", paths["count"], "--", WORKLOAD, "pairs", 250)
    sample_for(0.1, working(test_cpu_time.CPU, "cast"), "--by", "own", "-o", paths["sample"],
               hertz=5000)
    run("allocs", "--every", 1, "-o", paths["allocs"], "--", SERVICE, "cache=50", "serve=1000")
    run("copies", "-o", paths["copies"], "--", test_allocs.BUFFERS, "copy")
    run("history", "--type", "GMemoryInputStream", "-o", paths["history"], "--",
        PROGRAMS / "suspects-gobject", "getter")
    return paths


@pytest.fixture(scope="module")
def whole_page(folder, heaps, runs):
    return written(folder / "whole.html", "report", heaps[1], *runs.values())


def test_the_findings_of_a_heap_come_biggest_first_with_their_lines(open_page, heap_page):
    cache, cycles, lost = open_page(heap_page).texts(".findings > li")[:3]

    assert re.search(r"12\.\d MB, 7\d\.\d% of the heap", cache) and "Cache.pages" in cache
    assert service_line("class Cache") in cache
    assert re.search(r"100 cycles through Connection leak 3\.2\d MB", cycles)
    assert service_line("class Connection") in cycles
    assert re.search(r"Nothing points to (899|900) × 1000-byte block", lost)


def test_the_treemap_leads_down_to_a_type_and_its_paths(open_page, heap_page):
    page = open_page(heap_page)
    page.click("nav a", "Memory")
    assert len(page.all(".memory dd")) == 6
    whole, cache = (page.first(".treemap button", name).rect for name in ("", "global App.cache"))
    assert 0.65 < cache["width"] * cache["height"] / whole["width"] / whole["height"] < 0.8

    page.click(".treemap button", "global App.cache")
    assert not page.all(".treemap button", "Connection")
    page.click(".treemap button", "bytes of Data")
    assert "200 of them" in page.first(".status").text
    assert any("Cache.pages" in step for step in page.texts(".trail button"))
    page.click(".trail a")
    path, count, _ = page.rows("What keeps bytes of Data alive")[0]
    assert path.startswith("global App.cache → Cache.pages[]") and count == "200"


def test_the_keyboard_alone_reaches_and_zooms_the_treemap(open_page, heap_page):
    page = open_page(heap_page)
    page.press(Keys.TAB * 3, Keys.ENTER)
    page.first(".treemap button")
    page.press(Keys.TAB * 2, Keys.DOWN, Keys.RIGHT)
    assert "cycle" in page.focused().get_attribute("title")
    page.press(Keys.LEFT, Keys.ENTER)
    assert page.texts(".trail button")[1:] == ["global App.cache"]
    page.press(Keys.ESCAPE)
    assert len(page.all(".trail button")) == 1


def test_tables_sort_and_filter(open_page, heap_page):
    page = open_page(heap_page)
    page.click("nav a", "Types")
    page.click("main a", "Connection")
    assert page.rows("What keeps Connection alive")[0][:2] == ["leaked cycle → Connection", "100"]
    page.click("nav a", "Types")
    page.click("th button", "Count")
    counts = [int(row[1].replace(",", "")) for row in page.rows("Objects")]
    assert counts == sorted(counts, reverse=True) and counts[0] > counts[-1]
    page.click("th button", "Count")
    assert page.rows("Objects")[0][1] == "1"
    page.press("/", "CONNECTION")
    assert ["Connection", "100"] in [row[:2] for row in page.rows("Objects")]
    assert all("Connection" in row[0] for row in page.rows("Objects"))


def test_a_leak_is_drawn_with_its_fields_bytes_and_stack(open_page, folder):
    page = open_page(written(folder / "leaks.html", "leaks", "--stacks", "--", SERVICE,
                             "cycles=30", "cache=100", "serve=10", status=3, program=RCPROBE))
    assert f"Allocated at {service_line('= Connection()')}" in page.texts(".findings > li")[0]
    page.click(".findings a")

    assert page.texts(".card:first-child .node.cycle text")[0] == "Connection"
    assert "onClose" in page.texts(".card:first-child .edge.cycle text")
    assert {"input", "bytes"} <= set(page.texts(".card:first-child .edge:not(.cycle) text"))
    assert "32.0 kB" in page.texts(".card:first-child .node text")
    assert "App.leakConnection()" in page.first(".stack .marked").text


def test_a_stuck_task_leads_to_its_stack_and_what_it_waits_for(open_page, folder):
    target = test_tasks.start("stuck")
    answer = test_tasks.tasks_of(target, "--html", folder / "tasks.html")
    finding = answer["findings"][0]
    group = answer["task_groups"][finding["groups"][0]]
    page = open_page(folder / "tasks.html")

    assert page.first(".findings a").text == finding["text"]
    page.click(".findings a")
    assert f"Waiting for {group['waits_for']}" in page.first(".chosen").text
    assert f".swift:{group['line']} {group['function']}" in page.first(".chosen .marked").text


@pytest.mark.parametrize("topic, line, view, row", [
    ("CPU time", lambda: f"main.swift:{test_cpu_time.line_of('cast')}", "By cause", ["casts"]),
    ("Live bytes", lambda: service_line("cache.pages["), "By type", None),
    ("Bytes copied", lambda: f"main.swift:{test_allocs.line_of('enum')}", "By line",
     [None, "1,000", "4.00 MB"]),
], ids=["sample", "allocs", "copies"])
def test_each_run_on_one_page_leads_to_its_line(open_page, whole_page, topic, line, view, row):
    page = open_page(whole_page)
    while page.first(".more").is_displayed():
        page.click(".more")
    finding = page.first(".findings .topic", topic).find_element(By.XPATH, "..")

    assert line() in finding.text
    finding.find_element(By.TAG_NAME, "a").click()
    assert page.all(".flame .match") and line() in page.rows("By line")[0][0]
    assert all(wanted in (None, cell) for wanted, cell in zip(row or [], page.rows(view)[0]))


def test_a_history_leads_to_the_retain_that_was_never_released(open_page, whole_page):
    page = open_page(whole_page)
    page.click(".findings a", "50 × GMemoryInputStream were retained here and never released")
    assert f"gobjects.c:{test_suspects.line('gets')}" in page.first(".stack .marked").text


def test_a_flame_graph_zooms_and_searches(open_page, made_up):
    page = open_page(made_up("html", "shop"))
    page.click("nav a", "Retains")
    whole = page.first(".flame button").rect["width"]
    total = int(re.search(r"all: (\d+)", page.first(".status").text)[1])
    weights = {row[0]: int(row[1]) for row in page.rows("By type")}

    assert total == sum(weights.values())
    orders = weights["App.Order"] + weights["Swift.Array<App.Order>"]
    page.press("/", "order")
    assert page.first(".matched").text == f"Matched: {100 * orders / total:.1f}%"
    assert sum(box.rect["width"] for box in page.all(".flame .match")) == pytest.approx(
        whole * orders / total, abs=3)
    assert page.first(".flame button", "App.price()").rect["width"] < whole / 2
    page.click(".flame button", "App.price()")
    assert page.first(".flame button", "Swift.sort(by:)").rect["width"] == whole
    page.press(Keys.ESCAPE)
    assert page.all(".flame button", "App.Item")


def test_intervals_are_charted(open_page, folder):
    target = working(test_cpu_time.CPU, "cast")
    tracer = Tracer("sample", "-p", target.pid, "-i", 0.05, "--html", folder / "intervals.html")
    end = cpu_seconds(target.pid) + 0.3
    wait_for(lambda: cpu_seconds(target.pid) >= end)
    assert tracer.result(signal.SIGINT).status == 0
    profile = documents(folder / "intervals.html")[0]
    page = open_page(folder / "intervals.html")
    page.click("nav a", "CPU time")
    page.first("canvas")
    series = page.driver.execute_script(
        "return Object.values(Chart.instances)[0].data.datasets"
        ".map(each => [each.label, each.data])")
    seconds = [point["end"] - point["start"] for point in profile["intervals"]["points"]]

    assert series[0][0] == "casts" and len(seconds) > 2
    assert sum(point["y"] * span for _, data in series for point, span in zip(data, seconds)) \
        == pytest.approx(profile["samples"], rel=0.01)


def test_a_diff_of_heaps_shows_only_what_grew(open_page, folder, heaps):
    page = open_page(written(folder / "growth.html", "diff", *heaps))
    assert re.search(r"bytes of Data grew by 11\.5 MB, from 20 to 200.*Cache\.pages",
                     page.texts(".findings > li")[0])
    page.click(".findings a")
    assert page.rows("Where bytes of Data grew")[0][1] == "+180"
    page.click("nav a", "Memory")
    assert re.search(r"\+11\.[56] MB", page.first(".treemap button", "App.cache").text)
    page.click("nav a", "Leaks")
    assert "Since the old heap: +90, and +2.89 MB" in page.first(".card").text


def test_a_diff_of_counts_shows_what_grew(open_page, folder, runs):
    run("count", "--stacks", "-o", folder / "more.rcp", "--", WORKLOAD, "pairs", 750)
    page = open_page(written(folder / "diff.html", "diff", runs["count"], folder / "more.rcp"))
    page.click(".findings a", "Retains of App.Counted rose from 250 to 750")
    assert page.rows("By type")[0] == ["App.Counted", "250", "750", "+500"]
    assert page.first(".flame .leak", "App.Counted").get_attribute("title").endswith("+500")


def test_hostile_names_stay_text_and_the_network_is_forbidden(open_page, made_up):
    page = open_page(made_up("html", "hostile"))
    assert set(HOSTILE) <= set(page.texts(".warning"))
    page.click("nav a", "Retains")
    assert set(HOSTILE) <= {row[0] for row in page.rows("By type")}
    assert set(HOSTILE) <= set(page.texts(".flame button"))
    assert len(page.all("script")) == 2 and page.driver.execute_script("return window.ran") is None

    refused = page.driver.execute_async_script(
        "addEventListener('securitypolicyviolation', it => arguments[0](it.violatedDirective));"
        "fetch('data:,text').catch(() => {})")
    assert refused == "connect-src" and page.driver.get_log("browser")


def test_a_huge_profile_says_what_it_folded(open_page, made_up):
    page = open_page(made_up("html", 8000))
    page.click("nav a", "Retains")
    assert page.all(".folded", "sums the branches of less than")
    assert page.all(".folded", "has 5,000 of the")
    assert page.rows("By type")[0][0] == "App.Type0"


def test_every_view_fits_a_narrow_window_in_both_schemes(open_page, whole_page):
    page = open_page(whole_page)
    colours = "const it = getComputedStyle(document.body); return [it.color, it.backgroundColor]"
    light = page.driver.execute_script(colours)
    page.click("#theme")
    assert not set(light) & set(page.driver.execute_script(colours))

    page.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                dict(width=360, height=700, deviceScaleFactor=1, mobile=False))
    try:
        assert len(page.addresses()) == 11
        for address in page.addresses():
            page.driver.get(address)
            assert page.all("main h2")
            assert page.driver.execute_script("return document.documentElement.scrollWidth") <= 360
    finally:
        page.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
