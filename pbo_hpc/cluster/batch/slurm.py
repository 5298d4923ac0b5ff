"""SLURM's commands, and what their answers mean. Cheap to import."""

import math
import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pbo_hpc.errors import PboError
from pbo_hpc.store.home import Home

COMMAND_TIMEOUT = 120.0
CONTROLLER_SCRIPT = "controller.sh"
CONTROLLER_SUFFIX = "-controller"  # after the campaign's tag, in a job's name

# Every other state, even one that we have not met, is that of a job that may still act.
_ENDED = frozenset(
    {
        *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
        *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
    }
)
_STARTED = frozenset({"RUNNING", "RESIZING", "SIGNALING", "STOPPED", "SUSPENDED"})
_UNREACHABLE = re.compile(
    r"timed out|unable to contact|temporarily|zero bytes|connect|try again|standby mode", re.I
)
_PREFIXES = ("SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_")
_SITE = (
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_JWT",
    "SLURM_CLUSTERS",
    "SLURM_MPI_TYPE",
    "SLURM_HINT",
    "SLURM_UMASK",
)
_DEFAULTS = {
    "SBATCH_ACCOUNT": "-A|--account",
    "SBATCH_CONSTRAINT": "-C|--constraint",
    "SBATCH_PARTITION": "-p|--partition",
    "SBATCH_QOS": "-q|--qos",
    "SBATCH_RESERVATION": "--reservation",
    "SBATCH_WCKEY": "--wckey",
}


class SlurmError(PboError):
    """A SLURM command failed. If SLURM was `unreachable`, the command may still have worked."""

    @property
    def unreachable(self) -> bool:
        return bool(_UNREACHABLE.search(str(self)))


@dataclass(frozen=True)
class Job:
    """A job as `squeue` saw it. If it runs, its wall time ends at `deadline` (monotonic)."""

    id: str
    name: str
    state: str
    reason: str
    deadline: float

    @property
    def ended(self) -> bool:
        return self.state in _ENDED

    @property
    def leaving(self) -> bool:
        return self.ended or self.state in ("COMPLETING", "STAGE_OUT")

    @property
    def pending(self) -> bool:
        return not self.leaving and self.state not in _STARTED


def parse_time(text: str) -> float:
    """Seconds in SLURM's notation: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)
    if not found:
        raise ValueError(f"{text!r} is not a SLURM time")
    fields = [int(field) for field in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(fields) == 3 else (60, 1)
    return int(found[1] or 0) * 86400 + sum(map(math.prod, zip(fields, units, strict=False)))


def format_time(seconds: float) -> str:
    """SLURM keeps limits in whole minutes, so this rounds up as it would."""
    hours, minutes = divmod(math.ceil(seconds / 60), 60)
    return f"{hours // 24}-{hours % 24:02d}:{minutes:02d}:00"


def environment(script: str = "") -> dict[str, str]:
    """Ours, less what describes the job we are in or would override the script's directives."""
    unset = [
        name
        for name, option in _DEFAULTS.items()
        if not re.search(rf"^#SBATCH ({option})", script, re.M)
    ]
    return {
        name: value
        for name, value in os.environ.items()
        if name in (*_SITE, *unset) or not name.startswith(_PREFIXES)
    }


def installed() -> bool:
    return shutil.which("sbatch") is not None


def submit(script: str, folder: Path) -> str:
    """The new job's id. It starts in `folder`."""
    answer = _call("sbatch", "--parsable", script=script, folder=folder)
    ids = re.findall(r"^(\d+)(?:;\S+)?$", answer, re.M)  # "id;cluster" in a federation
    return ids[-1] if ids else ""


def submit_once(script: str, name: str, folder: Path, besides: str | None = None) -> str:
    """Submit, unless a job of this name is in the queue: `sbatch` can fail and have submitted."""
    for job in queue(name).values():
        if job.name == name and not job.leaving and job.id != besides:
            return job.id
    return submit(script, folder)


def dry_run(script: str, folder: Path) -> None:
    """Raise SlurmError if SLURM would refuse the script."""
    _call("sbatch", "--test-only", script=script, folder=folder)


def queue(prefix: str = "") -> dict[str, Job]:
    """The user's jobs whose names start with `prefix`. Ended ones stay listed for a while."""
    asked = time.monotonic()
    options = ("--noheader", "--all", "--federation", "--states=all", f"--user={os.getuid()}")
    jobs = {}
    for line in _call("squeue", *options, "--format=%A|%T|%L|%j|%r").splitlines():
        if len(fields := line.split("|", 4)) == 5:
            job, state, left, name, reason = fields
            # A federated job is REVOKED on every cluster but the one that runs it.
            if state != "REVOKED" and name.startswith(prefix):
                jobs[job] = Job(job, name, state, reason, asked + _seconds_left(left))
    return jobs


def final_state(job: str) -> str | None:
    """How a job that `squeue` has forgotten ended, where the site has `sacct`."""
    with suppress(SlurmError):
        words = _call("sacct", "-nXP", "--format=State", f"--jobs={job}").split()
        return words[0] if words and words[0] in _ENDED else None  # as in "CANCELLED by 1000"
    return None


def cancel(jobs: Iterable[str]) -> None:
    if jobs := list(jobs):
        _call("scancel", "--quiet", *jobs)


def hosts(nodelist: str) -> list[str]:
    return _call("scontrol", "show", "hostnames", nodelist).split()


def controller_name(home: Home) -> str:
    return home.tag() + CONTROLLER_SUFFIX


def queued_controller(home: Home) -> Job | None:
    """The campaign's next controller job. None if there is none, or SLURM cannot say at once."""
    if installed() and (home.logs / CONTROLLER_SCRIPT).exists():
        with suppress(SlurmError, OSError):
            jobs = queue(controller_name(home)).values()
            return min(
                (job for job in jobs if not job.leaving), key=lambda job: job.pending, default=None
            )
    return None


def _seconds_left(text: str) -> float:
    """`squeue` also prints UNLIMITED, NOT_SET, and INVALID for a job that is past its limit."""
    with suppress(ValueError):
        return parse_time(text)
    return 0.0 if text == "INVALID" else math.inf


def _call(*command: str, script: str = "", folder: Path | None = None) -> str:
    try:
        done = subprocess.run(
            command,
            input=script,
            cwd=folder,
            env=environment(script),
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
