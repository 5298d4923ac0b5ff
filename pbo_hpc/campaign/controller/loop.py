"""The controller's loop: collect results, choose runs, start them, until there is no more to do."""

import logging
import math
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pbo_hpc.campaign.changes import inbox
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.controller import budget, outages, stopping
from pbo_hpc.campaign.controller.faults import lasting_fault
from pbo_hpc.campaign.controller.launcher import Launcher
from pbo_hpc.campaign.controller.planner import Planner
from pbo_hpc.campaign.controller.stopping import Signals, Stop
from pbo_hpc.campaign.controller.watcher import Watcher
from pbo_hpc.campaign.running_attempts import RunningAttempts
from pbo_hpc.cluster.cluster import Cluster
from pbo_hpc.cluster.pool import Demand
from pbo_hpc.space import Point
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger

TICK, SHOW_EVERY = 0.5, 1.0  # seconds at most between rounds, and at least between displays
KEEP_WORKERS = 120.0  # seconds of an outage for which idle workers are cheaper than the queue

log = logging.getLogger(__name__)

_STOPPING = {
    Stop.AFTER: "waiting for the runs in flight",
    Stop.NOW: "cancelling the runs in flight",
}


@dataclass(frozen=True)
class Ending:
    state: Literal["finished", "stopped", "interrupted", "failed"]
    message: str


_OUT_OF_TIME = Ending("interrupted", "the allocation has no time left for another run")
_QUOTA_MET = Ending("stopped", "the runs that were asked for have ended")


class Controller:
    """`quota` limits how many runs this controller chooses, below what the campaign allows."""

    def __init__(
        self,
        campaign: Campaign,
        ledger: Ledger,
        lease: Lease,
        signals: Signals,
        watchers: Sequence[Watcher],
        quota: int | None,
    ) -> None:
        self.campaign, self.ledger, self.lease = campaign, ledger, lease
        self._signals, self._watchers = signals, watchers
        self._quota = sys.maxsize if quota is None else quota
        self._woken = threading.Event()
        self.wake = self._woken.set
        self.running = RunningAttempts(ledger)
        self.planner = Planner(campaign, ledger, lease, self.wake)
        self._first_row = ledger.rows
        self._used_up = False
        self._shown = 0.0
        self._advised = (-1, outages.Advice())

    def run(self, cluster: Cluster) -> Ending:
        launcher = Launcher(self.campaign, self.ledger, self.running, cluster, self.wake)
        self.planner.map = cluster.map
        self.lease.say(dashboard=cluster.dashboard)
        for watcher in self._watchers:
            watcher.attach(cluster.client)
        while True:
            self._woken.clear()
            stop = self._stop()
            self._take_in(cluster, stop)
            seconds = budget.seconds_needed(self.campaign, self.ledger)
            if ending := self.ending(stop, cluster.out_of_time(seconds)):
                return ending
            wanted = len(self.running) if stop else self._fill_slots(launcher, seconds)
            cluster.tend(Demand(wanted, seconds, self.running.by_worker()))
            self._report(stop, cluster.delay() or self.running.trouble())
            self._woken.wait(TICK)

    def ending(self, stop: Stop = Stop.NO, out_of_time: bool = False) -> Ending | None:
        """How the controller's work ends, if it ends here. Raises PboError on a lasting fault."""
        if stop == Stop.LEAVE:
            return Ending("interrupted", "the controller was ended; runs in flight carry on")
        if self.running:
            return None
        advice = self._advice()
        if advice.fault and not stop:
            raise advice.fault
        allowance = self._allowance()
        waiting = self.ledger.having("waiting") or advice.retry or advice.check
        complete = not waiting and not allowance.runs
        if not waiting and (fault := lasting_fault(self.ledger, self._first_row, complete)):
            raise fault
        if stop and not complete:
            return Ending("stopped", "stopped on request")
        if waiting or self._runs_to_choose():
            return _OUT_OF_TIME if out_of_time else None
        if not stop and (self.planner.busy or self.planner.stale):
            return None
        return Ending("finished", allowance.limit) if complete else _QUOTA_MET

    def show(self) -> None:
        self._shown = time.monotonic()
        for watcher in self._watchers:
            watcher.show(self.ledger, self.planner.step, self.lease.heartbeat)

    def finish(self, ending: Ending) -> None:
        """Put the model's work aside, and show the last state."""
        self.planner.close()
        self.show()
        for watcher in self._watchers:
            watcher.finish(ending.state, ending.message)

    def _stop(self) -> Stop:
        self.lease.check()
        stop = max(self._signals.stop, stopping.requested(self.campaign.home))
        for each in self.running if stop in (Stop.AFTER, Stop.NOW) else ():
            if stop == Stop.NOW or not (each.claim or each.attempt.has("claim")):
                each.cancel()
        return stop

    def _take_in(self, cluster: Cluster, stop: Stop) -> None:
        """Commit what has arrived: outcomes, users' requests, and the planner's points."""
        outcomes = self.running.collect(cluster.job_ending, cluster.is_suspended)
        if any(outcome.status != "interrupted" for outcome in outcomes):
            self.lease.say(progressed=True)
        if retry := self._advice().retry:
            numbers = ", ".join(map(str, retry))
            log.warning("Trying runs %s again, as the fault may have been the machine's", numbers)
            self.ledger.commit(*({"kind": "retried", "run": number} for number in retry))
        inbox.serve(self.ledger)
        if (points := self.planner.take()) is not None and not stop:
            self._used_up = not points
            self._plan(points[: self._runs_to_choose()])

    def _plan(self, chosen: list[Point]) -> None:
        if paid := budget.paid_for(self.campaign, self.ledger, chosen):
            self._quota -= len(paid)
            self.ledger.commit(*inbox.planned(self.ledger, paid, "campaign"))
        elif chosen:
            level = max(map(self.campaign.space.level, chosen))
            self.ledger.commit({"kind": "unpaid", "level": level})

    def _fill_slots(self, launcher: Launcher, seconds: float) -> int:
        """Start waiting runs, and have more chosen. Returns how many slots could be used."""
        advice, waiting, new = self._advice(), self.ledger.having("waiting"), self._runs_to_choose()
        work = len(self.running) + len(waiting) + new + bool(advice.check)
        wanted = min(work, self.campaign.plan.parallel)
        pause = math.inf if advice.fault else advice.until - time.time()
        if pause > 0 or advice.check:
            launcher.launch([advice.check] if advice.check and pause <= 0 else [], seconds)
            return len(self.running) if pause > KEEP_WORKERS else wanted
        room = launcher.launch(waiting, seconds)
        if not self.planner.busy:
            if count := min(room, new):
                self.planner.decide(count)
            else:
                self.planner.refresh(urgent=not work)
        return wanted

    def _advice(self) -> outages.Advice:
        if self._advised[0] != self.ledger.rows:
            advice = outages.advise(self.ledger, bool(self.campaign.simulator.transient))
            self._advised = (self.ledger.rows, advice)
        return self._advised[1]

    def _allowance(self) -> budget.Allowance:
        if self._used_up:
            return budget.Allowance(0, "every setting has been run")
        return budget.allowance(self.campaign, self.ledger, self.planner.step)

    def _runs_to_choose(self) -> int:
        if lasting_fault(self.ledger, self._first_row, at_end=False):
            return 0  # until the runs in flight have had their chance to succeed
        return min(self._allowance().runs, self._quota)

    def _report(self, stop: Stop, delay: str) -> None:
        if (advice := self._advice()).check or time.time() < advice.until:
            delay = advice.note
        if stop:
            self.lease.say(state="stopping", note=_STOPPING[stop])
        elif delay and not any(each.claim for each in self.running):
            self.lease.say(state="waiting", note=delay)
        else:
            self.lease.say(state="running", note=delay)
        if time.monotonic() > self._shown + SHOW_EVERY:
            self.show()
