"""Run a whole campaign of sleeping simulators, and see how busy it keeps its slots.

    python -m benchmarks.campaigns FOLDER --slots 16 --runs 180 --seconds 20 60

A folder that already holds the finished campaign is measured again without being run again.
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from pbo_hpc.store.home import Home
from pbo_hpc.store.ledger import Ledger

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


def slots(folder: Path, runs: int, count: int, low: float, high: float, slurm: str) -> None:
    write_campaign(folder, runs, count, low, high)
    with (folder / "campaign.toml").open("a") as file:
        file.write(slurm)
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=150)
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--seconds", type=float, nargs=2, default=(20, 60))
    parser.add_argument("--slurm", nargs="+", default=[], help="lines of a [slurm] table")
    options = parser.parse_args()
    table = "\n".join(["[slurm]", *options.slurm]) if options.slurm else ""
    slots(options.folder.resolve(), options.runs, options.slots, *options.seconds, table)
