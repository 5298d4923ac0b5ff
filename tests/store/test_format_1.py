"""A campaign stored by the first release. It must open and resume in every later one.

`runs.csv` and `profile.csv` are what that release exported. Never write any of it anew.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import zarr

from pbo_hpc import open_campaign
from pbo_hpc.errors import InputError
from pbo_hpc.store.steps import Steps
from tests.campaign.test_changes import reopen

STORED = Path(__file__).with_name("format-1")
# Its controller was killed. Then runs 4 and 5 ended, and run 6 was interrupted.
IN_FLIGHT = Path(__file__).with_name("format-1-in-flight")
MESH = bytes(1 << 21)


def test_it_opens_whole_and_resumes(rig):
    shutil.rmtree(rig.folder)
    shutil.copytree(STORED, rig.folder)
    before, runs = open_campaign(rig.folder), pd.read_csv(STORED / "runs.csv")
    columns = ["status", "vanes", "bend", "liner", "loss", "origin"]
    pd.testing.assert_frame_equal(
        before.runs().reset_index()[columns], runs[columns], check_dtype=False
    )
    assert rig.pbo("export") == (STORED / "profile.csv").read_text()
    assert len(Steps(rig.home).history()["runs"]) == 7

    file = rig.folder / "campaign.toml"
    file.write_text(file.read_text().replace("runs = 14", "runs = 16"))
    assert "damaged" not in rig.pbo("run")
    assert rig.pbo("export", "--runs").startswith((STORED / "runs.csv").read_text())
    assert rig.ledger().spent() == 16
    assert Steps(rig.home).newest().profile["loss"] == pytest.approx(
        [1 / 2, 1 / 3, 1 / 4], abs=0.01
    )


@pytest.fixture
def in_flight(rig):
    shutil.rmtree(rig.folder)
    shutil.copytree(IN_FLIGHT, rig.folder)
    (rig.folder / "case/mesh").write_bytes(MESH)
    return rig


def test_runs_in_flight_are_collected_and_the_store_is_upgraded(in_flight):
    def files():
        return {path: path.read_bytes() for path in in_flight.folder.rglob("*") if path.is_file()}

    before, stored = files(), pd.read_csv(IN_FLIGHT / "runs.csv")
    read = open_campaign(in_flight.folder).runs().reset_index()
    columns = ["run", "status", "c", "z", "y"]
    pd.testing.assert_frame_equal(read[columns], stored[columns], check_dtype=False)
    assert files() == before

    in_flight.pbo("run")
    runs = in_flight.ledger().runs.values()
    assert [run.source for run in runs] == [1, 1, 1, 1, 1, 2, 1, 1]
    for run in runs:
        c, z = run.inputs["c"], run.inputs["z"]
        assert run.outputs == {"y": (c - z) ** 2 + c}
    assert zarr.open_group(in_flight.home.state, mode="r").attrs["format"] == 2


def test_the_old_hashes_still_count_and_are_replaced_by_whole_ones(in_flight):
    mesh = in_flight.folder / "case/mesh"
    for edited in (b"1" + MESH[1:], MESH[1:] + b"1"):
        mesh.write_bytes(edited)
        with pytest.raises(InputError, match="mesh has changed"):
            reopen(in_flight)
        mesh.write_bytes(MESH)
        reopen(in_flight)
