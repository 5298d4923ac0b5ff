"""Put waiting runs into free seats, and give every attempt in flight a Dask task."""

import logging
import time
from collections.abc import Callable

from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.running_attempts import RunningAttempt, RunningAttempts
from pbo_hpc.cluster.cluster import Cluster
from pbo_hpc.simulator.attempt import Order, Seat
from pbo_hpc.store.ledger import Ledger

DISPATCH_AGAIN_AFTER = 5.0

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

    def launch(self, seconds: float) -> int:
        """Start what can be started. Returns how many more runs of `seconds` there is room for."""
        addresses = self._cluster.connected.addresses()
        for flight in self._running:
            self._review(flight, addresses)
        free = self._cluster.free_seats(self._running.seats(), seconds)
        for flight in self._running:
            if flight.future or flight.cancelled:
                continue
            if flight.seat is None and free and (not flight.claim or self._cluster.runs_are_jobs):
                flight.seat = free.pop(0)
            if flight.seat and flight.seat.worker in addresses:
                self._dispatch(flight, flight.seat, addresses)
        del free[max(self._campaign.plan.parallel - len(self._running), 0) :]
        starts = list(zip(self._ledger.having("waiting"), free, strict=False))
        cores = self._campaign.cores
        self._ledger.commit(
            *({"kind": "launched", "run": run.number, "cores": cores} for run, _ in starts)
        )
        for run, seat in starts:
            self._dispatch(self._running.add(run.number, len(run.attempts) + 1), seat, addresses)
        return len(free) - len(starts)

    def _review(self, flight: RunningAttempt, addresses: dict[str, str]) -> None:
        """Drop a task whose worker is gone, or that has ended while its attempt goes on."""
        if not flight.future:
            return
        overdue = (
            flight.future.done() and time.monotonic() > flight.dispatched + DISPATCH_AGAIN_AFTER
        )
        if overdue and flight.future.status == "error":
            if (trouble := str(flight.future.exception())) != flight.trouble:
                log.warning("Run %d could not be started yet: %s", flight.run, trouble)
            flight.trouble = trouble
        if overdue or flight.address not in addresses.values():
            flight.future = None
            if not (flight.claim and flight.claim.seat):
                flight.seat = None

    def _dispatch(self, flight: RunningAttempt, seat: Seat, addresses: dict[str, str]) -> None:
        if not flight.attempt.has("claim"):
            campaign, run = self._campaign, self._ledger.runs[flight.run]
            order = Order(run.number, run.inputs, campaign.simulator, str(campaign.folder))
            flight.attempt.prepare(order)
        flight.seat, flight.address = seat, addresses.get(seat.worker)
        if flight.address:
            flight.dispatched = time.monotonic()
            flight.future = self._cluster.dispatch(flight.attempt, seat, flight.address)
            flight.future.add_done_callback(lambda _: self._wake())
