"""`pbo status`. It must answer within a second, so it imports no heavy library and fits nothing."""

import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pbo_hpc import formatting
from pbo_hpc.campaign.job_chain.failed_start import failed_start
from pbo_hpc.cluster.batch.slurm import queued_controller
from pbo_hpc.simulator.attempt import LOST_AFTER
from pbo_hpc.store.home import Home
from pbo_hpc.store.runs import Run
from pbo_hpc.views.dashboard_link import job_in_words, link
from pbo_hpc.views.levels import level_facts, levels_in_words
from pbo_hpc.views.snapshot import STATUSES, Snapshot
from pbo_hpc.views.terminal.text_plot import sketch
from pbo_hpc.views.time_left import seconds_left, time_left_in_words

REFRESH = 2.0
QUEUE_REFRESH = 30.0  # sites limit how often SLURM may be asked
REASONS_SHOWN = 3
RESUME = "resume with `pbo run` or `pbo submit`"
NEXT = {
    "new": "start with `pbo run` or `pbo submit`",
    "finished": "see the results with `pbo report` or `pbo export`",
    "stopped": RESUME,
    "interrupted": RESUME,
    "failed": f"fix the cause, then {RESUME}",
}


def summary(home: Home, budget: int | None = None, file: Path | None = None) -> dict[str, Any]:
    """The status as JSON values. `budget` stands in for that of a campaign that has not started."""
    return _facts(Snapshot.read(home, file), budget)


def show(
    home: Home, budget: int | None = None, watch: bool = False, file: Path | None = None
) -> None:
    """Print the status. With `watch`, keep it fresh until the campaign finishes, or Ctrl-C."""
    terminal = sys.stdout.isatty()
    with suppress(KeyboardInterrupt):
        while True:
            snapshot = Snapshot.read(home, file)
            facts = _facts(snapshot, budget)
            text = screen(snapshot, facts, *shutil.get_terminal_size())
            print("\x1b[H\x1b[J" * (watch and terminal) + text, flush=True)
            if not watch or facts["state"] == "finished":
                return
            asks_slurm = (
                not snapshot.heartbeat and _may_be_queued(snapshot) and shutil.which("squeue")
            )
            time.sleep(QUEUE_REFRESH if asks_slurm else REFRESH)


def screen(snapshot: Snapshot, facts: dict[str, Any], width: int, height: int) -> str:
    """The facts, and under them as tall a plot as the screen has room for."""
    lines = [f"{formatting.one_line(facts['name'])}: {facts['state']}"]
    lines += [
        f"  {label:<12}{formatting.printable(text)}"
        for label, text in _rows(snapshot, facts, width)
    ]
    room = height - sum(-(-len(line) // width) for line in lines) - 2
    if snapshot.valid_step and room >= 7:
        plot = sketch(snapshot.problem, snapshot.valid_step, min(width, 100) - 3, min(room, 14))
        lines += ["", *(f"  {formatting.printable(line)}" for line in plot)]
    return "\n".join(lines).rstrip()


def _facts(snapshot: Snapshot, budget: int | None) -> dict[str, Any]:
    ledger, heartbeat, step = snapshot.ledger, snapshot.heartbeat, snapshot.valid_step
    home, started = ledger.home, ledger.settings is not None
    state, message = snapshot.state()
    if not heartbeat and _may_be_queued(snapshot) and (job := queued_controller(home)):
        state, message = "queued", job_in_words(job)
    elif not heartbeat and (reason := failed_start(home)):
        state, message = "failed", reason
    counts = ledger.counts()
    if not heartbeat:
        counts["running"] = 0
        counts.update(_unwatched(home, run) for run in ledger.having("running"))
    widest = snapshot.widest()
    return {
        "name": snapshot.settings["name"] if started else home.folder.resolve().name,
        "state": state,
        "message": message,
        **{status: counts[status] for status in (*STATUSES, "uncollected")},
        "feasible": snapshot.feasible if started else 0,
        "imported": sum(run.origin == "imported" for run in ledger.runs.values()),
        "spent": ledger.spent(),
        "budget": snapshot.budget if started else budget,
        "levels": level_facts(ledger, step),
        "parallel": snapshot.slots if started else None,
        "core_hours": ledger.core_hours(),
        "seconds_left": 0.0 if state == "finished" else seconds_left(snapshot),
        "widest_band": widest and {"width": widest[0], "at": widest[1]},
        "outliers": step.outliers if step else [],
        "unused_derivatives": snapshot.unused_derivatives(step),
        "failures": [_failure(snapshot, runs) for runs in snapshot.failures()],
        "controller": heartbeat
        and {
            "host": heartbeat.process.host,
            "pid": heartbeat.process.pid,
            "job": heartbeat.process.job,
        },
        "dashboard": link(home, heartbeat),
        "edited": snapshot.edit.notice or None,
        "damage": list(snapshot.damage),
    }


def _may_be_queued(snapshot: Snapshot) -> bool:
    return snapshot.ledger.settings is None or snapshot.settings["slurm"] is not None


def _unwatched(home: Home, run: Run) -> str:
    """What has become of a run that was in flight when the controller ended."""
    attempt = home.attempt(run.number, len(run.attempts))
    if outcome := attempt.outcome():
        return "waiting" if outcome.status == "interrupted" else "uncollected"
    if (claim := attempt.claim()) is None:
        return "waiting"
    if (alive := claim.supervisor.alive()) is None:
        alive = time.time() - max(attempt.last_heartbeat(), claim.started) < LOST_AFTER
    return "running" if alive else "waiting"


def _failure(snapshot: Snapshot, runs: list[Run]) -> dict[str, Any]:
    log, reason = snapshot.log(runs[-1]), runs[-1].reason or "no reason given"
    numbers = [run.number for run in runs]
    return {"reason": reason, "runs": numbers, "detail": runs[-1].detail, "log": log and str(log)}


def _rows(snapshot: Snapshot, facts: dict[str, Any], width: int) -> list[tuple[str, str]]:
    rows = [("", formatting.one_line(line, 4 * width)) for line in facts["message"].splitlines()]
    if snapshot.ledger.settings:
        rows.append(("runs", snapshot.counts_in_words(facts)))
    else:
        rows.append(("runs", f"0 of {facts['budget']}" if facts["budget"] else "none"))
    rows += _under("levels", levels_in_words(snapshot.ledger, snapshot.valid_step))
    rows.append(("controller", _controller(facts)))
    if facts["edited"]:
        rows.append(("edited", facts["edited"]))
    if facts["uncollected"]:
        ended = formatting.counted(facts["uncollected"], "run")
        rows.append(("", f"{ended} ended since; resuming collects the results"))
    if facts["dashboard"]:
        rows.append(("dashboard", "`pbo dashboard` gives the link"))
    if facts["state"] != "finished" and (left := time_left_in_words(snapshot)):
        rows.append(("time left", left))
    if facts["core_hours"]:
        rows.append(("cost", f"{formatting.number(facts['core_hours'], 3)} core-hours so far"))
    if step := snapshot.step:
        current = f"{snapshot.widest_in_words()}, from {formatting.counted(step.runs, 'run')}"
        current += "" if step.final else " (a working estimate)"
        stale = "out of date; `pbo report` and `pbo export` compute it afresh"
        rows.append(("widest band", current if snapshot.valid_step else stale))
    if facts["outliers"]:
        rows.append(("outliers", formatting.left_out(facts["outliers"])))
    unused = facts["unused_derivatives"].items()
    rows += _under("not used", [formatting.why(name, why, 4 * width) for name, why in unused])
    rows += _failure_rows(facts["failures"], width)
    rows += [("damaged", f"{path}; resuming repairs it") for path in facts["damage"]]
    return rows


def _controller(facts: dict[str, Any]) -> str:
    if controller := facts["controller"]:
        job = f", SLURM job {controller['job']}" if controller["job"] else ""
        return f"alive: process {controller['pid']} on {controller['host']}{job}"
    if facts["state"] == "queued":
        return "not up yet; there is nothing to do but wait"
    return f"not running; {NEXT[facts['state']]}"


def _failure_rows(failures: list[dict[str, Any]], width: int) -> list[tuple[str, str]]:
    texts = []
    for failure in failures[:REASONS_SHOWN]:
        heading = f"{failure['reason']}, {formatting.counted(len(failure['runs']), 'run')}"
        texts.append(formatting.why(heading, failure["detail"], max(width - 15, 40)))
        texts += [f"see {failure['log']}"] if failure["log"] else []
    if others := failures[REASONS_SHOWN:]:
        runs = formatting.counted(sum(len(failure["runs"]) for failure in others), "run")
        texts.append(f"other reasons, {runs}: see `pbo export --runs`")
    return _under("failures", texts)


def _under(label: str, texts: list[str]) -> list[tuple[str, str]]:
    return [("" if index else label, text) for index, text in enumerate(texts)]
