import shutil
import time
from dataclasses import asdict, replace

import pytest

from pbo_hpc import files
from pbo_hpc.process import Process
from pbo_hpc.store import lease as leases
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Heartbeat, Held, Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger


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
