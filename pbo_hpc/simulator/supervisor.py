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
from typing import Any

from pbo_hpc.errors import InputError
from pbo_hpc.process import Process, Stopwatch
from pbo_hpc.simulator import case, diagnosis, post, shell
from pbo_hpc.simulator.attempt import CANCELLED, Attempt, Claim, Order, Outcome, Slot
from pbo_hpc.simulator.case.frozen import CHANGED, Watchlist
from pbo_hpc.simulator.case.trees import result_paths
from pbo_hpc.simulator.diagnosis import DISK_FULL, Evidence, Interruption
from pbo_hpc.simulator.outputs import read_outputs
from pbo_hpc.simulator.solver import Solver, messages
from pbo_hpc.simulator.solver.variables import set_variables
from pbo_hpc.simulator.spec import POST_FAILED, RunFailure, Simulator

HEARTBEAT_EVERY = 10.0
POLL = 0.5
SIGNAL_GRACE = 2.0  # seconds that SLURM may take from signalling the solver to signalling us
PUBLISH_PATIENCE = 24 * 3600.0
ROOM = 1 << 18  # bytes; a disk with less has refused a solver's buffer, or may have


class Supervisor:
    def __init__(self) -> None:
        self.attempt = Attempt(Path())
        self._terminated = False
        self._disk_was_full = ""
        self._clock: Stopwatch | None = None
        self._code: int | None = None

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
            outcome = Outcome("done", self._outputs(order))
        except RunFailure as failure:
            outcome = Outcome("failed", reason=failure.reason, detail=failure.detail)
        except Interruption as interruption:
            outcome = Outcome("interrupted", {}, *interruption.args)
        except InputError as error:  # as when a template divides by an input that is 0
            outcome = Outcome("failed", reason="deck not filled", detail=str(error))
        except OSError as error:
            reason = DISK_FULL if self._disk_full() else "could not run"
            outcome = Outcome("interrupted", reason=reason, detail=str(error))
        suspended = self._clock.suspended if self._clock else 0.0
        outcome = replace(outcome, started=claim.started, suspended=suspended)
        self._publish(replace(outcome, host=me.host, job=me.job), order)
        if outcome.status == "done" and order.simulator.keep is not None:
            needed = post.patterns_read(order.simulator, Path(order.campaign_dir), Path.cwd())
            case.tidy(order.simulator, Path.cwd(), needed)

    def _outputs(self, order: Order) -> dict[str, Any]:
        """Raises Interruption for whatever the inputs could not have caused."""
        self._check_requests()
        frozen = Path(order.frozen) if order.frozen else None
        in_place = Watchlist.read(frozen)
        if file := in_place.changed():
            raise Interruption(CHANGED, f"{file} has changed")
        values = order.values(Path.cwd())
        try:
            command = case.prepare(
                order.simulator, Path(order.campaign_dir), Path.cwd(), values, frozen
            )
        except RunFailure as failure:
            reason = DISK_FULL if self._disk_full() else failure.reason
            raise Interruption(reason, failure.detail) from None
        set_variables(order.simulator.command or "", Path(order.campaign_dir))
        try:
            return self._solve(order, command)
        finally:
            if file := in_place.changed(missing_too=False):  # the campaign may have been moved
                raise Interruption(CHANGED, f"{file} changed during the run")

    def _solve(self, order: Order, command: str) -> dict[str, Any]:
        simulator, evidence = order.simulator, [Evidence(Path())]
        try:
            self._execute(simulator, command, "", evidence[0])
            if simulator.post:
                line = shell.fill_command(simulator.post, order.values(Path.cwd()), shell.POST)
                evidence.append(Evidence(Path(), "post."))
                try:
                    with post.recording(simulator, Path()):
                        self._execute(simulator, line, "post.", evidence[1])
                except RunFailure as failure:
                    raise RunFailure(POST_FAILED, failure.detail) from None
            outputs = read_outputs(simulator, Path.cwd())
        except RunFailure as failure:
            if full := self._disk_was_full or self._disk_full():  # the message is lost on it
                raise Interruption(DISK_FULL, full) from None
            for each in evidence:
                each.check_machine()
                each.check_transient(order, self._code)
            said = messages.complaint(evidence[0].logs)
            detail = (
                failure.detail if said in failure.detail else f"{failure.detail}; it said: {said}"
            )
            raise RunFailure(failure.reason, detail) from None
        # Many solvers ignore a failed write, so their last line may not be their last iteration.
        if not simulator.success and (full := self._disk_full()):
            raise Interruption(DISK_FULL, full)
        return outputs

    def _execute(self, simulator: Simulator, command: str, prefix: str, evidence: Evidence) -> None:
        """Return if the command succeeds. Time in which the job is suspended does not count."""
        clock = self._clock = self._clock or Stopwatch()
        timeout = simulator.timeout or math.inf
        with Solver(command, prefix, lambda: _result_stamps(simulator)) as solver:
            while (left := timeout - clock.read()) > 0 and not solver.wait(min(POLL, left)):
                self._check_requests()
            signalled = self._terminated  # a signal that comes later finds the run finished
            clock.read()
        code = self._code = solver.code
        evidence.gather()
        # SLURM signals a job's processes in turn, so the solver can die before we are told.
        if "SLURM_JOB_ID" in os.environ and (code or evidence.was_signalled()):
            signalled = self._await_signal()
        # Even 0 is no success after SIGTERM, which a solver may answer with unconverged results.
        if code is None or signalled:
            self._check_requests()
        if code is None:
            raise RunFailure("timeout", f"still running after {timeout:g} s")
        evidence.check_steps()
        if code:
            raise evidence.crash(code)
        if not simulator.success:
            evidence.check_scripts()

    def _check_requests(self) -> None:
        if self.attempt.has("cancel"):
            raise Interruption(CANCELLED, "")
        if self._terminated:
            raise Interruption(
                "job ended", "a wall-time limit, pre-emption or cancellation ended it"
            )

    def _await_signal(self) -> bool:
        deadline = time.monotonic() + SIGNAL_GRACE
        while not self._terminated and time.monotonic() < deadline:
            time.sleep(0.05)
        return self._terminated

    def _disk_full(self, size: int = ROOM) -> str:
        return diagnosis.disk_full(Path(".pbo"), size)

    def _publish(self, outcome: Outcome, order: Order) -> None:
        """A result that cost hours is worth waiting for room on the disk."""
        deadline = time.monotonic() + PUBLISH_PATIENCE
        while True:
            try:
                return self.attempt.publish(outcome, order.inputs)
            except OSError as error:
                if isinstance(error, FileNotFoundError) or time.monotonic() > deadline:
                    raise
                time.sleep(1)

    def _beat(self) -> None:
        while True:
            time.sleep(HEARTBEAT_EVERY)
            with suppress(OSError):
                self.attempt.heartbeat()
            self._disk_was_full = self._disk_was_full or self._disk_full(1 << 13)

    def _on_signal(self, *_: object) -> None:
        self._terminated = True


def _result_stamps(simulator: Simulator) -> object:
    with suppress(FileNotFoundError):
        paths = result_paths(simulator, Path())
        return {path: (path.stat().st_size, path.stat().st_mtime_ns) for path in paths}
    return None


if __name__ == "__main__":
    Supervisor().run(Slot(sys.argv[1], int(sys.argv[2])) if sys.argv[1:] else None)
