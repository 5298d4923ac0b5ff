"""A site's limits and modules, and the user's own settings, get in the way."""

import pytest

from tests.rig import until

BROKEN = "raise ImportError('built for another Python')\n"
TOO_MANY = """
echo "sbatch: error: QOSMaxSubmitJobPerUserLimit" >&2
echo "sbatch: error: Batch job submission failed: Job violates accounting/QOS policy" >&2
exit 1
"""


@pytest.mark.parametrize(
    "placement",
    ["jobs", *(pytest.param(each, marks=pytest.mark.slow) for each in ("workers", "allocation"))],
)
def test_modules_break_our_python(rig, slurm, tmp_path, monkeypatch, placement):
    """The user's Dask settings are wrong for us too. The solver gets just what the user set."""
    for name in ("numpy", "psutil"):
        (tmp_path / f"{name}.py").write_text(BROKEN)
    (tmp_path / "jobqueue.yaml").write_text(
        "temporary-directory: /dev/null/x\njobqueue: {slurm: {queue: gone, interface: ib7}}\n"
    )
    monkeypatch.setenv("DASK_CONFIG", str(tmp_path / "jobqueue.yaml"))
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    monkeypatch.delenv("MKL_NUM_THREADS", raising=False)
    # Like `module load`, this does nothing if the module is loaded already.
    module = f"[[ $LOADED ]] || export LOADED=1 PYTHONPATH={tmp_path} PYTHONHOME=/nowhere"
    show = 'echo "$PYTHONPATH $PYTHONHOME $OMP_NUM_THREADS ${MKL_NUM_THREADS-unset}"'
    rig.edit(
        campaign={"runs": 2},
        simulator={"command": f"{show}; {rig.tables['simulator']['command']}"},
        slurm={"placement": placement, "setup": module},
    )
    rig.pbo("submit")
    until(lambda: not slurm.jobs())
    rig.audit(slurm)
    assert rig.status()["state"] == "finished"
    printed = (rig.home.attempt(1, 1).folder / "stdout").read_text()
    assert printed.startswith(f"{tmp_path} /nowhere 7 unset\n")


def test_controller_dies_at_its_start(rig, slurm):
    rig.edit(slurm={"setup": "echo 'module su3 is unknown' >&2; exit 1"})
    rig.pbo("submit")
    until(lambda: not slurm.jobs())
    status = rig.status()
    assert status["state"] == "failed"
    assert "module su3 is unknown" in status["message"]
    rig.pbo("stop")
    assert rig.status()["state"] == "stopped"


@pytest.mark.slow
def test_workers_reach_their_wall_time_before_they_connect(rig, slurm):
    rig.edit(campaign={"parallel": 3}, slurm={"walltime": "1m", "setup": "sleep 600"})
    assert "slurm.walltime" in rig.pbo("run", code=1)
    assert not slurm.jobs()
    assert len(list(rig.home.logs.glob("worker-*.log"))) <= 6


def test_limit_on_submitted_jobs(rig, slurm, wrap):
    wrap("sbatch", f'(($(squeue -h | wc -l) < 2)) && exec "$real" "$@"\n{TOO_MANY}')
    slurm.call("scontrol", "update", "PartitionName=debug", "State=DOWN")
    rig.edit(slurm={"placement": "allocation"})
    assert "only 2 of the 4 allocations" in rig.pbo("submit")
    assert "already submitted" in rig.pbo("submit")


@pytest.mark.slow
@pytest.mark.parametrize("placement", ["workers", "jobs"])
def test_jobs_on_another_cluster(rig, slurm, wrap, placement):
    """`--clusters` needs slurmdbd. So here a command finds the jobs only if it is given."""
    passed_on = """
    for word; do [[ $word == --clusters=east ]] && named=1 || words+=("$word"); done
    [[ $named ]] && exec "$real" "${words[@]}"
    """
    wrap("squeue", f'[[ $1 == -h ]] && exec "$real" "$@"\n{passed_on}')  # -h: the test's own
    wrap("scancel", f'[[ $1 != --quiet ]] && exec "$real" "$@"\n{passed_on}')
    wrap("sbatch", """sed '/^#SBATCH.*east/d' | "$real" "$@" | sed 's/$/;east/'""")
    rig.edit(campaign={"runs": 2}, slurm={"placement": placement, "directives": "-M east"})
    slurm.call("scontrol", "update", "PartitionName=debug", "State=DOWN")
    rig.pbo("submit")
    assert rig.status()["state"] == "queued"
    slurm.call("scontrol", "update", "PartitionName=debug", "State=UP")
    until(lambda: not slurm.jobs())
    rig.audit(slurm)
    assert rig.attempts() == 2
