"""A `map` that shares blocks of posterior draws between the controller and its workers."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from pbo_hpc.cluster.tasks import sample_posterior

LEAST_WAIT = 0.05


class SharedMap:
    """The controller takes a share itself, and then whatever is late, so it never waits for long.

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
        hands = [None, *(address for address in present if address not in self._late)]
        given = {index: hands[index % len(hands)] for index in range(len(blocks))}
        futures = {
            index: self._submit(function, blocks[index], address)
            for index, address in given.items()
            if address
        }
        began = time.monotonic()
        results = {index: function(blocks[index]) for index in given if index not in futures}
        deadline = 2 * time.monotonic() - began
        for index, future in futures.items():
            with suppress(TimeoutError, CancelledError, KilledWorker, OSError):
                results[index] = future.result(max(deadline - time.monotonic(), LEAST_WAIT))
            if index not in results:
                self._late[str(given[index])] = future
                results[index] = function(blocks[index])
        return [results[index] for index in given]

    def _submit(self, function: Callable[[Any], Any], block: Any, address: str) -> Future:
        key = f"sample-posterior-{uuid4().hex}"
        return self._client.submit(
            sample_posterior, function, block, key=key, workers=[address], priority=1
        )
