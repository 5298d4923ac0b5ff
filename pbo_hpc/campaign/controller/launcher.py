"""Put waiting runs into free slots, and give every attempt in flight a Dask task."""

import logging
import time
from collections.abc import Callable

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.controller.orders import Orders
from pbo_hpc.campaign.running_attempts import RunningAttempt, RunningAttempts
from pbo_hpc.cluster.cluster import Cluster
from pbo_hpc.simulator.attempt import Slot
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Entry, Run

# Seconds until a task that has ended is sent again. Each error, as when `sbatch` refuses a job,
# doubles the wait, since sites limit how often SLURM may be called.
FIRST_WAIT, LONGEST_WAIT = 5.0, 160.0

log = logging.getLogger(__name__)


class Launcher:
    def __init__(
        self,
        campaign: Campaign,
        ledger: Ledger,
        running: RunningAttempts,
        cluster: Cluster,
        wake: Callable[[], None],
    ) -> None:
        self._campaign, self._ledger, self._running = campaign, ledger, running
        self._cluster, self._wake = cluster, wake
        self._orders = Orders(campaign, ledger, [each.attempt for each in running])

    def launch(self, runs: list[Run], seconds: float) -> int:
        """Start what can be started of `runs`; one that is done is repeated as a check.

        Returns how many more runs of `seconds` there is room for.
        """
        addresses = self._cluster.connected.addresses()
        for running in self._running:
            self._review(running, addresses)
        free = self._cluster.free_slots(self._running.slots(), seconds)
        for running in self._running:
            if running.future or running.cancelled:
                continue
            if running.slot is None and free and (not running.claim or self._cluster.runs_are_jobs):
                running.slot = free.pop(0)
            if running.slot and running.slot.worker in addresses:
                self._dispatch(running, running.slot, addresses)
        del free[max(self._campaign.plan.parallel - len(self._running), 0) :]
        starts = list(zip(runs, free, strict=False))
        if starts:
            self._orders.check_files()
        self._ledger.commit(*(self._launched(run) for run, _ in starts))
        for run, slot in starts:
            if not run.open:
                log.warning("Repeating run %d, to see if the machine still works", run.number)
            self._dispatch(self._running.add(run.number, len(run.attempts) + 1), slot, addresses)
        return len(free) - len(starts)

    def _launched(self, run: Run) -> Entry:
        cores = self._campaign.level(run.inputs).cores
        return {"kind": "launched" if run.open else "checked", "run": run.number, "cores": cores}

    def _review(self, running: RunningAttempt, addresses: dict[str, str]) -> None:
        """Drop a task whose worker is gone, or that has ended while its attempt goes on."""
        if not running.future:
            return
        wait = min(FIRST_WAIT * 2**running.errors, LONGEST_WAIT)
        overdue = running.future.done() and time.monotonic() > running.dispatched + wait
        if overdue and running.future.status == "error":
            running.errors += wait < LONGEST_WAIT
            if (trouble := str(running.future.exception())) != running.trouble:
                log.warning("Run %d could not be started yet: %s", running.run, trouble)
            running.trouble = trouble
        if overdue or running.address not in addresses.values():
            running.future = None
            if not (running.claim and running.claim.slot):
                running.slot = None

    def _dispatch(self, running: RunningAttempt, slot: Slot, addresses: dict[str, str]) -> None:
        run = self._ledger.runs[running.run]
        if not running.attempt.has("claim"):
            self._orders.write(running.attempt, run, run.attempts[running.number - 1].check)
        running.slot, running.address = slot, addresses.get(slot.worker)
        if running.address:
            running.dispatched = time.monotonic()
            site = self._campaign.level(run.inputs).site
            running.future = self._cluster.dispatch(running.attempt, slot, running.address, site)
            running.future.add_done_callback(lambda _: self._wake())
