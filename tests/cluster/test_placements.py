"""Each way of using SLURM, on a real one."""

import re
import shutil
import subprocess

import pytest

from tests.rig import ROOT, until


def printed(rig, run):
    return (rig.home.attempt(run.number, run.source).folder / "stdout").read_text()


def test_yagi_on_workers(rig, slurm):
    shutil.rmtree(rig.folder)
    products = shutil.ignore_patterns("runs", "state.zarr", ".pbo")
    shutil.copytree(ROOT / "campaigns" / "yagi", rig.folder, ignore=products)
    file = rig.folder / "campaign.toml"
    text = re.sub(r"(?m)^initial\b.*\n", "", file.read_text())
    file.write_text(re.sub(r"(?m)^runs = \d+", "runs = 16", text) + "\n[slurm]\nruns_per_job = 2\n")
    rig.pbo("run")
    runs = rig.ledger().having("done")
    assert len(runs) == 16
    assert all(run.attempts[0].outcome.job for run in runs)
    assert len(rig.pbo("export").splitlines()) > 10
    assert not slurm.jobs()


def test_one_allocation_needs_no_sbatch_on_compute_nodes(rig, slurm, wrap):
    wrap("sbatch", '[[ $SLURMD_NODENAME ]] && touch "$here/used" && exit 1; exec "$real" "$@"')
    rig.edit(campaign={"runs": 8, "parallel": 4}, slurm={"placement": "allocation", "nodes": 2})
    rig.hold()
    rig.pbo("submit")
    rig.await_starts(4)
    assert len({rig.claim(run).slot.worker for run in range(1, 5)}) == 2
    first = rig.heartbeat().process
    subprocess.run(["kill", "-KILL", str(first.pid)], check=True)
    until(lambda: (heartbeat := rig.heartbeat()) and heartbeat.process.pid != first.pid)
    rig.release()
    until(lambda: rig.ended("finished"))
    rig.audit(slurm)
    assert rig.attempts() == 8
    assert not (rig.folder.parent / "bin" / "used").exists()


@pytest.mark.parametrize(
    ("site", "cause"),
    [({"placement": "allocation"}, "salloc"), ({"partition": "absent"}, "sbatch refuses")],
)
def test_a_refused_command_leaves_no_run_waiting(rig, slurm, site, cause):
    rig.pbo("run")
    rig.edit(slurm=site)
    assert cause in rig.pbo("verify", "--at", 0.3, code=2)
    assert cause in rig.pbo("try", "c=0.2", "z=0.4", code=2)
    assert len(rig.ledger().runs) == 6


def test_runs_that_share_a_job_get_a_gpu_each_and_the_users_environment(rig, slurm, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    show = 'echo "$CUDA_VISIBLE_DEVICES/$OMP_NUM_THREADS/$MKL_NUM_THREADS/"'
    command = f"{show}; {rig.tables['simulator']['command']}"
    rig.edit(
        campaign={"runs": 2}, simulator={"command": command}, slurm={"runs_per_job": 2, "gpus": 1}
    )
    rig.pbo("run")
    runs = rig.ledger().having("done")
    assert sorted(printed(rig, run).split()[0] for run in runs) == ["0/7//", "1/7//"]
    assert len({run.attempts[0].outcome.job for run in runs}) == 1


def test_idle_nodes_are_given_back_and_waiting_has_a_reason(rig, slurm):
    rig.edit(campaign={"runs": 2}, slurm={"cores": 4})
    rig.edit(simulator={"command": "((  {{ run }} == 1 )) && echo y = 1 || bash solve.sh 0 0 0"})
    slurm.call("scontrol", "update", "PartitionName=debug", "State=DOWN")
    rig.hold()
    controller = rig.start()
    until(lambda: rig.heartbeat() and "PartitionDown" in rig.heartbeat().note)
    assert "PartitionDown" in rig.pbo("status")
    slurm.call("scontrol", "update", "PartitionName=debug", "State=UP")
    rig.await_starts(1)
    until(lambda: list(slurm.jobs()) == [rig.claim(2).supervisor.job])
    rig.finish(controller)


@pytest.mark.slow
def test_no_run_starts_that_the_wall_time_cannot_cover(rig, slurm):
    rig.takes(12)
    rig.edit(
        campaign={"runs": 5, "parallel": 1}, simulator={"timeout": "20s"}, slurm={"walltime": "1m"}
    )
    rig.pbo("run")
    rig.audit(slurm)
    outcomes = [launch.outcome for run in rig.ledger().runs.values() for launch in run.attempts]
    assert len(outcomes) == 5
    assert 2 <= len({outcome.job for outcome in outcomes}) < 5


def test_workers_that_cannot_connect_point_to_the_interface(rig, slurm):
    rig.edit(slurm={"interface": "ib7", "controller": {"interface": "lo"}})
    said = rig.pbo("run", code=1)
    assert "do not connect" in said
    assert "ib7" in said
    assert not slurm.jobs()
    assert not rig.ledger().runs


def test_check_shows_the_scripts_and_asks_slurm(rig, slurm):
    rig.edit(simulator={"timeout": "2h"}, slurm={"cores": 4, "partition": "debug"})
    said = rig.pbo("check")
    assert "#SBATCH --cpus-per-task=4" in said
    assert "At most 48 core-hours" in said
    rig.edit(slurm={"partition": "dbug"})
    for command in ("check", "submit", "run"):
        assert "invalid partition" in rig.pbo(command, code=2).lower()
    assert not slurm.jobs()


@pytest.mark.parametrize("now", [False, True])
def test_stop_ends_the_chain(rig, slurm, now):
    rig.edit(slurm={"runs_per_job": 2})
    rig.hold()
    rig.pbo("submit")
    rig.await_starts(2)
    rig.pbo("stop", *["--now"] * now)
    if not now:
        until(lambda: rig.heartbeat().state == "stopping")
        rig.release()
    until(lambda: not slurm.jobs())
    assert rig.status()["state"] == "stopped"
    assert len(rig.ledger().having("done")) == (0 if now else 2)
    until(lambda: not rig.processes())
