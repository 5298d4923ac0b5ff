"""Time every command, the Python reader and the dashboard, by the wall clock.

python -m benchmarks.commands FOLDER --runs 150     on a made-up campaign, which it puts there
python -m benchmarks.commands FOLDER                the reading commands, on a campaign of yours
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.campaigns import FORMULA, NAMES, PBO, write_campaign
from pbo_hpc.campaign.config.load import load
from pbo_hpc.campaign.controller.lifecycle import open_ledger
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views.dashboard_link import link

OFF_GRID = 0.33  # of the control's range
READER = "import sys, pbo_hpc; pbo_hpc.open_campaign(sys.argv[1])."


def show(label: str, seconds: float) -> None:
    print(f"{label:<44}{seconds:8.3f} s", flush=True)


def seconds_of(*command: object, repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def fill(folder: Path, runs: int) -> pd.DataFrame:
    """Commit finished runs as a controller would, without running them. Times the last commits."""
    table = pd.DataFrame(np.random.default_rng(0).random((runs, len(NAMES))), columns=NAMES)
    table["y"] = table.eval(FORMULA)
    home, times = Home(folder), []
    with Lease(home) as lease:
        ledger = open_ledger(load(folder, home), lease)
        for number, row in enumerate(table.to_dict("records"), 1):
            now = time.time() - 60 * (runs - number)
            outcome = asdict(Outcome("done", {"y": row.pop("y")}, started=now - 100, ended=now))
            began = time.perf_counter()
            ledger.commit(
                {"kind": "planned", "run": number, "inputs": row, "origin": "campaign"},
                {"kind": "launched", "run": number, "cores": 1, "time": now - 100},
                {"kind": "ended", "run": number, "attempt": 1, "outcome": outcome},
            )
            times.append(time.perf_counter() - began)
    show("a commit", np.median(times[-100:]))
    return table


def reading(folder: Path) -> None:
    """The first report is that after the controller's last step."""
    (at,) = load(folder, Home(folder)).space.decode_control(np.array([OFF_GRID]))
    show("status", seconds_of(*PBO, "status", folder, repeats=3))
    show("export", seconds_of(*PBO, "export", folder))
    show("export --at", seconds_of(*PBO, "export", folder, "--at", at, repeats=3))
    for call in ("runs()", f"profile([{at}])"):
        show(f"Python: {call}", seconds_of(sys.executable, "-c", READER + call, folder))
    with tempfile.TemporaryDirectory() as scratch:
        for label in ("report", "report again"):
            show(label, seconds_of(*PBO, "report", folder, "--to", Path(scratch, "report.html")))


def verifying(folder: Path) -> None:
    """It is stopped once its run has started, so the controller stores no new answer."""
    home, began = Home(folder), time.time()
    number = Ledger(home).next_number
    process = subprocess.Popen([*PBO, "verify", folder, "--at", str(OFF_GRID)])
    chosen = None
    while not (claim := home.attempt(number, 1).claim()):
        chosen = chosen or (time.time() if live_heartbeat(home) else None)
        assert process.poll() is None
        time.sleep(0.02)
    show("verify: until it has the design", (chosen or claim.started) - began)
    show("verify: until the run starts", claim.started - began)
    subprocess.run([*PBO, "stop", folder], check=True, capture_output=True)
    process.wait()


def resuming(folder: Path, runs: int) -> None:
    """One more run, which sleeps while Chromium draws the Campaign tab."""
    from playwright.sync_api import sync_playwright  # the other timings do without it

    write_campaign(folder, runs + 1, 1, 600, 600)
    home, began = Home(folder), time.time()
    attempt = home.attempt(Ledger(home).next_number, 1)
    controller = psutil.Popen([*PBO, "run", folder, "--same-simulator"], stdout=subprocess.DEVNULL)
    try:
        while not (claim := attempt.claim()) or controller.cpu_percent(1) > 20:
            assert controller.poll() is None
            time.sleep(0.1)
        show("run, resumed: until the first run starts", claim.started - began)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            began = time.time()
            page.goto(link(home, live_heartbeat(home)))
            page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
            show("the dashboard, in a browser", time.time() - began)
    finally:
        subprocess.run([*PBO, "stop", folder, "--now"], check=True, capture_output=True)


def everything(folder: Path, runs: int) -> None:
    main, other = folder / f"stored-{runs}", folder / f"imported-{runs}"
    for each in (main, other):
        shutil.rmtree(each, ignore_errors=True)
        write_campaign(each, runs + 1, 1, 0, 0)
    fill(main, runs).to_csv(table := folder / f"runs-{runs}.csv", index=False)
    show("--help", seconds_of(*PBO, "--help", repeats=3))
    show("check", seconds_of(*PBO, "check", main))
    show("import", seconds_of(*PBO, "import", other, table))
    show("run, from cold: one run and the profile", seconds_of(*PBO, "run", main))
    reading(main)
    verifying(main)
    show("export --at, after a new run", seconds_of(*PBO, "export", main, "--at", OFF_GRID))
    resuming(main, runs + 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int)
    options = parser.parse_args()
    if options.runs:
        everything(options.folder.resolve(), options.runs)
    else:
        reading(options.folder.resolve())
