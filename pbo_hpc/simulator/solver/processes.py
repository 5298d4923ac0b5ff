"""The solver's processes, kept together so that none outlives its attempt."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

from pbo_hpc.simulator import shell
from pbo_hpc.simulator.solver.background import Background, alive

KILL_AFTER = 5.0  # seconds between SIGTERM and SIGKILL
PR_SET_CHILD_SUBREAPER = 36

# Leads the solver's process group, and kills it when the supervisor's pipe closes, as it does
# even on SIGKILL.
_GUARD = "trap '' HUP INT TERM; read -r _; kill -KILL 0"


class Solver:
    """A context manager: the command runs in the current folder, and is ended on the way out.

    After that, `code` is its exit code, or None if we had to end it. Its streams go to the files
    `prefix`stdout and `prefix`stderr. `results` gives a value that changes when its outputs do.
    """

    code: int | None = None

    def __init__(self, command: str, prefix: str, results: Callable[[], object]) -> None:
        if sys.platform == "linux":  # so that orphans stay among our descendants
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._guard = subprocess.Popen(["sh", "-c", _GUARD], stdin=subprocess.PIPE, process_group=0)
        with (
            Path(f"{prefix}stdout").open("wb") as stdout,
            Path(f"{prefix}stderr").open("wb") as stderr,
        ):
            self._shell = subprocess.Popen(
                shell.bash(command),
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                process_group=self._guard.pid,
            )
        self._background = Background(self._guard.pid, results)
        self._reaper = threading.Thread(target=self._shell.wait, daemon=True)
        self._reaper.start()  # `wait` with a timeout would poll, and so notice the end late

    def wait(self, seconds: float) -> bool:
        """Whether the command, and its work in the background, have ended within `seconds`."""
        self._reaper.join(seconds)
        if self._reaper.is_alive():
            return False
        if self._shell.returncode or not self._background.at_work():
            self.code = self._shell.returncode or self._background.code
            return True
        time.sleep(min(max(seconds, 0), 0.1))
        return False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # MPI launchers put their ranks in groups of their own, so descendants are ended too.
        family = psutil.Process().children(recursive=True)
        self._signal(family, signal.SIGTERM)
        others = [process for process in family if process.pid != self._guard.pid]
        deadline = time.monotonic() + KILL_AFTER
        while any(map(alive, others)) and time.monotonic() < deadline:
            time.sleep(0.05)
        self._signal(family, signal.SIGKILL)
        self._guard.communicate()

    def _signal(self, family: list[psutil.Process], number: signal.Signals) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, number)
        for process in family:
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(process.pid) != self._guard.pid:
                    process.send_signal(number)
