"""An attempt's folder, and the few files through which controller and supervisor talk.

inputs.json     the run's inputs
.pbo/order      what to run; from the controller
.pbo/submitting an `sbatch` for it may be under way
.pbo/job        the id of the attempt's own batch job, if it has one
.pbo/claim      who runs it; whoever creates this file is the only one who does
.pbo/pulse      touched while the supervisor lives
.pbo/cancel     asks the supervisor to end the solver
.pbo/outcome    how it ended, and for which inputs; written once
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from pbo_hpc import files
from pbo_hpc.process import Process
from pbo_hpc.simulator.spec import Simulator

CANCELLED, TRANSIENT = "cancelled", "transient fault"
LOST_AFTER = 300.0  # seconds without a heartbeat, after which a supervisor is taken for lost


@dataclass(frozen=True)
class Order:
    """What to run, and all that is needed to put the run back in a ledger that has lost it.

    `frozen` is the folder of the simulator's frozen copy, and `good_run` that of a run that
    succeeded. `version` stands for the simulator's files and the rules that read its outputs.
    A `check` repeats a run that is done, to test the machine.
    """

    run: int
    inputs: dict[str, Any]
    simulator: Simulator
    campaign_dir: str
    frozen: str | None = None
    good_run: str | None = None
    version: str = ""
    origin: str = "campaign"
    label: str = ""
    cores: int = 1
    check: bool = False

    def values(self, run_dir: Path) -> dict[str, Any]:
        """What templates are filled with."""
        places = {"campaign_dir": self.campaign_dir, "run_dir": str(run_dir), "run": self.run}
        return {**self.inputs, **places}


@dataclass(frozen=True)
class Slot:
    """One of the places for a run on a worker."""

    worker: str
    index: int


@dataclass(frozen=True)
class Claim:
    supervisor: Process
    slot: Slot | None
    started: float


@dataclass(frozen=True)
class Outcome:
    """How an attempt ended. Done and failed are results; an interruption says nothing of a run."""

    status: Literal["done", "failed", "interrupted"]
    outputs: dict[str, Any] = field(default_factory=dict)
    reason: str = ""
    detail: str = ""
    started: float | None = None
    ended: float = field(default_factory=time.time)
    host: str = ""
    job: str | None = None
    suspended: float = 0.0

    @property
    def seconds(self) -> float:
        return 0.0 if self.started is None else max(self.ended - self.started - self.suspended, 0.0)


@dataclass(frozen=True)
class Attempt:
    folder: Path

    def path(self, name: str) -> Path:
        return self.folder / ".pbo" / name

    def prepare(self, order: Order) -> None:
        self.folder.mkdir(exist_ok=True)
        self.path("order").parent.mkdir(exist_ok=True)
        files.replace(self.folder / "inputs.json", files.as_json(order.inputs))
        files.replace(self.path("order"), files.as_json(asdict(order)))

    def order(self) -> Order:
        data = files.read_json(self.path("order"))
        return Order(**{**data, "simulator": Simulator.from_json(data["simulator"])})

    def take(self, claim: Claim) -> bool:
        data = asdict(claim)
        data["seat"] = data.pop("slot")  # its name on disk
        return files.create(self.path("claim"), files.as_json(data))

    def claim(self) -> Claim | None:
        if (data := self._read("claim")) is None:
            return None
        slot = Slot(**data["seat"]) if data["seat"] else None
        return Claim(Process(**data["supervisor"]), slot, data["started"])

    def note_job(self, job: str) -> None:
        files.replace(self.path("job"), files.as_json(job))

    def job(self) -> str | None:
        return self._read("job")

    def heartbeat(self) -> None:
        self.path("pulse").touch()

    def last_heartbeat(self) -> float:
        """When the supervisor last showed a sign of life, by the file system's clock."""
        return self.path("pulse").stat().st_mtime if self.has("pulse") else 0.0

    def cancel(self) -> None:
        if self.path("cancel").parent.exists():
            self.path("cancel").touch()

    def publish(self, outcome: Outcome, inputs: dict[str, Any] | None = None) -> None:
        files.create(self.path("outcome"), files.as_json({**asdict(outcome), "inputs": inputs}))

    def outcome(self) -> Outcome | None:
        try:
            data = self._read("outcome")
            return (
                None
                if data is None
                else Outcome(**{key: data[key] for key in data if key != "inputs"})
            )
        except (ValueError, TypeError):
            detail = f"{self.path('outcome')} is damaged"
            return Outcome("interrupted", reason="damaged outcome", detail=detail)

    def is_for(self, inputs: Mapping[str, Any]) -> bool:
        """Whether the folder's files prove that it ran these inputs. `was` may have added some."""
        proof = self.inputs()
        return proof is not None and all(inputs.get(name) == proof[name] for name in proof)

    def inputs(self) -> dict[str, Any] | None:
        """Those of the outcome, or else of the order, which stays as it is once it is claimed."""
        for name in ("outcome", "order"):
            with suppress(ValueError, TypeError, KeyError):
                if (inputs := self._read(name)["inputs"]) is not None:
                    return inputs
        return None

    def has(self, name: str) -> bool:
        return name in files.listing(self.path(name).parent)

    def _read(self, name: str) -> Any:
        return files.read_json(self.path(name)) if self.has(name) else None
