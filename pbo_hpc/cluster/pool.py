"""What the controller needs from a pool of workers, and the pool of plain processes."""

import math
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pbo_hpc.errors import PboError
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.store.home import Home

MAX_FALSE_STARTS = 3  # in a row; one or two may be a bad node
CONNECT_WITHIN = 120.0  # seconds; imports from a busy shared file system can take a minute


@dataclass(frozen=True)
class Demand:
    """`wanted` runs at a time, each needing `seconds`. `busy` counts running ones, by worker."""

    wanted: int
    seconds: float
    busy: Counter[str]


class Pool(Protocol):
    def tend(self, demand: Demand, connected: Collection[str]) -> None:
        """Start and retire workers. Raises PboError when they keep failing to connect."""

    def slots(self, worker: str, seconds: float) -> int:
        """How many runs at a time the worker may hold, if a new one takes `seconds`."""

    def close(self) -> None:
        """The scheduler is gone."""


def no_connection(log: Path) -> PboError:
    return PboError(
        "Workers start but do not connect to the controller. On a cluster, set `interface` under "
        '[slurm] to a network that the nodes share, such as "ib0" (`ip -br addr` lists them), and '
        f"under [slurm.controller] if the controller's differs. The end of {log}:\n{tail(log, 8)}"
    )


class ProcessPool:
    """A fixed set of workers, on this machine or through `srun`, each started again if it ends."""

    def __init__(
        self,
        home: Home,
        commands: Mapping[str, Sequence[str]],
        slots: int,
        deadline: Callable[[], float] = lambda: math.inf,
    ) -> None:
        self._home, self._commands, self._slots, self._deadline = home, commands, slots, deadline
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._heard: dict[str, float] = {}
        self._false_starts: Counter[str] = Counter()

    def tend(self, demand: Demand, connected: Collection[str]) -> None:
        for name in self._commands:
            process = self._processes.get(name)
            if name in connected:
                self._heard[name], self._false_starts[name] = time.monotonic(), 0
            elif process is None or self._gone(name, process, demand):
                self._start(name)

    def slots(self, worker: str, seconds: float) -> int:
        return self._slots if time.monotonic() + seconds < self._deadline() else 0

    def close(self) -> None:
        """Workers leave with the scheduler. An `srun` stays for as long as its runs do."""
        for name, process in self._processes.items():
            if self._commands[name][0] != "srun":
                with suppress(subprocess.TimeoutExpired):
                    process.wait(1)
                process.kill()
                process.wait()

    def _gone(self, name: str, process: subprocess.Popen[bytes], demand: Demand) -> bool:
        if not demand.busy[name] and time.monotonic() - self._heard[name] > CONNECT_WITHIN:
            process.kill()
        return process.poll() is not None

    def _start(self, name: str) -> None:
        log = self._home.logs / f"worker-{name}.log"
        if self._false_starts[name] >= MAX_FALSE_STARTS:
            raise no_connection(log)
        self._false_starts[name] += 1
        self._heard[name] = time.monotonic()
        with log.open("ab") as file:
            self._processes[name] = subprocess.Popen(
                self._commands[name],
                cwd=self._home.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
