"""Whole campaigns on this machine."""

import io
import os
import signal

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.rig import until


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_a_campaign_from_check_to_verify(rig, tmp_path):
    rig.edit(campaign={"runs": 12, "initial": 8, "method": "auto"})
    assert rig.status()["state"] == "new"
    assert "Run 1 gave y" in rig.pbo("check", "--run")
    rig.pbo("run")
    rig.edit(campaign={"runs": 16, "parallel": 3})
    assert "Finished" in rig.pbo("run")
    rig.audit()
    assert rig.status().items() >= {"state": "finished", "done": 16, "budget": 16}.items()

    profile = table(rig.pbo("export"))
    assert list(profile) == ["c", "y", "y_lower", "y_upper", "z"]
    assert np.abs(profile["y"] - profile["c"]).max() < 0.05
    tree = xr.open_datatree(rig.home.state, engine="zarr", consolidated=False).load()
    newest = tree["steps"][max(tree["steps"], key=int)]
    assert {"candidates", "draws"} <= set(newest["posterior"].data_vars)
    assert newest["chains"].data_vars
    assert tree["profiles"]["runs"][tree["profiles"].attrs["rows"] - 1] == 16

    assert "predicted" in rig.pbo("verify", "--at", 0.25, 0.75)
    verified = [rig.ledger().runs[number] for number in (17, 18)]
    assert [run.outputs["y"] for run in verified] == pytest.approx([0.25, 0.75], abs=0.01)
    assert rig.ledger().spent() == 16


def test_the_run_of_a_check_shows_vectors_and_formulas(rig):
    rig.edit(
        simulator={"command": "echo s = 1; echo s = 3"},
        outputs={"y": None, "s": {"file": "stdout", "pattern": r"s = (\S+)", "take": "all"}},
        formulas={"y": "max(s)"},
    )
    assert "Run 1 gave y = 3, s = 2 values from 1 to 3." in rig.pbo("check", "--run")


def test_a_slot_is_refilled_while_a_slow_run_goes_on(rig):
    command = (
        "(( {{ run }} == 1 )) || echo y = {{ c }}; (( {{ run }} > 1 )) || bash solve.sh 0 {{ z }} 0"
    )
    rig.edit(simulator={"command": command})
    rig.hold()
    controller = rig.start()
    until(lambda: len(rig.ledger().having("done")) == 5)
    assert rig.ledger().runs[1].status == "running"
    assert "1 run excluded" in rig.pbo("exclude", 2)
    rig.finish(controller)
    assert rig.ledger().counts() == {"done": 5, "excluded": 1}


def test_ctrl_c_once_waits_and_twice_cancels(rig):
    for presses, starts, done in ((1, 2, 2), (2, 4, 2)):
        rig.hold()
        controller = rig.start()
        rig.await_starts(starts)
        for _ in range(presses):
            os.killpg(controller.pid, signal.SIGINT)
            until(lambda: not rig.heartbeat() or rig.heartbeat().state == "stopping")
        if presses == 1:
            rig.release()
        assert controller.wait(300) == 3
        assert (len(rig.log("start")), len(rig.ledger().having("done"))) == (starts, done)
        until(lambda: not rig.processes())
    rig.release()
    rig.pbo("run")
    rig.audit()


def test_a_broken_solver_stops_the_campaign_and_costs_nothing_once_mended(rig):
    script = rig.folder / "case" / "solve.sh"
    good = script.read_text()
    script.write_text("echo 'no licence' >&2; exit 1\n")
    rig.edit(campaign={"runs": 9})
    said = rig.pbo("run", code=1)
    assert "all failed" in said
    assert "stderr:\nno licence" in said
    assert len(rig.ledger().runs) < 9
    script.write_text(good)
    rig.pbo("run")
    rig.audit()


def test_a_function_whose_failures_count_against_the_budget(rig, tmp_path):
    (rig.folder / "model.py").write_text("def f(c, z):\n    assert c < 0.7\n    return c + z\n")
    del rig.tables["outputs"]
    rig.edit(
        campaign={"runs": 10}, simulator={"case": None, "command": None, "function": "model.py:f"}
    )
    out = tmp_path / "scratch"
    rig.pbo("run", "--out", out)
    runs = table(rig.pbo("export", "--runs", "--out", out))
    assert list(runs["status"] == "failed") == list(runs["c"] >= 0.7)
    assert len(runs) == 10
    assert not rig.home.state.exists()


def test_a_mistake_is_one_line_and_spends_nothing(rig):
    rig.edit(inputs={"z": [1, 0]})
    assert len(rig.pbo("run", code=2).splitlines()) == 1
    assert not rig.home.runs.exists()
