"""The text of every job script. Jobs start in the campaign's home, so logs have relative paths.

dask-jobqueue writes the directives. The commands are ours, as its worker serves one scheduler only.
"""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path

import dask

from pbo_hpc.cluster.batch import shell_lines
from pbo_hpc.cluster.batch.shell_lines import AWAIT_RUNS
from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.cluster.batch.slurm import CONTROLLER_SUFFIX, STARTING
from pbo_hpc.cluster.batch.times import format_time
from pbo_hpc.cluster.dask_settings import dask_defaults
from pbo_hpc.cluster.host import PYTHON, SUPERVISOR
from pbo_hpc.simulator.environment import THREADS

WORKER = "pbo_hpc.cluster.worker"
RECONNECT = 90  # seconds for which an idle worker waits for the next controller


@dataclass(frozen=True)
class Scripts:
    site: Site
    tag: str
    campaign_dir: Path
    parallel: int

    @property
    def slots(self) -> int:
        """Runs at a time in a worker's job, or on a node of the allocation."""
        if self.site.placement == "allocation":
            return math.ceil(self.parallel / self.site.nodes)
        return min(self.site.runs_per_job, self.parallel)

    @property
    def worker_name(self) -> str:
        """It changes with the settings, which tells a pool's jobs from those of older ones."""
        parts = [self._node_header("", "", 1), *self._setup(), self._worker_command("")]
        return f"{self.tag}-worker-{sha256(repr(parts).encode()).hexdigest()[:4]}"

    def worker(self) -> str:
        header = self._node_header(self.worker_name, ".pbo/logs/worker-%j.log", 1)
        command = self._worker_command('"$SLURM_JOB_ID"') + f" --death-timeout={RECONNECT}"
        return self._script(header, AWAIT_RUNS, command)

    def run_name(self, folder: Path) -> str:
        return f"{self.tag}-run-{folder.name}"

    def run(self, folder: Path) -> str:
        """One attempt as a batch job, to be submitted from its folder."""
        site = self.site
        cpus = site.run_cores // site.run_tasks
        header = self._header(
            self.run_name(folder),
            ".pbo/log",
            (site.nodes, site.run_tasks, cpus),
            site.memory and math.ceil(site.memory / site.nodes),
            _gpus(site.gpus // site.nodes),
        )
        threads = cpus if site.tasks or site.nodes > 1 else site.run_cores
        # srun 22.05 does not inherit --cpus-per-task.
        sizes = f"export SRUN_CPUS_PER_TASK={cpus} {THREADS}={threads}"
        return self._script(header, sizes, f"exec {shlex.join(SUPERVISOR)}")

    def controller(self, command: Sequence[str]) -> str:
        """The command is the last line, so a job can add options to it for its successor."""
        site, name = self.site, self.tag + CONTROLLER_SUFFIX
        line = shlex.join([*PYTHON, "-m", "pbo_hpc", *command])
        log, turn = ".pbo/logs/controller-%j.log", "--dependency=singleton"
        if site.placement == "allocation":
            header = self._node_header(name, log, site.nodes, turn)
            # The runs live in this job, so a controller that is killed is started again in it.
            line = f"for _ in 1 2 3; do {line} --alone; (($? == 137)) || break; done"
        else:
            small = replace(self, site=site.of_controller())
            header = small._header(name, log, (1, 1, 1), site.controller.memory, [turn])
            line = f"exec {line}"
        return self._script(f'{header}\necho "$SLURM_JOB_ID" >.pbo/logs/{STARTING}', line)

    def step(self, node: str) -> list[str]:
        """The command that starts a worker on one node of the allocation."""
        shape = ["--nodes=1", "--ntasks=1", f"--cpus-per-task={self.slots * self.site.run_cores}"]
        script = f"{AWAIT_RUNS}\n{self._worker_command(shlex.quote(node))}"
        options = ["--overlap", "--export=ALL", f"--nodelist={node}", *shape]
        return ["srun", *options, "bash", "-c", script]

    def _worker_command(self, name: str) -> str:
        site = self.site
        options = [f"--slots={self.slots}", f"--cores={site.run_cores}", f"--gpus={site.gpus}"]
        options += [f"--interface={site.interface}"] if site.interface else []
        return f"{shlex.join(PYTHON)} -m {WORKER} . --name {name} {shlex.join(options)}"

    def _node_header(self, name: str, log: str, nodes: int, *directives: str) -> str:
        """One task on each node, with the cores of all its runs. `Host` shares them out."""
        site, slots = self.site, self.slots
        shape = (nodes, nodes, slots * site.run_cores)
        options = [*_gpus(slots * site.gpus), *directives]
        return self._header(name, log, shape, site.memory and slots * site.memory, options)

    def _header(
        self, name: str, log: str, shape: tuple[int, int, int], memory: int | None, more: list[str]
    ) -> str:
        from dask_jobqueue.slurm import SLURMJob  # slow to import, and most commands submit nothing

        site, (nodes, tasks, cpus) = self.site, shape
        ours = [f"--output={log}", "--no-requeue", f"--nodes={nodes}", f"--ntasks={tasks}", *more]
        ours += [f"--qos={site.qos}"] if site.qos else []
        kept = [line for line in ours if not any(skip in line for skip in site.skip)]
        with dask.config.set(jobqueue=dask_defaults()["jobqueue"]):  # not the user's jobqueue.yaml
            return SLURMJob(
                queue=site.partition,
                account=site.account,
                walltime=format_time(site.walltime),
                cores=cpus,
                memory=memory or 1,
                job_mem=f"{math.ceil((memory or 1) / 2**20)}M",  # it would round up to whole GB
                # It always names the job, and asks for one task and for memory.
                job_directives_skip=[" -J ", " -n 1", *([] if memory else ["--mem="]), *site.skip],
                # Jobs are found by their names, so `skip` must not reach these.
                job_extra_directives=[f"-J {name}", *kept, *site.directives],
            ).job_header

    def _setup(self) -> list[str]:
        return shell_lines.setup(self.site.setup, self.campaign_dir)

    def _script(self, header: str, *body: str) -> str:
        start = ["#!/usr/bin/env bash", "", header, *self._setup(), *shell_lines.own_variables()]
        return "\n".join([*start, *body, ""])


def _gpus(per_node: int) -> list[str]:
    return [f"--gres=gpu:{per_node}"] if per_node else []
