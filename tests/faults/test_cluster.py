"""Workers, nodes and SLURM itself fail."""

import pytest

from tests.rig import until


def held(rig, **slurm):
    rig.edit(slurm=slurm)
    rig.hold()
    controller = rig.start()
    rig.await_starts(2)
    return controller


def assert_interrupted_once(run):
    assert [launch.outcome.status for launch in run.attempts] == ["interrupted", "done"]


@pytest.mark.parametrize("placement", ["workers", "jobs"])
def test_worker_job_cancelled(rig, slurm, placement):
    controller = held(rig, placement=placement)
    slurm.call("scancel", rig.claim(1).supervisor.job)
    rig.await_starts(3)
    rig.finish(controller)
    rig.audit(slurm)
    assert_interrupted_once(rig.ledger().runs[1])
    assert "interrupted" in rig.pbo("logs", 1)


def test_worker_killed(rig, slurm):
    controller = held(rig)
    rig.worker(rig.claim(1).slot.worker).kill()
    until(lambda: len(rig.workers()) == 1)
    assert len(slurm.jobs("worker", "RUNNING")) == 2
    rig.finish(controller)
    rig.audit(slurm)
    assert rig.attempts() == 6


@pytest.mark.slow
def test_worker_frozen(rig, slurm):
    controller = held(rig)
    rig.worker(rig.claim(1).slot.worker).suspend()
    rig.finish(controller)
    rig.audit(slurm)
    assert rig.attempts() == 6


def test_node_set_down(rig, slurm):
    controller = held(rig, cores=3)
    slurm.node(slurm.jobs()[rig.claim(1).supervisor.job], "DOWN")
    rig.await_starts(3)
    until(lambda: rig.claim(1).supervisor.alive() is False)
    rig.finish(controller)
    rig.audit(slurm)
    assert_interrupted_once(rig.ledger().runs[1])


@pytest.mark.slow
@pytest.mark.parametrize("placement", ["workers", "jobs"])
def test_slurmctld_restarted(rig, slurm, placement):
    controller = held(rig, placement=placement)
    slurm.manage("pause")
    until(lambda: "Unable to contact" in rig.heartbeat().note)
    rig.release()
    until(lambda: len(rig.ledger().having("done")) >= 2)
    slurm.manage("resume")
    rig.finish(controller)
    rig.audit(slurm)
    assert rig.attempts() == 6


@pytest.mark.parametrize("placement", ["workers", "jobs"])
def test_sbatch_fails_after_it_has_submitted(rig, slurm, wrap, placement):
    wrap(
        "sbatch",
        """[[ $1 == --test-only ]] && exec "$real" "$@"
        "$real" "$@" >>"$here/submitted"
        echo "sbatch: error: Batch job submission failed: Socket timed out on send/recv" >&2
        exit 1""",
    )
    rig.edit(campaign={"runs": 2}, slurm={"placement": placement})
    rig.pbo("submit")
    until(lambda: rig.ended("finished"))
    rig.audit(slurm)
    jobs = (rig.folder.parent / "bin" / "submitted").read_text().split()
    assert len(jobs) <= 4  # a controller, its successor, and one for each slot


@pytest.mark.slow
def test_worker_reaches_its_wall_time(rig, slurm):
    """With no timeout and no finished run to go by, the first attempt is cut short."""
    rig.edit(campaign={"runs": 2})
    controller = held(rig, walltime="1m")
    until(lambda: len(rig.log("start")) == 4)
    rig.finish(controller)
    rig.audit(slurm)
    assert_interrupted_once(rig.ledger().runs[1])
