"""The Dask scheduler, in the controller's process, with TLS and a guarded dashboard."""

import logging
import socket
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import Client, Scheduler, SchedulerPlugin, SpecCluster
from distributed.scheduler import WorkerState
from distributed.security import Security
from distributed.utils import get_ip_interface

from pbo_hpc.cluster import dashboard_access, keys
from pbo_hpc.cluster.dask_settings import dask_settings
from pbo_hpc.cluster.guard import GuardedScheduler
from pbo_hpc.errors import InputError
from pbo_hpc.store.home import Home

SILENT_AFTER = 20.0  # seconds; workers report every few, so this one is frozen or cut off

_DASK = {
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.worker-ttl": "60s",
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.no-workers-timeout": None,
}


class ConnectedWorkers(SchedulerPlugin):
    """Who is connected, in a form that other threads can read."""

    name = "pbo-connected-workers"

    def __init__(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        self._workers: tuple[WorkerState, ...] = ()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self._workers = tuple(scheduler.workers.values())
        self._changed()

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        self.add_worker(scheduler, worker)

    def addresses(self) -> dict[str, str]:
        """By name, of the workers that have been heard from lately."""
        recent = time.time() - SILENT_AFTER
        return {str(each.name): each.address for each in self._workers if each.last_seen > recent}


def address_on(interface: str | None) -> str:
    """Where other nodes can reach us. Left to itself, Dask would probe an outside address."""
    try:
        return (
            get_ip_interface(interface) if interface else socket.gethostbyname(socket.gethostname())
        )
    except (ValueError, OSError) as error:
        raise InputError(
            f"slurm.interface: {socket.gethostname()} has no address there ({error}). Name the "
            "controller's network as `interface` under [slurm.controller]."
        ) from None


@contextmanager
def scheduler(home: Home, host: str, connected: ConnectedWorkers) -> Iterator[Client]:
    """A client of a new scheduler, whose address and keys workers find in the campaign's home."""
    security = Security.temporary()
    options = {
        "token": partial(dashboard_access.token, home),
        "host": host,
        "port": 0,
        "protocol": "tls",
        "security": security,
        "dashboard": True,
        "dashboard_address": f"127.0.0.1:{dashboard_access.last_port(home)}",
        "plugins": [connected],
    }
    for name in ("distributed", "bokeh", "tornado"):  # a lost worker is routine, and we report it
        logging.getLogger(name).setLevel(logging.CRITICAL)
    warnings.filterwarnings("ignore", r"Port \d+ is already in use")  # Dask takes another
    with (
        dask_settings(_DASK),
        SpecCluster(
            scheduler={"cls": GuardedScheduler, "options": options},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, security=security, set_as_default=False) as client,
    ):
        dashboard_access.keep_port(home, cluster.scheduler.http_server.port)
        keys.announce(home, cluster.scheduler_address, security)
        try:
            yield client
        finally:
            keys.withdraw(home, cluster.scheduler_address)
