"""`post` after the solver, and again under `pbo reparse`."""

import pytest

from pbo_hpc.campaign.changes import edits
from pbo_hpc.campaign.changes.rereading import read_again
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.spec import RunFailure
from tests.campaign.bench import make_runs
from tests.campaign.test_changes import campaign_of, reopen

SUM = """awk '{ s += $1 } END { print "y = " FACTOR * s >>"answer" }' *.dat"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def write_post(rig, text):
    (rig.folder / "case/post.sh").write_text(text)


@pytest.fixture
def posted(rig):
    write_post(rig, SUM.replace("FACTOR", "1"))
    rig.edit(
        simulator={
            "command": "echo 1 >a.dat; echo {{ z }} >b.dat; echo 5 >big.vtk",
            "post": "bash post.sh",
            "keep": [],
        },
        outputs={"y": {"file": "answer", "pattern": r"y = (\S+)"}},
    )
    return rig


def test_an_edit_of_the_script_is_cured_by_reading_again(posted):
    (run,) = make_runs(posted, 1)
    folder = posted.home.attempt(1, 1).folder
    assert run.outputs == {"y": 1.5}
    assert not (folder / "big.vtk").exists()
    write_post(posted, SUM.replace("FACTOR", "2"))
    with pytest.raises(InputError, match=r"post\.sh has changed.*pbo reparse"):
        reopen(posted)
    assert read_again(campaign_of(posted), run) == {"y": 3}
    assert (folder / "answer").read_text() == "y = 3\n"
    settings = edits.with_todays_rules(posted.ledger().settings, campaign_of(posted))
    write_post(posted, SUM.replace("FACTOR", "1"))
    reopen(posted, {"kind": "settings", "settings": settings})
    write_post(posted, SUM.replace("FACTOR", "2"))
    assert reopen(posted).settings["version"] == settings["version"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo y = 0 >answer; echo Bad index >&2; exit 3", "exit code 3: Bad index"),
        ("true", "did not write"),
        ("echo y = $(cat *.vtk | wc -l) >answer", r"big\.vtk, which `keep` has deleted"),
    ],
)
def test_a_failure_loses_nothing(posted, script, message):
    (run,) = make_runs(posted, 1)
    before = contents(folder := posted.home.attempt(1, 1).folder)
    write_post(posted, script)
    with pytest.raises(RunFailure, match=message):
        read_again(campaign_of(posted), run)
    assert contents(folder) == before


def test_a_script_that_edits_the_solvers_file_starts_from_the_original(posted):
    write_post(posted, "sed -i s/2/22/ answer")
    posted.edit(simulator={"command": "echo y = 2 >answer"})
    (run,) = make_runs(posted, 1)
    assert run.outputs == read_again(campaign_of(posted), run) == {"y": 22}
    posted.edit(simulator={"post": None})
    assert read_again(campaign_of(posted), run) == {"y": 2}


def test_a_run_whose_post_failed_is_recovered_without_its_solver(posted):
    write_post(posted, "exit 1")
    (run,) = make_runs(posted, 1)
    assert (run.status, run.reason) == ("failed", "post failed")
    write_post(posted, SUM.replace("FACTOR", "1"))
    assert read_again(campaign_of(posted), run) == {"y": 1.5}


def test_a_script_that_the_solver_uses_too_is_part_of_the_simulator(posted):
    posted.edit(simulator={"command": "echo 1 >a.dat; bash post.sh"})
    make_runs(posted, 1)
    write_post(posted, "true")
    with pytest.raises(InputError, match="--same-simulator"):
        reopen(posted)
