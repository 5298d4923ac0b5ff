"""Time whole campaigns of sleeping simulators, and every command on a small and a large one.

    python -m benchmarks.campaigns slots FOLDER --slots 16 --runs 200 --seconds 20 60
    python -m benchmarks.campaigns commands FOLDER --runs 1500

A folder that already holds the finished campaign is measured again without being run again.
"""

import argparse
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from pbo_hpc import open_campaign
from pbo_hpc.campaign.config.load import load
from pbo_hpc.campaign.controller.lifecycle import open_ledger
from pbo_hpc.simulator.attempt import Outcome
from pbo_hpc.store.home import Home
from pbo_hpc.store.lease import Lease, live_heartbeat
from pbo_hpc.store.ledger import Ledger
from pbo_hpc.views.dashboard_link import link

PBO = [sys.executable, "-m", "pbo_hpc"]
NAMES = ["c", "z1", "z2", "z3", "z4", "z5"]
# No accuracy benchmark uses this function. Jinja and Python read it alike.
FORMULA = (
    "exp(-2 * c) + (z1 - c * z2) ** 2 + 0.3 * sin(4 * z2 + c) * z3 + (z4 - 0.4) ** 2 + 0.1 * z5"
)


def write_campaign(folder: Path, runs: int, slots: int, low: float, high: float) -> None:
    inputs = "\n".join(f"{name} = [0.0, 1.0]" for name in NAMES[1:])
    sleep = f"{low} + {high - low} * (run * 0.6180339887 % 1)"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "campaign.toml").write_text(
        f"[campaign]\nruns = {runs}\nparallel = {slots}\n[control]\nc = [0.0, 1.0]\n"
        f'[inputs]\n{inputs}\n[objective]\nminimize = "y"\n'
        f'[simulator]\ncommand = "sleep {{{{ {sleep} }}}}; echo y = {{{{ {FORMULA} }}}}"\n'
        "[outputs]\ny = { file = \"stdout\", pattern = 'y = (\\S+)' }\n"
    )


def slots(folder: Path, runs: int, count: int, low: float, high: float) -> None:
    write_campaign(folder, runs, count, low, high)
    controller = psutil.Popen([*PBO, "run", folder], stdout=subprocess.DEVNULL)
    memory = []
    while controller.poll() is None:
        memory.append(controller.memory_info().rss / 2**20)
        time.sleep(2)
    outcomes = [run.attempts[-1].outcome for run in Ledger(Home(folder)).runs.values()]
    starts, ends = np.sort([(each.started, each.ended) for each in outcomes if each], axis=0).T
    busy = np.minimum(ends, starts[-1]).sum() - starts.sum()
    print(f"slots busy, first to last launch: {busy / (count * (starts[-1] - starts[0])):.1%}")
    gaps = starts[count:] - ends[:-count]  # the k-th end frees the slot of start k + count
    if len(near := gaps[max(125 - count, 0) : max(175 - count, 0)]):
        print(f"a run's end to the next start, runs 125-175: median {np.median(near):.2f} s")
    print(f"the same over all runs: median {np.median(gaps):.2f} s, longest {gaps.max():.1f} s")
    if len(memory) > 10:
        print(
            "controller's MB by fifths:", [round(max(part)) for part in np.array_split(memory, 5)]
        )
    stored = [path.stat().st_size for path in Home(folder).state.rglob("*") if path.is_file()]
    print(f"store: {len(stored)} files, {sum(stored) / 1e6:.1f} MB")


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
    print(f"{'a commit':<32}{1000 * np.median(times[-100:]):8.1f} ms")
    return table


def dashboard_load(folder: Path, runs: int) -> float:
    """Seconds until Chromium has drawn the Campaign tab, while one more run sleeps."""
    from playwright.sync_api import sync_playwright  # the other timings do without it

    write_campaign(folder, runs + 1, 1, 600, 600)
    home = Home(folder)
    controller = psutil.Popen([*PBO, "run", folder, "--same-simulator"], stdout=subprocess.DEVNULL)
    try:
        while not Ledger(home).having("running") or controller.cpu_percent(1) > 20:
            assert controller.poll() is None
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            began = time.perf_counter()
            page.goto(link(home, live_heartbeat(home)))
            page.wait_for_function("window.Bokeh?.documents[0]?.is_idle")
            return time.perf_counter() - began
    finally:
        subprocess.run([*PBO, "stop", folder, "--now"], check=True, capture_output=True)


def commands(folder: Path, runs: int) -> None:
    def timed(label: str, action: Callable[[], object], repeats: int = 1) -> None:
        times = []
        for _ in range(repeats):
            began = time.perf_counter()
            action()
            times.append(time.perf_counter() - began)
        print(f"{label:<32}{np.median(times):8.2f} s", flush=True)

    def pbo(*words: object) -> Callable[[], object]:
        return lambda: subprocess.run([*PBO, *map(str, words)], check=True, capture_output=True)

    main, other = folder / f"stored-{runs}", folder / f"imported-{runs}"
    for each in (main, other):
        shutil.rmtree(each, ignore_errors=True)
        write_campaign(each, runs + 1, 1, 0, 0)
    fill(main, runs).to_csv(table := folder / f"runs-{runs}.csv", index=False)
    timed("run: one more, from cold chains", pbo("run", main))
    write_campaign(main, runs + 2, 1, 0, 0)
    began = time.time()
    pbo("run", main)()
    first = Ledger(Home(main)).runs[runs + 2].attempts[0].outcome
    assert first and first.started
    print(f"{'resume, to the first start':<32}{first.started - began:8.2f} s")
    timed("--help", pbo("--help"), 3)
    timed("status", pbo("status", main), 3)
    timed("check", pbo("check", main))
    timed("import", pbo("import", other, table))
    timed("export", pbo("export", main))
    timed("export --runs", pbo("export", main, "--runs"))
    timed("export --at", pbo("export", main, "--at", 0.33))
    timed("report", pbo("report", main))
    timed("open_campaign().runs()", lambda: open_campaign(main).runs())
    timed("open_campaign().profile(at)", lambda: open_campaign(main).profile(at=[0.33]))
    print(f"{'the dashboard, in a browser':<32}{dashboard_load(main, runs + 2):8.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["slots", "commands"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--seconds", type=float, nargs=2, default=(20, 60))
    options = parser.parse_args()
    if options.what == "slots":
        slots(options.folder.resolve(), options.runs, options.slots, *options.seconds)
    else:
        commands(options.folder.resolve(), options.runs)
