"""A SLURM job, and what its state means."""

from dataclasses import dataclass

# Every other state, even one that we have not met, is that of a job that may still act.
ENDED = frozenset(
    {
        *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED"),
        *("NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "TIMEOUT"),
    }
)
_STARTED = frozenset({"RUNNING", "RESIZING", "SIGNALING", "STOPPED", "SUSPENDED"})


@dataclass(frozen=True)
class Job:
    """A job as `squeue` saw it. If it runs, its wall time ends at `deadline` (monotonic)."""

    id: str
    name: str
    state: str
    reason: str
    deadline: float

    @property
    def ended(self) -> bool:
        return self.state in ENDED

    @property
    def leaving(self) -> bool:
        return self.ended or self.state in ("COMPLETING", "STAGE_OUT")

    @property
    def pending(self) -> bool:
        return not self.leaving and self.state not in _STARTED
