"""What a simulator is, as plain values that can travel to a compute node as JSON."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

RESULTS = "results.json"
STREAMS = ("stdout", "stderr", "post.stdout", "post.stderr")  # files in a run's folder
POST_FAILED = "post failed"  # the reason of a failed run
MAX_ENTRIES = 100_000  # of a vector; the ledger keeps each run's outputs as text
DERIVATIVE = re.compile(r"d\((.+)\)/d\(([^()]+)\)")  # the name of one: an output, then an input


class RunFailure(Exception):
    """The simulator gave no usable result. `reason` is a short class such as "missing output"."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(f"{reason}: {detail}")
        self.reason = reason
        self.detail = detail


@dataclass(frozen=True)
class Output:
    """Where one output is found: a table's `column`, a `pattern`'s matches, or a JSON `key`.

    `take` says which rows, matches or entries count. Without it, the last row or match does, and
    the whole of a JSON list. A value outside `range` fails the run.
    """

    file: str = RESULTS
    column: str | int | None = None
    mean_of_last: int = 1
    pattern: str | None = None
    key: str | None = None
    take: str | None = None
    unit: str = ""
    range: Sequence[float] | None = None


@dataclass(frozen=True)
class Success:
    """A `pattern` that must be in `file` for the run to count as done."""

    pattern: str
    file: str = "stdout"


@dataclass(frozen=True)
class Simulator:
    """A `command` with its `case` folder, or a `function`. Paths start at the campaign's folder.

    `templates`, `link` and `keep` are glob patterns. `transient` holds the patterns of a log and
    the exit codes that mean "try again later". `post` runs after the solver.

    `needed` names the outputs that the objective and `require` use. A run has failed without them,
    unless it has all those `instead`: the objective itself, then what `require` uses. `optional`
    are those that only other formulas use. `problem` is what `Problem.of` takes.
    """

    command: str | None = None
    function: str | None = None
    case: str | None = None
    templates: tuple[str, ...] = ()
    link: tuple[str, ...] = ()
    keep: tuple[str, ...] | None = None
    timeout: float | None = None
    success: Success | None = None
    transient: tuple[str | int, ...] = ()
    post: str | None = None
    outputs: dict[str, Output] = field(default_factory=dict)
    needed: tuple[str, ...] = ()
    instead: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    problem: dict[str, Any] | None = None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Simulator":
        """The inverse of `dataclasses.asdict`."""
        plain: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
        plain["success"] = Success(**data["success"]) if data["success"] else None
        plain["outputs"] = {name: Output(**rule) for name, rule in data["outputs"].items()}
        return cls(**plain)
