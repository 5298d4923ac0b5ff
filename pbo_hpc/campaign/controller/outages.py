"""Tell the machine's failures from a design's, and wait for their end: functions of the ledger.

A transient fault says so itself. Otherwise, a streak of failures is tested with a check: a run
that has succeeded is made again. If that fails too, the failures are not the designs'.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from pbo_hpc.campaign.controller.faults import FIRST_FAILURES, describe_failure
from pbo_hpc.errors import PboError
from pbo_hpc.simulator.attempt import CANCELLED, TRANSIENT
from pbo_hpc.simulator.diagnosis import DISK_FULL, LAUNCH_FAILED, without_numbers
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Launch, Run

STREAK = 4  # failures in a row; if a fifth of all designs fail, that is chance 1 time in 600
KNOWN_STREAK = 8  # the same, for messages that are known to come from a design
SHORTEST_WAIT, LONGEST_WAIT = 2.0, 600.0
WAIT_SHARE = 0.25  # of the outage so far, which bounds the time lost after its end
PATIENCE, FEWEST_TRIES = 24 * 3600.0, 20  # an outage that passes both stops the campaign
CHECK_MARGIN = 10.0  # seconds that a check may need to start


@dataclass(frozen=True)
class Advice:
    """Try the runs in `retry` again, and repeat `check` before any other. Start none `until` then.

    `note` says why, and `fault` is set if it is no use waiting longer.
    """

    retry: list[int] = field(default_factory=list)
    check: Run | None = None
    until: float = 0.0
    note: str = ""
    fault: PboError | None = None


class Try(NamedTuple):
    """One attempt at one run."""

    run: Run
    number: int
    launch: Launch

    @property
    def status(self) -> str:
        return self.launch.outcome.status if self.launch.outcome else "running"

    @property
    def message(self) -> str:
        outcome = self.launch.outcome
        return f"{outcome.reason}: {outcome.detail}" if outcome else ""

    @property
    def counted(self) -> bool:
        """Whether it is the failure that the run is stored with."""
        return self.run.status == "failed" and self.run.source == self.number


def advise(ledger: Ledger, transient_is_set: bool) -> Advice:
    tries = _tries(ledger)
    *closed, last = streaks = _streaks(tries)
    repeated = _repeated(streaks)
    by_machine = {_kind(each) for each in tries if _failed_check(each)}
    by_design = {_kind(each) for each in repeated} - by_machine

    def unexplained(each: Try) -> bool:
        return each.status == "failed" and _kind(each) not in by_design

    outages = [each for streak in streaks if any(map(_failed_check, streak)) for each in streak]
    doubted = (each for streak in closed for each in _in_a_row(streak, unexplained, STREAK))
    blameless = [*outages, *(each for each in doubted if each not in repeated)]
    retry = sorted({each.run.number for each in blameless if each.counted})

    troubles = _troubles(ledger, tries, outages)
    until, note, fault = 0.0, "", None
    if troubles:
        age = troubles[-1].launch.collected - troubles[0].launch.collected
        wait = min(max(WAIT_SHARE * age, SHORTEST_WAIT), LONGEST_WAIT)
        until, note = (
            troubles[-1].launch.collected + wait,
            f"to try again after {troubles[-1].message}",
        )
        fault = _lasting(ledger, troubles, age, transient_is_set)

    failures = [each for each in last if each.status == "failed"]
    suspect = any(map(_failed_check, last)) or [
        *_in_a_row(last, unexplained, STREAK),
        *_in_a_row(last, lambda each: each.status == "failed", KNOWN_STREAK),
    ]
    if not (suspect and (good := _runs_to_repeat(ledger, failures))):
        return Advice(retry, None, until, note, fault)
    note = note or f"to see if a good run still works, after {failures[-1].message}"
    for each in last:
        if each.launch.check and each.status == "running":
            # Once it has outlived the failures, the machine works and the slots can be filled.
            longest = max(f.launch.outcome.seconds for f in failures if f.launch.outcome)
            passed = each.launch.time + 2 * longest + CHECK_MARGIN
            return Advice(retry, None, max(until, passed), note, fault)
    return Advice(retry, good[sum(map(_failed_check, last)) % len(good)], until, note, fault)


def _tries(ledger: Ledger) -> list[Try]:
    """In the order of their launch. What was stored in format 1, or as finished, is left alone.

    An outage also ends long runs, which began between successes. So a crash that came after the
    success of a later launch takes its place by its end. Timeouts end together anyway.
    """
    finished = (ending["time"] for ending in ledger.endings if ending["state"] == "finished")
    since = max([ledger.upgraded, *finished])
    tries = (
        Try(run, number, launch)
        for run in ledger.runs.values()
        for number, launch in enumerate(run.attempts, 1)
        if launch.time >= since
    )
    placed, newest_success = [], -math.inf
    for each in sorted(tries, key=lambda each: each.launch.collected):
        began = each.launch.time
        if each.status == "done":
            newest_success = max(newest_success, began)
        crashed = each.status == "failed" and not each.message.startswith("timeout:")
        late = crashed and began < newest_success and not each.launch.check
        placed.append((each.launch.collected if late else began, each))
    return [each for _, each in sorted(placed, key=lambda pair: pair[0])]


def _streaks(tries: list[Try]) -> list[list[Try]]:
    """What lies between successes. A user's own designs may well all fail, so they are left out."""
    streaks: list[list[Try]] = [[]]
    for each in tries:
        if each.status == "done":
            streaks.append([])
        elif each.status != "interrupted" and (each.run.origin == "campaign" or each.launch.check):
            streaks[-1].append(each)
    return streaks


def _repeated(streaks: list[list[Try]]) -> list[Try]:
    """Failures that came again, with a success in between: in the same words, or a third time."""
    repeated, earlier = [], defaultdict[int, list[str]](list)
    for streak in streaks:
        failures = [each for each in streak if each.status == "failed" and not each.launch.check]
        for each in failures:
            if _kind(each) in (kinds := earlier[each.run.number]) or len(set(kinds)) > 1:
                repeated.append(each)
        for each in failures:
            earlier[each.run.number].append(_kind(each))
    return repeated


def _in_a_row(streak: list[Try], test: Callable[[Try], bool], least: int) -> Iterator[Try]:
    for passed, group in groupby(streak, test):
        if passed and len(row := list(group)) >= least:
            yield from row


def _troubles(ledger: Ledger, tries: list[Try], outages: list[Try]) -> list[Try]:
    """The attempts that the machine has spoilt since the last true result or restart."""
    restarts = (ending["time"] for ending in ledger.endings if ending["state"] != "interrupted")
    since, spoilt = max(restarts, default=0.0), {(each.run.number, each.number) for each in outages}
    troubles: list[Try] = []
    for each in sorted(tries, key=lambda each: each.launch.collected):
        if not (outcome := each.launch.outcome) or each.launch.collected < since:
            continue
        if outcome.status == "interrupted":
            passing = outcome.reason in (TRANSIENT, DISK_FULL, LAUNCH_FAILED)
            if passing or (each.launch.check and outcome.reason != CANCELLED):
                troubles.append(each)
        elif (each.run.number, each.number) in spoilt and outcome.status == "failed":
            troubles.append(each)
        else:
            troubles = []
    return troubles


def _lasting(
    ledger: Ledger, troubles: list[Try], age: float, transient_is_set: bool
) -> PboError | None:
    """A solver that has never worked is more likely set up wrongly, unless the user says not."""
    transient = sum(each.message.startswith(TRANSIENT) for each in troubles)
    if age > PATIENCE and len(troubles) >= FEWEST_TRIES:
        what = f"No run has worked for {age / 3600:.0f} hours."
    elif transient >= FIRST_FAILURES and not (transient_is_set or ledger.successes()):
        what = f"The first {transient} attempts all failed."
    else:
        return None
    return PboError(
        f"{what} {describe_failure(ledger, troubles[-1].run, troubles[-1].number)}\nThey cost no "
        "budget. Fix the cause, then resume with `pbo run` or `pbo submit`."
    )


def _runs_to_repeat(ledger: Ledger, failures: list[Try]) -> list[Run]:
    """The three quickest take turns, in case one of them succeeded only by luck.

    They are of the cheapest level that has worked. If that is finer than all the `failures`,
    there are none: the campaign's next fine run will show whether the machine works.
    """
    costs = ledger.costs()
    cheapest = max([*costs.timed, min(costs.level(each.run.inputs) for each in failures)])
    by_time = sorted(zip(ledger.durations(), ledger.successes(), strict=True), key=lambda x: x[0])
    return [run for _, run in by_time if costs.level(run.inputs) == cheapest][:3]


def _failed_check(each: Try) -> bool:
    return each.launch.check and each.status == "failed"


def _kind(each: Try) -> str:
    return without_numbers(each.message)
