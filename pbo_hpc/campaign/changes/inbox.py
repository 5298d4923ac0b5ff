"""Users' changes to the ledger. Only the lease's holder writes it, so they go there as requests.

A request that is served twice, because its server died, changes nothing the second time.
"""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any
from uuid import uuid4

import numpy as np

from pbo_hpc import files
from pbo_hpc.campaign.changes.importing import Record
from pbo_hpc.errors import InputError, PboError
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Held, Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Origin, Run

PATIENCE = 120.0  # seconds; a controller answers between two decisions

_APPLIES_TO = {
    "retried": ("done", "failed", "excluded"),
    "excluded": ("done", "failed"),
    "included": ("excluded",),
    "trusted": ("done",),
}


def send(home: Home, kind: str, items: Sequence[Any]) -> list[int]:
    """Have a request served, by the controller or else by us. Returns the runs that it touched."""
    request = home.inbox / f"{time.time_ns()}-{uuid4().hex[:8]}.letter"
    reply = request.with_suffix(".reply")
    files.replace(request, files.as_json({"kind": kind, "items": items}))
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
    """Raise InputError unless a request of this kind applies to all these runs."""
    for number in numbers:
        if (status := find(ledger, number).status) not in _APPLIES_TO[kind]:
            allowed = " or ".join(_APPLIES_TO[kind])
            raise InputError(f"Run {number} is {status}; only one that is {allowed} can be {kind}.")


def find(ledger: Ledger, number: int) -> Run:
    if number not in ledger.runs:
        known = f"they go from 1 to {max(ledger.runs)}" if ledger.runs else "there are none yet"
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
    if kind == "try":
        return _tried(ledger, items)
    if kind == "verify":
        under_way = [run.inputs for run in ledger.having("waiting", "running")]
        return planned(ledger, [point for point in items if point not in under_way], "verify")
    runs = (ledger.runs[number] for number in dict.fromkeys(items))
    return [{"kind": kind, "run": run.number} for run in runs if run.status in _APPLIES_TO[kind]]


def imported(ledger: Ledger, rows: Iterable[Sequence[Any]]) -> list[Entry]:
    """The `Record`s that are not yet runs, allowing for the digits that a spreadsheet drops."""
    known: dict[str, list[Mapping[str, Any]]] = {}
    for run in ledger.having("done", "failed", "excluded"):
        known.setdefault(_rounded(run.inputs), []).append(run.outputs)
    new = []
    for record in (Record(*row) for row in rows):
        twins = known.setdefault(_rounded(record.inputs), [])
        if not any(_same(record.outputs or {}, twin) for twin in twins):
            twins.append(record.outputs or {})
            new.append(record)
    entries = _labelled(ledger, new, "imported")
    results = zip(entries, map(_outcome, new), strict=True)
    return entries + [{"kind": "result", "run": e["run"], "outcome": each} for e, each in results]


def _tried(ledger: Ledger, rows: Iterable[Sequence[Any]]) -> list[Entry]:
    """The designs that have not been tried under their label, or that failed then."""
    runs = ledger.having("waiting", "running", "done")
    known = {(_rounded(run.inputs, 17), run.label) for run in runs if run.origin == "tried"}
    records = {(_rounded(r.inputs, 17), r.label): r for r in (Record(*row) for row in rows)}
    return _labelled(ledger, [records[key] for key in records if key not in known], "tried")


def _labelled(ledger: Ledger, records: Sequence[Record], origin: Origin) -> list[Entry]:
    entries = planned(ledger, [record.inputs for record in records], origin)
    return [entry | {"label": r.label} for entry, r in zip(entries, records, strict=True)]


def _outcome(record: Record) -> dict[str, Any]:
    if record.outputs is not None:
        return asdict(Outcome("done", record.outputs))
    detail = record.detail or ("" if record.reason else "the table gave no result")
    return asdict(Outcome("failed", reason=record.reason or "imported", detail=detail))


def _rounded(point: Mapping[str, Any], digits: int = 8) -> str:
    texts = ((k, f"{v:.{digits}g}" if isinstance(v, float) else v) for k, v in point.items())
    return repr(sorted(texts))


def _same(one: Mapping[str, Any], other: Mapping[str, Any]) -> bool:
    pairs = [np.atleast_1d(one[name], other[name]) for name in one.keys() & other.keys()]
    close = all(a.shape == b.shape and np.allclose(a, b, rtol=1e-8, atol=0) for a, b in pairs)
    return close and bool(one) == bool(other)
