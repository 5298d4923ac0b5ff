"""`pbo logs`: the ends of the files that say what happened."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from pbo_hpc.campaign.changes.inbox import find
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.simulator.spec import STREAMS
from pbo_hpc.store.home import Home
from pbo_hpc.store.ledger import Ledger

NEWEST = 2  # of the workers' logs, and of the controllers'


def run_logs(home: Home, numbers: Iterable[int], lines: int) -> str:
    ledger, parts = Ledger(home), []
    for run in (find(ledger, number) for number in numbers):
        parts.append(
            ": ".join(filter(None, [f"Run {run.number} is {run.status}", run.reason, run.detail]))
        )
        for number, launch in enumerate(run.attempts, 1):
            if (outcome := launch.outcome) and outcome.status == "interrupted":
                parts.append(
                    f"Attempt {number} was interrupted ({outcome.reason}) {outcome.detail}"
                )
        if run.attempts:
            attempt = ledger.attempt(run)
            parts += _ends([*map(attempt.folder.joinpath, STREAMS), attempt.path("log")], lines)
    return _shown(parts)


def campaign_logs(home: Home, lines: int) -> str:
    """The newest workers' and controllers' logs."""
    paths = []
    for kind in ("worker", "controller"):
        by_age = sorted(home.logs.glob(f"{kind}-*.log"), key=lambda path: path.stat().st_mtime)
        paths += by_age[-NEWEST:]
    return _shown(_ends(paths, lines)) or "No logs yet. For a run's, add its number."


def _ends(paths: Iterable[Path], lines: int) -> Iterator[str]:
    for path in paths:
        if text := tail(path, lines).strip("\n"):
            yield f"── {path}\n{text}"


def _shown(parts: Iterable[str]) -> str:
    """Without the control codes that a terminal would act on."""
    return "".join(char for char in "\n".join(parts) if char.isprintable() or char in "\n\t")
