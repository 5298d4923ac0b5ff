"""One controller's job follows another."""

import os
import re
import shutil
import signal
import time

import pytest

from pbo_hpc.campaign.job_chain.hand_over import dependency
from tests.rig import until

WAIT = 300  # seconds in the queue, for each successor


def holder(rig):
    heartbeat = rig.heartbeat()
    return heartbeat and heartbeat.dashboard and heartbeat.process.job


def field(slurm, job, name):
    return re.search(rf"\b{name}=(\S+)", slurm.call("scontrol", "show", "job", job))[1]


def started_chain(rig, slurm, runs):
    rig.edit(campaign={"runs": runs}, slurm={"runs_per_job": 2})
    rig.hold()
    rig.pbo("submit")
    rig.await_starts(2)
    (successor,) = until(lambda: slurm.jobs("controller", "PENDING"))
    return rig.heartbeat().process, successor


@pytest.mark.parametrize(
    ("minutes", "delay"), [(3, 1), (8, 2), (60, 15), (24 * 60, 12 * 60), (72 * 60, 60 * 60)]
)
def test_a_successor_is_eligible_ahead_of_the_limit(minutes, delay):
    assert dependency("7", 60 * minutes) == f"--dependency=after:7+{delay}?afterany:7"


def test_successor_starts_beside_its_predecessor(rig, slurm):
    first, successor = started_chain(rig, slurm, 4)
    workers = slurm.jobs("worker")
    slurm.call("scontrol", "update", f"JobId={successor}", "Dependency=")
    until(lambda: holder(rig) == successor and field(slurm, first.job, "JobState") == "COMPLETED")
    assert len(slurm.jobs("controller", "PENDING")) == 1
    assert slurm.jobs("worker") == workers
    rig.release()
    until(lambda: rig.ended("finished"))
    rig.audit(slurm)
    assert rig.attempts() == 4


@pytest.mark.slow
def test_predecessor_is_frozen(rig, slurm):
    first, successor = started_chain(rig, slurm, 4)
    os.kill(first.pid, signal.SIGSTOP)
    slurm.call("scontrol", "update", f"JobId={successor}", "Dependency=")
    until(lambda: holder(rig) == successor, 300)
    until(lambda: field(slurm, first.job, "JobState") == "CANCELLED")
    rig.release()
    until(lambda: rig.ended("finished"))
    rig.audit(slurm)


@pytest.mark.slow
def test_successors_wait_five_minutes(rig, slurm, wrap):
    """Prints how busy the slots are, and how often `squeue` is called. It takes 20 minutes."""
    calls, squeue = rig.folder.parent / "calls", shutil.which("squeue")
    wrap("squeue", f'date +%s >>"{calls}"; exec "$real" "$@"')
    slurm.call("scontrol", "create", "PartitionName=serial", "Nodes=ALL")
    rig.takes(45)
    rig.edit(
        campaign={"runs": 200, "parallel": 3},
        simulator={"timeout": "90s"},
        slurm={"walltime": "6m", "controller": {"partition": "serial", "walltime": "8m"}},
    )

    def partition(state):
        slurm.call("scontrol", "update", "PartitionName=serial", f"State={state}")

    def eligible():
        listed = slurm.call(squeue, "-h", "-p", "serial", "-t", "PENDING", "-o", "%A %E")
        return (found := re.match(r"(\d+) \(null\)", listed)) and found[1]

    rig.pbo("submit")
    rig.await_starts(3)
    began = time.time()
    for _ in range(3):
        partition("DOWN")
        while not (successor := eligible()):
            assert time.time() < began + 3600
            time.sleep(2)
        time.sleep(WAIT)
        assert field(slurm, successor, "JobState") == "PENDING"
        partition("UP")
        until(lambda: holder(rig) == successor)
    time.sleep(45)
    ended = time.time()
    rig.pbo("stop")
    until(lambda: rig.ended("stopped"), 300)
    outcomes = [launch.outcome for run in rig.ledger().runs.values() for launch in run.attempts]
    done = [each for each in outcomes if each.status == "done"]
    seconds = sum(max(min(each.ended, ended) - max(each.started, began), 0) for each in done)
    busy = seconds / 3 / (ended - began)
    times = [each for each in map(int, calls.read_text().split()) if began <= each <= ended]
    rate = len(times) * 3600 / (ended - began)
    print(f"{len(done)} runs, slots {busy:.1%} busy, {len(times)} squeue calls, {rate:.0f} an hour")
    assert busy >= 0.9
    assert rate <= 120
