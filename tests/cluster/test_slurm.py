import math
import time
from pathlib import Path

import dask
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.cluster.batch import cleanup
from pbo_hpc.cluster.batch import slurm as commands
from pbo_hpc.cluster.batch.job_pool import WorkerJob, plan
from pbo_hpc.cluster.batch.scripts import Scripts
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.cluster.batch.times import format_time, parse_time
from pbo_hpc.store.home import Home
from tests.rig import until

SLEEPER = "#!/bin/sh\n#SBATCH --job-name=pbo-x-1\n#SBATCH --time=10\nsleep 60\n"


def scripts(folder="/data/a b", parallel=8, **site):
    return Scripts(Site(**site), "pbo-x", Path(folder), parallel)


@pytest.mark.parametrize("text", ["90", "4:30", "1:02:03", "2-3", "2-3:04", "2-03:04:05"])
def test_times_are_read_as_slurm_reads_them(text):
    minutes = {"90": 90, "4:30": 4.5, "1:02:03": 62.05, "2-3": 3060, "2-3:04": 3064}
    assert parse_time(text) == pytest.approx(60 * minutes.get(text, 3064 + 5 / 60))


@settings(derandomize=True)
@given(st.integers(1, 10**8))
def test_a_formatted_time_is_rounded_up_to_minutes(seconds):
    assert parse_time(format_time(seconds)) == 60 * math.ceil(seconds / 60)


def test_a_job_from_submission_to_its_end(slurm, tmp_path):
    job = commands.submit(SLEEPER, tmp_path)
    assert commands.find("pbo-x-1", None).id == job
    until(lambda: commands.queue("pbo-x")[job].state == "RUNNING")
    assert not commands.queue("pbo-y")
    commands.cancel([job, "999999"])
    until(lambda: commands.queue("pbo-x")[job].ended)
    assert commands.final_state(job) is None  # there is no sacct here


def test_a_federated_id_and_a_site_banner(wrap, tmp_path):
    wrap("sbatch", "echo 'Budget left: 12 hours'; echo '67108899;east'")
    assert commands.submit(SLEEPER, tmp_path) == "67108899"


def test_unusual_lines_of_squeue(wrap):
    lines = [
        "CLUSTER: east",
        "67108899|RUNNING|UNLIMITED|pbo-x-1|None",
        "67108899|REVOKED|1:00|pbo-x-1|None",
        "2|SIGNALING|INVALID|pbo-x-2|None",
        "3|REQUEUE_HOLD|NOT_SET|pbo-x-3|ReqNodeNotAvail, UnavailableNodes:n[1-2]",
        "4|RUNNING|1:00|a|b|c|None",
    ]
    wrap("squeue", "\n".join(f"echo '{line}'" for line in lines))
    jobs = commands.queue("pbo-x")
    assert {key: (job.pending, job.ended) for key, job in jobs.items()} == {
        "67108899": (False, False),
        "2": (False, False),
        "3": (True, False),
    }
    assert (jobs["67108899"].deadline, jobs["2"].deadline <= time.monotonic()) == (math.inf, True)


@pytest.mark.parametrize("answer", ["OUT_OF_MEMORY", "CANCELLED by 1000"])
def test_sacct_tells_how_a_forgotten_job_ended(wrap, answer):
    wrap("sacct", f"echo '{answer}'")
    assert commands.final_state("5") == answer.split()[0]


def test_a_job_does_not_pass_its_own_shape_to_the_jobs_that_it_submits(monkeypatch):
    given = {"SLURM_MEM_PER_NODE": "3", "SBATCH_TIMELIMIT": "5", "SQUEUE_PARTITION": "other"}
    kept = {"SLURM_CONF": "/etc/slurm.conf", "SBATCH_ACCOUNT": "mine"}
    for name, value in (given | kept).items():
        monkeypatch.setenv(name, value)
    found = commands.environment(SLEEPER)
    assert not given.keys() & found.keys()
    assert kept.items() <= found.items()
    assert "SBATCH_ACCOUNT" not in commands.environment("#SBATCH -A other\n")


def test_a_workers_job_holds_its_runs():
    made = scripts(
        cores=16, memory="32GB", gpus=1, runs_per_job=4, walltime="1h30m", setup="ml su2"
    )
    for line in ("--cpus-per-task=64", "--mem=131072M", "--gres=gpu:4", "-t 0-01:30:00"):
        assert f"#SBATCH {line}\n" in made.worker()
    assert "cd '/data/a b'\nml su2\n" in made.worker()


def test_a_runs_job_has_extra_and_skipped_directives():
    made = scripts(
        placement="jobs",
        nodes=2,
        tasks=8,
        cores=16,
        memory="4GB",
        directives="--exclusive",
        skip="--mem",
    )
    run = made.run(Path("runs/0007"))
    for line in ("--nodes=2", "--ntasks=8", "--cpus-per-task=2", "--exclusive"):
        assert f"#SBATCH {line}\n" in run
    assert "--mem" not in run
    assert "--exclusive" not in made.controller(["relay"])


def test_new_settings_make_a_new_pool():
    assert scripts(cores=2).worker_name != scripts(cores=4).worker_name
    assert scripts(parallel=2).worker_name == scripts(parallel=4).worker_name


@settings(derandomize=True)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.booleans(), st.booleans()), max_size=8),
    st.integers(0, 30),
)
def test_the_pool_meets_demand_with_no_job_to_spare_and_never_cancels_a_busy_one(jobs, wanted):
    members = [
        WorkerJob(str(k), busy, usable, pending and not busy)
        for k, (busy, usable, pending) in enumerate(jobs)
    ]
    submitted, retired = plan(members, 3, wanted)
    kept = [member for member in members if member.id not in retired]
    room = 3 * submitted + sum(3 if member.usable else member.busy for member in kept)
    assert room >= wanted
    assert all(member in kept for member in members if member.busy)
    assert room - wanted < 3 or (not submitted and all(member.busy for member in kept))


def directives_of(script):
    return [line.removeprefix("#SBATCH ") for line in script.splitlines() if "#SBATCH" in line]


@pytest.mark.parametrize(
    "asked",
    [
        "--licenses=abaqus:5",
        "-L abaqus:5",
        "-Labaqus",
        "--lic abaqus",
        "--tres-per-task=gres/gpu:1",
        "--gpus-per-node=2",
        "--tmp=1T",
        "--bb='capacity=1TB access=striped'",
        "-w n1",
        "--signal=B:USR1@60",
        "-t 3-0",
        "--partition=gpu",
    ],
)
def test_the_controller_asks_for_nothing_that_is_the_solvers(asked):
    own = {"partition": "serial", "walltime": "1h"}
    kept = "--comment='two words' -C genoa --exclude=n2"
    made = scripts(directives=f"{asked} {kept}", controller=own)
    plain = directives_of(scripts(controller=own).controller(["relay"]))
    inherited = ["'--comment=two words'", "-C genoa", "--exclude=n2"]
    assert directives_of(made.controller(["relay"])) == plain + inherited
    assert asked in made.worker()


def test_slurm_reads_inherited_directives_as_the_user_wrote_them(slurm, tmp_path):
    made = scripts(directives='--hold --comment="it\'s #1" -L absent')
    job = commands.submit(made.controller(["relay"]), tmp_path)
    assert slurm.call("squeue", "-h", "-j", job, "-o", "%k") == "it's #1\n"


def test_the_users_jobqueue_settings_change_no_script():
    plain = scripts().worker()
    theirs = {"queue": "q", "account": "a", "interface": "ib7", "job-extra": ["-L x"], "job-cpu": 9}
    with dask.config.set({f"jobqueue.slurm.{key}": value for key, value in theirs.items()}):
        assert scripts().worker() == plain


@pytest.mark.parametrize("directive", ["-M east", "-Meast", "--clusters=east", "--cluster east"])
def test_all_jobs_go_to_the_cluster_that_is_named(directive):
    site = Site(directives=directive, controller={"directives": "--qos=long"})
    assert site.cluster == site.of_controller().cluster == "east"


@pytest.mark.parametrize(
    "site",
    [
        {"directives": "-M east,west"},
        {"directives": "--clusters=all"},
        {"directives": "--qos=long --job-name=mine"},
        {"directives": "--comment='open"},
        {"controller": {"directives": "-M east"}},
    ],
)
def test_directives_that_would_lose_jobs_are_refused(site):
    with pytest.raises(ValueError, match=r"one cluster|finds its jobs|not closed"):
        Site(**site)


@pytest.mark.parametrize("skip", ["-c", "-w", "-J", "pbo", ""])
def test_no_job_loses_the_name_that_it_is_found_by(skip):
    made = scripts(skip=skip)
    for script in (made.worker(), made.run(Path("0001")), made.controller(["relay"])):
        assert sum(line.startswith("-J pbo-x-") for line in directives_of(script)) == 1


def test_nothing_is_waited_for_where_there_is_no_slurm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(cleanup, "time", None)
    assert cleanup.cancel_jobs(Home(tmp_path), "pbo-x") is None
