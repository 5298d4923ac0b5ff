import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from pbo_hpc.cluster.host import SUPERVISOR
from pbo_hpc.simulator.attempt import Attempt, Order
from pbo_hpc.simulator.spec import Output, Simulator
from tests.rig import until

RESULT = """echo '{"y": {{ c }} }' >results.json"""
PRINTED = {"y": Output("stdout", pattern=r"y = (\S+)")}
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


ITERATE = "echo y = 9; sleep 0.7; echo y = 1"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo y = 9\nsh -c 'exit 4'\ncp stdout copy", "exit code 4"),
        ("echo y = 9; sh -c 'exit 4' | tee log; cp stdout copy", "exit code 4"),
        ("(echo y = 9; false; true)", "exit code 1"),
        ("go() { echo y = 9; false; true; }; for i in 1 2; do go; done", "exit code 1"),
        ("printf 'echo y = 9; sh -c \"kill -SEGV \\$\\$\"; true' >run; bash run", "Segmentation"),
        ("sh -c 'while :; do echo y = 9; done' | head -1", "SIGPIPE"),
        ("(echo y = 9; sleep 1.5; exit 4) &", "exit code 4"),
        ("(echo y = 9; sleep 1; exit 4) & sleep 0.3 & wait", "exit code 4"),
        ("(echo y = 9; exit 4) &\nsleep 0.3\nwait", "exit code 4"),
        ("sleep 600 & echo y = 1; sleep 0.2; kill $!; wait; wait", 1),
        ("false || true\necho y = 1", 1),
        ("set -u; wait; true & wait $!; echo y = 1", 1),
        ("set +e\nfalse\necho y = 1", 1),
        ("echo 'false; A=1; cd /; false; true' >env; source ./env; echo y = $A", 1),
        ("yes | sh -c 'read a; echo y = 1' && touch done", 1),
        ("seq 1000000 | cat | sh -c 'read a; echo y = $a'", 1),
        (f"({ITERATE}) &", 1),
        (f"sh -c 'nohup setsid sh -c \"{ITERATE}\" &'", 1),
        ("tail -f stderr & sleep 600 & echo y = 1", 1),
    ],
)
def test_the_shells_rules(attempt, command, expected):
    start(attempt, command, outputs=PRINTED).wait()
    outcome = attempt.outcome()
    if isinstance(expected, str):
        assert (outcome.status, outcome.reason) == ("failed", "crash")
        assert expected in outcome.detail
    else:
        assert outcome.outputs == {"y": expected}, outcome


def test_an_idle_daemon_does_not_hold_the_run(attempt):
    simulator = Simulator(f"sh -c 'sleep 600; true' & echo $! >pids; {RESULT}", needed=("y",))
    attempt.prepare(Order(1, {"c": 1}, simulator, str(attempt.folder.parent)))
    code = (
        "from pbo_hpc.simulator import solver, supervisor\n"
        "solver.background.IDLE_FOR = 0.5; supervisor.Supervisor().run(None)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=attempt.folder, check=True)
    assert attempt.outcome().outputs == {"y": 1}
    assert not survivors(attempt)


CANCELLED = "slurmstepd: error: *** STEP 7.0 ON n1 CANCELLED AT 2026-01-02T03:04:05"


@pytest.mark.parametrize(
    ("said", "then", "reason"),
    [
        (f"{CANCELLED} ***", ">&2; echo y = 9", "step cancelled"),
        (
            f"[2026-01-02T03:04:05.6] {CANCELLED} DUE to SIGNAL Terminated ***",
            ">su2; seq 500 >>su2; echo y = 9",
            "step cancelled",
        ),
        (f"{CANCELLED} DUE TO TASK FAILURE ***", ">&2; exit 1", "crash"),
        (
            f"application called MPI_Abort(MPI_COMM_WORLD, 1)\n{CANCELLED} ***",
            ">&2; exit 1",
            "crash",
        ),
        ("srun: error: Application launch failed: Invalid job id", ">&2; exit 1", "launch failed"),
        (
            "srun: error: Task launch for StepId=7.0 failed on node n2: Connection failure",
            ">log.run; exit 1",
            "launch failed",
        ),
        (
            "srun: error: Unable to confirm allocation for job 7: Socket timed out",
            ">&2; exit 1",
            "launch failed",
        ),
        ("write: Disk quota exceeded", "; exit 1", "disk full"),
        ("Licence checkout failed", "; exit 1", "transient fault"),
        ("FATAL: no tokens left", ">solver.log; echo Bye", "transient fault"),
        ("Using 5 tokens\nError: negative volume", "; exit 1", "crash"),
        ("giving up", "; exit 75", "transient fault"),
        ("Error: the licence allows 512k cells, and the mesh has more", "; exit 1", "crash"),
    ],
)
def test_the_machines_faults_are_no_results(attempt, said, then, reason):
    start(attempt, f"echo '{said}' {then}", outputs=PRINTED, transient=("tokens", 75)).wait()
    outcome = attempt.outcome()
    assert outcome.reason == reason
    assert outcome.status == ("failed" if reason == "crash" else "interrupted")


def test_a_banner_that_good_runs_print_is_no_transient_fault(attempt, tmp_path):
    (tmp_path / "stdout").write_text("Licence granted at 10:15\ny = 1\n")
    simulator = Simulator("echo Licence granted at 11:20; exit 1", transient=("licen[cs]e",))
    attempt.prepare(Order(1, {}, simulator, str(tmp_path), good_run=str(tmp_path)))
    subprocess.run(SUPERVISOR, cwd=attempt.folder, check=True)
    assert attempt.outcome().reason == "crash"


def test_a_missing_output_is_told_with_the_solvers_own_words(attempt):
    start(
        attempt, "echo ' VISCAL:  Convergence failed'; echo ' XFOIL   c>'", outputs=PRINTED
    ).wait()
    assert attempt.outcome().reason == "missing output"
    assert attempt.outcome().detail.endswith("VISCAL:  Convergence failed")


def test_suspended_time_is_not_counted(attempt):
    command = f"touch ready; until [ -e go ]; do sleep 0.1; done; sleep 0.6; {RESULT}"
    supervisor = start(attempt, command, timeout=5.0)
    until((attempt.folder / "ready").exists)
    supervisor.send_signal(signal.SIGSTOP)
    time.sleep(5.5)
    supervisor.send_signal(signal.SIGCONT)
    (attempt.folder / "go").touch()
    supervisor.wait()
    assert attempt.outcome().status == "done"
    assert attempt.outcome().suspended >= 5.5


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
    supervisor = start(attempt, f"set +e; sh -c 'kill $$'; {RESULT}")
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
