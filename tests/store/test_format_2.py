"""A campaign stored in format 2. It must open and resume in every later release.

It has vectors, a check after an outage, an input added with `was`, and a tried, a trusted and an
excluded run. `runs.csv` is what was exported then. Never write any of it anew.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from pbo_hpc import open_campaign
from tests.campaign.test_changes import reopen

STORED = Path(__file__).with_name("format-2")


@pytest.fixture(autouse=True)
def stored(rig):
    shutil.rmtree(rig.folder)
    shutil.copytree(STORED, rig.folder)


def test_it_opens_whole(rig):
    columns = ["status", "vanes", "bend", "pitch", "worst", "origin"]
    pd.testing.assert_frame_equal(
        open_campaign(rig.folder).runs().reset_index()[columns],
        pd.read_csv(STORED / "runs.csv")[columns],
        check_dtype=False,
    )
    runs = rig.ledger().runs
    assert (runs[1].trusted, runs[1].attempts[1].check, runs[9].label) == (True, True, "baseline")
    assert runs[7].outputs == {"loss": [0.5, 0.66]}
    assert reopen(rig).runs == runs


@pytest.mark.slow
def test_it_resumes(rig):
    runs = rig.ledger().runs
    file = rig.folder / "campaign.toml"
    file.write_text(file.read_text().replace("runs = 8", "runs = 9"))
    assert "damaged" not in rig.pbo("run")
    after = rig.ledger().runs
    assert after.pop(10).status == "done"
    assert after == runs
