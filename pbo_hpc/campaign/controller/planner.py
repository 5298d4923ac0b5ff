"""The model's work, in a thread of its own, so that the controller goes on collecting results."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from pbo_hpc.campaign.answer import Answer
from pbo_hpc.campaign.config.load import Campaign
from pbo_hpc.campaign.model import rebuild, take_step
from pbo_hpc.diagnostics import successes
from pbo_hpc.profile import ProfileOptimizer
from pbo_hpc.profile.learner import FEWEST_RUNS
from pbo_hpc.space import Point
from pbo_hpc.store.lease import Lease
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import Run
from pbo_hpc.store.steps import Steps, digest

REFRESH_EVERY = 20.0

log = logging.getLogger(__name__)


class Planner:
    """One piece of work at a time: a decision, or a refresh of the stored profile.

    Only decisions advance the chains, so the timing of refreshes never changes which runs are made.
    """

    def __init__(
        self, campaign: Campaign, ledger: Ledger, lease: Lease, wake: Callable[[], None]
    ) -> None:
        self._campaign, self._ledger, self._lease, self._wake = campaign, ledger, lease, wake
        self._steps = Steps(campaign.home)
        for path in self._steps.mend():
            log.warning("%s was damaged or missing, and will be computed again", path)
        self.step = self._steps.newest()
        self._chains = self._steps.chains()
        self._answers: queue.SimpleQueue[list[Point] | BaseException] = queue.SimpleQueue()
        self._working = False
        self._saving = threading.Lock()
        self._closed = False
        self._digest = (-1, "")
        self._rested = time.monotonic() + REFRESH_EVERY
        self.map: Callable[..., Iterable[Any]] = map

    @property
    def busy(self) -> bool:
        return self._working or not self._answers.empty()

    @property
    def stale(self) -> bool:
        """Whether the stored profile is only a decision's estimate, or lacks some results."""
        if self._digest[0] != self._ledger.rows:
            done = successes(self._campaign.problem, self._ledger.results())
            fine = any(not self._campaign.space.level(run.inputs) for run in done)
            enough = fine and len(done) >= FEWEST_RUNS
            now = digest(self._campaign.settings, self._ledger.results()) if enough else ""
            self._digest = (self._ledger.rows, now)
        stored = self.step.digest if self.step and self.step.final else ""
        return self._digest[1] not in ("", stored)

    def decide(self, count: int) -> None:
        """Choose `count` points with one update of the model. `take` delivers them."""
        self._begin(
            self._decide, count, self._ledger.results(), self._ledger.having("waiting", "running")
        )

    def refresh(self, urgent: bool) -> None:
        if self.stale and (urgent or time.monotonic() > self._rested):
            self._begin(self._refresh, self._ledger.results())

    def take(self) -> list[Point] | None:
        """The points of a finished decision, once. An error in the thread is raised here."""
        answer = None if self._answers.empty() else self._answers.get()
        if isinstance(answer, BaseException):
            raise answer
        return answer

    def close(self) -> None:
        """Abandon any work, though not in the middle of storing it."""
        with self._saving:
            self._closed = True

    def _begin(self, work: Callable[..., None], *arguments: Any) -> None:
        def guarded() -> None:
            try:
                work(*arguments)
            except Exception as error:  # noqa: BLE001  (raised again by `take`)
                self._answers.put(error)
            self._working = False
            self._wake()

        self._working = True
        threading.Thread(target=guarded, daemon=True).start()

    def _decide(self, count: int, results: list[Run], pending: list[Run]) -> None:
        optimizer = rebuild(self._campaign.settings, results, self._chains, pending, self.map)
        self._answers.put(optimizer.ask(count))
        self._wake()
        self._chains = optimizer.state()
        if optimizer.has_model and len(results) + len(pending) + count > optimizer.initial:
            self._store(optimizer, results, final=False)

    def _refresh(self, results: list[Run]) -> None:
        began = time.monotonic()
        home, settings = self._campaign.home, self._campaign.settings
        answer = Answer(home, settings, results, self._chains, self.map)
        self._store(answer.optimizer, results, final=True)
        with self._saving:
            if not self._closed:
                answer.store()
        self._rested += 10 * (time.monotonic() - began)

    def _store(self, optimizer: ProfileOptimizer, results: list[Run], final: bool) -> None:
        number = self.step.number + 1 if self.step else 1
        step, posterior = take_step(optimizer, self._campaign.settings, results, number, final)
        with self._saving:
            if not self._closed:
                self._lease.check()
                self._steps.save(step, self._chains, posterior, self._campaign.plan.keep_draws)
        self.step, self._rested = step, time.monotonic() + REFRESH_EVERY
