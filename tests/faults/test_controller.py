"""The controller dies, is doubled, or loses its folder."""

import os
import random
import signal
import time

import pytest

from pbo_hpc.campaign.config.load import load
from pbo_hpc.campaign.controller.lifecycle import run_controller
from pbo_hpc.campaign.controller.loop import Controller
from pbo_hpc.errors import PboError
from tests.rig import until

PLACEMENTS = ["workers", "jobs"]


def kill_and_resume(rig):
    rig.hold()
    first = rig.start()
    rig.await_starts(2)
    first.kill()
    first.wait()
    assert rig.status()["state"] == "interrupted"
    second = rig.start()
    until(lambda: len([key for key in rig.task_names() if key.startswith("simulate")]) == 2)
    assert len(rig.log("start")) == 2
    assert "timed out" not in rig.pbo("logs")  # no worker called the dead scheduler
    rig.finish(second)
    assert rig.attempts() == 6


def test_controller_sigkill_on_this_machine(rig):
    kill_and_resume(rig)
    rig.audit()


@pytest.mark.parametrize("placement", PLACEMENTS)
def test_controller_sigkill(rig, slurm, placement):
    rig.edit(slurm={"placement": placement})
    kill_and_resume(rig)
    rig.audit(slurm)


@pytest.mark.slow
def test_twenty_sigkills_at_random_moments(rig):
    rig.edit(campaign={"runs": 120, "parallel": 3, "method": "auto", "surrogate": "auto"})
    rig.takes(1.5)
    rng = random.Random(1)
    for _ in range(20):
        controller = rig.start()
        until(lambda: (heartbeat := rig.heartbeat()) and heartbeat.process.pid == controller.pid)  # noqa: B023
        time.sleep(rng.uniform(0, 8))
        assert controller.poll() is None
        controller.kill()
        controller.wait()
        assert not rig.ledger().damage
        assert rig.status()["state"] in ("interrupted", "new")
    rig.pbo("run")
    rig.audit()
    assert rig.attempts() == 120


def test_controller_job_cancelled(rig, slurm, wrap):
    """The successor also meets an `sbatch` that refuses, as it does while nodes are down."""
    wrap("sbatch", '[[ -e $here/down && $1 == --test-only ]] && exit 1; exec "$real" "$@"')
    rig.edit(slurm={"runs_per_job": 2})
    rig.hold()
    assert "Submitted" in rig.pbo("submit")
    rig.await_starts(2)
    assert "already" in rig.pbo("submit")
    assert len(slurm.jobs("controller")) == 2
    workers, first = slurm.jobs("worker"), rig.heartbeat().process.job
    (rig.folder.parent / "bin" / "down").touch()
    slurm.call("scancel", first)
    until(
        lambda: (
            (heartbeat := rig.heartbeat()) and heartbeat.process.job != first and rig.task_names()
        )
    )
    assert slurm.jobs("worker") == workers
    rig.release()
    until(lambda: rig.ended("finished"))
    rig.audit(slurm)
    assert rig.attempts() == 6


@pytest.mark.slow
@pytest.mark.parametrize("placement", PLACEMENTS)
def test_controller_reaches_its_wall_time(rig, slurm, placement):
    rig.edit(slurm={"placement": placement, "controller": {"walltime": "1m"}})
    rig.hold()
    rig.pbo("submit")
    rig.await_starts(2)
    first = rig.heartbeat().process.job
    until(lambda: (heartbeat := rig.heartbeat()) and heartbeat.process.job != first)
    assert "JobState=TIMEOUT" in slurm.call("scontrol", "show", "job", first)
    rig.release()
    until(lambda: rig.ended("finished"))
    rig.audit(slurm)
    assert rig.attempts() == 6


@pytest.mark.slow
def test_chain_ends_after_starts_without_progress(rig, slurm):
    rig.edit(slurm={})
    rig.hold()
    rig.pbo("submit")
    killed = set()

    def kill_each_controller():
        if (
            (heartbeat := rig.heartbeat())
            and heartbeat.dashboard
            and heartbeat.process.job not in killed
        ):
            killed.add(heartbeat.process.job)
            os.kill(heartbeat.process.pid, signal.SIGKILL)
        return not slurm.jobs("controller")

    until(kill_each_controller, 300)
    assert len(killed) == 5
    assert "without progress" in rig.pbo("status")
    rig.pbo("stop", "--now")
    assert not slurm.jobs()


def test_two_controllers_at_once(rig, slurm):
    rig.edit(slurm={"runs_per_job": 2})
    rig.hold()
    both = [rig.start(), rig.start()]
    until(lambda: any(each.poll() is not None for each in both))
    loser, winner = sorted(both, key=lambda each: each.poll() is None)
    assert loser.returncode == 1
    assert "already has a live controller" in rig.transcript.read_text()
    rig.finish(winner)
    rig.audit(slurm)


def test_campaign_folder_moved(rig, slurm):
    rig.edit(slurm={"runs_per_job": 2})
    rig.hold()
    controller = rig.start()
    rig.await_starts(2)
    old, rig.folder = rig.folder, rig.folder.rename(rig.folder.with_name("moved"))
    assert controller.wait(300) == 1
    assert "was moved" in rig.transcript.read_text()
    rig.release()
    rig.pbo("run")
    assert not old.exists()
    assert rig.attempts() == 6
    rig.audit(slurm)


def test_an_outage_costs_neither_budget_nor_model(rig):
    """Launches 3 to 8 fail, with a message that nothing marks as the machine's."""
    fail = "n=$(wc -l <../../launches); ((n < 3 || n > 8)) || { echo 'E17 in libfoo'; exit 1; }"
    command = f"echo >>../../launches; {fail}; echo y = {{{{ z }}}}"
    rig.edit(campaign={"runs": 7, "parallel": 1}, simulator={"command": command})
    assert "Trying runs 3, 4, 5, 6 again" in rig.pbo("run")
    runs = rig.ledger().runs.values()
    assert [run.outputs for run in runs] == [{"y": run.inputs["z"]} for run in runs]
    assert (len(runs), rig.attempts()) == (7, 7 + 6 + 1)


def test_an_unexpected_error_is_recorded_as_a_failure(rig, monkeypatch):
    monkeypatch.setattr(Controller, "ending", lambda *_: 1 / 0)
    with pytest.raises(PboError, match="ZeroDivisionError"):
        run_controller(load(rig.folder, rig.home))
    assert rig.ended("failed")
    assert "ZeroDivisionError" in rig.ledger().endings[-1]["message"]
    assert "Traceback" in (rig.home.logs / "error.log").read_text()
