"""Users' changes to the ledger. Only the lease's holder writes it, so they go there as letters.

A letter that is served twice, because its server died, changes nothing the second time.
"""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any
from uuid import uuid4

from pbo_hpc import files
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Held, Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Origin, Run

PATIENCE = 120.0

_APPLIES_TO = {
    "retried": ("done", "failed", "excluded"),
    "excluded": ("done", "failed"),
    "included": ("excluded",),
}


def send(home: Home, kind: str, items: Sequence[Any]) -> list[int]:
    """Have a letter served, by the controller or else by us. Returns the runs that it touched."""
    letter = home.inbox / f"{time.time_ns()}-{uuid4().hex[:8]}.letter"
    reply = letter.with_suffix(".reply")
    files.replace(letter, files.as_json({"kind": kind, "items": items}))
    deadline = time.monotonic() + PATIENCE
    while reply.name not in files.listing(home.inbox):
        if time.monotonic() > deadline:
            raise PboError("The controller has not answered yet. It will act on this when it can.")
        if live_heartbeat(home):
            time.sleep(0.1)
        else:
            _serve_alone(home)
    runs = files.read_json(reply)
    reply.unlink()
    return runs


def serve(ledger: Ledger) -> None:
    for name in sorted(files.listing(ledger.home.inbox)):
        if (path := ledger.home.inbox / name).suffix == ".letter":
            entries = _entries(ledger, **files.read_json(path))
            ledger.commit(*entries)
            runs = sorted({entry["run"] for entry in entries})
            files.replace(path.with_suffix(".reply"), files.as_json(runs))
            path.unlink()


def check_runs(ledger: Ledger, kind: str, numbers: Iterable[int]) -> None:
    """Raise InputError unless a letter of this kind applies to all these runs."""
    for number in numbers:
        if (status := find(ledger, number).status) not in _APPLIES_TO[kind]:
            allowed = " or ".join(_APPLIES_TO[kind])
            raise InputError(f"Run {number} is {status}; only one that is {allowed} can be {kind}.")


def find(ledger: Ledger, number: int) -> Run:
    if number not in ledger.runs:
        known = f"they go from 1 to {len(ledger.runs)}" if ledger.runs else "there are none yet"
        raise InputError(f"{ledger.home.folder} has no run {number}; {known}.")
    return ledger.runs[number]


def planned(ledger: Ledger, points: Iterable[Mapping[str, Any]], origin: Origin) -> list[Entry]:
    numbered = enumerate(points, ledger.next_number)
    return [
        {"kind": "planned", "run": k, "inputs": point, "origin": origin} for k, point in numbered
    ]


def _serve_alone(home: Home) -> None:
    try:
        with Lease(home) as lease:
            serve(Ledger(home, lease))
    except Held:
        return  # a controller has just started, and will serve it


def _entries(ledger: Ledger, kind: str, items: list[Any]) -> list[Entry]:
    if kind == "import":
        return imported(ledger, items)
    if kind == "verify":
        under_way = [run.inputs for run in ledger.having("waiting", "running")]
        return planned(ledger, [point for point in items if point not in under_way], "verify")
    runs = (ledger.runs[number] for number in dict.fromkeys(items))
    return [{"kind": kind, "run": run.number} for run in runs if run.status in _APPLIES_TO[kind]]


def imported(ledger: Ledger, rows: list[Any]) -> list[Entry]:
    """The rows that are not yet runs, allowing for the digits that a spreadsheet drops."""
    known: dict[str, list[Mapping[str, float]]] = {}
    for run in ledger.having("done", "failed", "excluded"):
        known.setdefault(_rounded(run.inputs), []).append(run.outputs)
    new = []
    for point, outputs in rows:
        twins = known.setdefault(_rounded(point), [])
        if not any(_same(outputs or {}, twin) for twin in twins):
            twins.append(outputs or {})
            new.append((point, outputs))
    entries = planned(ledger, [point for point, _ in new], "imported")
    failed = Outcome("failed", reason="imported", detail="the table gave no result")
    outcomes = (asdict(Outcome("done", outputs) if outputs else failed) for _, outputs in new)
    results = zip(entries, outcomes, strict=True)
    return entries + [{"kind": "result", "run": e["run"], "outcome": each} for e, each in results]


def _rounded(point: Mapping[str, Any]) -> str:
    return repr(sorted((k, f"{v:.8g}" if isinstance(v, float) else v) for k, v in point.items()))


def _same(one: Mapping[str, float], other: Mapping[str, float]) -> bool:
    shared = one.keys() & other.keys()
    close = all(math.isclose(one[name], other[name], rel_tol=1e-8) for name in shared)
    return close and bool(one) == bool(other)
