"""The manual's examples run as written, and its references hold."""

import io
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

from pbo_hpc import open_campaign
from pbo_hpc.campaign.config import schema
from pbo_hpc.campaign.config.load import load
from pbo_hpc.cli import app
from pbo_hpc.cluster.batch.site import ControllerJob, Site
from pbo_hpc.simulator.outputs import read_outputs
from tests.rig import ROOT, toml

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def lightest_beam(length):
    height, width = np.meshgrid(np.linspace(0.03, 0.12, 900), np.linspace(0.015, 0.06, 900))
    sag = 1000 * 200 * length**3 / (3 * 70e9 * 0.002 * height**2 * (height / 6 + width / 2))
    twist = 100 * length * (height + width) / (2 * 26e9 * 0.002 * (height * width) ** 2)
    return (2700 * length * 0.004 * (height + width))[(sag <= 8) & (twist <= 0.04)].min()


def write_files(name, folder):
    for file, text in re.findall(r"(?ms)^`(\S+/\S+)`:\n\n```\w+\n(.*?)```", page(name)):
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text)


def follow(name, folder):
    """Write a page's files, and run its commands."""
    write_files(name, folder)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", "".join(blocks(name, "sh"))],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_limits_and_worst_cases(tmp_path):
    said = follow("docs/limits-and-worst-cases.md", tmp_path).stdout
    height, width = np.meshgrid(np.linspace(22, 40, 900), np.linspace(14, 30, 900))
    loads = (900 / height, 500 / height + 300 / width, 450 / width)
    holds = 6 * 300 * np.max(loads, axis=0) / (height * width) <= 120
    lightest = (2.7e-6 * 300 * height * width)[holds].min()
    verified = open_campaign(tmp_path / "bracket").runs().iloc[-1]
    assert (verified["origin"], verified["reach"]) == ("verify", 300)
    assert verified["mass"] == pytest.approx(lightest, rel=0.05)
    assert verified["worst_stress"] == max(verified["stress"]) < 121
    assert re.search(rf"worst_stress( +\S+){{3}} +{verified['worst_stress']:.6g}", said)


def test_openfoams_files(rig):
    write_files("docs/openfoam.md", rig.folder)
    (rig.folder / "postProcessing/line/99").mkdir()
    (rig.folder / "postProcessing/line/99/wall_p.xy").write_text("0 1\n")
    (rig.folder / "stdout").write_text("SIMPLE solution converged in 162 iterations\n")
    (rig.folder / "inputs.json").write_text('{"c": 0.5, "z": 0.5}')
    start = toml({name: rig.tables[name] for name in ("campaign", "control", "inputs")})
    objective = '[objective]\nminimize = "drag"\n'
    (rules,) = blocks("docs/openfoam.md", "toml")
    (rig.folder / "campaign.toml").write_text(start + objective + rules)
    assert read_outputs(load(rig.folder, rig.home).simulator, rig.folder) == {
        "drag": pytest.approx(0.11508785),
        "lift": -4.044987e-04,
        "wake": 9.77015,
        "wake_speed": 6.51007,
        "wall": [-7.95469, -9.16015, -4.92059],
    }


def test_the_first_campaign(tmp_path):
    done = follow("docs/first-campaign.md", tmp_path)
    exported = re.search(r"length,mass,.*\n.*\n.*\n", done.stdout)[0]
    profile = pd.read_csv(io.StringIO(exported))
    assert list(profile["mass"]) == pytest.approx([lightest_beam(1.0), lightest_beam(1.5)], rel=0.1)
    assert (tmp_path / "beam" / "report.html").stat().st_size

    (example,) = blocks("docs/store.md", "python")
    script = [sys.executable, "-c", example.replace("study/", "beam/")]
    assert 0 < float(subprocess.check_output(script, cwd=tmp_path)) < 1


@pytest.mark.parametrize("name", ["README.md", "docs/reference.md"])
def test_the_sample_campaign_files_are_valid(rig, name):
    (rig.folder / "campaign.toml").write_text(blocks(name, "toml")[0])
    assert load(rig.folder, rig.home).site.run_cores == 16


def test_every_key_and_command_is_documented():
    text = page("docs/reference.md") + page("docs/simulators.md") + page("docs/outputs.md")
    tables = [schema.Plan, schema.Objective, schema.SimulatorTable, schema.OutputTable]
    keys = {key for table in (*tables, Site, ControllerJob) for key in table.model_fields}
    assert not {key for key in keys if not re.search(rf"[`.{{] ?{key}\b", text)}
    commands = typer.main.get_command(app).commands
    assert not [
        name for name, each in commands.items() if not each.hidden and f"`pbo {name} " not in text
    ]


def anchors(path):
    text = re.sub(r"(?s)```.*?```", "", path.read_text())
    headings = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)', path.read_text())
    for file, anchor in links:
        target = path.parent / file if file else path
        assert target.exists()
        assert not anchor or anchor in anchors(target), file


def test_the_api_reference_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_api.py"))["page"]()
    assert page("docs/api.md") == made, "a docstring has changed; run `make docs`"


def test_the_changelog_and_the_citation_name_this_version():
    version = tomllib.loads(page("pyproject.toml"))["project"]["version"]
    assert re.search(r"(?m)^## (.*)", page("CHANGELOG.md"))[1] == version
    assert re.search(r"(?m)^version: (.*)", page("CITATION.cff"))[1] == version


def test_each_row_of_the_fault_table_has_its_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests" / "faults").glob("*.py"))
    named = re.findall(r"`(test_\w+)`", page("docs/testing.md"))
    assert len(named) >= 12
    assert not [name for name in named if f"def {name}(" not in tests]
