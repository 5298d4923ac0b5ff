"""The controller's loop: collect results, choose runs, start them, until there is no more to do."""

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pbo_hpc.campaign import inbox, limits, stopping
from pbo_hpc.campaign.config import Campaign
from pbo_hpc.campaign.flights import Flights
from pbo_hpc.campaign.launcher import Launcher
from pbo_hpc.campaign.planner import Planner
from pbo_hpc.campaign.stopping import Signals, Stop
from pbo_hpc.campaign.watcher import Watcher
from pbo_hpc.cluster.cluster import Cluster
from pbo_hpc.cluster.pool import Demand
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger

TICK = 0.5
SHOW_EVERY = 1.0

_STOPPING = {
    Stop.AFTER: "waiting for the runs in flight",
    Stop.NOW: "cancelling the runs in flight",
}


@dataclass(frozen=True)
class Ending:
    state: Literal["finished", "stopped", "interrupted", "failed"]
    message: str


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
        self._quota = campaign.plan.runs + 1_000_000 if quota is None else quota
        self._woken = threading.Event()
        self.wake = self._woken.set
        self.flights = Flights(ledger)
        self.planner = Planner(campaign, ledger, lease, self.wake)
        self._first_row = ledger.rows
        self._used_up = False
        self._shown = 0.0

    def run(self, cluster: Cluster) -> Ending:
        launcher = Launcher(self.campaign, self.ledger, self.flights, cluster, self.wake)
        self.planner.map = cluster.map
        self.lease.say(dashboard=cluster.dashboard)
        for watcher in self._watchers:
            watcher.attach(cluster.client)
        while True:
            self._woken.clear()
            stop = self._stop()
            seconds = limits.seconds_needed(self.campaign, self.ledger)
            self._take_in(cluster, stop)
            if ending := self.ending(stop, cluster.out_of_time(seconds)):
                return ending
            new = 0 if stop else self._runs_to_choose()
            waiting = 0 if stop else len(self.ledger.having("waiting"))
            room = 0 if stop else launcher.launch(seconds)
            self._keep_planner_busy(min(new, room), idle=not (new or waiting or self.flights))
            still_waiting = 0 if stop else len(self.ledger.having("waiting"))
            wanted = min(self.campaign.plan.parallel, len(self.flights) + still_waiting + new)
            cluster.tend(Demand(wanted, seconds, self.flights.by_worker()))
            self._report(stop, cluster.delay() or launcher.trouble)
            self._woken.wait(TICK)

    def ending(self, stop: Stop = Stop.NO, out_of_time: bool = False) -> Ending | None:
        """How the controller's work ends, if it ends here. Raises PboError on a lasting fault."""
        if stop == Stop.LEAVE:
            return Ending("interrupted", "the controller was ended; runs in flight carry on")
        if self.flights:
            return None
        allowance = limits.allowance(self.campaign, self.ledger, self.planner.step)
        waiting = self.ledger.having("waiting")
        complete = not waiting and (not allowance.runs or self._used_up)
        if stop and not (complete and stop == Stop.AFTER):
            return Ending("stopped", "stopped on request")
        if not waiting and (fault := limits.fault(self.ledger, self._first_row, complete)):
            raise fault
        if waiting or self._runs_to_choose():
            return (
                Ending("interrupted", "the allocation has no time for another run")
                if out_of_time
                else None
            )
        if self.planner.busy or self.planner.stale:
            return None
        if not complete:
            return Ending("stopped", "the runs that were asked for have ended")
        return Ending(
            "finished", "every setting has been run" if allowance.runs else allowance.limit
        )

    def show(self) -> None:
        self._shown = time.monotonic()
        for watcher in self._watchers:
            watcher.show(self.ledger, self.planner.step, self.lease.beacon)

    def _stop(self) -> Stop:
        self.lease.check()
        stop = max(self._signals.stop, stopping.requested(self.campaign.home))
        for flight in self.flights if stop in (Stop.AFTER, Stop.NOW) else ():
            if stop == Stop.NOW or not (flight.claim or flight.attempt.has("claim")):
                flight.cancel()
        return stop

    def _take_in(self, cluster: Cluster, stop: Stop) -> None:
        """Commit what has arrived: outcomes, users' requests, and the planner's points."""
        outcomes = self.flights.collect(cluster.job_ending)
        if any(outcome.status != "interrupted" for outcome in outcomes):
            self.lease.say(progressed=True)
        inbox.serve(self.ledger)
        if (points := self.planner.take()) is not None and not stop:
            self._used_up = not points
            points = points[: self._runs_to_choose()]
            self._quota -= len(points)
            self.ledger.commit(*inbox.planned(self.ledger, points, "campaign"))

    def _runs_to_choose(self) -> int:
        if self._used_up or limits.fault(self.ledger, self._first_row, last_word=False):
            return 0
        return min(
            limits.allowance(self.campaign, self.ledger, self.planner.step).runs, self._quota
        )

    def _keep_planner_busy(self, count: int, idle: bool) -> None:
        if self.planner.busy:
            return
        if count:
            self.planner.decide(count)
        else:
            self.planner.refresh(urgent=idle)

    def _report(self, stop: Stop, delay: str) -> None:
        if stop:
            self.lease.say(state="stopping", note=_STOPPING[stop])
        elif delay and not any(flight.claim for flight in self.flights):
            self.lease.say(state="waiting", note=delay)
        else:
            self.lease.say(state="running", note=delay)
        if time.monotonic() > self._shown + SHOW_EVERY:
            self.show()
