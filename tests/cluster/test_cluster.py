"""A real scheduler and real worker processes, on this machine."""

import os
import stat
from collections import Counter
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest
from distributed import Client
from distributed.security import Security

from pbo_hpc import ProfileOptimizer
from pbo_hpc.cluster import cluster as clusters
from pbo_hpc.cluster import keys
from pbo_hpc.cluster.pool import Demand
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from tests.rig import until


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return Home(tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="module")
def cluster(home):
    with pytest.MonkeyPatch.context() as patch, Lease(home):
        patch.setattr(os, "cpu_count", lambda: 3)
        with clusters.start(home, 2, None, lambda: None) as started:
            started.tend(Demand(2, 0.0, Counter()))
            until(lambda: len(started.connected.addresses()) == 2)
            yield started


def answer(url, **headers):
    try:
        with urlopen(Request(url, headers=headers)) as response:
            return response.status, response.headers
    except HTTPError as error:
        return error.code, error.headers


@pytest.mark.parametrize("stranger", ["no keys", "other keys"])
def test_a_client_without_the_campaigns_keys_is_refused(cluster, home, stranger):
    address, ours = keys.contact(home)
    with Client(address, security=ours, set_as_default=False) as client:
        assert len(client.nthreads()) == 2
    if stranger == "no keys":
        address, theirs = address.replace("tls:", "tcp:"), Security()
    else:
        theirs = Security.temporary()
        theirs.tls_ca_file = ours.tls_ca_file  # it trusts us, so the refusal is the scheduler's
    with pytest.raises(OSError):
        Client(address, security=theirs, timeout=2, set_as_default=False)


def test_only_the_owner_can_read_the_keys(cluster, home):
    paths = [home.private, *home.private.iterdir()]
    assert len(paths) == 4
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in paths)


def test_every_port_is_on_loopback(cluster):
    pids = [os.getpid(), *cluster.client.run(os.getpid).values()]
    sockets = [each for pid in pids for each in psutil.Process(pid).net_connections()]
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(listening) >= 6
    assert set(listening) == {"127.0.0.1"}


@pytest.mark.parametrize(
    "route", ["status", "status/ws", "json/identity.json", "metrics", "logs", "x"]
)
def test_every_route_needs_the_token(cluster, route):
    for query in ("", "?token=wrong", "?token=%ff"):
        assert answer(cluster.dashboard + route + query)[0] == 403


def test_the_token_leaves_a_cookie_that_other_sites_cannot_use(cluster, home):
    status, headers = answer(f"{cluster.dashboard}health?token={home.token()}")
    cookie, url = headers["Set-Cookie"].split(";")[0], cluster.dashboard + "json/counts.json"
    assert (status, answer(url, Cookie=cookie)[0]) == (200, 200)
    assert answer(url, Cookie=cookie, Origin="http://127.0.0.1:1")[0] == 403


def test_draws_on_workers_give_the_same_numbers(cluster):
    def decide(mapper):
        optimizer = ProfileOptimizer(
            control={"c": (0, 1)},
            inputs={"z": (0, 1)},
            minimize="y",
            runs=20,
            initial=8,
            map=mapper,
        )
        for point in optimizer.ask(8):
            optimizer.tell(point, (point["c"] - point["z"]) ** 2)
        return optimizer.ask(2), optimizer.estimate().profile.to_dict()

    def on_workers_alone(function, blocks):
        return cluster.client.gather(cluster.client.map(function, list(blocks), pure=False))

    assert decide(map) == decide(on_workers_alone) == decide(cluster.map)


def test_blocks_are_shared_out_and_a_frozen_worker_is_not_waited_for(cluster):
    def whose(block):
        return block, os.getpid()

    until(lambda: len({pid for _, pid in cluster.map(whose, range(6))}) == 3)
    frozen = psutil.Process(next(iter(cluster.client.run(os.getpid).values())))
    frozen.suspend()
    try:
        assert [block for block, _ in cluster.map(whose, range(6))] == list(range(6))
    finally:
        frozen.resume()
