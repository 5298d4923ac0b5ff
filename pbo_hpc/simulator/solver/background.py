"""What a command leaves running. A launcher may return at once, while its solver works on."""

import os
import re
from collections.abc import Callable
from contextlib import suppress

import psutil

from pbo_hpc.process import Stopwatch

IDLE_FOR = 30.0  # seconds without work, after which processes are taken for helpers or daemons
WORK = 1.5  # seconds of processor time within IDLE_FOR; a daemon that waits uses less
CLEANING_UP = 0.3  # seconds in which helpers end with the command; their exit codes mean nothing

_NEVER_SOLVERS = re.compile(r"sleep|tail|Xvfb|dbus-.*|ssh-agent|gpg-agent")
_WORK_ELSEWHERE = re.compile(r"srun|mpirun.*|mpiexec.*|orterun|prterun")


class Background:
    """Our descendants, once the shell has ended. `code` is the first bad exit code among them."""

    code = 0

    def __init__(self, guard: int, results: Callable[[], object]) -> None:
        self._guard, self._results = guard, results
        self._clock: Stopwatch | None = None
        self._written: object = None
        self._used = self._last_work = 0.0

    def at_work(self) -> bool:
        written = self._results()
        if self._clock is None:
            self._clock, self._written = Stopwatch(), written
        now, names, used = self._clock.read(), [], 0.0
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, ChildProcessError):
                if process.pid == self._guard or _NEVER_SOLVERS.fullmatch(process.name()):
                    continue
                names.append(process.name())  # even if it has just ended: it may have left a child
                if alive(process):
                    used += sum(process.cpu_times()[:4])
                else:
                    code = os.waitstatus_to_exitcode(os.waitpid(process.pid, os.WNOHANG)[1])
                    if now > CLEANING_UP or self._last_work or written != self._written:
                        self.code = self.code or code
        if written != self._written or abs(used - self._used) > WORK:
            self._written, self._used, self._last_work = written, used, now
        remote = any(map(_WORK_ELSEWHERE.fullmatch, names))
        return remote or (bool(names) and now - self._last_work < IDLE_FOR)


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
