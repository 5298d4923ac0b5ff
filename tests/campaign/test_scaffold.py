import tomllib

import pytest

from benchmarks.solvers import Example
from pbo_hpc.campaign.config.demo import write_demo
from pbo_hpc.campaign.config.scaffold import write_campaign
from pbo_hpc.errors import InputError
from pbo_hpc.simulator import case


def checked(folder):
    example = Example.in_folder(folder)
    case.check(example.simulator, folder, example.space.names)
    return example


def test_the_plain_campaign_runs_as_it_is(tmp_path):
    folder = write_campaign(tmp_path / "new study", None).parent
    loss = checked(folder).run({"length": 2.0, "bend": 0.5, "bleed": 0.4})
    assert loss == pytest.approx(0.25 + 0.008)


def test_a_case_gives_its_inputs_templates_and_script(tmp_path):
    source = tmp_path / 'the "case"'
    (source / "system").mkdir(parents=True)
    (source / "system/dict[1]").write_text('{"loss": {{ α * width }}, "in": "{{ campaign_dir }}"}')
    (source / "run.sh").write_text("cp system/dict* results.json")
    path = write_campaign(tmp_path / "study", source)
    settings = tomllib.loads(path.read_text())
    assert settings["simulator"]["templates"] == ["system/dict[1]"]
    assert (list(settings["control"]), list(settings["inputs"])) == (["α"], ["width"])
    assert checked(path.parent).run({"width": 0.5, "α": 0.5, "campaign_dir": ""}) == 0.25


@pytest.mark.parametrize("name", ["campaign.toml", "model.py"])
def test_nothing_is_overwritten(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_campaign(tmp_path, None)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_case_without_placeholders_is_refused(tmp_path):
    with pytest.raises(InputError, match="double braces"):
        write_campaign(tmp_path / "study", tmp_path)


@pytest.mark.parametrize("text", [b"[campaign]\nruns = 900\n", b"\n# Mine\n", b"# \xb5m\n"])
def test_the_demo_never_takes_a_users_campaign_for_its_own(tmp_path, text):
    for _ in range(2):
        write_demo(tmp_path)
    (tmp_path / "campaign.toml").write_bytes(text)
    with pytest.raises(InputError, match="not the demo's"):
        write_demo(tmp_path)
