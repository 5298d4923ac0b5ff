import errno
import os
import shutil
import threading
import time
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from pbo_hpc import files
from pbo_hpc.campaign.job_chain import hand_over
from pbo_hpc.campaign.job_chain.hand_over import take_over
from pbo_hpc.cluster.batch.job import Job
from pbo_hpc.errors import InputError
from pbo_hpc.process import Process
from pbo_hpc.store import lease as leases
from pbo_hpc.store.hard_links import check_hard_links
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Heartbeat, Held, Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger

REMOTE = Process("elsewhere", 1, 0.0, "77")


def leave_heartbeat(home, process, epoch=1, **fields):
    home.make()
    heartbeat = Heartbeat(process, home.identity(), epoch, **fields)
    files.replace(home.leases / str(epoch), files.as_json(asdict(heartbeat)))


def test_a_live_holder_is_named(tmp_path):
    with Lease(Home(tmp_path)), pytest.raises(Held, match=f"process {Process.current().pid}"):
        Lease(Home(tmp_path)).__enter__()


def test_a_recycled_process_id_is_no_sign_of_life(tmp_path):
    leave_heartbeat(Home(tmp_path), replace(Process.current(), born=-50.0))
    with Lease(Home(tmp_path)) as lease:
        assert lease.heartbeat.epoch == 2


def test_a_holder_on_another_host_is_outwaited(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "STALE", 1.0)
    home, written = Home(tmp_path), time.time()
    leave_heartbeat(home, Process("elsewhere", 1, 0.0, "77"), time=written)
    with Lease(home):
        assert time.time() >= written + 1.0


def test_a_holder_that_was_taken_for_dead_cannot_commit(tmp_path):
    home = Home(tmp_path)
    with Lease(home) as lease:
        ledger = Ledger(home, lease)
        leave_heartbeat(home, Process("elsewhere", 1, 0.0, None), epoch=2)
        with pytest.raises(Held, match="taken over"):
            ledger.commit({"kind": "closed"})
    assert Ledger(home).rows == 0


def test_a_copy_shares_neither_the_lease_nor_the_jobs_of_its_original(tmp_path):
    original, copy = Home(tmp_path / "one"), Home(tmp_path / "two")
    with Lease(original):
        shutil.copytree(original.folder, copy.folder, ignore=shutil.ignore_patterns("*.partial"))
        assert live_heartbeat(original)
        assert not live_heartbeat(copy)
    assert original.tag() != copy.tag()
    tag = original.tag()
    assert Home(original.folder.rename(tmp_path / "three")).tag() == tag


@pytest.fixture
def remote_holder(tmp_path, monkeypatch):
    """A holder on another host, whose clock is wrong by the seconds that are given."""
    monkeypatch.setattr(leases, "BEAT", 20.0)  # only bounds the wait for a change
    home, ended, threads = Home(tmp_path), threading.Event(), []

    def beat(error):
        leave_heartbeat(home, REMOTE, time=time.time() + error, chained=True)

    def keep_beating(error):
        while not ended.wait(0.05):
            beat(error)

    def start(error):
        beat(error)
        threads.append(threading.Thread(target=keep_beating, args=(error,)))
        threads[0].start()
        return home

    yield start
    ended.set()
    threads[0].join()


@pytest.mark.parametrize("error", [-35, -400, 35, 400])
@pytest.mark.parametrize("chained", [False, True])
def test_a_holder_with_a_wrong_clock_keeps_the_lease(remote_holder, error, chained):
    home = remote_holder(error)
    assert live_heartbeat(home)
    with pytest.raises(Held, match="job 77"):
        Lease(home, chained).__enter__()


def test_a_dead_holder_with_a_fast_clock_loses_the_lease(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "STALE", 0.3)
    leave_heartbeat(Home(tmp_path), REMOTE, time=time.time() + 7200)
    assert not live_heartbeat(Home(tmp_path))
    with Lease(Home(tmp_path)) as lease:
        assert lease.heartbeat.epoch == 2


def test_a_successor_waits_for_a_predecessor_that_is_completing(tmp_path, wrap):
    wrap("scancel", "")
    home, jobs = Home(tmp_path), {"77": Job("77", "pbo", "COMPLETING", "None", 0.0)}
    leave_heartbeat(home, REMOTE, chained=True)
    successor = threading.Thread(target=take_over, args=(home, "78", jobs))
    successor.start()
    successor.join(0.5)
    assert live_heartbeat(home).epoch == 1
    leave_heartbeat(home, REMOTE, chained=True, released=True)
    successor.join()


def test_a_successor_does_not_wait_for_a_job_that_has_ended(tmp_path):
    home = Home(tmp_path)
    leave_heartbeat(home, REMOTE, chained=True)
    take_over(home, "78", {"77": Job("77", "pbo", "NODE_FAIL", "None", 0.0)})
    assert not live_heartbeat(home)


@pytest.mark.parametrize("failures", [2, 1000])
def test_a_stale_nfs_handle_is_no_error(tmp_path, monkeypatch, failures):
    home, real = Home(tmp_path), Path.read_bytes
    leave_heartbeat(home, REMOTE)
    assert live_heartbeat(home)
    left = iter(range(failures))

    def read_bytes(path):
        if next(left, None) is not None:
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(path)

    leave_heartbeat(home, REMOTE, note="newer")
    monkeypatch.setattr(Path, "read_bytes", read_bytes)
    assert live_heartbeat(home).note == ("newer" if failures == 2 else "")


def test_a_file_system_without_hard_links_is_named(tmp_path, monkeypatch):
    def link(source, target):
        raise OSError(errno.EPERM, "Operation not permitted", source, None, target)

    check_hard_links(Home(tmp_path / "new"))
    monkeypatch.setattr(os, "link", link)
    with pytest.raises(InputError, match="without hard links"):
        check_hard_links(Home(tmp_path / "new"))
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="--out"):
        Lease(Home(tmp_path)).__enter__()


def test_a_chain_waits_for_a_users_command(tmp_path, monkeypatch):
    home, waiting = Home(tmp_path), threading.Event()
    monkeypatch.setattr(hand_over, "time", SimpleNamespace(sleep=lambda _: waiting.set()))
    successor = threading.Thread(target=take_over, args=(home, "78", {}))
    with Lease(home) as lease:
        successor.start()
        assert waiting.wait(300)
        lease.check()
    successor.join()
