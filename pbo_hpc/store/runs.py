"""A run, and what each kind of ledger entry does to it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from pbo_hpc.simulator.attempt import CANCELLED, TRANSIENT, Outcome

MAX_INTERRUPTIONS = 5

Entry = dict[str, Any]
Status = Literal["waiting", "running", "done", "failed", "abandoned", "excluded"]
Origin = Literal["campaign", "imported", "verify", "tried"]


@dataclass(frozen=True)
class Launch:
    """The ledger's record of one attempt. `outcome` is None while it is in flight.

    `collected` is when the outcome was committed. A `check` repeats a run that is done, to test
    the machine, and never changes that run.
    """

    time: float
    cores: int
    outcome: Outcome | None = None
    collected: float = 0.0
    check: bool = False


@dataclass(frozen=True)
class Run:
    """One setting of the inputs. It is `abandoned` if interrupted too often, or out of range.

    `attempts[k]` is attempt `k + 1`. The result came from attempt number `source` (0: none did),
    in ledger row `settled`. Attempts up to `voided` came before a `pbo retry` and count no more.
    `label` is the name that `pbo try` gave it. A `trusted` result is never an outlier.
    """

    number: int
    inputs: dict[str, Any]
    origin: Origin = "campaign"
    status: Status = "waiting"
    outputs: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    detail: str = ""
    attempts: tuple[Launch, ...] = ()
    source: int = 0
    settled: int = 0
    voided: int = 0
    label: str = ""
    trusted: bool = False

    @property
    def open(self) -> bool:
        return self.status in ("waiting", "running")

    @property
    def has_result(self) -> bool:
        return self.status in ("done", "failed")

    @property
    def budgeted(self) -> bool:
        return self.origin == "campaign" and self.status != "abandoned"

    @property
    def interrupted(self) -> list[int]:
        """The attempts that the cluster, not the user, cut short. These are limited."""
        outcomes = [launch.outcome for launch in self.attempts]
        return [
            number
            for number, outcome in enumerate(outcomes[self.voided :], self.voided + 1)
            if outcome
            and outcome.status == "interrupted"
            and outcome.reason not in (CANCELLED, TRANSIENT)
        ]

    def after(self, entry: Entry, row: int) -> "Run":
        """The run as it stands once `entry`, in ledger row `row`, is committed."""
        match entry["kind"]:
            case "launched":
                launch = Launch(entry["time"], entry["cores"])
                return replace(self, status="running", attempts=(*self.attempts, launch))
            case "checked":
                launch = Launch(entry["time"], entry["cores"], check=True)
                return replace(self, attempts=(*self.attempts, launch))
            case "ended":
                return self._ended(
                    entry["attempt"], Outcome(**entry["outcome"]), entry.get("time", 0.0), row
                )
            case "result":
                run = self._settled(Outcome(**entry["outcome"]), self.source, self.settled or row)
                return replace(run, status="excluded") if self.status == "excluded" else run
            case "excluded":
                return replace(self, status="excluded", trusted=False)
            case "trusted":
                return replace(self, trusted=True)
            case "included":
                return replace(self, status="failed" if self.reason else "done")
            case "dropped":
                return replace(self, status="abandoned", reason=entry["reason"])
            case "retried":
                fresh = Run(self.number, self.inputs, self.origin, label=self.label)
                return replace(fresh, attempts=self.attempts, voided=len(self.attempts))
        raise ValueError(f"unknown ledger entry {entry['kind']!r}")

    def _ended(self, attempt: int, outcome: Outcome, time: float, row: int) -> "Run":
        attempts = list(self.attempts)
        attempts[attempt - 1] = replace(attempts[attempt - 1], outcome=outcome, collected=time)
        run = replace(self, attempts=tuple(attempts))
        if not run.open or attempt <= run.voided or attempts[attempt - 1].check:
            return run  # the first result stands
        if outcome.status != "interrupted":
            return run._settled(outcome, attempt, row)
        if len(run.interrupted) >= MAX_INTERRUPTIONS:
            return replace(run._settled(outcome, 0, row), status="abandoned")
        return replace(run, status="waiting") if attempt == len(attempts) else run

    def _settled(self, outcome: Outcome, source: int, row: int) -> "Run":
        return replace(
            self,
            status="done" if outcome.status == "done" else "failed",
            outputs=outcome.outputs,
            reason=outcome.reason,
            detail=outcome.detail,
            source=source,
            settled=row,
        )


def ended(run: int, attempt: int, outcome: Outcome) -> Entry:
    return {"kind": "ended", "run": run, "attempt": attempt, "outcome": asdict(outcome)}
