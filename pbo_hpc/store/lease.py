"""The right to write the store, held by one process at a time.

Each holder creates the file of the next epoch, and keeps rewriting it as a sign of life. A writer
checks before each commit that no later epoch exists, so one that was taken for dead stays out.
"""

import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from pbo_hpc import files
from pbo_hpc.errors import PboError
from pbo_hpc.process import Process
from pbo_hpc.store.home import Home

BEAT = 2.0
STALE = 30.0


class Held(PboError):
    """Another process holds the lease."""


@dataclass(frozen=True)
class Heartbeat:
    """What the holder last said of itself.

    `state` is starting, running, waiting or stopping, and `note` says why. `dashboard` is the
    link without its token. A `chained` holder is a job of `pbo submit`; whether it has
    `progressed` tells its successor if the chain is worth going on with.
    """

    process: Process
    identity: int
    epoch: int
    time: float = field(default_factory=time.time)
    released: bool = False
    state: str = "starting"
    note: str = ""
    dashboard: str | None = None
    chained: bool = False
    progressed: bool = False

    def alive(self) -> bool:
        if self.released:
            return False
        here = self.process.alive()
        return time.time() - self.time < STALE if here is None else here


def _epochs(home: Home) -> list[int]:
    return sorted(int(name) for name in files.listing(home.leases) if name.isdigit())


def newest_heartbeat(home: Home) -> Heartbeat | None:
    """The last holder's heartbeat. A copied folder has none, whatever its original is doing."""
    for epoch in _epochs(home)[-1:]:
        with suppress(ValueError, TypeError):  # a damaged heartbeat is no sign of life
            data = files.read_json(home.leases / str(epoch))
            heartbeat = Heartbeat(**{**data, "process": Process(**data["process"])})
            return heartbeat if heartbeat.identity == home.identity() else None
    return None


def live_heartbeat(home: Home) -> Heartbeat | None:
    heartbeat = newest_heartbeat(home)
    return heartbeat if heartbeat and heartbeat.alive() else None


class Lease:
    """A context manager. Raises `Held` if a live process has the lease."""

    def __init__(self, home: Home, chained: bool = False) -> None:
        self.home = home
        self._chained = chained
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        self.home.make()
        while True:
            older = _epochs(self.home)
            self._await_vacancy()
            epoch = max(older, default=0) + 1
            identity = self.home.identity()
            self.heartbeat = Heartbeat(Process.current(), identity, epoch, chained=self._chained)
            self._path = self.home.leases / str(self.heartbeat.epoch)
            if files.create(self._path, files.as_json(asdict(self.heartbeat))):
                break
        self.check()
        for epoch in older[:-10]:
            (self.home.leases / str(epoch)).unlink(missing_ok=True)
        self._heart.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._heart.join()
        self.say(released=True)
        self._write()

    def say(self, **news: Any) -> None:
        """Change the heartbeat. Readers see it within a beat."""
        self.heartbeat = replace(self.heartbeat, **news)

    def check(self) -> None:
        epochs = _epochs(self.home)
        if not epochs:
            raise PboError(
                f"{self.home.folder} was moved or deleted while in use. "
                "If it was moved, resume it in its new place."
            )
        if epochs[-1] != self.heartbeat.epoch:
            raise Held(f"another controller has taken over {self.home.folder}")

    def _await_vacancy(self) -> None:
        """A holder on another host is alive if its heartbeat changes, and dead once it is stale."""
        first = live_heartbeat(self.home)
        if first and first.chained and self._chained:
            return  # SLURM starts a chain's job only when the one before has ended
        deadline = time.monotonic() + STALE
        while (holder := live_heartbeat(self.home)) and time.monotonic() < deadline:
            if holder.process.alive() or holder != first:
                owner = holder.process
                job = f", SLURM job {owner.job}" if owner.job else ""
                raise Held(
                    f"{self.home.folder} already has a live controller (process {owner.pid} on "
                    f"{owner.host}{job}). Watch it with `pbo status`, or end it with `pbo stop`."
                )
            time.sleep(0.5)

    def _beat(self) -> None:
        written = self.heartbeat
        due = time.monotonic() + BEAT
        while not self._ended.wait(0.1):
            if self.heartbeat != written or time.monotonic() > due:
                written, due = self.heartbeat, time.monotonic() + BEAT
                self._write()

    def _write(self) -> None:
        with suppress(OSError):  # a full disk is for the next commit to report
            files.replace(
                self._path, files.as_json(asdict(replace(self.heartbeat, time=time.time())))
            )
