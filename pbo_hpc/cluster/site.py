"""The [slurm] table of a campaign file, and the types that tables are made of."""

import re
from contextlib import suppress
from datetime import time
from typing import Annotated, Any, Literal, Self

from dask.utils import parse_bytes
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from pbo_hpc.cluster.slurm import parse_time

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"


def _duration(value: Any) -> float:
    """A bare number and "3:00" are refused: SLURM and most people read them differently."""
    text = (value.isoformat() if isinstance(value, time) else str(value)).strip().lower()
    if re.fullmatch(f"(?:{_PART})+", text):
        return sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_PART, text))
    if "-" in text or text.count(":") == 2:
        with suppress(ValueError):
            return parse_time(text)
    raise ValueError(f'{value!r} is not a clear duration; write "90s", "1h30m" or "1-12:00:00"')


def _memory(value: Any) -> int:
    """Bytes. As in SLURM, GB means GiB."""
    if found := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([KMGT])(?:I?B)?", str(value).strip().upper()):
        return parse_bytes(f"{found[1]}{found[2]}iB")
    raise ValueError(f'{value!r} is not an amount of memory; write "500MB" or "32GB"')


def _word(value: str) -> str:
    if not re.fullmatch(r"[\w.,:@/+-]+", value):
        raise ValueError(f"{value!r} must be one word, of letters, digits and . , : @ / + - _")
    return value


def _directive(value: str) -> str:
    option = value.strip().removeprefix("#SBATCH").strip()
    if not re.fullmatch(r"-[^\n\r]+", option):
        raise ValueError(f'{value!r} must be one sbatch option, such as "--constraint=genoa"')
    if re.match(
        r"-[JDMWoad]|--(job-name|chdir|clusters|output|array|dependency|wrap|wait)\b(?!-)", option
    ):
        raise ValueError(f"{value!r} would break how pbo finds its jobs; remove it")
    return option


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Duration = Annotated[float, BeforeValidator(_duration), Field(gt=0)]
Memory = Annotated[int, BeforeValidator(_memory), Field(gt=0)]
Word = Annotated[str, AfterValidator(_word)]
Lines = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Directives = Annotated[
    tuple[Annotated[str, AfterValidator(_directive)], ...], BeforeValidator(_listed)
]
Count = Annotated[int, Field(ge=1, le=1_000_000)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class ControllerJob(Table):
    """[slurm.controller]: the job that `pbo submit` makes. Unset keys follow [slurm]."""

    partition: Word | None = None
    walltime: Duration | None = None
    memory: Memory = parse_bytes("3GiB")
    interface: Word | None = None
    directives: Directives | None = None


class Site(Table):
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

    @model_validator(mode="after")
    def _fits_placement(self) -> Self:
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
        return self
