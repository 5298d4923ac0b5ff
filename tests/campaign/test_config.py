import re
import tomllib

import pytest

from pbo_hpc.campaign.config.load import load
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.errors import InputError
from tests.rig import ROOT


def checked(rig):
    campaign = load(rig.folder, rig.home)
    campaign.check_simulator()
    return campaign


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"campaign": {"paralel": 2}}, "campaign.paralel: unknown key; did you mean 'parallel'"),
        (
            {"campaign": {"timeout": "1h"}},
            "campaign.timeout: unknown key; it belongs under [simulator]",
        ),
        ({"campaign": {"runs": None}}, "campaign.runs: missing"),
        ({"campaign": {"runs": "many"}}, "campaign.runs: must be a valid integer"),
        ({"campaign": {"runs": 10**9}}, "campaign.runs: give a whole number from 1 to"),
        ({"campaign": {"parallel": 0}}, "campaign.parallel"),
        ({"campaign": {"method": "papr"}}, "did you mean 'paper'"),
        ({"slrum": {}}, "slrum: unknown key; did you mean 'slurm'"),
        ({"inputs": {"z": [1, 0]}}, "inputs.z"),
        ({"inputs": {"run": [0, 1]}}, "inputs.run: pbo uses this name"),
        ({"objective": {"maximize": "y"}}, "objective"),
        ({"objective": {"require": "zz < 1"}}, "'zz'"),
        (
            {"outputs": {"y": {"patern": "x"}}},
            "outputs.y.patern: unknown key; did you mean 'pattern'",
        ),
        ({"outputs": {"y": "history.csv"}}, "outputs.y: must be a table"),
        ({"simulator": {"command": "bash solve.sh {{ zed }}"}}, "zed"),
        ({"simulator": {"command": "no-such-solver {{ c }} {{ z }}"}}, "no-such-solver"),
        ({"simulator": {"timeout": 30}}, "simulator.timeout: 30 is not a clear duration"),
        (
            {"simulator": {"timeout": "3h"}, "slurm": {"walltime": "2h"}},
            "does not fit in slurm.walltime",
        ),
        ({"slurm": {"walltime": "24:00"}}, "slurm.walltime"),
        ({"slurm": {"memory": 32}}, 'slurm.memory: 32 is not an amount of memory; write "500MB"'),
        ({"slurm": {"nodes": 2}}, 'needs placement = "jobs"'),
        ({"slurm": {"partition": "a\nrm -r x"}}, "slurm.partition"),
        ({"slurm": {"directives": ["--job-name=mine"]}}, "slurm.directives"),
        ({"slurm": {"controller": {"waltime": "1h"}}}, "did you mean 'walltime'"),
    ],
)
def test_a_mistake_gives_one_message_with_the_file_and_the_key(rig, edit, words):
    rig.edit(**edit)
    with pytest.raises(InputError, match=re.escape(words)) as raised:
        checked(rig)
    assert str(raised.value).startswith(str(rig.folder / "campaign.toml"))
    assert not rig.home.state.exists()


@pytest.mark.parametrize(
    "text", ["90m", "1h30m", "1.5 hours", "1H 30MIN", "01:30:00", "0-1:30", "5400s"]
)
def test_durations(text):
    assert Site(walltime=text).walltime == 5400


@pytest.mark.parametrize("text", ["2G", "2GB", "2 gib", "2048M"])
def test_memory_is_in_slurms_binary_units(text):
    assert Site(memory=text).memory == 2**31


def test_a_file_saved_on_windows(rig):
    before, file = checked(rig), rig.folder / "campaign.toml"
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert checked(rig).settings == before.settings


@pytest.mark.parametrize("recipe", ["single-node", "multi-node", "one-allocation"])
def test_each_recipe_makes_job_scripts(rig, recipe):
    file, text = rig.folder / "campaign.toml", (ROOT / "slurm" / f"{recipe}.toml").read_text()
    file.write_text(file.read_text() + text)
    script = checked(rig).scripts("pbo").controller(["relay"])
    assert tomllib.loads(text)["slurm"]["setup"][0] in script
