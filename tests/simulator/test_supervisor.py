import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from pbo_hpc.cluster.host import SUPERVISOR
from pbo_hpc.simulator.attempt import Attempt, Order
from pbo_hpc.simulator.spec import Simulator
from tests.rig import until

RESULT = """echo '{"y": {{ c }} }' >results.json"""
FAMILY = "sleep 600 & echo $! >>pids; setsid sleep 600 & echo $! >>pids; touch ready; wait"


@pytest.fixture
def attempt(tmp_path):
    return Attempt(tmp_path / "0001")


def start(attempt, command, **options):
    simulator = Simulator(command=command, needed=("y",), **options)
    attempt.prepare(Order(1, {"c": 0.1 + 0.2}, simulator, str(attempt.folder.parent)))
    return subprocess.Popen(SUPERVISOR, cwd=attempt.folder)


def survivors(attempt):
    alive = []
    for pid in map(int, (attempt.folder / "pids").read_text().split()):
        with suppress(psutil.NoSuchProcess):
            alive += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    return alive


def test_of_several_supervisors_one_runs_the_solver(attempt):
    for supervisor in [start(attempt, f"echo x >>starts; {RESULT}") for _ in range(3)]:
        assert supervisor.wait() == 0
    assert (attempt.folder / "starts").read_text() == "x\n"
    assert attempt.outcome().outputs == {"y": 0.1 + 0.2}


@pytest.mark.parametrize(
    ("command", "status", "reason", "detail"),
    [
        (f"{RESULT}; echo diverged >&2; exit 3", "failed", "crash", "exit code 3: diverged"),
        (f"{RESULT}; false | tee log", "failed", "crash", "exit code 1"),
        ("kill -SEGV $$", "failed", "crash", "SIGSEGV"),
        ("echo {{ sqrt(-c) }}", "failed", "deck not filled", "simulator.command"),
        ("true", "failed", "missing output", "results.json"),
        ("""echo '{"y": NaN}' >results.json""", "failed", "", "NaN"),
        ("ulimit -v 300000; python3 -c 'bytearray(10**9)'", "failed", "out of memory", ""),
        ("echo data >/dev/full", "interrupted", "disk full", ""),
    ],
)
def test_bad_endings_have_their_reasons(attempt, command, status, reason, detail):
    start(attempt, command).wait()
    outcome = attempt.outcome()
    assert outcome.status == status
    assert reason in outcome.reason
    assert detail.lower() in outcome.detail.lower()


def test_a_timeout_ends_every_process(attempt):
    start(attempt, FAMILY, timeout=1.0).wait()
    assert (attempt.outcome().status, attempt.outcome().reason) == ("failed", "timeout")
    assert not survivors(attempt)


def test_a_killed_supervisor_takes_the_solver_with_it(attempt):
    supervisor = start(attempt, "sleep 600 & echo $! >pids; touch ready; wait")
    until((attempt.folder / "ready").exists)
    supervisor.kill()
    supervisor.wait()
    until(lambda: not survivors(attempt), 10)
    assert attempt.outcome() is None


def test_results_written_in_answer_to_sigterm_are_not_results(attempt):
    """SLURM signals all of a job's processes, and SU2 then writes its files and exits with 0."""
    command = f"leave() {{ {RESULT}; exit 0; }}; trap leave TERM; echo $$ >pids; {FAMILY}"
    supervisor = start(attempt, command)
    until((attempt.folder / "ready").exists)
    supervisor.terminate()
    os.kill(survivors(attempt)[0], signal.SIGTERM)
    supervisor.wait()
    assert attempt.outcome().status == "interrupted"
    assert not survivors(attempt)


def test_a_script_that_outlives_its_killed_solver_gives_no_result(attempt, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    supervisor = start(attempt, f"sh -c 'kill $$'; {RESULT}")
    until((attempt.folder / "results.json").exists)
    supervisor.terminate()
    supervisor.wait()
    assert attempt.outcome().status == "interrupted"


def test_a_cancelled_attempt_never_starts(attempt):
    attempt.path("cancel").parent.mkdir(parents=True)
    attempt.cancel()
    start(attempt, "touch started").wait()
    assert attempt.outcome().reason == "cancelled"
    assert not (attempt.folder / "started").exists()
