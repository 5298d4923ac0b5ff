"""A process's identity, in a form that another process can check later."""

import os
import socket
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Process:
    """`born` is in seconds since boot, and tells this process from a later one with its `pid`."""

    host: str
    pid: int
    born: float
    job: str | None

    @classmethod
    def current(cls) -> "Process":
        job = os.environ.get("SLURM_JOB_ID")
        return cls(socket.gethostname(), os.getpid(), _born(psutil.Process()), job)

    def alive(self) -> bool | None:
        """None when the process is on another host, where we cannot look."""
        if self.host != socket.gethostname():
            return None
        try:
            found = psutil.Process(self.pid)
            return found.status() != psutil.STATUS_ZOMBIE and abs(_born(found) - self.born) < 2
        except psutil.NoSuchProcess:
            return False


def _born(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()
