"""A campaign stored by the first release. It must open and resume in every later one.

`runs.csv` and `profile.csv` are what that release exported. Never write any of it anew.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from pbo_hpc import open_campaign
from pbo_hpc.store.steps import Steps

STORED = Path(__file__).with_name("format-1")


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
