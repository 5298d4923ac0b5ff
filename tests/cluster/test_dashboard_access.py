"""The dashboard's link, from one scheduler to the next."""

import asyncio
import socket
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import urlopen

import dask
import pytest
from tornado.websocket import websocket_connect

from pbo_hpc.cluster import dashboard_access as access
from pbo_hpc.cluster.scheduler import ConnectedWorkers, scheduler
from pbo_hpc.store.home import Home


@pytest.fixture
def home(tmp_path):
    Home(tmp_path).make()
    return Home(tmp_path)


@contextmanager
def dashboard(home):
    with scheduler(home, "127.0.0.1", ConnectedWorkers(lambda: None)) as client:
        yield client.cluster.scheduler.http_server.port


def opens(port, token):
    try:
        return urlopen(f"http://127.0.0.1:{port}/health?token={token}").status == 200
    except HTTPError:
        return False


def test_the_link_lasts_unless_another_program_has_the_port(home):
    with dashboard(home) as port:
        token = access.token(home)
        assert opens(port, token)
    with dashboard(home):
        assert opens(port, token)
    with socket.create_server(("127.0.0.1", port)), dashboard(home) as other:
        assert not opens(other, token)
        assert opens(other, access.token(home))


def test_a_revoked_token_is_refused_and_its_pages_are_closed(home):
    async def revoke_with_a_page_open():
        page = await websocket_connect(f"ws://127.0.0.1:{port}/eventstream?token={old}")
        access.revoke(home)
        return await asyncio.wait_for(page.read_message(), 60)

    tag, old = home.tag(), access.token(home)
    with dashboard(home) as port:
        assert asyncio.run(revoke_with_a_page_open()) is None
        assert not opens(port, old)
        assert opens(port, access.token(home))
    assert home.tag() == tag


def test_the_users_dask_settings_do_not_count(home):
    theirs = {"temporary-directory": "/dev/null/x", "distributed.scheduler.preload": ["absent"]}
    with dask.config.set(theirs), dashboard(home) as port:
        assert opens(port, access.token(home))
