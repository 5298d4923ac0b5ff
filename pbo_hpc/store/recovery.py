"""Put back the runs that are in `runs/` and not in the ledger, as after restoring a backup."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from pbo_hpc.simulator.attempt import CANCELLED, Attempt, Order, Outcome
from pbo_hpc.store.runs import Entry, ended

if TYPE_CHECKING:
    from pbo_hpc.store.ledger import Ledger

log = logging.getLogger(__name__)


def recover(ledger: "Ledger") -> None:
    """Each step is one commit or one rename, so the next writer carries on after a kill."""
    _renumber_strangers(ledger)
    found = set()
    for number, attempt in ledger.home.attempts():
        unknown = number not in ledger.runs or attempt > len(ledger.runs[number].attempts)
        if unknown and (order := _order(ledger.home.attempt(number, attempt))):
            _put_back(ledger, number, attempt, order)
            found.add(number)
    if found:
        log.warning(
            "Recovered from %s, as the store lacked them: runs %s",
            ledger.home.runs,
            ", ".join(map(str, sorted(found))),
        )


def _renumber_strangers(ledger: "Ledger") -> None:
    """A folder that ran other inputs than the ledger's run of that number is a run of its own."""
    folders = ledger.home.attempts()
    free = max(ledger.next_number - 1, *(number for number, _ in folders), 0) + 1
    for number, index in folders:
        run, attempt = ledger.runs.get(number), ledger.home.attempt(number, index)
        if run is None or (index <= len(run.attempts) and run.attempts[index - 1].outcome):
            continue
        if attempt.has("claim") and attempt.inputs() and not attempt.is_for(run.inputs):
            attempt.folder.rename(ledger.home.attempt(free, 1).folder)
            free += 1


def _put_back(ledger: "Ledger", number: int, index: int, order: Order) -> None:
    attempt, run = ledger.home.attempt(number, index), ledger.runs.get(number)
    claim, outcome = attempt.claim(), attempt.outcome()
    launched = {"kind": "launched", "run": number, "cores": order.cores}
    entries: list[Entry] = []
    if run is None:
        described = {"inputs": attempt.inputs(), "origin": order.origin, "label": order.label}
        entries.append({"kind": "planned", "run": number, **described})
    known = run.attempts if run else ()
    has_result = bool(run and not run.open)
    for earlier in range(1, index):
        if earlier > len(known):  # its folder is gone
            entries += [launched, ended(number, earlier, Outcome("interrupted", reason=CANCELLED))]
        elif not known[earlier - 1].outcome and (
            old := ledger.home.attempt(number, earlier).outcome()
        ):
            entries.append(ended(number, earlier, old))
            has_result |= old.status != "interrupted"
    # A new attempt follows a result after `pbo retry`. One that gave nothing leaves that result.
    spare = order.check or (has_result and outcome and outcome.status == "interrupted")
    if has_result and not spare:
        entries.append({"kind": "retried", "run": number})
    started = {"time": claim.started} if claim else {}
    entries.append(launched | started | ({"kind": "checked"} if spare else {}))
    if outcome:
        entries.append(ended(number, index, outcome) | {"time": outcome.ended})
    version = (ledger.settings or {}).get("version")
    if version and order.version not in ("", version) and not spare:
        if outcome and outcome.status != "interrupted":
            entries.append({"kind": "excluded", "run": number})
            log.warning(
                "Run %d was made with another case, command or [outputs] than the store knows, so "
                "it is excluded. If it holds, `pbo exclude --undo` brings it back.",
                number,
            )
        elif not outcome:
            entries.append({"kind": "dropped", "run": number, "reason": "simulator changed"})
    ledger.commit(*entries)


def _order(attempt: Attempt) -> Order | None:
    with suppress(ValueError, TypeError, KeyError, NotADirectoryError):
        return attempt.order()
    return None
