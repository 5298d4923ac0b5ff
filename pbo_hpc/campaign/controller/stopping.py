"""Requests to stop: `pbo stop`, Ctrl-C, and the signal that ends a controller's job."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum

from pbo_hpc import files
from pbo_hpc.store.home import Home


class Stop(IntEnum):
    NO = 0
    AFTER = 1  # start nothing, and wait for the runs in flight
    NOW = 2  # cancel them
    LEAVE = 3  # go at once, and leave them to the next controller


def request(home: Home, stop: Stop) -> None:
    files.replace(home.stop, files.as_json(max(stop, requested(home)).name.lower()))


def requested(home: Home) -> Stop:
    present = home.stop.name in files.listing(home.stop.parent)
    return Stop[(files.read_json(home.stop) or "no").upper()] if present else Stop.NO


class Signals:
    """Ctrl-C once is AFTER, twice is NOW, and three times is LEAVE, as are SIGTERM and SIGHUP."""

    def __init__(self) -> None:
        self.stop = Stop.NO

    @contextmanager
    def caught(self) -> Iterator[None]:
        handlers: dict[int, Callable[..., None]] = {
            signal.SIGINT: lambda *_: self._raise_to(self.stop + 1),
            signal.SIGTERM: lambda *_: self._raise_to(Stop.LEAVE),
        }
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            handlers[signal.SIGHUP] = handlers[signal.SIGTERM]
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _raise_to(self, level: int) -> None:
        self.stop = Stop(min(level, Stop.LEAVE))
