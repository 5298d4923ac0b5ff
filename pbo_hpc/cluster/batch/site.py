"""The [slurm] table of a campaign file."""

from typing import Annotated, Literal, Self

from dask.utils import parse_bytes
from pydantic import Field, model_validator

from pbo_hpc.cluster.batch.directives import FOR_SOLVERS, PARTITION, TIME, cluster_in, without
from pbo_hpc.cluster.fields import Count, Directives, Duration, Lines, Memory, Section, Word


class ControllerJob(Section):
    """[slurm.controller]: the job that `pbo submit` makes. Unset keys follow [slurm]."""

    partition: Word | None = None
    walltime: Duration | None = None
    memory: Memory = parse_bytes("3GiB")
    interface: Word | None = None
    directives: Directives | None = None


class Site(Section):
    """`cores`, `memory` and `gpus` are for one run. `nodes` is a run's, or the allocation's."""

    placement: Literal["workers", "jobs", "allocation"] = "workers"
    partition: Word | None = None
    account: Word | None = None
    qos: Word | None = None
    walltime: Duration = 24 * 3600.0
    cores: Count | None = None
    memory: Memory | None = None
    gpus: Annotated[int, Field(ge=0)] = 0
    runs_per_job: Count = 1
    nodes: Count = 1
    tasks: Count | None = None
    interface: Word | None = None
    setup: Lines = ()
    directives: Directives = ()
    skip: Lines = ()
    controller: ControllerJob = ControllerJob()

    @property
    def run_tasks(self) -> int:
        return self.tasks or max(self.cores or 1, self.nodes)

    @property
    def run_cores(self) -> int:
        return self.cores or (self.run_tasks if self.placement == "jobs" else 1)

    @property
    def cluster(self) -> str | None:
        return cluster_in(self.directives)

    def of_controller(self) -> Self:
        """The settings of the controller's own job, which needs nothing that a solver does."""
        own = self.controller
        if own.directives is None:
            overridden = [PARTITION] * bool(own.partition) + [TIME] * bool(own.walltime)
            directives = without(self.directives, " ".join([FOR_SOLVERS, *overridden]))
        else:
            directives = [*own.directives, *[f"--clusters={self.cluster}"] * bool(self.cluster)]
        partition, walltime = own.partition or self.partition, own.walltime or self.walltime
        return self.model_copy(
            update={"partition": partition, "walltime": walltime, "directives": directives}
        )

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if cluster_in(self.controller.directives or ()) not in (None, self.cluster):
            raise ValueError("all jobs go to one cluster; give --clusters under [slurm] alone")
        return self

    @model_validator(mode="after")
    def _fits_placement(self) -> Self:
        self.check_shape()
        return self

    def check_shape(self) -> None:
        """Raise ValueError unless cores, tasks and nodes fit each other and the placement."""
        if self.placement != "jobs" and self.tasks:
            raise ValueError('tasks needs placement = "jobs"; for threads, use cores')
        if self.placement == "workers" and self.nodes > 1:
            raise ValueError('a run on several nodes needs placement = "jobs"')
        if self.placement != "workers" and self.runs_per_job > 1:
            raise ValueError('runs_per_job needs placement = "workers"')
        if self.placement == "jobs" and (
            self.run_cores % self.run_tasks or self.run_tasks < self.nodes or self.gpus % self.nodes
        ):
            raise ValueError(
                "cores and gpus are a whole run's: cores must be a multiple of tasks, gpus a "
                "multiple of nodes, and tasks at least nodes"
            )
