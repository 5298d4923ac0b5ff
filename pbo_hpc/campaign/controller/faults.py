"""Faults that end a campaign early, and the words for a failed run: functions of the ledger."""

from pbo_hpc.errors import PboError
from pbo_hpc.simulator.outputs import tail
from pbo_hpc.simulator.spec import STREAMS
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.store.runs import MAX_INTERRUPTIONS, Run

FIRST_FAILURES = 6  # even if half of all designs fail, this is chance only 1 time in 64
ABANDONED_IN_A_ROW = 3  # by then, 15 attempts were lost and none gave a result
LOGS = (*STREAMS, ".pbo/log")


def lasting_fault(ledger: Ledger, since: int, at_end: bool) -> PboError | None:
    """Why going on would only waste the budget, judging by the ledger's rows after `since`.

    With `at_end` no more runs are coming, so even a few failures and no success are a fault.
    Before that only the last level of fidelity counts, as the profile can do without the others.
    """
    own, costs = [run for run in ledger.results() if run.source], ledger.costs()
    fine = [run for run in own if not costs.level(run.inputs)]
    judged = fine or (own if at_end else [])
    recent = [run for run in judged if run.settled > since]
    enough = 1 if at_end else FIRST_FAILURES
    if len(recent) >= enough and all(run.status == "failed" for run in judged):
        failure = describe_failure(ledger, recent[-1])
        if all(run.status == "failed" for run in own):
            return PboError(
                f"The first {len(own)} runs all failed. {failure}\n"
                "Fix the cause, then resume with `pbo run` or `pbo submit`, which tries them "
                "again."
            )
        has_profile = any(not costs.level(run.inputs) for run in ledger.having("done"))
        if len(recent) >= FIRST_FAILURES or not has_profile:  # an imported run may give it one
            return PboError(
                f"Coarse runs succeed, but all {len(fine)} at the last level failed. {failure}\n"
                "Fix the cause, use `pbo retry --failed`, and resume with `pbo run` or "
                "`pbo submit`."
            )
    newest = max((run.settled for run in own), default=0)
    lost = [run for run in ledger.having("abandoned") if run.settled > max(since, newest)]
    if len(lost) >= ABANDONED_IN_A_ROW:
        return PboError(
            f"{len(lost)} runs in a row were each interrupted {MAX_INTERRUPTIONS} times. "
            f"{describe_failure(ledger, lost[-1])}\n"
            "If runs outlast their jobs, raise slurm.walltime."
        )
    return None


def describe_failure(ledger: Ledger, run: Run, attempt: int = 0) -> str:
    """The reason, and the ends of the logs: of one `attempt`, or else of the stored run."""
    outcome = (attempt and run.attempts[attempt - 1].outcome) or run
    folder = (ledger.home.attempt(run.number, attempt) if attempt else ledger.attempt(run)).folder
    logs = {folder / name: tail(folder / name, 10) for name in LOGS}
    ends = (f"\nThe end of {path}:\n{text}" for path, text in logs.items() if text.strip())
    return f"Run {run.number}: {outcome.reason}: {outcome.detail}" + "".join(ends)
