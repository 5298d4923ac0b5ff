import json
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from pbo_hpc.cluster.batch.slurm import Job
from pbo_hpc.errors import PboError
from pbo_hpc.process import Process
from pbo_hpc.simulator.attempt import Claim, Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views import dashboard_link
from pbo_hpc.views.terminal import logs, status
from tests.views import stores

POINT = {"length": 3.0, "bend": 0.5}


def announce(writer, **news):
    writer.lease.say(**news)
    while any(getattr(live_heartbeat(writer.home), key) != value for key, value in news.items()):
        time.sleep(0.02)


def test_a_campaign_that_has_not_started_is_new_and_stays_untouched(tmp_path, capsys):
    facts = status.summary(Home(tmp_path), budget=150)
    wanted = {
        "state": "new",
        "done": 0,
        "failed": 0,
        "running": 0,
        "budget": 150,
        "dashboard": None,
    }
    assert wanted.items() <= facts.items()
    status.show(Home(tmp_path), 150)
    assert "0 of 150" in capsys.readouterr().out
    assert not list(tmp_path.iterdir())


def test_a_finished_campaign_fits_one_screen(finished, capsys, monkeypatch):
    facts = json.loads(json.dumps(status.summary(finished.home), allow_nan=False))
    assert (facts["state"], facts["done"], facts["failed"]) == ("finished", 34, 6)
    assert facts["core_hours"] == pytest.approx(40 * 2 / 6)
    assert tuple(facts["widest_band"].values()) == finished.step.widest()
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")
    status.show(finished.home, watch=True)  # returns, as there is nothing left to watch
    text = capsys.readouterr().out
    assert sum(len(line) // 80 + 1 for line in text.splitlines()) <= 24
    last = facts["failures"][0]["runs"][-1]
    for part in ("crash, 6 runs: diverged", f"runs/{last:04d}/stdout", "loss (Pa)", "length (m)"):
        assert part in text


def test_a_live_controller_gives_its_state_and_link(begin, capsys):
    writer = begin()
    writer.start(POINT)
    announce(writer, state="waiting", note="Priority", dashboard="http://127.0.0.1:4321/status")
    facts = status.summary(writer.home)
    assert (facts["state"], facts["message"], facts["running"]) == ("waiting", "Priority", 1)
    assert facts["dashboard"] == f"http://127.0.0.1:4321/campaign?token={writer.home.token()}"
    status.show(writer.home)
    assert writer.home.token() not in capsys.readouterr().out
    (writer.home.private / "token").unlink()
    assert status.summary(writer.home)["dashboard"] is None


@pytest.mark.parametrize(
    ("afterwards", "state"),
    [
        ([], "finished"),
        ([{"kind": "excluded", "run": 1}], "finished"),
        ([{"kind": "retried", "run": 1}], "stopped"),
        (
            [{"kind": "retried", "run": 1}, {"kind": "launched", "run": 1, "cores": 1}],
            "interrupted",
        ),
    ],
)
def test_an_ending_stands_until_more_is_run(begin, afterwards, state):
    writer = begin(runs=2)
    writer.fill(2)
    writer.close()
    writer.ledger.commit(*afterwards)
    writer.leave()
    assert status.summary(writer.home)["state"] == state


def test_runs_that_outlive_their_controller_are_told_apart(begin):
    writer = begin()
    here = Process.current()
    supervisors = [here, here, replace(here, born=-9.0), *[replace(here, host="far")] * 2, None]
    for age, supervisor in zip([0, 0, 0, 0, 3600, 0], supervisors, strict=True):
        attempt = writer.home.attempt(writer.start(POINT), 1)
        attempt.path("claim").parent.mkdir(parents=True)
        if supervisor:
            attempt.take(Claim(supervisor, None, time.time() - age))
    writer.home.attempt(1, 1).publish(Outcome("done", {"loss": 1.0}))
    writer.leave()
    facts = status.summary(writer.home)
    assert (facts["uncollected"], facts["running"], facts["waiting"]) == (1, 2, 3)


def test_imported_runs_spend_no_budget(begin, capsys):
    writer = begin()
    writer.ledger.commit(
        {"kind": "planned", "run": 1, "inputs": POINT, "origin": "imported"},
        {"kind": "result", "run": 1, "outcome": {"status": "failed"}},
    )
    facts = status.summary(writer.home)
    assert (facts["failed"], facts["imported"], facts["spent"]) == (1, 1, 0)
    assert facts["failures"][0]["log"] is None
    status.show(writer.home)
    assert (
        "0 done, 1 failed, 0 running; 1 imported, outside the budget; 0 of 30 spent"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("state", "reason", "message"),
    [
        ("PENDING", "Resources", "SLURM job 77 is pending (Resources)"),
        ("PENDING", "None", "SLURM job 77 is pending"),
        ("RUNNING", "None", "SLURM job 77 has begun, and the controller is starting"),
    ],
)
def test_a_queued_controller_shows_the_reason(begin, monkeypatch, state, reason, message):
    job = Job("77", "pbo-controller", state, reason, 0.0)
    for module in (status, dashboard_link):
        monkeypatch.setattr(module, "queued_controller", lambda home: job)
    writer = begin(slurm={"partition": "compute"})
    writer.leave()
    facts = status.summary(writer.home)
    assert (facts["state"], facts["message"]) == ("queued", message)
    with pytest.raises(PboError, match="no dashboard yet: SLURM job 77"):
        dashboard_link.describe(writer.home)


def test_time_left_follows_the_pace_and_ignores_a_pause(begin):
    writer = begin(runs=100)
    for _ in range(5):  # each slot idles for as long as it works
        writer.fill(4)
        writer.clock += 600
    writer.clock += 40_000
    writer.fill(4)
    assert status.summary(writer.home)["seconds_left"] == pytest.approx(76 * 1200 / 4)


def test_a_band_that_rests_on_an_excluded_run_is_not_shown(copied, capsys):
    with Lease(copied) as lease:
        Ledger(copied, lease).commit({"kind": "excluded", "run": 1})
    assert status.summary(copied)["widest_band"] is None
    status.show(copied)
    assert "out of date" in capsys.readouterr().out


def test_damaged_files_are_named(copied):
    damaged = [copied.state / "ledger/entry/c/0", copied.state / "steps/2/zarr.json"]
    for path in damaged:
        path.write_bytes(b"noise")
    facts = status.summary(copied)
    assert (facts["damage"], facts["done"]) == (list(map(str, damaged)), 34)


def test_a_solver_cannot_steer_the_terminal(begin, capsys):
    writer = begin()
    writer.fill(1, lambda point: stores.ERROR)
    status.show(writer.home)
    text = capsys.readouterr().out
    assert "[bold]" in text
    assert "\x1b" not in text


def test_status_and_a_stored_profile_need_no_heavy_library(finished):
    code = f"""
import pathlib, sys
from pbo_hpc.store.home import Home
from pbo_hpc.views.tables import export
from pbo_hpc.views.terminal import logs, status
home = Home(pathlib.Path({str(finished.home.folder)!r}))
status.show(home), export.profile_csv(home), export.runs_csv(home)
sys.exit(" ".join({{"pandas", "scipy", "bokeh", "dask", "pydantic"}} & set(sys.modules)) or None)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_the_tunnel_jumps_through_this_host_to_a_compute_node(begin, monkeypatch):
    monkeypatch.setenv("LOGNAME", "ada")
    writer, here = begin(), Process.current()
    announce(writer, dashboard="http://127.0.0.1:4321/")
    assert f"ssh -N -L 4321:127.0.0.1:4321 ada@{here.host}\n" in dashboard_link.describe(
        writer.home
    )
    announce(writer, process=replace(here, host="node17"))
    text = dashboard_link.describe(writer.home)
    assert text.startswith(f"http://127.0.0.1:4321/campaign?token={writer.home.token()}\n")
    assert f"ssh -N -L 4321:127.0.0.1:4321 -J ada@{here.host} ada@node17\n" in text
    writer.leave()
    with pytest.raises(PboError, match="no live controller"):
        dashboard_link.describe(writer.home)


@pytest.mark.parametrize(
    ("state", "launched", "words"),
    [
        ("running", -3, "about "),
        ("running", 360, "not known: run 8 was launched 6 min ago"),
        ("running", None, "not known: no run has been in progress for 6 min"),
        ("waiting", None, "about 7 s once it runs again"),
    ],
)
def test_time_left_does_not_stand_still_through_a_delay(begin, capsys, state, launched, words):
    writer = begin(runs=8)
    writer.clock = time.time() - 380
    writer.run([POINT] * 7, seconds=7)
    if launched:
        writer.clock = time.time() - launched
        writer.start(POINT)
    announce(writer, state=state)
    status.show(writer.home)
    text = capsys.readouterr().out
    assert f"time left   {words}" in text
    assert (status.summary(writer.home)["seconds_left"] is None) == ("not known" in words)


def test_runs_that_break_a_limit_are_counted_apart(begin, capsys):
    writer = begin(require=["mach <= 0.1"])
    writer.run([POINT | {"bend": bend} for bend in (0.05, 0.5, 0.9)])
    assert status.summary(writer.home)["feasible"] == 1
    status.show(writer.home)
    assert "3 done (1 meets the requirements), 0 failed" in capsys.readouterr().out


def test_the_logs_of_a_run_include_those_of_post_and_no_control_codes(begin):
    writer = begin()
    writer.run([POINT], lambda _: stores.ERROR)
    (folder := writer.home.attempt(1, 1).folder).mkdir(parents=True)
    (folder / "post.stderr").write_text("no such mode\x07\n")
    text = logs.run_logs(writer.home, [1], 10)
    assert text.endswith("post.stderr\nno such mode")
    assert "\x1b" not in text


def test_a_failure_of_post_points_to_its_own_log(begin):
    writer = begin()
    outcome = {"status": "failed", "reason": "post failed"}
    entry = {"kind": "ended", "run": writer.start(POINT), "attempt": 1, "outcome": outcome}
    writer.ledger.commit(entry)
    assert status.summary(writer.home)["failures"][0]["log"].endswith("post.stdout")
