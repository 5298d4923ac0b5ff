"""A worker's share of a node, and how it starts a supervisor in one of its slots."""

import fcntl
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pbo_hpc.simulator.attempt import Attempt
from pbo_hpc.simulator.environment import THREADS

PYTHON = (sys.executable, "-P")  # -P: a file in a case must not shadow a module
SUPERVISOR = (*PYTHON, "-m", "pbo_hpc.simulator.supervisor")
GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")

# These describe the worker as one large task, and `srun` would apply them to each rank.
_TASK = re.compile(r"SLURM_(N?TASKS_PER_|[A-Z]+_PER_TASK)|SRUN_CPUS_PER_TASK")
# These come from the step that holds the worker. MPI would take the solver for a rank of it.
_STEP = re.compile(r"SLURM_(STEP|SRUN_|(CPU|MEM)_BIND|DISTRIBUTION|PMI)|PMI_|PMIX_(?!MCA)")


@dataclass(frozen=True)
class Host:
    """`cores` and `gpus` are one slot's (0: not divided). `environment` is the user's own."""

    name: str
    slots: int
    cores: int
    gpus: int
    environment: dict[str, str]

    def start(self, attempt: Attempt, slot: int, cores: int) -> subprocess.Popen[bytes]:
        busy = Path(self.environment.get("PBO_BUSY", os.devnull))
        with attempt.path("log").open("ab") as log, busy.open() as lock:
            if "PBO_BUSY" in self.environment:
                fcntl.flock(lock, fcntl.LOCK_SH)  # the supervisor inherits it; see AWAIT_RUNS
            supervisor = subprocess.Popen(
                [*SUPERVISOR, self.name, str(slot)],
                cwd=attempt.folder,
                env=self.variables(slot, cores),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        self._bind(supervisor.pid, slot)
        return supervisor

    def variables(self, slot: int, cores: int = 0) -> dict[str, str]:
        """To `mpirun` and `srun`, a slot looks like a job of one node and `cores` tasks.

        A coarse run may have fewer `cores` than the slot. With 0 it has them all.
        """
        given = self.environment
        if not self.cores or "SLURMD_NODENAME" not in given:
            return given
        cores = min(cores or self.cores, self.cores)
        if cores == 1 < self.cores:  # OpenMP would else take the whole slot
            given = {"OMP_NUM_THREADS": "1"} | given
        in_step = "SLURM_STEP_ID" in given
        kept = {
            k: v for k, v in given.items() if not (_TASK.match(k) or (in_step and _STEP.match(k)))
        }
        counts = ("NTASKS", "NPROCS", "TASKS_PER_NODE", "JOB_CPUS_PER_NODE", "CPUS_ON_NODE")
        job = (
            dict.fromkeys(counts, str(cores))
            | dict.fromkeys(("NNODES", "JOB_NUM_NODES", "CPUS_PER_TASK"), "1")
            | dict.fromkeys(("NODELIST", "JOB_NODELIST"), given["SLURMD_NODENAME"])
            | {"EXPORT_ENV": "ALL"}
        )
        own = {f"SLURM_{name}": value for name, value in job.items()} | {THREADS: str(cores)}
        return kept | own | self._sharing() | self._own_gpus(slot)

    def _sharing(self) -> dict[str, str]:
        """Keep the runs of one job from waiting for each other, and off each other's cores."""
        shares = {"SLURM_EXACT": "1"}
        if memory := self.environment.get("SLURM_MEM_PER_NODE"):
            shares["SLURM_MEM_PER_NODE"] = str(int(memory) // self.slots)
        if self.gpus:
            shares |= dict.fromkeys(("SLURM_GRES", "SRUN_GRES"), f"gpu:{self.gpus}")
        # Open MPI 4 and 5 would bind the ranks of every run to the job's first cores.
        for name in ("OMPI_MCA_hwloc_base_binding_policy", "PRTE_MCA_hwloc_default_binding_policy"):
            shares[name] = self.environment.get(name, "none")
        return shares if self.slots > 1 else {}

    def _own_gpus(self, slot: int) -> dict[str, str]:
        share = slice(slot * self.gpus, (slot + 1) * self.gpus)
        lists = (name for name in GPU_LISTS if self.gpus and name in self.environment)
        return {name: ",".join(self.environment[name].split(",")[share]) for name in lists}

    def _bind(self, pid: int, slot: int) -> None:
        """Where SLURM has bound the job to its cores, each run gets its own part of them."""
        if self.cores and self.slots > 1:
            cores = sorted(os.sched_getaffinity(0))
            if len(cores) == self.cores * self.slots:
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(pid, cores[slot * self.cores : (slot + 1) * self.cores])
