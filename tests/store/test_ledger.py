import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict

import numpy as np
import pytest
import xarray as xr
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from zarr.core.buffer.cpu import Buffer

from pbo_hpc.errors import PboError
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import MAX_INTERRUPTIONS, Run
from pbo_hpc.store.steps import Step, Steps
from pbo_hpc.store.table import DurableStore

LAUNCHED = {"kind": "launched", "time": 0.0, "cores": 1}


def planned(number):
    return {"kind": "planned", "run": number, "inputs": {"c": number / 7}, "origin": "campaign"}


def ended(attempt, status, y=None):
    outcome = Outcome(status, {} if y is None else {"y": y}, reason="" if y is not None else "why")
    return {"kind": "ended", "attempt": attempt, "outcome": asdict(outcome)}


def play(*entries):
    run = Run(1, {})
    for row, entry in enumerate(entries, 1):
        run = run.after(entry, row)
    return run


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    with Lease(home) as lease:
        Ledger(home, lease).commit(*map(planned, range(1, 301)))
    return home


def test_a_late_result_is_accepted_once():
    run = play(
        LAUNCHED, ended(1, "interrupted"), LAUNCHED, ended(1, "done", 1.0), ended(2, "done", 2.0)
    )
    assert (run.status, run.outputs, run.source) == ("done", {"y": 1.0}, 1)


def test_interruptions_are_bounded_and_cost_no_budget():
    entries = [e for k in range(MAX_INTERRUPTIONS) for e in (LAUNCHED, ended(k + 1, "interrupted"))]
    assert play(*entries[:-2]).status == "waiting"
    run = play(*entries)
    assert (run.status, run.budgeted, run.has_result) == ("abandoned", False, False)


def test_a_retry_does_not_take_the_old_result_again():
    run = play(LAUNCHED, ended(1, "failed"), {"kind": "retried"}, ended(1, "done", 1.0))
    assert run.status == "waiting"


@settings(derandomize=True, deadline=None)
@given(st.permutations([1, 2, 3]), st.lists(st.booleans(), min_size=3, max_size=3))
def test_the_first_result_stands_in_any_order_of_arrival(order, succeeded):
    endings = [
        ended(k, "done", float(k)) if succeeded[k - 1] else ended(k, "interrupted") for k in order
    ]
    first = next((k for k in order if succeeded[k - 1]), 0)
    assert play(LAUNCHED, LAUNCHED, LAUNCHED, *endings).source == first


@pytest.mark.parametrize("file", ["entry/c/0", "copy/c/1", "entry/zarr.json"])
@pytest.mark.parametrize("harm", ["missing", "flipped", "cut"])
def test_damage_is_named_and_mended(home, file, harm):
    path = home.state / "ledger" / file
    content = path.read_bytes()
    path.unlink()
    if harm != "missing":
        path.write_bytes(
            content[:20] + (bytes([content[20] ^ 255]) + content[21:]) * (harm != "cut")
        )
    assert Ledger(home).damage == [str(path)]
    assert Ledger(home).runs[300].inputs == {"c": 300 / 7}
    with Lease(home) as lease:
        Ledger(home, lease).commit(planned(301))
    assert (Ledger(home).damage, len(Ledger(home).runs)) == ([], 301)


def test_damage_to_both_twins_is_refused_by_name(home):
    for twin in ("entry", "copy"):
        (home.state / "ledger" / twin / "c/1").unlink()
    with pytest.raises(PboError, match="entry/c/1"):
        Ledger(home)


def test_a_later_format_is_refused(home):
    path = home.state / "zarr.json"
    path.write_text(path.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(PboError, match="Upgrade"):
        Ledger(home)


def test_a_commit_that_cannot_be_written_changes_nothing(home):
    with Lease(home) as lease:
        ledger = Ledger(home, lease)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                ledger.commit(planned(301))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert len(ledger.runs) == len(Ledger(home).runs) == 300
        ledger.commit(planned(301))
    assert len(Ledger(home).runs) == 301


def test_a_preference_for_zarr_2_does_not_reach_the_store(tmp_path):
    home, step = Home(tmp_path), Step(1, 3, "", {name: [0.0] for name in "cyab"}, {})
    with zarr.config.set({"default_zarr_format": 2}), Lease(home) as lease:
        Ledger(home, lease).commit(planned(1))
        Steps(home).save(step, {"gp": np.ones(2)}, {}, keep_older=False)
    assert (list(Ledger(home).runs), Steps(home).newest()) == ([1], step)
    assert Steps(home).arrays(1, "chains")["gp"].tolist() == [1, 1]


def test_damaged_chains_are_as_good_as_none(home):
    step = Step(1, 3, "", {name: [0.0] for name in "cyab"}, {})
    Steps(home).save(step, {"gp": np.ones(2)}, {}, keep_older=False)
    assert list(Steps(home).chains()) == ["gp"]
    (home.state / "steps/1/chains/gp/c/0").write_bytes(b"")
    assert Steps(home).chains() == {}


def test_both_of_zarrs_ways_to_write_reach_the_disk(tmp_path, monkeypatch):
    synced, store = [], DurableStore(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda file: synced.append(os.fstat(file).st_ino))
    store.set_sync("chunk", Buffer.from_bytes(b"rows"))
    zarr.create_group(store)
    assert {(tmp_path / name).stat().st_ino for name in ("chunk", "zarr.json")} <= set(synced)


def test_a_reader_makes_no_folder(home):
    shutil.rmtree(home.state / "ledger")
    with pytest.raises(PboError, match="ledger/zarr"):
        Ledger(home)
    assert not (home.state / "ledger").exists()


def test_the_ledger_opens_with_xarray(home):
    table = xr.open_zarr(home.state, group="ledger", consolidated=False)
    assert '"run": 300' in str(table["entry"].values[table.attrs["rows"] - 1])


def commit_until_killed(home, pipe):
    with Lease(home) as lease:
        ledger = Ledger(home, lease)
        while True:
            ledger.commit(planned(ledger.next_number), planned(ledger.next_number + 1))
            os.write(pipe, b"%d\n" % len(ledger.runs))


def kill_committers(home, kills):
    rng = random.Random(0)
    for _ in range(kills):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            commit_until_killed(home, writer)
        os.close(writer)
        with os.fdopen(reader) as acknowledged:
            counts = [acknowledged.readline()]
            time.sleep(rng.uniform(0, 0.015))
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            counts += acknowledged.readlines()
        ledger = Ledger(home)
        assert not ledger.damage
        assert len(ledger.runs) - int(counts[-1]) in (0, 2)
        assert [run.inputs["c"] for run in ledger.runs.values()] == [k / 7 for k in ledger.runs]
    print("readable stores:", kills)


def test_200_kills_during_commits_leave_200_readable_stores(tmp_path):
    """Forks are made from a process of their own, as this one has threads."""
    done = subprocess.run([sys.executable, __file__, tmp_path], capture_output=True, text=True)
    assert done.stdout.strip() == "readable stores: 200", done.stderr


if __name__ == "__main__":
    from pathlib import Path

    kill_committers(Home(Path(sys.argv[1])), 200)
