from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pbo_hpc.cli import app
from pbo_hpc.cli.arguments import budget_at, home_of


@pytest.mark.parametrize(("runs", "budget"), [("7", 7), ("inf", None), ("0", None), ("[", None)])
def test_status_takes_only_a_valid_budget_from_the_file(tmp_path, runs, budget):
    (tmp_path / "campaign.toml").write_text(f"[campaign]\nruns = {runs}\n")
    assert budget_at(tmp_path) == budget


def test_a_tilde_that_the_shell_has_left_is_the_users_home(rig):
    assert home_of(rig.folder, Path("~/scratch")).folder == (Path.home() / "scratch").resolve()


def test_a_terminal_that_lacks_our_signs(rig, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "No mistakes found" in rig.pbo("check")


def test_the_version():
    assert CliRunner().invoke(app, ["--version"]).output == f"pbo_hpc {version('pbo_hpc')}\n"
