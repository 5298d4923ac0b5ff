"""A Dask worker that serves one controller after another: `python -m pbo_hpc.cluster.worker`.

It finds the scheduler through the campaign's folder. So a change of controller costs neither the
node nor the place in the queue.
"""

import argparse
import asyncio
import logging
import os
import sys
import tempfile
import time
from pathlib import Path

import psutil

from pbo_hpc.cluster.host import Host

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
DASK = {
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.comm.timeouts.connect": "10s",
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("home", type=Path)
    parser.add_argument("--name", required=True)
    parser.add_argument("--slots", "--seats", type=int, required=True)
    parser.add_argument("--cores", type=int, default=0)
    parser.add_argument("--gpus", type=int, default=0)
    parser.add_argument("--interface")
    parser.add_argument("--death-timeout", type=float, default=0)
    # A stored campaign may have jobs in the queue that say --seats, or have options for Dask.
    options, _ = parser.parse_known_args()
    host = Host(options.name, options.slots, options.cores, options.gpus, dict(os.environ))
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))  # for us; simulators get the user's
    try:
        asyncio.run(serve(host, options))
    except (OSError, ValueError) as error:
        print(f"The worker could not reach the controller: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(0)  # without waiting for a thread that draws samples for nobody


async def serve(host: Host, options: argparse.Namespace) -> None:
    """Work for each new scheduler, until there is no run here and none for `death_timeout` s."""
    from pbo_hpc.cluster import keys  # after the thread limits, as this loads NumPy
    from pbo_hpc.store.home import Home
    from pbo_hpc.store.lease import live_heartbeat

    home = Home(options.home)
    needed = time.monotonic()
    while True:
        if (found := keys.contact(home)) and (before := live_heartbeat(home)):
            try:
                await _work(host, *found, options)
            except OSError:
                after = live_heartbeat(home)  # only a controller that lived on proves us at fault
                if after and after.epoch == before.epoch and after != before and not _busy():
                    raise
            needed = time.monotonic()
        if not options.death_timeout:
            return
        if not _busy() and time.monotonic() - needed > options.death_timeout:
            return
        await asyncio.sleep(0.5)


async def _work(host: Host, address: str, security: object, options: argparse.Namespace) -> None:
    from distributed import Worker
    from distributed.comm import get_address_host
    from distributed.utils import get_ip, get_ip_interface

    from pbo_hpc.cluster.dask_settings import dask_settings

    logging.getLogger("distributed").setLevel(logging.WARNING)  # its import has set it to INFO
    interface = options.interface
    ip = get_ip_interface(interface) if interface else get_ip(get_address_host(address))
    with dask_settings(DASK), tempfile.TemporaryDirectory(prefix="pbo-") as scratch:
        worker = Worker(
            address,
            security=security,  # type: ignore[arg-type]
            host=ip,
            protocol="tls",
            dashboard_address="127.0.0.1:0",
            name=host.name,
            nthreads=host.slots + 1,  # one more, for posterior draws
            memory_limit=0,
            death_timeout=20,
            local_directory=scratch,
        )
        worker.pbo_host = host  # type: ignore[attr-defined]
        try:
            await worker
        except RuntimeError as error:
            raise OSError(f"{address} from {ip}: {error.__cause__ or error}") from error
        print(f"{time.ctime()}: connected to the controller at {address}", flush=True)
        await worker.finished()


def _busy() -> bool:
    children = psutil.Process().children()
    return any(not psutil.wait_procs([child], timeout=0)[0] for child in children)


if __name__ == "__main__":
    main()
