"""The disk fills up, or loses a file."""

import os
import signal
import subprocess
from contextlib import suppress

import pytest

from pbo_hpc.cluster.host import SUPERVISOR
from pbo_hpc.simulator.attempt import Attempt, Order
from pbo_hpc.simulator.spec import Output, Simulator
from tests.rig import Rig, until


@pytest.fixture
def small_disk(tmp_path):
    """Needs root."""
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], check=True)
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
def test_disk_full_during_a_commit(small_disk, slurm, tmp_path):
    rig = Rig(small_disk / "campaign")
    rig.transcript = tmp_path / "controller.log"
    rig.edit(slurm={"runs_per_job": 2})
    rig.hold()
    controller = rig.start()
    rig.await_starts(2)
    controller.send_signal(signal.SIGSTOP)  # so that the outcomes are there and the commit is not
    rig.release()
    until(lambda: all(rig.home.attempt(run, 1).has("outcome") for run in (1, 2)))
    with suppress(OSError), (small_disk / "ballast").open("wb", buffering=0) as ballast:
        while True:
            ballast.write(os.urandom(4096))
    controller.send_signal(signal.SIGCONT)
    assert controller.wait(120) == 1
    said = rig.transcript.read_text()
    assert "No space left on device" in said
    assert "Traceback" not in said
    assert len(rig.ledger().having("running")) == 2
    (small_disk / "ballast").unlink()
    rig.pbo("run")
    rig.audit(slurm)
    assert rig.attempts() == 6


@pytest.mark.slow
@pytest.mark.parametrize("code", [0, 1])
def test_disk_full_during_a_run(small_disk, code):
    """The solver's last lines, and its message about the disk, are lost."""
    attempt = Attempt(small_disk / "0001")
    command = f"echo y = 9; cat /dev/zero >../ballast 2>&- || true; touch full; exit {code}"
    simulator = Simulator(command, outputs={"y": Output("stdout", pattern=r"y = (\S+)")})
    attempt.prepare(Order(1, {}, simulator, str(small_disk)))
    supervisor = subprocess.Popen(SUPERVISOR, cwd=attempt.folder)
    until((attempt.folder / "full").exists)
    with pytest.raises(subprocess.TimeoutExpired):
        supervisor.wait(5)  # it waits for room to publish
    (small_disk / "ballast").unlink()
    supervisor.wait()
    assert (attempt.outcome().status, attempt.outcome().reason) == ("interrupted", "disk full")


def test_damaged_or_missing_chunk(rig):
    rig.pbo("run")
    runs, profile = rig.pbo("export", "--runs"), rig.pbo("export")
    chunk = rig.home.state / "ledger/entry/c/0"
    chunk.write_bytes(chunk.read_bytes()[:-9] + b"bit rot!!")
    draws = max(rig.home.state.glob("steps/*/posterior/minima/c/0/0"))
    draws.unlink()
    (rig.home.state / "profiles/value/c/0/0").unlink()
    assert str(chunk) in rig.status()["damage"]
    assert rig.pbo("export", "--runs").startswith(runs)
    assert rig.pbo("export").startswith(profile)

    rig.edit(campaign={"runs": 8})
    said = rig.pbo("run")
    for name in ("ledger/entry/c/0", "posterior/minima", "profiles/value/c/0/0"):
        assert name in said
    assert not rig.ledger().damage
    rig.audit()
