"""MPI and OpenMP with nothing but `cores`, on a real SLURM and a real Open MPI."""

import os
import re
import socket
import subprocess
import tomllib
from pathlib import Path

import pytest

from pbo_hpc.cluster.host import Host
from pbo_hpc.simulator.solver.variables import set_variables
from tests.rig import ROOT, until

HERE = Path(__file__).parent
GUIDE = tomllib.loads(re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs/mpi.md").read_text())[1])

# UCX can be held to loopback, which Open MPI's own TCP transport cannot.
LOOPBACK_MPI = (
    "export OMPI_MCA_pml=ucx OMPI_MCA_btl=self OMPI_MCA_osc=ucx "
    "UCX_TLS=tcp,self UCX_NET_DEVICES=lo "
    "OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any PMIX_MCA_gds=hash"
)

# Since 23.11, srun reads these two, and refuses them if they disagree.
NEWER_SRUN = """
[[ $SLURM_TRES_PER_TASK && $SLURM_TRES_PER_TASK != "cpu=$SLURM_CPUS_PER_TASK" ]] &&
    echo "srun: fatal: cpus_per_task set by two different environment variables" >&2 && exit 1
SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK exec "$real" "$@"
"""

# Both ranks of both runs must be in their steps at the same time.
MEET = """\
touch ../../here.$1.$SLURM_PROCID
until (($(ls ../../here.* | wc -l) == 4)); do sleep 0.1; done
echo "task $SLURM_PROCID of $SLURM_NTASKS, $OMP_NUM_THREADS thread, GPU $CUDA_VISIBLE_DEVICES"
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mpi")
    subprocess.run(["mpicc", HERE / "reduce.c", "-o", folder / "reduce"], check=True)
    shim = ["gcc", "-shared", "-fPIC", HERE / "loopback.c", "-o", folder / "loopback.so"]
    subprocess.run(shim, check=True)
    return folder


@pytest.fixture
def mpi_setup(built, rig):
    (rig.folder / "case" / "reduce").write_bytes((built / "reduce").read_bytes())
    (rig.folder / "case" / "reduce").chmod(0o755)
    return [
        f"export LD_PRELOAD={built}/loopback.so OMPI_MCA_oob_tcp_if_include=lo",
        "export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1",
        "export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
    ]


def outputs(rig, slurm):
    """What each of two runs printed, once both have given the right number."""
    rig.edit(campaign={"runs": 2}, simulator={"timeout": "2m"})
    rig.pbo("submit")
    until(lambda: rig.ended("finished") or rig.ended("failed"), 300)
    runs = rig.ledger().having("done")
    assert len(runs) == 2, rig.pbo("status")
    for run in runs:
        c, z = run.inputs.values()
        assert run.outputs["y"] == pytest.approx((c - z) ** 2 + c)
    until(lambda: not slurm.jobs())
    return [(rig.ledger().attempt(run).folder / "stdout").read_text() for run in runs]


@pytest.mark.parametrize(
    "site",
    [
        GUIDE["slurm"],
        {"placement": "allocation", "cores": 2},
        pytest.param({"cores": 2}, marks=pytest.mark.slow),
        pytest.param({"placement": "allocation", "cores": 2, "nodes": 2}, marks=pytest.mark.slow),
        pytest.param({"placement": "jobs", "cores": 2}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_each_launcher_needs_only_cores(rig, slurm, wrap, mpi_setup, site):
    wrap("srun", NEWER_SRUN)
    (rig.folder / "case" / "meet.sh").write_text(MEET)
    launchers = ["srun -n 2 bash meet.sh {{ run }}", "srun echo bare", "mpirun -np 2 echo counted"]
    newer = "export SLURM_TRES_PER_TASK=cpu=$SLURM_CPUS_PER_TASK"
    more = {"memory": "1GB", "gpus": 1, "directives": "--export=NONE"}
    path = f"export PATH={os.environ['PATH']}"  # which --export=NONE drops
    rig.edit(
        simulator={"command": " && ".join([*launchers, GUIDE["simulator"]["command"]])},
        slurm=site | more | {"setup": [path, newer, *mpi_setup]},
    )
    for printed in outputs(rig, slurm):
        assert len(re.findall(r"task \d of 2, 1 thread, GPU \d\n", printed)) == 2
        assert [printed.count(word) for word in ("bare", "counted")] == [2, 2]
        nodes = re.findall(r"rank \d of 2 on (\w+)", printed)
        assert (len(nodes), len(set(nodes))) == (2, 1)


@pytest.mark.slow
@pytest.mark.parametrize("placement", ["workers", "jobs", "allocation"])
def test_openmp_needs_only_cores(rig, slurm, placement):
    source = '#include <stdio.h>\nint main() {\n#pragma omp parallel\nputs("thread");\n}\n'
    build = ["gcc", "-fopenmp", "-x", "c", "-", "-o", rig.folder / "case" / "threads"]
    subprocess.run(build, input=source, text=True, check=True)
    rig.edit(
        campaign={"parallel": 1},
        simulator={"command": f"./threads; {rig.tables['simulator']['command']}"},
        slurm={"placement": placement, "cores": 3},
    )
    assert [printed.count("thread") for printed in outputs(rig, slurm)] == [3, 3]


def test_mpi_across_two_nodes(rig, slurm, mpi_setup):
    rig.edit(
        simulator={"command": "srun --mpi=pmix ./reduce {{ c }} {{ z }}"},
        slurm={"placement": "jobs", "nodes": 2, "tasks": 4, "memory": "1GB", "setup": LOOPBACK_MPI},
    )
    for printed in outputs(rig, slurm):
        nodes = re.findall(r"rank \d of 4 on (\w+)", printed)
        assert (len(nodes), len(set(nodes))) == (4, 2)


def test_mpirun_on_a_node_that_has_its_hosts_name(rig, mpi_setup):
    """As on a real cluster, where mpirun starts the ranks itself, without srun."""
    job = {"SLURM_JOBID": "1", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_PER_TASK": "6"}
    host = Host("1", 2, 3, 0, os.environ | job | {"SLURMD_NODENAME": socket.gethostname()})
    line = ["bash", "-c", "\n".join([*mpi_setup, "mpirun ./reduce 0 1"])]
    printed = subprocess.check_output(line, env=host.variables(1), cwd=rig.folder / "case")
    assert printed.count(b"of 3 on") == 3


@pytest.mark.parametrize(
    ("command", "given", "threads"),
    [
        ("./solver deck", {}, "8"),
        ("./solver deck", {"OMP_NUM_THREADS": "3"}, "3"),
        ("./solver deck", {"PBO_THREADS": "1"}, None),
        ("mpirun -np 8 solver", {}, "1"),
        ("srun solver", {"SLURM_CPUS_PER_TASK": "2"}, "2"),
        ("srun -n 1 -c 8 solver", {}, None),
        ("./Allrun", {}, "1"),
        ("{{ campaign_dir }}/Allrun", {}, "1"),
        ("bash serial.sh deck", {}, "8"),
    ],
)
def test_cores_go_to_ranks_or_to_threads(tmp_path, monkeypatch, command, given, threads):
    (tmp_path / "Allrun").write_text("#!/bin/sh\nrunParallel simpleFoam\n")
    (tmp_path / "serial.sh").write_text("# mpirun solver\nsolver\n")
    (tmp_path / "deck").write_text("made with mpirun\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", {"PBO_THREADS": "8", "SLURM_CPUS_PER_TASK": "1"} | given)
    set_variables(command, tmp_path)
    assert os.environ.get("OMP_NUM_THREADS") == threads
