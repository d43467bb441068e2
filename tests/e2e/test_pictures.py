"""Folded stacks, flame graphs and pprof profiles, each opened by a reader that is not ours."""

import json
import re
import shutil
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest
from harness import EVENTS, PATIENCE, PROGRAMS, WORKLOAD, Report, run
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

FLAMEGRAPH_PL = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = [
    "a;b",
    "line\\x0abreak 7",
    "</text><script>window.ran=1</script>",
    "]]>&amp;'\"",
    "Größe（型）",
    "ends in 12",
]


def output_of(*command):
    done = subprocess.run([str(word) for word in command], capture_output=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def made_up(tmp_path):
    def write(form, profile):
        path = tmp_path / f"{profile}.{'svg' if form == 'flamegraph' else form}"
        path.write_bytes(output_of(PROGRAMS / "made-up", form, profile).stdout)
        return path

    return write


def read_folded(path):
    pairs = [line.rpartition(" ")[::2] for line in path.read_text().splitlines()]
    assert len(dict(pairs)) == len(pairs)
    return {stack: int(count) for stack, count in pairs}


def sum_leaves(stacks):
    sums = Counter()
    for stack, count in stacks.items():
        sums[stack.rpartition(";")[2]] += count
    return sums


def flamegraph_pl(path):
    """The weight of each name in its picture, where angle brackets have become round."""
    done = output_of("perl", FLAMEGRAPH_PL, "--minwidth", 0, path)
    assert not done.stderr
    sums = Counter()
    for name, count in re.findall(r"<title>(.*?) \(([\d,]+) samples", done.stdout.decode()):
        sums[name] += int(count.replace(",", ""))
    return sums


def pprof(path, *flags):
    done = output_of("go", "tool", "pprof", *flags, path)
    assert not done.stderr
    return done.stdout.decode()


def pprof_flat(path, *flags):
    text = pprof(path, "-top", "-nodefraction=0", "-nodecount=100000", *flags)
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +\d+ +\S+% +(.*)$", text, re.MULTILINE)
    return {name: int(flat) for flat, name in rows if int(flat)}


def stacks_in_svg(path):
    """From the data that the script reads. Every box must be the sum of those under it."""
    data = {node.get("id"): node.text for node in ElementTree.parse(path).iter(SVG + "metadata")}
    names = [line.split(" ", 1)[1] for line in data["names"].split("\n")]
    boxes = [tuple(map(int, line.split())) for line in data["tree"].split("\n")]
    stacks, way = {}, []
    for (depth, name, weight), following in zip(boxes, boxes[1:] + [(0,)]):
        assert all(left == 0 for _, left in way[depth:])
        way[depth:] = [[names[name], weight]]
        if depth:
            way[-2][1] -= weight
        if following[0] <= depth:
            stacks[";".join(name for name, _ in way[1:])] = weight
            way[-1][1] = 0
    assert all(left == 0 for _, left in way)
    return stacks


def export_all(directory, *arguments):
    paths = {form: directory / form for form in ("json", "folded", "flamegraph", "pprof")}
    flags = [word for form, path in paths.items() for word in (f"--{form}", path)]
    result = run(arguments[0], *flags, *arguments[1:])
    assert result.status == 0, result.stderr
    return paths


@pytest.mark.parametrize("engine", ["uprobe", "inline"])
def test_every_export_of_a_run_has_its_totals(tmp_path, engine):
    paths = export_all(tmp_path, "count", "--engine", engine, "--", WORKLOAD, "lifetimes")
    types = Report(json.loads(paths["json"].read_text())).types
    traffic = +Counter({name: row["retains"] + row["releases"] for name, row in types.items()})
    folded = read_folded(paths["folded"])
    drawn = flamegraph_pl(paths["folded"])

    assert len(traffic) > 2
    assert sum_leaves(folded) == traffic
    assert drawn["all"] == sum(traffic.values())
    assert {name: drawn[name.replace("<", "(").replace(">", ")")] for name in traffic} == traffic
    assert stacks_in_svg(paths["flamegraph"]) == folded
    assert pprof_flat(paths["pprof"]) == traffic
    for event in EVENTS:
        counts = {name: row[event] for name, row in types.items() if row[event]}
        assert pprof_flat(paths["pprof"], f"-sample_index={event}") == counts


def test_a_recording_gives_the_pictures_of_its_run(tmp_path):
    (tmp_path / "later").mkdir()
    recording = tmp_path / "run.rcp"
    live = export_all(tmp_path, "count", "-o", recording, "--", PROGRAMS / "sites-framed", "two")
    later = export_all(tmp_path / "later", "report", recording)

    assert re.search(r";main;.*App\..*;App\.\w+ \d+$", live["folded"].read_text(), re.MULTILINE)
    assert "main.swift:" in pprof(live["pprof"], "-traces", "-lines")
    for form in ("folded", "flamegraph", "pprof"):
        assert later[form].read_bytes() == live[form].read_bytes(), form


def test_samples_are_exported_by_activity(tmp_path):
    paths = export_all(tmp_path, "sample", "-d", 0.5, "--", WORKLOAD, "busy")
    report = json.loads(paths["json"].read_text())
    samples = {row["name"]: row["samples"] for row in report["types"]}

    assert sum(samples.values()) == report["rc_samples"] > 0
    assert sum_leaves(read_folded(paths["folded"])) == samples
    assert pprof_flat(paths["pprof"]) == samples
    assert "retain/count release/count allocation/count weak/count" in pprof(paths["pprof"], "-raw")


def test_sort_and_type_choose_what_is_weighed(tmp_path):
    flags = ("--sort", "retains", "--type", "Counted")
    paths = export_all(tmp_path, "count", *flags, "--", WORKLOAD, "pairs", 300)
    retains = Report(json.loads(paths["json"].read_text())).types["App.Counted"]["retains"]

    assert sum_leaves(read_folded(paths["folded"])) == {"App.Counted": retains}
    assert pprof_flat(paths["pprof"]) == {"App.Counted": retains}
    assert f"{retains} retains in" in paths["flamegraph"].read_text()


def test_lines_merge_and_lost_stacks_stay_apart(made_up):
    assert made_up("folded", "shop").read_text().splitlines() == [
        "<cut short>;Swift.sort(by:);App.Item 150",
        "<lost stack>;App.Item 50",
        "main;App.sell(to:);App.Order 500",
        "main;App.sell(to:);App.price();Swift.sort(by:);Swift.Array<App.Order> 300",
    ]


def test_pprof_keeps_files_lines_and_inlined_frames(made_up):
    path = made_up("pprof", "shop")
    traces = [
        " ".join(trace.split())
        for trace in re.split(r"-+\+-+\n", pprof(path, "-traces", "-lines"))[1:]
    ]
    file = "/src/shop.swift"

    assert f"200 App.Order App.sell(to:) {file}:10 main {file}:3" in traces
    assert f"300 App.Order App.sell(to:) {file}:11 main {file}:3" in traces
    assert (
        f"300 Swift.Array<App.Order> Swift.sort(by:) App.price() {file}:30 (inline) "
        f"App.sell(to:) {file}:12 main {file}:3"
    ) in traces
    assert "50 App.Item <lost stack>" in traces
    assert pprof_flat(path, "-sample_index=allocs") == {"App.Order": 7, "App.OnlyMade": 9}


@pytest.mark.parametrize("form", ["folded", "flamegraph", "pprof"])
def test_the_order_of_first_sight_changes_nothing(made_up, form):
    assert made_up(form, "shop").read_bytes() == made_up(form, "backwards").read_bytes()


def test_hostile_names_stay_text_in_folded_and_pprof(made_up):
    drawn = flamegraph_pl(made_up("folded", "hostile"))
    path = made_up("pprof", "hostile")
    flat = pprof_flat(path)

    assert drawn["all"] == 70
    assert (drawn["a\\x3bb"], drawn["ends in 12"], drawn["ends in\\x2012"]) == (20, 10, 10)
    assert [flat[name] for name in HOSTILE] == [10] * len(HOSTILE)
    assert "Warning: \\x01\\x1b[2J" in pprof(path, "-comments")


def test_many_stacks_add_up_everywhere(made_up):
    report = json.loads(made_up("json", 3000).read_text())
    traffic = {row["name"]: row["retains"] + row["releases"] for row in report["types"]}
    folded = read_folded(made_up("folded", 3000))

    assert sum_leaves(folded) == traffic
    assert stacks_in_svg(made_up("flamegraph", 3000)) == folded
    assert pprof_flat(made_up("pprof", 3000)) == traffic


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
