import os
import random
import signal
import time
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from tests.rig import until


@pytest.mark.slow
def test_soak(rig, slurm):
    """300 runs, with a random fault every few seconds."""
    rig.edit(campaign={"runs": 300, "parallel": 8}, slurm={"runs_per_job": 2})
    rig.takes(2)
    rng, dealt, frozen = random.Random(4), Counter(), []

    def some_worker_job():
        return rng.choice(sorted(slurm.jobs("worker", "RUNNING")) or [None])

    def with_controller(act):
        # One that has made no progress is spared, or the chain would rightly give up.
        heartbeat = rig.heartbeat()
        return heartbeat and heartbeat.progressed and (act(heartbeat.process) or True)

    def kill_controller():
        return with_controller(lambda process: os.kill(process.pid, signal.SIGKILL))

    def cancel_controller():
        return with_controller(lambda process: slurm.call("scancel", process.job))

    def cancel_worker():
        return (job := some_worker_job()) and not slurm.call("scancel", job)

    def kill_worker():
        return (worker := rig.worker(some_worker_job())) and not worker.kill()

    def freeze_worker():
        if worker := rig.worker(some_worker_job()):
            worker.suspend()
            frozen.append(worker)
        return worker

    def thaw_worker():
        return frozen and not frozen.pop(0).resume()

    def bounce_node():
        if node := slurm.jobs().get(some_worker_job()):
            slurm.node(node, "DOWN")
            with suppress(AssertionError):  # it may have come back by itself
                slurm.node(node, "RESUME")
        return node

    def restart_slurmctld():
        slurm.manage("pause")
        slurm.manage("resume")
        return True

    faults = [kill_controller, cancel_controller, cancel_worker, kill_worker, freeze_worker]
    faults += [thaw_worker, bounce_node, restart_slurmctld]
    rig.pbo("submit")
    deadline = time.monotonic() + 2400
    while rig.ledger().spent() < 300:
        assert time.monotonic() < deadline
        assert not rig.ended("failed"), rig.pbo("status")
        time.sleep(rng.uniform(3, 7))
        fault = rng.choice(faults)
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            dealt[fault.__name__] += bool(fault())
    until(lambda: rig.ended("finished"), 300)
    print(dict(dealt), "attempts:", rig.attempts())
    assert all(dealt[fault.__name__] for fault in faults)
    rig.audit(slurm)
