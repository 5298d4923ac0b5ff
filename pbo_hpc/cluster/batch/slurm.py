"""SLURM's commands, and what their answers mean. Cheap to import."""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from pbo_hpc import files
from pbo_hpc.cluster.batch.job import ENDED, Job
from pbo_hpc.cluster.batch.submit_environment import environment
from pbo_hpc.cluster.batch.times import parse_time
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.store.home import Home

COMMAND_TIMEOUT = 120.0  # seconds; a busy slurmctld can take a minute to answer
CONTROLLER_SCRIPT = "controller.sh"
CONTROLLER_SUFFIX = "-controller"  # after the campaign's tag, in a job's name
STARTING = "starting"  # among the logs: the id of a controller's job that has not begun its work

_UNREACHABLE = re.compile(
    r"timed out|unable to contact|temporarily|zero bytes|connect|try again|standby mode|no job id",
    re.I,
)
_TOO_MANY_JOBS = re.compile(r"(Max|Grp)Submit")  # as in QOSMaxSubmitJobPerUserLimit


class SlurmError(PboError):
    """A SLURM command failed. If SLURM was `unreachable`, the command may still have worked."""

    @property
    def unreachable(self) -> bool:
        return bool(_UNREACHABLE.search(str(self)))


def installed() -> bool:
    return shutil.which("sbatch") is not None


def submit(script: str, folder: Path, *options: str, ours: Mapping[str, str] = os.environ) -> str:
    """The new job's id. It starts in `folder`. `options` override the script's."""
    answer = _call("sbatch", "--parsable", *options, script=script, folder=folder, ours=ours)
    ids = re.findall(r"^(\d+)(?:;\S+)?$", answer, re.M)  # "id;cluster" with several clusters
    if not ids:
        raise SlurmError(f"sbatch gave no job id: {answer.strip()}")
    return ids[-1]


def find(name: str, cluster: str | None) -> Job | None:
    """The job of this name, running or else pending. `sbatch` can fail and have submitted it."""
    jobs = (job for job in queue(name, cluster).values() if job.name == name and not job.leaving)
    return min(jobs, key=lambda job: job.pending, default=None)


def dry_run(script: str, folder: Path) -> None:
    """Raise SlurmError if SLURM would refuse the script, however few jobs the user had."""
    try:
        _call("sbatch", "--test-only", script=script, folder=folder)
    except SlurmError as error:
        if not _TOO_MANY_JOBS.search(str(error)):
            raise


def queue(prefix: str = "", cluster: str | None = None) -> dict[str, Job]:
    """The user's jobs whose names start with `prefix`. Ended ones stay listed for a while."""
    asked = time.monotonic()
    where = _on(cluster) or ["--federation"]
    options = ("--noheader", "--all", *where, "--states=all", f"--user={os.getuid()}")
    jobs = {}
    for line in _call("squeue", *options, "--format=%A|%T|%L|%j|%r").splitlines():
        if len(fields := line.split("|", 4)) == 5:
            job, state, left, name, reason = fields
            # A federated job is REVOKED on every cluster but the one that runs it.
            if state != "REVOKED" and name.startswith(prefix):
                jobs[job] = Job(job, name, state, reason, asked + _seconds_left(left))
    return jobs


def final_state(job: str, cluster: str | None = None) -> str | None:
    """How a job that `squeue` has forgotten ended, where the site has `sacct`."""
    with suppress(SlurmError):
        words = _call("sacct", "-nXP", *_on(cluster), "--format=State", f"--jobs={job}").split()
        return words[0] if words and words[0] in ENDED else None  # as in "CANCELLED by 1000"
    return None


def cancel(jobs: Iterable[str], cluster: str | None = None) -> None:
    if jobs := list(jobs):
        _call("scancel", "--quiet", *_on(cluster), *jobs)


def ask_to_end(job: str, cluster: str | None) -> None:
    """Send SIGTERM to the job's script, which may take its time and does not count as cancelled."""
    _call("scancel", "--quiet", *_on(cluster), "--batch", "--signal=TERM", job)


def own_allocation() -> str:
    """The job that this process is in."""
    if "SLURM_JOB_NODELIST" not in os.environ:
        raise InputError(
            'slurm.placement: "allocation" makes runs inside a SLURM job, and this command is in '
            "none. Give it inside your own `salloc`, or add --local, or start the campaign with "
            "`pbo submit`."
        )
    return os.environ["SLURM_JOB_ID"]


def hosts(nodelist: str) -> list[str]:
    return _call("scontrol", "show", "hostnames", nodelist).split()


def controller_name(home: Home) -> str:
    return home.tag() + CONTROLLER_SUFFIX


def note_cluster(home: Home, cluster: str | None) -> None:
    """Keep the name given to `--clusters`, for commands that do not read the campaign file."""
    if cluster != cluster_of(home):
        files.replace(home.logs / "cluster", files.as_json(cluster))


def cluster_of(home: Home) -> str | None:
    return files.read_json(home.logs / "cluster")


def queued_controller(home: Home) -> Job | None:
    """The campaign's next controller job. None if there is none, or SLURM cannot say at once."""
    if installed() and (home.logs / CONTROLLER_SCRIPT).exists():
        with suppress(SlurmError, OSError):
            return find(controller_name(home), cluster_of(home))
    return None


def _on(cluster: str | None) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


def _seconds_left(text: str) -> float:
    """`squeue` also prints UNLIMITED, NOT_SET, and INVALID for a job that is past its limit."""
    with suppress(ValueError):
        return parse_time(text)
    return 0.0 if text == "INVALID" else math.inf


def _call(
    *command: str,
    script: str = "",
    folder: Path | None = None,
    ours: Mapping[str, str] = os.environ,
) -> str:
    try:
        done = subprocess.run(
            command,
            input=script,
            cwd=folder,
            executable=shutil.which(command[0]),  # a `setup` line may take it off the PATH
            env=environment(script, ours),
            capture_output=True,
            text=True,
            errors="replace",
            timeout=COMMAND_TIMEOUT,
            start_new_session=True,  # out of the reach of Ctrl-C
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{command[0]} timed out") from None
    except OSError as error:
        raise SlurmError(f"{command[0]} could not be started: {error}") from None
    if done.returncode:
        said = "; ".join(done.stderr.strip().splitlines())
        raise SlurmError(said or f"{command[0]} ended with exit code {done.returncode}")
    return done.stdout
