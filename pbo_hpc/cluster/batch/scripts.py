"""The text of every job script. Jobs start in the campaign's home, so logs have relative paths."""

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from dask_jobqueue.slurm import SLURMJob

from pbo_hpc.cluster.batch.site import Site
from pbo_hpc.cluster.batch.slurm import CONTROLLER_SUFFIX, format_time
from pbo_hpc.cluster.host import PYTHON, SUPERVISOR

WORKER = "pbo_hpc.cluster.worker"
RECONNECT = 90  # seconds for which an idle worker waits for the next controller

_REPLACED = (" -J ", " -n ", " -o ", " -e ")  # dask-jobqueue's own directives
_SIZES = re.compile(r"--(exclusive|gres|gpu|mem|ntasks|nodes|cpus)|-[GNnc]")

# SLURM kills what is left of a job when its script ends. Supervisors share a lock on a file of
# this node, and the script waits for them, so runs outlive their worker.
LINGER = """export PBO_BUSY=$(mktemp)
trap 'flock "$PBO_BUSY" rm -f "$PBO_BUSY"' EXIT"""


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
        """It changes with the script, which tells a pool's jobs from those of older settings."""
        return f"{self.tag}-worker-{sha256(self._worker('').encode()).hexdigest()[:4]}"

    def worker(self) -> str:
        return self._worker(self.worker_name)

    def run_name(self, folder: Path) -> str:
        return f"{self.tag}-run-{folder.name}"

    def run(self, folder: Path) -> str:
        """One attempt as a batch job, to be submitted from its folder."""
        site = self.site
        cpus = site.run_cores // site.run_tasks
        job = self._job(
            self.run_name(folder),
            ".pbo/log",
            cpus,
            site.memory and math.ceil(site.memory / site.nodes),
            [*_shape(site.nodes, site.run_tasks), *_gpus(site.gpus // site.nodes)],
        )
        threads = f"export SRUN_CPUS_PER_TASK={cpus}"  # srun 22.05 does not inherit it
        return self._script(job, threads, f"exec {shlex.join(SUPERVISOR)}")

    def controller(self, command: Sequence[str]) -> str:
        """Jobs of one name take turns, so each queues its successor with the same script."""
        own, site, name = self.site.controller, self.site, self.tag + CONTROLLER_SUFFIX
        line = shlex.join([*PYTHON, "-m", "pbo_hpc", *command])
        log, turn = ".pbo/logs/controller-%j.log", "--dependency=singleton"
        if site.placement == "allocation":
            job = self._node_job(name, log, site.nodes, turn, "--ntasks-per-node=1")
            # The runs live in this job, so a controller that is killed is started again in it.
            return self._script(
                job, f"for _ in 1 2 3; do {line} --alone; (($? == 137)) || break; done"
            )
        inherited = [line for line in site.directives if not _SIZES.match(line)]
        overrides = {
            "partition": own.partition or site.partition,
            "walltime": own.walltime or site.walltime,
            "directives": inherited if own.directives is None else own.directives,
        }
        small = Scripts(site.model_copy(update=overrides), self.tag, self.campaign_dir, 1)
        return self._script(
            small._job(name, log, 1, own.memory, [*_shape(1, 1), turn]), f"exec {line}"
        )

    def step(self, node: str) -> list[str]:
        """The command that starts a worker on one node of the allocation."""
        worker = shlex.join([*PYTHON, "-m", WORKER, ".", f"--name={node}", *self._worker_options()])
        shape = [*_shape(1, 1), f"--cpus-per-task={self.slots * self.site.run_cores}"]
        script = f"{LINGER}\n{worker}"
        return ["srun", "--overlap", f"--nodelist={node}", *shape, "bash", "-c", script]

    def _worker(self, name: str) -> str:
        return self._node_job(name, ".pbo/logs/worker-%j.log", 1).job_script() + "\n"

    def _worker_options(self) -> list[str]:
        site = self.site
        options = [f"--seats={self.slots}", f"--cores={site.run_cores}", f"--gpus={site.gpus}"]
        return [*options, f"--interface={site.interface}"] if site.interface else options

    def _node_job(self, name: str, log: str, nodes: int, *directives: str) -> SLURMJob:
        site, slots = self.site, self.slots
        options = [*_shape(nodes, nodes), *_gpus(slots * site.gpus), *directives]
        memory = site.memory and slots * site.memory
        return self._job(name, log, slots * site.run_cores, memory, options)

    def _job(self, name: str, log: str, cpus: int, memory: int | None, ours: list[str]) -> SLURMJob:
        site = self.site
        ours = [f"--job-name={name}", f"--output={log}", "--no-requeue", *ours]
        ours += [f"--qos={site.qos}"] if site.qos else []
        kept = [line for line in ours if not any(skip in line for skip in site.skip)]
        return SLURMJob(
            scheduler=".",
            name='"$SLURM_JOB_ID"',
            queue=site.partition,
            account=site.account,
            walltime=format_time(site.walltime),
            cores=cpus,
            job_cpu=cpus,
            processes=1,
            memory=memory or 1,
            job_mem=f"{math.ceil((memory or 1) / 2**20)}M",
            job_directives_skip=[*_REPLACED, *site.skip, *([] if memory else ["--mem="])],
            job_extra_directives=[*kept, *site.directives],
            job_script_prologue=[*self._setup(), LINGER],
            python=shlex.join(PYTHON),
            worker_command=WORKER,
            worker_extra_args=self._worker_options(),
            death_timeout=RECONNECT,
            shebang="#!/usr/bin/env bash",
        )

    def _setup(self) -> list[str]:
        """The user's lines run in the campaign's folder."""
        if not self.site.setup:
            return []
        enter = f"pbo_start=$PWD; cd {shlex.quote(str(self.campaign_dir))}"
        return [enter, *self.site.setup, 'cd "$pbo_start"']

    def _script(self, job: SLURMJob, *body: str) -> str:
        return "\n".join([job.shebang, "", job.job_header, *self._setup(), *body, ""])


def _shape(nodes: int, tasks: int) -> list[str]:
    return [f"--nodes={nodes}", f"--ntasks={tasks}"]


def _gpus(per_node: int) -> list[str]:
    return [f"--gres=gpu:{per_node}"] if per_node else []
