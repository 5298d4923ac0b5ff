"""SLURM pre-empts, suspends or fails to launch a run."""

import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pbo_hpc.campaign import running_attempts
from pbo_hpc.campaign.config.load import load
from pbo_hpc.campaign.controller.lifecycle import run_controller
from pbo_hpc.cluster.host import SUPERVISOR
from pbo_hpc.simulator.attempt import Attempt, Order
from pbo_hpc.simulator.spec import Output, Simulator
from tests.rig import until

# As SU2 does, it answers SIGTERM with its results so far and exit code 0.
SAVES_AND_EXITS = "trap 'echo y = 99; exit 0' TERM; source solve.sh 0.5 0.5 0 & wait\n"


def outcome_in_a_job(slurm, folder, command):
    attempt = Attempt(folder / "0001")
    simulator = Simulator(command, outputs={"y": Output("stdout", pattern=r"y = (\S+)")})
    attempt.prepare(Order(1, {}, simulator, str(folder)))
    script = shlex.join(SUPERVISOR)
    slurm.call("sbatch", "--ntasks=2", f"--wrap={script}", cwd=attempt.folder)
    return until(attempt.outcome)


def test_preempted_with_grace_time(rig, slurm):
    with (slurm.folder / "slurm.conf").open("a") as settings:
        settings.write(
            "PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
            "PartitionName=low Nodes=n1 PriorityTier=1 GraceTime=600\n"
            "PartitionName=high Nodes=n1 PriorityTier=2\n"
        )
    slurm.manage("pause")
    slurm.manage("resume")
    until(lambda: subprocess.run(["sbatch", "--test-only", "-plow", "--wrap=:"]).returncode == 0)
    (rig.folder / "case/su2.sh").write_text(SAVES_AND_EXITS)
    rig.edit(
        campaign={"runs": 1, "parallel": 1},
        simulator={"command": "srun -n 1 bash su2.sh >su2.log 2>&1"},
        outputs={"y": {"file": "su2.log", "pattern": r"y = (\S+)"}},
        slurm={"partition": "low", "cores": 4},
    )
    rig.hold()
    controller = rig.start()
    rig.await_starts(1)
    slurm.call("sbatch", "--partition=high", "--ntasks=4", "--wrap=true", cwd=slurm.folder)
    first = until(rig.home.attempt(1, 1).outcome)
    assert "y = 99" in (rig.home.attempt(1, 1).folder / "su2.log").read_text()
    assert (first.status, first.reason) == ("interrupted", "step cancelled")
    rig.finish(controller)
    assert rig.ledger().runs[1].outputs == {"y": 0.5}


def test_a_step_that_its_own_task_ends(slurm, tmp_path):
    task = "[ $SLURM_PROCID = 0 ] && sleep 600; sleep 1; echo Negative volume; exit 3"
    outcome = outcome_in_a_job(slurm, tmp_path, f"srun --kill-on-bad-exit -n 2 sh -c '{task}'")
    assert "CANCELLED AT" in (tmp_path / "0001/stderr").read_text()
    assert (outcome.status, outcome.reason) == ("failed", "crash")
    assert outcome.detail.endswith("Negative volume")


def test_step_cannot_be_launched(slurm, tmp_path):
    outcome = outcome_in_a_job(slurm, tmp_path, "srun --jobid=4242 true")
    assert (outcome.status, outcome.reason) == ("interrupted", "launch failed")


@pytest.mark.slow
def test_job_suspended(rig, slurm, monkeypatch):
    """For longer than both the timeout and the silence after which a run is taken for lost."""
    monkeypatch.setattr(running_attempts, "LOST_AFTER", 70.0)  # above the time between two polls
    rig.edit(campaign={"runs": 1, "parallel": 1}, simulator={"timeout": "30s"}, slurm={})
    rig.hold()

    def suspend():
        rig.await_starts(1)
        slurm.call("scontrol", "suspend", job := rig.claim(1).supervisor.job)
        time.sleep(90)
        slurm.call("scontrol", "resume", job)
        time.sleep(2)
        rig.release()

    with ThreadPoolExecutor() as pool:
        suspension = pool.submit(suspend)
        assert run_controller(load(rig.folder, rig.home)).state == "finished"
        suspension.result()
    rig.audit(slurm)
    assert rig.attempts() == 1
    assert rig.ledger().runs[1].attempts[0].outcome.suspended > 80
