"""A `map` that shares blocks of posterior draws between the controller and its workers."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from distributed import Client, Future

from pbo_hpc.cluster.tasks import sample_posterior

LEAST_WAIT = 0.05  # about the time that a small result takes to come from a worker
FETCH_WITHIN = 2.0  # for a result that is ready; a frozen worker never sends it

log = logging.getLogger(__name__)


class SharedMap:
    """The controller takes a share itself, and then every block that is late or has failed.

    A block carries its own seed, so who computes it makes no difference to the numbers.
    """

    def __init__(self, client: Client, workers: Callable[[], Mapping[str, str]]) -> None:
        self._client, self._workers = client, workers
        self._late: dict[str, Future] = {}

    def __call__(self, function: Callable[[Any], Any], blocks: Iterable[Any]) -> list[Any]:
        blocks = list(blocks)
        present = list(self._workers().values())
        self._late = {
            at: late for at, late in self._late.items() if at in present and not late.done()
        }
        places = [None, *(address for address in present if address not in self._late)]
        sent: dict[int, tuple[str, Future]] = {}
        for index, block in enumerate(blocks):
            if address := places[index % len(places)]:
                with _forgiving():
                    sent[index] = address, self._submit(function, block, address)
        began = time.monotonic()
        results = {k: function(block) for k, block in enumerate(blocks) if k not in sent}
        deadline = 2 * time.monotonic() - began + LEAST_WAIT
        for index, (address, future) in sent.items():
            while not future.done() and time.monotonic() < deadline:
                time.sleep(0.002)
            if future.status == "finished" and address not in self._late:
                with _forgiving():
                    results[index] = future.result(FETCH_WITHIN)
            if index not in results:
                self._late[address] = future
                results[index] = function(blocks[index])
        return [results[index] for index in range(len(blocks))]

    def _submit(self, function: Callable[[Any], Any], block: Any, address: str) -> Future:
        key = f"sample-posterior-{uuid4().hex}"
        return self._client.submit(
            sample_posterior, function, block, key=key, workers=[address], priority=1
        )


@contextmanager
def _forgiving() -> Iterator[None]:
    """On a busy machine Dask raises errors of any class. A block's own error comes again here."""
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001
        log.debug("The controller computes a worker's block itself, after %r", error)
