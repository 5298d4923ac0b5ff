import numpy as np
import pandas as pd
import pytest

from pbo_hpc import open_campaign
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.views.terminal import status
from tests.views import stores


def test_runs_profile_and_predictions(finished):
    campaign = open_campaign(str(finished.home.folder))
    assert repr(campaign) == "<Campaign duct: finished, 40 of 40 runs>"
    assert campaign.profile().to_dict("list") == finished.step.profile
    done = campaign.runs().query("status == 'done'").tail(5)
    np.testing.assert_allclose(campaign.predict(done)["loss"] - done["loss"], 0, atol=2e-3)
    point = {"length": 4.0, "bend": 0.6, "idle": 0.5}
    assert campaign.predict([point])["loss"][0] == pytest.approx(0.41, abs=0.01)


def test_draws_are_labelled_in_the_users_units(finished):
    campaign = open_campaign(finished.home.folder)
    draws, candidates = campaign.draws(), campaign.candidates()
    assert (draws.dims, draws.units, candidates["length"].units) == (
        ("draw", "candidate"),
        "Pa",
        "m",
    )
    truth = stores.true_profile(candidates["length"]) + (draws["bend"] - draws["length"] / 10) ** 2
    assert abs(draws.mean("draw") - truth).median() < 0.005
    profile = campaign.profile_draws().median("draw")
    np.testing.assert_allclose(profile, stores.true_profile(profile["length"]), atol=0.02)
    assert [campaign.draws(step).runs for step in campaign.steps()] == [20, 40]
    assert list(campaign.history()["runs"]) == [20, 40]
    with pytest.raises(InputError, match="not stored"):
        campaign.draws(step=9)


def test_it_follows_a_live_campaign_and_writes_nothing(begin, tmp_path):
    writer = begin()
    campaign = open_campaign(tmp_path / "elsewhere", out=writer.home.folder)
    assert campaign.runs().empty
    writer.fill(6)
    writer.fit()
    early = campaign.profile()
    writer.fill(6)
    stamps = {path: path.stat().st_mtime_ns for path in writer.home.state.rglob("*")}
    assert (len(campaign.runs()), campaign.draws().runs) == (12, 12)
    assert not early.equals(campaign.profile())
    assert stamps == {path: path.stat().st_mtime_ns for path in writer.home.state.rglob("*")}
    writer.ledger.commit({"kind": "excluded", "run": 1})
    with pytest.raises(PboError, match="changed since step 1"):
        campaign.draws(step=1)
    assert pd.api.types.is_float_dtype(campaign.runs()["loss"])


def test_a_working_estimate_is_shown_only_by_status(begin, capsys):
    writer = begin()
    writer.fill(12)
    writer.fit(final=False)
    status.show(writer.home)
    assert "from 12 runs (a working estimate)" in capsys.readouterr().out
    campaign = open_campaign(writer.home.folder)
    grid = campaign.profile()
    assert grid.to_dict("list") != writer.step.profile
    pd.testing.assert_frame_equal(campaign.profile(grid["length"]), grid)
    assert campaign.optimum()["loss"][0] <= grid["loss"].min()


def test_a_folder_with_no_campaign_is_refused(tmp_path):
    with pytest.raises(PboError, match="no campaign"):
        open_campaign(tmp_path)
