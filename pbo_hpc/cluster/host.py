"""A worker's share of a node, and how it starts a supervisor in one of its slots."""

import fcntl
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pbo_hpc.simulator.attempt import Attempt

PYTHON = (sys.executable, "-P")  # -P: a file in a case must not shadow a module
SUPERVISOR = (*PYTHON, "-m", "pbo_hpc.simulator.supervisor")
GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK")


@dataclass(frozen=True)
class Host:
    """`cores` and `gpus` are one slot's (0: not divided). `environment` is the user's own."""

    name: str
    slots: int
    cores: int
    gpus: int
    environment: dict[str, str]

    def start(self, attempt: Attempt, slot: int) -> subprocess.Popen[bytes]:
        busy = Path(self.environment.get("PBO_BUSY", os.devnull))
        with attempt.path("log").open("ab") as log, busy.open() as lock:
            if "PBO_BUSY" in self.environment:
                fcntl.flock(lock, fcntl.LOCK_SH)  # the supervisor inherits it; see scripts.LINGER
            supervisor = subprocess.Popen(
                [*SUPERVISOR, self.name, str(slot)],
                cwd=attempt.folder,
                env=self.environment | self._own_gpus(slot),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
        self._pin(supervisor.pid, slot)
        return supervisor

    def _own_gpus(self, slot: int) -> dict[str, str]:
        share = slice(slot * self.gpus, (slot + 1) * self.gpus)
        lists = (name for name in GPU_LISTS if self.gpus and name in self.environment)
        return {name: ",".join(self.environment[name].split(",")[share]) for name in lists}

    def _pin(self, pid: int, slot: int) -> None:
        """Where SLURM has bound the job to its cores, each run gets its own part of them."""
        if self.cores and self.slots > 1:
            cores = sorted(os.sched_getaffinity(0))
            if len(cores) == self.cores * self.slots:
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(pid, cores[slot * self.cores : (slot + 1) * self.cores])
