"""Whatever becomes of a worker's block, the controller has the right numbers."""

import asyncio
import os

import pytest
from distributed import Client, Future, LocalCluster

from pbo_hpc.cluster.sampling import SharedMap


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "n_workers": 1}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


def shared(client):
    return SharedMap(client, lambda: {address: address for address in client.nthreads()})


def test_a_block_that_fails_on_a_worker_is_computed_here(client):
    here = os.getpid()

    def square(number):
        if os.getpid() != here:
            raise MemoryError
        return number**2

    assert shared(client)(square, range(5)) == [0, 1, 4, 9, 16]


@pytest.mark.parametrize("error", [UnboundLocalError, asyncio.CancelledError, TimeoutError])
@pytest.mark.parametrize(("owner", "call"), [(Future, "result"), (Client, "submit")])
def test_no_error_of_dask_escapes(client, monkeypatch, owner, call, error):
    def fail(*args, **kwargs):
        raise error

    monkeypatch.setattr(Future, "done", lambda _: True)
    monkeypatch.setattr(owner, call, fail)
    assert shared(client)(abs, [-1, -2, -3]) == [1, 2, 3]


def test_an_error_of_the_block_itself_is_raised(client):
    with pytest.raises(ZeroDivisionError):
        shared(client)(lambda number: 1 / number, [1, 0])
