"""Levels of fidelity in a campaign: the file, the budget, edits, imports and failures."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pbo_hpc.campaign import check
from pbo_hpc.campaign.changes.importing import read_runs, typed_design
from pbo_hpc.campaign.config.load import load
from pbo_hpc.campaign.controller import budget, outages
from pbo_hpc.campaign.controller.faults import lasting_fault
from pbo_hpc.campaign.controller.orders import Orders
from pbo_hpc.cluster.host import Host
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import ended
from pbo_hpc.views.plots.series import profile_layers
from pbo_hpc.views.snapshot import Snapshot
from pbo_hpc.views.time_left import seconds_left
from pbo_hpc.views.web.report import write_report
from tests.campaign.test_changes import campaign_of, ran, reopen
from tests.rig import Rig, until
from tests.test_manual import blocks

JOBS = {"placement": "jobs"}


def with_levels(rig, **keys):
    rig.edit(campaign={"method": "auto"}, fidelity={"cells": {"values": [24, 96]} | keys})
    return campaign_of(rig)


def at(cells, c=0.5):
    return {"c": c, "z": 0.5, "cells": cells}


def ledger_of(campaign, *runs):
    """In memory. Each run is its cells, its seconds (None: it fails), and perhaps its cores."""
    ledger = Ledger(campaign.home)
    ledger._apply({"kind": "settings", "settings": campaign.settings})
    for run in runs:
        add(ledger, *run)
    return ledger


def add(ledger, cells, seconds, cores=1):
    number = ledger.next_number
    done = Outcome("done", {"y": float(cells)}, started=0.0, ended=seconds)
    outcome = done if seconds else Outcome("failed", reason="crash", detail="diverged")
    for entry in (
        {"kind": "planned", "run": number, "inputs": at(cells), "origin": "campaign"},
        {"kind": "launched", "run": number, "cores": cores},
        ended(number, 1, outcome),
    ):
        ledger._apply(entry | {"time": float(number)})


@pytest.mark.parametrize(
    ("keys", "slurm", "message"),
    [
        ({"timeout": ["1h"]}, None, "cells.timeout: give one for each of the 2 levels"),
        ({"timeout": "1h"}, None, "cells.timeout: give a list"),
        ({"timeout": [5, 60]}, None, "cells.timeout: 5 is not a clear duration"),
        ({"timout": ["1h", "2h"]}, None, "cells.timout: unknown key; did you mean 'timeout'"),
        ({"cost": [8, 1]}, None, "cells.cost: each level must cost more"),
        ({"cores": [1, 4]}, None, "cells.cores: only SLURM"),
        ({"timeout": ["1h", "30h"]}, {}, "cells.timeout: 108000 s does not fit"),
        ({"nodes": [1, 2]}, {}, 'cells.nodes: .* placement = "jobs"'),
        ({"nodes": [1, 2]}, {"placement": "allocation"}, 'cells.nodes: .* placement = "jobs"'),
        ({"nodes": [1, 4]}, JOBS | {"tasks": 2}, "cells, level 2: .* tasks at least nodes"),
        ({"cores": [6, 16]}, JOBS | {"tasks": 4}, "cells.cores: .* each task 4 cores"),
        ({"memory": ["1GB", "2GB"]}, {"directives": "--mem=9G"}, "cells.memory: `--mem=9G`"),
    ],
)
def test_what_can_not_be_honoured_is_refused(rig, keys, slurm, message):
    rig.edit(**{} if slurm is None else {"slurm": slurm})
    with pytest.raises(InputError, match=f"campaign.toml: fidelity.{message}"):
        with_levels(rig, **keys)


def test_a_job_asks_for_its_levels_resources(rig):
    rig.edit(slurm=JOBS | {"tasks": 8})
    scripts = check.job_scripts(with_levels(rig, cores=[4, 16], nodes=[1, 2], memory=["1G", "8G"]))
    for cells, wanted in ((24, "1 2 2 1024M"), (96, "2 8 2 4096M")):
        script = scripts[f"A run's job with cells = {cells}"]
        options = ("nodes", "ntasks", "cpus-per-task", "mem")
        assert [re.search(rf"--{name}=(\S+)", script)[1] for name in options] == wanted.split()


def test_a_slot_holds_the_largest_level_and_a_run_gets_its_own(rig):
    rig.edit(slurm={"runs_per_job": 2})
    campaign = with_levels(rig, cores=[1, 4], memory=["3G", "2G"], timeout=["1m", "1h"])
    script = check.job_scripts(campaign)["A worker's job"]
    assert "--cpus-per-task=8" in script and "--mem=6144M" in script
    ledger = reopen(rig, {"kind": "planned", "run": 1, "inputs": at(24), "origin": "campaign"})
    attempt = rig.home.attempt(1, 1)
    Orders(campaign, ledger, []).write(attempt, ledger.runs[1], check=False)
    assert (attempt.order().cores, attempt.order().simulator.timeout) == (1, 60)
    host = Host("1", 2, 4, 0, {"SLURMD_NODENAME": "node"})
    names = ("SLURM_NTASKS", "PBO_THREADS", "OMP_NUM_THREADS")
    assert [host.variables(0, 1).get(name) for name in names] == ["1", "1", "1"]
    assert [host.variables(0, 4).get(name) for name in names] == ["4", "4", None]


@pytest.mark.parametrize(
    ("runs", "shares"),
    [
        ([], (1, 1 / 8, 1 / 64)),
        ([(96, 100, 4), (48, 30, 2), (48, 50, 2), (48, None)], (1, 0.2, 0.025)),
        ([(48, 40), (24, 10)], (1, 1 / 8, 1 / 32)),
        ([(96, 10), (48, 20), (24, 1)], (1, 0.95, 0.1)),
    ],
)
def test_costs_are_measured_in_cores_times_seconds(rig, runs, shares):
    ledger = ledger_of(with_levels(rig, values=[24, 48, 96]), *runs)
    assert ledger.costs().shares == pytest.approx(shares)


def test_the_budget_is_not_risked_on_a_guess(rig):
    campaign = with_levels(rig)
    ledger = ledger_of(campaign, (24, 10), (24, 10))
    ledger._apply({"kind": "planned", "run": 3, "inputs": at(96), "origin": "campaign"})
    assert len(budget.paid_for(campaign, ledger, [at(24)] * 30)) == 3
    ledger = ledger_of(campaign, (24, 10), (24, 10), (96, 20))
    assert len(budget.paid_for(campaign, ledger, [at(24)] * 30)) == 8


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("limited") / "study")
    rig.edit(campaign={"core_hours": 9})
    return with_levels(rig, cost=[1, 3])


@settings(derandomize=True, deadline=None, max_examples=40)
@given(hours=st.sampled_from([0.5, 2.0]), choices=st.randoms(use_true_random=False))
def test_no_limit_is_passed_and_less_than_a_run_is_left(limited, hours, choices):
    seconds = {96: 3600 * hours, 24: 900 * hours}
    ledger = ledger_of(limited, *seconds.items())
    while count := min(budget.allowance(limited, ledger, None).runs, 3):
        chosen = [at(choices.choice([24, 96])) for _ in range(count)]
        if not (paid := budget.paid_for(limited, ledger, chosen)):
            ledger._apply({"kind": "unpaid", "level": max(map(limited.space.level, chosen))})
            assert not budget.allowance(limited, ledger, None).runs
        for point in paid:
            add(ledger, point["cells"], seconds[point["cells"]])
    assert ledger.spent() <= 6 and ledger.core_hours() <= 9
    assert ledger.spent() > 5 or ledger.core_hours() > 9 - hours


def test_the_bound_and_the_time_left_count_cost(rig):
    rig.edit(slurm=JOBS)
    campaign = with_levels(rig, cost=[1, 4], cores=[2, 4], timeout=["2h", "3h"])
    ledger = ledger_of(campaign, (96, 400), *[(24, 100)] * 4)
    assert "At most 64 core-hours (runs × cores × hours: 16 × 2 × 2)" in check._cost(
        campaign, ledger
    )
    assert seconds_left(Snapshot(ledger, None, None)) == pytest.approx(4 * 400 / 2)


def test_coarse_failures_stop_nothing_and_cost_no_fine_check(rig):
    campaign = with_levels(rig)
    ledger = ledger_of(campaign, *[(24, None)] * 10)
    assert not lasting_fault(ledger, 0, at_end=False)
    ledger = ledger_of(campaign, (96, 1), *[(24, None)] * 10)
    assert not outages.advise(ledger, False).check
    ledger = ledger_of(campaign, (96, 1), (24, 5), *[(24, None)] * 10)
    assert outages.advise(ledger, False).check.number == 2
    ledger = ledger_of(campaign, (24, 5), *[(96, None)] * 6)
    assert "all 6 at the last level failed" in str(lasting_fault(ledger, 0, at_end=False))


def test_a_campaign_gains_levels_and_keeps_its_last(rig):
    reopen(rig)
    reopen(rig, *ran(rig, 1))
    rig.edit(simulator={"command": "bash solve.sh {{ c }} {{ z }} 0 {{ cells }}"})
    with_levels(rig)
    ledger = reopen(rig, {"kind": "planned", "run": 2, "inputs": at(24), "origin": "campaign"})
    assert ledger.runs[1].inputs["cells"] == 96
    with_levels(rig, values=[12, 24, 96])
    assert reopen(rig).runs[2].status == "waiting"
    with_levels(rig, values=[24, 96, 200])
    with pytest.raises(InputError, match="the last level was 96"):
        reopen(rig)
    assert "the last level was 96" in Snapshot.read(rig.home).edit.notice


@pytest.mark.parametrize(
    ("table", "result"),
    [
        ("c,z,Cells,y\n0.1,0.2,24.0,3\n0.1,0.2,96,4\n", [24, 96]),
        ("c,z,y,iterations\n0.1,0.2,3,24\n0.3,0.2,4,51\n", [96, 96]),
        ("c,z,y,n\n0.1,0.2,3,24\n0.3,0.2,4,96\n", "the column 'n' looks like one"),
        ("c,z,y,mesh\n0.1,0.2,3,coarse\n", "the column 'mesh' looks like one"),
        ("c,z,y\n0.1,0.2,3\n0.1,0.2,4\n", "one design is there twice"),
        ("c,z,cells,y\n0.1,0.2,,3\n", "cells: the cell is empty"),
        ("c,z,cells,y\n0.1,0.2,48,3\n", "not one of its choices"),
    ],
)
def test_the_level_of_imported_runs(rig, tmp_path, table, result):
    problem, path = with_levels(rig).problem, tmp_path / "runs.csv"
    path.write_text(table)
    if isinstance(result, str):
        with pytest.raises(InputError, match=result):
            read_runs(path, problem)
    else:
        assert [record.inputs["cells"] for record in read_runs(path, problem)] == result


def test_a_tried_design_is_at_the_last_level_unless_it_says(rig):
    space = with_levels(rig).space
    assert typed_design(["c=0.5", "z=0.5"], space).inputs == at(96)
    assert typed_design(["c=0.5", "z=0.5", "cells=24"], space).inputs == at(24)


def test_coarse_runs_are_drawn_apart(rig):
    campaign = with_levels(rig)
    layers = profile_layers(campaign.problem, ledger_of(campaign, (24, 1), (96, 8)).results(), None)
    assert (list(layers["coarse"]["y"]), list(layers["done"]["y"])) == ([24], [96])
    assert "coarse: cells = 24" in layers["coarse"]["tip"][0]
    assert not layers["ineligible"]["tip"]


def test_the_guides_example_loads(rig):
    (rig.folder / "campaign.toml").write_text(blocks("docs/coarse-meshes.md", "toml")[0])
    levels = load(rig.folder, rig.home).levels
    assert [(level.cores, level.timeout) for level in levels] == [(16, 7200), (8, 1800)]


SOLVER = """\
awk -v c=$1 -v z=$2 -v n=$3 'BEGIN {
  printf "{\\"y\\": %.17g, \\"d(y)/d(z)\\": %.17g, \\"d(y)/d(c)\\": %.17g}",
    (c - z) ^ 2 + c + 24 / n, 2 * (z - c), -(2 * (c - z) + 1)
}' >results.json
"""


def test_a_campaign_with_two_meshes_and_a_derivative_of_the_wrong_sign(rig):
    (rig.folder / "case" / "solve.sh").write_text(SOLVER)
    rig.edit(
        campaign={"runs": 8, "parallel": 4},
        simulator={"command": "bash solve.sh {{ c }} {{ z }} {{ cells }}"},
        outputs={"y": None},
    )
    with_levels(rig, cost=[1, 3])
    assert "y = " in (said := rig.pbo("run")) and ", coarse: cells = 24" in said
    status = json.loads(rig.pbo("status", "--json"))
    coarse, fine = (level["done"] for level in status["levels"])
    assert coarse and status["spent"] == pytest.approx(fine + coarse / 3)
    assert 7 < status["spent"] <= 8
    assert not budget.allowance(campaign_of(rig), rig.ledger(), None).runs
    assert list(status["unused_derivatives"]) == ["d(y)/d(c)"]
    control, value, _, _ = Snapshot.read(rig.home).step.band()
    assert value == pytest.approx(control + 24 / 96, abs=0.1)

    write_report(rig.home, rig.home.report)
    page = rig.home.report.read_text()
    assert "<code>d(y)/d(c)</code>" in page and "done, coarse: cells = 24" in page
    assert f"of {fine} runs (" in page  # the checks of the model


def test_a_level_that_the_model_does_without_is_named(rig, tmp_path):
    rig.edit(
        campaign={"runs": 1, "surrogate": "gp"}, simulator={"command": "echo y = 1 # {{ cells }}"}
    )
    with_levels(rig, cost=[1, 8])
    rows = [f"{k / 7},{k % 3 / 2},{n},{(n - 50) * k / 300}" for k in range(6) for n in (24, 96)]
    (table := tmp_path / "runs.csv").write_text("\n".join(["c,z,cells,y", *rows]))
    rig.pbo("import", table)
    rig.pbo("run")
    levels = json.loads(rig.pbo("status", "--json"))["levels"]
    assert [level["used"] for level in levels] == [False, True]
    write_report(rig.home, rig.home.report)
    assert "not used, as it does not predict" in rig.home.report.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("placement", ["jobs", "workers", "allocation"])
def test_each_level_gets_its_cores_on_slurm(rig, slurm, placement):
    rig.edit(
        campaign={"runs": 4},
        simulator={"command": "echo y = $(srun hostname | wc -l) # {{ cells }}"},
        slurm={"placement": placement},
    )
    with_levels(rig, cost=[1, 2], cores=[1, 2])
    rig.pbo("submit")
    until(lambda: rig.ended("finished"), 300)
    runs = rig.ledger().having("done")
    found = {(run.inputs["cells"], run.outputs["y"], run.attempts[-1].cores) for run in runs}
    assert found == {(24, 1, 1), (96, 2, 2)}
