"""Carry out the attempt in the current folder: `python -m pbo_hpc.simulator.supervisor`.

The same program runs on a laptop, under a SLURM worker and as a batch job. It needs neither the
controller nor the worker, and it uses relative paths, so the campaign may be moved under it.
"""

import math
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pbo_hpc.errors import InputError
from pbo_hpc.process import Process
from pbo_hpc.simulator import case, diagnosis
from pbo_hpc.simulator.attempt import CANCELLED, Attempt, Claim, Order, Outcome, Slot
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.solver import Solver
from pbo_hpc.simulator.spec import RunFailure

HEARTBEAT_EVERY = 10.0
POLL = 0.5
SIGNAL_GRACE = 2.0
PUBLISH_PATIENCE = 24 * 3600.0


class Supervisor:
    def __init__(self) -> None:
        self.attempt = Attempt(Path())
        self.terminated = False

    def run(self, slot: Slot | None) -> None:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._on_signal)
        me = Process.current()
        claim = Claim(me, slot, time.time())
        if not self.attempt.take(claim):
            return
        threading.Thread(target=self._beat, daemon=True).start()
        order = self.attempt.order()
        try:
            outcome = self._interruption() or self._solve(order)
        except RunFailure as failure:
            outcome = Outcome("failed", reason=failure.reason, detail=failure.detail)
        except InputError as error:  # as when a template divides by an input that is 0
            outcome = Outcome("failed", reason="deck not filled", detail=str(error))
        except OSError as error:
            outcome = Outcome("interrupted", reason="could not run", detail=str(error))
        self._publish(replace(outcome, started=claim.started, host=me.host, job=me.job))
        if outcome.status == "done":
            case.tidy(order.simulator, Path.cwd())

    def _solve(self, order: Order) -> Outcome:
        simulator = order.simulator
        values = order.values(Path.cwd())
        try:
            command = case.prepare(simulator, Path(order.campaign_dir), Path.cwd(), values)
        except RunFailure as failure:  # nothing that the inputs could have caused
            return Outcome("interrupted", reason=failure.reason, detail=failure.detail)
        deadline = time.monotonic() + (simulator.timeout or math.inf)
        kills = diagnosis.oom_kills()
        with Solver(command) as solver:
            while not (self._interruption() or time.monotonic() >= deadline):
                if solver.wait(min(POLL, deadline - time.monotonic())):
                    break
            signalled = self.terminated  # a signal that comes later finds the run finished
        code = solver.code
        # SLURM signals a job's processes in turn, so the solver can die before we are told.
        if "SLURM_JOB_ID" in os.environ and (code or diagnosis.was_signalled(Path())):
            signalled = self._await_signal()
        # Even 0 is no success after SIGTERM, which a solver may answer with unconverged results.
        if (code is None or signalled) and (interruption := self._interruption()):
            return interruption
        if code is None:
            raise RunFailure("timeout", f"still running after {simulator.timeout:g} s")
        if code:
            return diagnosis.explain(code, Path(), diagnosis.oom_kills() > kills)
        return Outcome("done", read_outputs(simulator, Path.cwd()))

    def _interruption(self) -> Outcome | None:
        if self.attempt.has("cancel"):
            return Outcome("interrupted", reason=CANCELLED)
        if self.terminated:
            detail = "a wall-time limit, pre-emption or cancellation ended it"
            return Outcome("interrupted", reason="job ended", detail=detail)
        return None

    def _await_signal(self) -> bool:
        deadline = time.monotonic() + SIGNAL_GRACE
        while not self.terminated and time.monotonic() < deadline:
            time.sleep(0.05)
        return self.terminated

    def _publish(self, outcome: Outcome) -> None:
        """A result that cost hours is worth waiting for room on the disk."""
        deadline = time.monotonic() + PUBLISH_PATIENCE
        while True:
            try:
                return self.attempt.publish(outcome)
            except OSError as error:
                if isinstance(error, FileNotFoundError) or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def _beat(self) -> None:
        while True:
            time.sleep(HEARTBEAT_EVERY)
            with suppress(OSError):
                self.attempt.heartbeat()

    def _on_signal(self, *_: object) -> None:
        self.terminated = True


if __name__ == "__main__":
    Supervisor().run(Slot(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else None)
