"""A process's identity, which another process can check later, and its running time."""

import os
import socket
import time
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
        """None when we cannot look, as on another host."""
        if self.host != socket.gethostname():
            return None
        try:
            found = psutil.Process(self.pid)
            return found.status() != psutil.STATUS_ZOMBIE and abs(_born(found) - self.born) < 2
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:  # some sites hide other users' processes
            return None


class Stopwatch:
    """Counts the seconds in which this process is not suspended, if it is read often enough.

    A process gets no notice of SIGSTOP. It only finds a gap between two readings that is too long.
    """

    def __init__(self, longest_gap: float = 3.0) -> None:
        self.suspended = 0.0
        self._longest_gap = longest_gap
        self._started = self._last = time.monotonic()

    def read(self) -> float:
        now = time.monotonic()
        if now - self._last > self._longest_gap:
            self.suspended += now - self._last
        self._last = now
        return now - self._started - self.suspended


def _born(process: psutil.Process) -> float:
    return process.create_time() - psutil.boot_time()
