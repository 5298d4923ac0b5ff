"""The right to write the store, held by one process at a time.

Each holder creates the file of the next epoch, and keeps rewriting it as a sign of life. A writer
checks before each commit that no later epoch exists, so one that was taken for dead stays out.
"""

import errno
import logging
import math
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from pbo_hpc import files
from pbo_hpc.errors import PboError
from pbo_hpc.process import Process
from pbo_hpc.store.hard_links import needing_hard_links
from pbo_hpc.store.home import Home

BEAT = 2.0  # seconds between heartbeats
STALE = 30.0  # without one, after which the holder is dead; a busy file server can stall for less
MAX_CLOCK_ERROR = 600.0  # between hosts; SLURM's authentication fails at half of this
KEPT_EPOCHS = 10  # so that a slow rival, who listed them earlier, finds its number taken

log = logging.getLogger(__name__)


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


# For each campaign whose holder is on another host: its last heartbeat, and when we heard it.
_heard: dict[Home, tuple[Heartbeat, float]] = {}


def newest_heartbeat(home: Home) -> Heartbeat | None:
    """The last holder's. A copied folder has none, whatever its original is doing."""
    try:
        return _read(home)
    except OSError as error:
        if error.errno != errno.ESTALE:  # NFS, if the holder replaces the file as we read it
            raise
        return _heard[home][0] if home in _heard else None


def live_heartbeat(home: Home) -> Heartbeat | None:
    heartbeat = newest_heartbeat(home)
    if heartbeat is None or heartbeat.released:
        return None
    here = heartbeat.process.alive()
    return heartbeat if (_beats(home, heartbeat) if here is None else here) else None


def expire(home: Home, epoch: int) -> None:
    """Free the lease of a holder whose job has ended. Should it live on, it cannot commit."""
    if (last := _read(home)) and last.epoch == epoch and not last.released:
        freed = replace(last, epoch=epoch + 1, released=True)
        files.create(home.leases / str(freed.epoch), files.as_json(asdict(freed)))


def _epochs(home: Home) -> list[int]:
    return sorted(int(name) for name in files.listing(home.leases) if name.isdigit())


def _read(home: Home) -> Heartbeat | None:
    with suppress(ValueError, TypeError, KeyError):  # a damaged heartbeat is no sign of life
        for epoch in _epochs(home)[-1:]:
            data = files.read_json(home.leases / str(epoch))
            heartbeat = Heartbeat(**{**data, "process": Process(**data["process"])})
            return heartbeat if heartbeat.identity == home.identity() else None
    return None


def _beats(home: Home, heartbeat: Heartbeat) -> bool:
    """Whether a holder on another host lives. Its clock counts only until we see a change."""
    before, heard = _heard.get(home, (None, -math.inf))
    if heartbeat != before:
        age = abs(time.time() - heartbeat.time)
        changed = before is not None and before.epoch == heartbeat.epoch
        if changed or (STALE <= age < MAX_CLOCK_ERROR and _changes(home, heartbeat, 1.5 * BEAT)):
            age = 0.0
        heard = time.monotonic() - age
        _heard[home] = heartbeat, heard
    return time.monotonic() - heard < STALE


def _changes(home: Home, heartbeat: Heartbeat, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        time.sleep(0.1)
        if newest_heartbeat(home) not in (heartbeat, None):
            return True
    return False


class Lease:
    """A context manager. Raises `Held` if a live process has the lease."""

    def __init__(self, home: Home, chained: bool = False) -> None:
        self.home = home
        self._chained = chained
        self._ended = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def __enter__(self) -> Self:
        with needing_hard_links(self.home.folder):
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
        for epoch in older[:-KEPT_EPOCHS]:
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
        """A holder on another host is taken for dead only after we have watched it stay silent."""
        holder = _read(self.home)
        if holder is None or holder.released:
            return
        if (alive := holder.process.alive()) is None:
            log.info("Watching whether the controller on %s is alive", holder.process.host)
            recent = time.time() - holder.time < MAX_CLOCK_ERROR
            changed = _changes(self.home, holder, STALE if recent else STALE / 3)
            holder = _read(self.home) or holder
            alive = changed and not holder.released
        if alive:
            owner = holder.process
            job = f", SLURM job {owner.job}" if owner.job else ""
            raise Held(
                f"{self.home.folder} already has a live controller (process {owner.pid} on "
                f"{owner.host}{job}). Watch it with `pbo status`, or end it with `pbo stop`."
            )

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
