"""The report on paper, on a phone, and under the mouse and keyboard. No model is fitted."""

import re
import subprocess

import pytest

from tests.views import browsing, stores

NAMES = [f"stiffener_flange_thickness_at_station_{index}" for index in range(11)]
LINERS = ["carbon fibre reinforced polymer, woven", "carbon fibre reinforced polymer, chopped"]


@pytest.fixture
def failures(begin):
    """Starts a campaign whose runs all fail but two, with these inputs."""

    def start(inputs, runs):
        writer = begin(inputs=inputs, control={"length": {"range": [2e5, 3e5], "unit": "m"}})
        writer.fill(2, lambda point: {"loss": 0.123456})
        writer.fill(runs - 3, lambda point: "negative volume")
        writer.fill(1, lambda point: "no licence")
        return writer

    return start


def test_twelve_inputs_with_long_names_reach_the_paper(failures, read, page, tmp_path):
    writer = failures(dict.fromkeys(NAMES, (0, 1)) | {"liner": {"choices": LINERS}}, 6)
    read(writer.home)
    labels = {label.replace("\n", "") for label in browsing.axis_labels(page)}
    assert labels >= set(NAMES)
    assert {" ".join(tick.split()) for tick in browsing.ticks(page, "left")} >= set(LINERS)

    page.pdf(path=tmp_path / "report.pdf", format="A4")
    words = subprocess.check_output(["pdftotext", tmp_path / "report.pdf", "-"], text=True).split()
    numbers = [writer.ledger.runs[1].inputs[name] for name in NAMES]
    assert {f"{number:.6g}" for number in (*numbers, 0.123456)} | {"node1"} <= set(words)
    page.emulate_media(media="print")
    right = "(all) => Math.max(...all.map((each) => each.getBoundingClientRect().right))"
    edge = page.locator("body").evaluate_all(right)
    assert page.locator(".bk-Figure, .parts table").evaluate_all(right) <= edge + 1


def test_charts_on_a_phone_and_under_the_mouse(failures, read, page):
    writer = failures({"bend": [0, 1]}, 6)
    writer.start({"length": 2.5e5, "bend": 0.5})
    writer.tried({"length": 2.9e5, "bend": 0.5}, {"loss": 0.2}, stores.SCRIPT, status="failed")
    page.set_viewport_size({"width": 390, "height": 800})
    read(writer.home)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for entry in page.locator(".bk-Legend .bk-item:visible").all():
        assert (box := entry.bounding_box())["x"] + box["width"] <= 390
    assert "240000" in browsing.ticks(page, "below")
    assert re.search(r"loss = 0.123456 Pa\nlength = \d+ m", browsing.hover(page, "done"))
    assert browsing.column(page, "tried", "label")[0].startswith("</script>")
    assert page.evaluate("window.injected") is None

    frame = browsing.frames(page)[0]
    toolbar = page.locator(".bk-ToolbarPanel").first.bounding_box()
    assert toolbar["x"] >= frame["x"] + frame["width"] - 1
    page.mouse.move(frame["x"] + 20, frame["y"] + 100)
    page.mouse.down()
    page.mouse.move(frame["x"] + 70, frame["y"] + 200, steps=4)
    page.mouse.up()
    axis = f"({browsing.PLOT_OF})('profile').model.x_range"
    page.wait_for_function(f"{axis}.end - {axis}.start < 50000")


def test_the_table_of_runs_by_link_filter_and_keyboard(failures, read, page):
    read(failures({"bend": [0, 1]}, 60).home)
    assert page.locator("#failures tbody tr").count() == 2
    shown = page.locator("#runs tbody tr:visible")
    for words, count in (("licence  FAILED", 1), ("crashno", 0), ("done", 2)):
        page.fill("#filter", words)
        assert shown.count() == count
    for _ in range(2):  # the second click does not change the address
        page.fill("#filter", "done")
        page.locator("#failures").get_by_role("link", name="10", exact=True).click()
        on_top = """() => {
            const {x, y} = document.getElementById("run-10").getBoundingClientRect()
            return document.elementFromPoint(x + 5, y + 2)?.parentElement.id == "run-10"
        }"""
        page.wait_for_function(on_top)
    page.focus("#filter")
    page.locator("#runs th button").first.press("Enter")
    page.keyboard.press("Space")
    assert shown.first.get_attribute("id") == "run-60"
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "status"


def test_an_imported_study_is_called_so(begin, read):
    writer = begin(runs=60)
    writer.tried({"length": 3.0, "bend": 0.5}, {"loss": 1.0}, origin="imported")
    writer.leave()
    assert "Imported, and not yet run here. Runs: 1 done" in read(writer.home)
