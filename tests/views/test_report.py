import logging
import re
from unittest.mock import ANY

import numpy as np
import pytest
from PIL import Image

from pbo_hpc.errors import InputError
from pbo_hpc.store.home import Home
from pbo_hpc.views.plots.figure import write_figure
from pbo_hpc.views.results import Results
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.tables.export import profile_csv
from pbo_hpc.views.terminal.status import summary
from pbo_hpc.views.web.report import write_report
from tests.views import browsing, stores


def cells(page, table, column):
    return page.locator(f"#{table} td:nth-child({column + 1})").all_inner_texts()


def numbers(text):
    return [float(each) for each in re.findall(r"\d+(?:\.\d+)?", text.replace("95%", ""))]


def test_a_campaign_that_has_not_started(read, tmp_path):
    assert "has not started" in read(Home(tmp_path))


def test_no_runs(read, begin):
    assert "There is no profile yet" in read(begin().home)


def test_failures_alone(read, begin, page):
    writer = begin()
    writer.fill(2, lambda point: "no licence")
    writer.start({"length": 3.0, "bend": 0.5})
    assert "no licence" in read(writer.home)
    assert browsing.column(page, "running", "x") == [3.0]


def test_three_runs_are_not_trusted(read, begin, page):
    writer = begin()
    writer.fill(3)
    assert "Do not trust the band yet.\n\nOnly 3 runs" in read(writer.home)
    assert browsing.blue_pixels(page, "profile") > 500


def test_a_finished_campaign(read, finished, page):
    text = read(finished.home)
    for part in (
        "no reason to doubt the band",
        "(6 of the 6 runs there)",
        "rests on the Gaussian process alone",
        "13.3 core-hours",
        "3.7 of 4 slots",
        "runs = 40",
        "pbo_hpc 0.1.0",
    ):
        assert part in text
    assert set(browsing.column(page, "profile", "y")) >= set(finished.step.profile["loss"])
    assert browsing.column(page, "steps", "x") == [20, 40]
    assert {"length (m)", "loss (Pa)"} <= set(browsing.axis_labels(page))
    assert cells(page, "best", 0) == [
        "2",
        "2.5",
        "3",
        "3.5",
        "4",
        "4.5",
        "5",
        "5.5",
        ANY,
        "6",
        "6.5",
        "7",
    ]
    # The loss is 1/length + 0.03 length + (bend - length/10)², which is 0.3464 at its lowest.
    assert (cells(page, "sensitivity", 0), cells(page, "sensitivity", 2)[1]) == (
        ["bend", "idle"],
        "0 to 1",
    )
    assert numbers(cells(page, "sensitivity", 2)[0]) == pytest.approx([0.518, 0.636], abs=0.02)
    assert numbers(cells(page, "sensitivity", 4)[0])[0] == pytest.approx(0.25**2, abs=0.02)
    assert numbers(page.locator("#single b").inner_text())[0] == pytest.approx(0.45, abs=0.02)
    page.locator("#runs th", has_text="loss").click()
    best = min(finished.ledger.having("done"), key=lambda run: run.outputs["loss"])
    assert page.locator("#runs tbody tr").first.get_attribute("id") == f"run-{best.number}"
    page.fill("#filter", "Diverged")
    assert page.locator("#runs tbody tr:visible").count() == 6


def test_1500_runs(read, begin, page):
    writer = begin(runs=1500)
    writer.fill(1500)
    read(writer.home)
    assert page.locator("#runs tbody tr").count() == 1500
    control, value = (browsing.column(page, "profile", name) for name in "xy")
    np.testing.assert_allclose(value, stores.true_profile(control), atol=2e-3)


def test_a_maximum_over_a_discrete_control_with_a_gap(read, begin, page):
    writer = begin(
        control={"length": {"values": [2, 4, 6, 8]}},
        inputs={"bend": {"range": [0.01, 1], "log": True}, "vanes": {"values": [1, 2, 4]}},
        minimize=None,
        maximize="gain",
        require=["length < 7"],
    )
    writer.fill(15, lambda point: {"gain": -stores.duct(point)["loss"]})
    text = read(writer.home)
    assert "The highest gain is" in text
    assert "The profile ends at length = 6" in text
    assert browsing.column(page, "bars", "x") == [2, 4, 6]


def test_an_optimum_at_the_edge_of_a_gap_with_formulas_and_a_vector(read, begin, page):
    """The best is 124, at a speed of 62, which lies between two slices."""
    writer = begin(
        control={"speed": {"range": [1, 1000], "log": True}},
        inputs={"x": [0, 1]},
        formulas={"load": "max(loads)", "spare": "186 - load"},
        minimize=None,
        maximize="gain + 0 * sqrt(margin)",
        require=["load <= 186"],
    )

    def simulate(point, margin=1.0):
        speed, x = point.values()
        gain = 2 * speed - 5 * (x - 0.5) ** 2
        return {"gain": gain, "loads": [speed, 3 * speed], "margin": margin}

    writer.fill(24, simulate)
    writer.tried(baseline := {"speed": 40.0, "x": 0.9}, simulate(baseline), "baseline")
    writer.run([{"speed": 2.0, "x": 0.0}], lambda point: simulate(point, -1.0))
    text = read(writer.home)
    found = numbers(page.locator(".headline").inner_text().partition(" is ")[2])
    assert found[0] == pytest.approx(124, rel=0.02)
    assert numbers(text.partition("The profile ends at")[2])[0] == pytest.approx(62, rel=0.02)
    assert max(filter(np.isfinite, browsing.column(page, "profile", "y"))) > 120
    assert "load <= 186" in page.locator("#best tr.peak").inner_text()
    assert numbers(cells(page, "best", 3)[-1])[0] == pytest.approx(186, rel=0.02)
    assert browsing.column(page, "limit", "y") == [186]
    assert [
        each.split(":")[0] for each in page.locator("#checks figcaption").all_inner_texts()
    ] == [
        "gain + 0 * sqrt(margin)",
        "load",
    ]
    assert browsing.column(page, "tried", "label") == ["baseline"]
    assert browsing.column(page, "failed", "x") == [2]
    assert "is undefined" in page.locator("#run-26").inner_text()
    assert "2 values from 40 to 120" in page.locator("#run-25").inner_text()


def test_a_wild_run_is_named_in_every_view(read, begin, page, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("pbo_hpc"), "propagate", True)
    writer = begin()
    writer.fill(1, lambda point: "diverged")
    writer.fill(24)
    writer.fill(1, lambda point: {"loss": -4e7})
    writer.fit()
    assert "Run 26 is left out" in read(writer.home)
    assert len(browsing.column(page, "outliers", "x")) == 1
    assert browsing.column(page, "frame", "y")[0] > 0
    assert summary(writer.home)["outliers"] == [26]
    for at in (None, [5.0]):
        profile_csv(writer.home, at)
    assert caplog.text.count("run 26 is left out") == 3  # once for the report


def test_an_edit_leaves_runs_that_no_longer_fit(read, begin, page):
    writer = begin(inputs={"bend": [0.0, 1.0], "liner": {"choices": ["felt", "foam", "wool"]}})
    writer.fill(12)
    writer.fit()
    felt = [run for run in writer.ledger.runs.values() if run.inputs["liner"] == "felt"]
    narrower = stores.settings(inputs={"bend": [0.0, 0.5], "liner": {"choices": ["foam", "wool"]}})
    writer.ledger.commit(
        *({"kind": "excluded", "run": run.number} for run in felt),
        {"kind": "settings", "settings": narrower},
    )
    assert read(writer.home).count("felt") == len(felt)
    assert max(browsing.column(page, "best", "y")) <= 0.5


def test_users_text_stays_text(read, begin, page):
    writer = begin(inputs=stores.HOSTILE, unit=stores.SCRIPT)
    writer.fill(8)
    writer.run(
        [{"length": 5.0, stores.NAME: 0.5, "liner": stores.CATEGORY}], lambda _: stores.ERROR
    )
    text = read(writer.home)
    tip = browsing.hover(page, "failed")
    for part in (stores.NAME, stores.CATEGORY, stores.SCRIPT):
        assert part in text
        assert part in tip
    assert stores.NAME in [label.replace("\n", "") for label in browsing.axis_labels(page)]
    assert page.evaluate("window.injected") is None
    assert page.faults == []


def test_the_figure_in_each_format(finished, tmp_path):
    results = Results(Snapshot.read(finished.home))
    for name in ("profile.PNG", "profile.pdf", "profile.svg"):
        write_figure(results, {}, tmp_path / name)
    pixels = np.asarray(Image.open(tmp_path / "profile.PNG"), dtype=int)
    assert (pixels[..., 2] - pixels[..., 0] > 100).sum() > 5000
    assert (tmp_path / "profile.pdf").read_bytes().startswith(b"%PDF")
    assert "length (m)" in (tmp_path / "profile.svg").read_text()


def test_a_figures_labels_are_not_read_as_formulas(begin, tmp_path):
    writer = begin(control={r"$\bad{$": {"range": [2, 9], "log": True}})
    writer.fill(4)
    write_report(writer.home, tmp_path / "report.html", figure=tmp_path / "profile.svg")
    assert r"$\bad{$" in (tmp_path / "profile.svg").read_text()


def test_a_bad_destination_is_named(finished, tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.pdf or \.svg"):
        write_report(finished.home, tmp_path / "report.html", figure=tmp_path / "profile.docx")
    with pytest.raises(InputError, match="there is no folder"):
        write_report(finished.home, tmp_path / "missing" / "report.html")
    with pytest.raises(InputError, match="is a folder"):
        write_report(finished.home, tmp_path)
