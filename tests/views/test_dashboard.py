"""The Campaign tab in a browser: under a real `pbo run`, and on a bare scheduler."""

import logging

import pytest
from distributed import Client, LocalCluster

from pbo_hpc.views.web.dashboard import CampaignTab
from tests.rig import until
from tests.views import browsing, stores


def tile(page, label):
    return page.get_by_text(label, exact=True).locator("xpath=following-sibling::div")


def test_the_tab_follows_a_real_campaign(rig, page):
    wait = "until (( {{ run }} <= $(cat ../../allowed) )); do sleep 0.1; done"
    solve = "(( {{ run }} != 2 )) && bash solve.sh {{ c }} {{ z }} 0"
    rig.edit(
        campaign={"runs": 12, "initial": 4, "method": "auto"},
        simulator={"command": f"{wait}; {solve}"},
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
    assert tile(page, "slots in use").inner_text() == "2 of 2"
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

    page.goto(f"{site}/graph")  # the cookie now stands in for the token
    assert (
        page.locator(".navbar").get_by_role("link", name="Campaign").get_attribute("href")
        == "campaign"
    )
    assert rig.home.token() not in rig.transcript.read_text()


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
        assert page.get_by_text(part).count() == 1
    tip = browsing.hover(page, "failed")
    assert all(part in tip for part in (stores.NAME, stores.CATEGORY, stores.SCRIPT))
    assert page.evaluate("window.injected") is None
    assert page.faults == []


def test_a_changed_dask_costs_only_the_tab(scheduler, monkeypatch, caplog):
    monkeypatch.setattr(logging.getLogger("pbo_hpc"), "propagate", True)
    monkeypatch.setattr("pbo_hpc.views.web.dask_page.template_variables", lambda scheduler: {})
    CampaignTab().attach(scheduler)
    assert "can't show the Campaign tab" in caplog.text
