"""An edit made while a campaign runs reaches no run."""

import pytest

from pbo_hpc.campaign.controller.orders import Orders
from pbo_hpc.errors import InputError, PboError
from tests.campaign.bench import make_runs
from tests.campaign.test_changes import campaign_of, reopen


def test_runs_are_made_from_the_case_as_it_was(rig):
    case = rig.folder / "case"
    (case / "deck").write_text("y = {{ z }}\n")
    rig.edit(simulator={"command": "cat deck; cat extra || true", "templates": ["deck"]})

    def edit():
        (case / "deck").write_text("y = 7\n")
        (case / "extra").write_text("y = 8\n")

    assert make_runs(rig, 1, after_start=edit)[0].outputs == {"y": 0.5}


@pytest.mark.parametrize("function", ["model.py:f", "model:f"])
def test_a_function_and_its_modules_are_frozen_in_their_place(rig, function):
    source = (
        "from pathlib import Path\nimport numpy as np\nfrom parts import scale\n"
        "def f(c, z):\n"
        "    y = scale.FACTOR * float(Path(__file__).with_name('data').read_text())\n"
        "    return {'y': y, 'list': [c, z], 'array': np.arange(3.0)}\n"
    )
    (rig.folder / "parts").mkdir()
    for name, text in {"model.py": source, "parts/scale.py": "FACTOR = 2", "data": "3"}.items():
        (rig.folder / name).write_text(text)
    del rig.tables["outputs"]
    rig.edit(simulator={"case": None, "command": None, "function": function})

    def edit():
        (rig.folder / "model.py").write_text("raise SystemExit(1)")
        (rig.folder / "parts/scale.py").write_text("FACTOR = 5")

    assert make_runs(rig, 1, after_start=edit)[0].outputs == {
        "y": 6,
        "list": [0.1, 0.5],
        "array": [0, 1, 2],
    }
    (rig.folder / "model.py").write_text(source)
    with pytest.raises(InputError, match=r"parts/scale\.py has changed"):
        reopen(rig)


@pytest.mark.parametrize("how", ["link", "symlink", "script", "path into the case"])
def test_a_file_that_is_read_in_place_is_watched(rig, how):
    file = rig.folder / ("case/mesh.sh" if how in ("link", "path into the case") else "mesh.sh")
    file.write_text("echo y = 1")
    if how == "symlink":
        (rig.folder / "case/mesh.sh").symlink_to(file)
    path = "mesh.sh" if "link" in how else f"{{{{ campaign_dir }}}}/{file.relative_to(rig.folder)}"
    command = f"bash {path}"
    rig.edit(simulator={"command": command, "link": ["mesh.sh"] if how == "link" else []})
    assert make_runs(rig, 1, after_start=file.touch)[0].outputs == {"y": 1}
    (run,) = make_runs(rig, 2, after_start=lambda: file.write_text("echo y = 2"))
    assert (run.status, run.attempts[0].outcome.reason) == ("waiting", "simulator changed")

    orders = Orders(campaign_of(rig), reopen(rig, same_simulator=True), [])
    file.write_text("echo y = 3")
    with pytest.raises(PboError, match=r"mesh\.sh has changed"):
        orders.check_files()
    assert len(list(rig.home.frozen.iterdir())) == 1


def test_a_linked_file_that_changes_during_a_run_gives_no_result(rig):
    (rig.folder / "case/mesh").write_text("y = 1\n")
    rig.edit(simulator={"command": "echo y = 2 >>mesh; cat mesh", "link": ["mesh"]})
    assert "during the run" in make_runs(rig, 1)[0].attempts[0].outcome.detail
