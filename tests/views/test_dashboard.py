"""The Campaign tab in a browser: under a real `pbo run`, and on a bare scheduler."""

import logging

import pytest
from distributed import Client, LocalCluster

from pbo_hpc import open_campaign
from pbo_hpc.views.web.dashboard import CampaignTab
from tests.rig import until
from tests.views import browsing, stores


def test_the_tab_follows_a_real_campaign(rig, page):
    wait = "until (( {{ run }} <= $(cat ../../allowed) )); do sleep 0.1; done"
    solve = "(( {{ run }} != 2 )) && bash solve.sh {{ c }} {{ z }} 0"
    rig.edit(
        campaign={"runs": 12, "initial": 4, "method": "auto"},
        simulator={"command": f"{wait}; {solve}"},
        formulas={"twice": "2 * y"},
        objective={"require": ["twice <= 50", "z >= 0.5"]},
    )
    (rig.folder / "allowed").write_text("0")
    rig.start()
    until(lambda: (heartbeat := rig.heartbeat()) and heartbeat.dashboard)
    link = rig.pbo("dashboard").split()[0]
    site = link.partition("/campaign")[0]

    for address in ("/campaign", "/campaign?token=wrong", "/campaign/ws", "/status"):
        assert page.request.get(site + address).status == 403

    page.goto(link)
    page.wait_for_function(f"{browsing.source('running')}.x.length == 2")
    assert browsing.tile(page, "slots in use").inner_text() == "2 of 2"
    assert browsing.column(page, "profile", "x") == []

    (rig.folder / "allowed").write_text("7")
    page.wait_for_function(f"{browsing.source('done')}.x.length > 0")
    page.wait_for_function(f"{browsing.source('profile')}.x.length > 0")
    page.get_by_text("7 of 12").wait_for()
    assert browsing.column(page, "failed", "x") == [rig.ledger().runs[2].inputs["c"]]
    assert len(browsing.column(page, "best", "y")) == len(browsing.column(page, "profile", "x"))
    assert browsing.column(page, "steps", "widest")
    until(lambda: browsing.blue_pixels(page, "profile") > 500)
    assert page.faults == []
    page.locator(".failed summary", has_text="run 2 crash: exit code 1").wait_for()

    watching, page = page, page.context.new_page()
    page.goto(f"{site}/tasks")  # opened only now, it still has the runs so far
    stream = "window.Bokeh?.documents[0]?.roots()[0].renderers[0].data_source.data.name"
    page.wait_for_function(f"{stream}?.filter((name) => name.includes('simulate')).length >= 7")
    page.goto(f"{site}/graph")  # the cookie now stands in for the token
    assert (
        page.locator(".navbar").get_by_role("link", name="Campaign").get_attribute("href")
        == "campaign"
    )
    assert rig.home.token() not in rig.transcript.read_text()

    page.close()
    (rig.folder / "allowed").write_text("12")
    rig.finish(rig.started[-1])
    watching.get_by_text("The campaign has finished").wait_for()
    assert "finished" in watching.locator(".state i").inner_text()
    assert browsing.tile(watching, "runs spent").inner_text() == "12 of 12"
    final = open_campaign(rig.folder).profile()
    assert browsing.column(watching, "profile", "y") == list(final["y"])
    assert browsing.column(watching, "quantity", "y") == list(final["twice"])
    limits = watching.locator(".limits .bk-clearfix").inner_text()
    assert "twice <= 50: never active\nz >= 0.5: active at c = 0 to" in limits


@pytest.fixture
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        yield client


def test_a_page_opened_early_fills_in_and_users_text_stays_text(scheduler, begin, page):
    tab = CampaignTab()
    tab.attach(scheduler)
    page.goto(scheduler.dashboard_link.replace("/status", "/campaign"))
    page.get_by_text("Starting").wait_for()

    writer = begin(
        control={stores.NAME: [2, 9]}, inputs={"liner": stores.HOSTILE["liner"]}, unit="<b>"
    )
    writer.run([{stores.NAME: 5.0, "liner": stores.CATEGORY}], lambda _: stores.ERROR)
    writer.lease.say(state="waiting", note=stores.SCRIPT)
    tab.show(writer.ledger, None, writer.lease.heartbeat)
    page.wait_for_function(f"{browsing.source('failed')}.x.length == 1")
    for part in (stores.NAME, stores.SCRIPT):
        assert part in page.locator(".state .bk-clearfix").inner_text()
    tip = browsing.hover(page, "failed")
    assert all(part in tip for part in (stores.NAME, stores.CATEGORY, stores.SCRIPT))
    assert page.evaluate("window.injected") is None
    assert page.faults == []


def test_runs_are_listed_with_their_logs_and_fit_a_narrow_screen(scheduler, begin, page):
    writer = begin(inputs={f"input_{index}": [0, 1] for index in range(5)})
    writer.fill(3, lambda point: stores.ERROR)
    point = writer.ledger.runs[1].inputs
    writer.start(point)
    writer.ledger.commit(
        {"kind": "excluded", "run": 1},
        {"kind": "planned", "run": 5, "inputs": point, "origin": "campaign"},
    )
    for run, text in ((3, f"negative volume\n{stores.SCRIPT}"), (4, "iteration 250")):
        (folder := writer.home.attempt(run, 1).folder).mkdir()
        (folder / "stdout").write_text(text)
    tab = CampaignTab()
    tab.attach(scheduler)
    page.set_viewport_size({"width": 800, "height": 900})
    page.goto(scheduler.dashboard_link.replace("/status", "/campaign"))

    def shown(text):
        tab.show(writer.ledger, None, writer.lease.heartbeat)
        return page.get_by_text(text).count()

    until(lambda: shown("iteration 250") and shown("negative volume"))
    page.locator("summary", has_text="run 3").click()
    assert stores.SCRIPT in page.get_by_text("negative volume").inner_text()
    counts = [browsing.tile(page, each).inner_text() for each in ("failed", "waiting", "excluded")]
    assert counts == ["2", "1", "1"]
    page.wait_for_function(browsing.DRAWN)
    assert min(frame["width"] for frame in browsing.frames(page)) > 200
    assert page.evaluate("document.documentElement.scrollWidth") == 800
    assert page.evaluate("window.injected") is None
    assert page.faults == []


def test_a_changed_dask_costs_only_the_tab(scheduler, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("pbo_hpc"), "propagate", True)
    monkeypatch.setattr("pbo_hpc.views.web.dask_page.template_variables", lambda scheduler: {})
    CampaignTab().attach(scheduler)
    assert "can't show the Campaign tab" in caplog.text
