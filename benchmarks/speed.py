"""Time this package beside BoTorch and dgpsi, in one run, on the same data and on one thread.

The peers live in an environment of their own (`pip install botorch dgpsi`). Run it on a quiet
machine. Times are processor seconds, except on Dask workers, where they are by the wall clock.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.decisions import time_decisions, time_large, time_workers
from benchmarks.report import markdown
from benchmarks.surrogates import DATA_HELP, SURROGATES, Data, fit_and_score, joint_draws
from benchmarks.workers import local_client
from pbo_hpc.surrogates.base import Surrogate

ONE_THREAD = {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "OPENBLAS", "MKL", "NUMBA")}
POINTS = 10_000
DEEP = SURROGATES["default deep GP"]
LARGE = [(150, 6), (1500, 6), (300, 20)]


def run_peers(python: Path, data: Data, points: np.ndarray) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        given, results = Path(folder, "data.npz"), Path(folder, "results.npz")
        np.savez(given, x=data.x, y=data.y, test_x=data.test_x, points=points)
        command = [python, "-P", Path(__file__).with_name("peers.py"), given, results]
        subprocess.run(command, env=os.environ | ONE_THREAD, check=True)
        return dict(np.load(results))


def time_draws(surrogate: Surrogate, data: Data, points: np.ndarray, repeats: int) -> float:
    chain = surrogate.advance(data.x, data.y, None, np.random.default_rng(0))
    joint_draws(surrogate, data, chain, points[:10])
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        joint_draws(surrogate, data, chain, points)
        seconds.append(time.process_time() - started)
    return float(np.median(seconds))


def beside_peers(data: Data, python: Path | None) -> pd.DataFrame:
    points = np.random.default_rng(0).random((POINTS, data.x.shape[1]))
    peers = run_peers(python, data, points) if python else {}
    fit = fit_and_score(DEEP, data, 3)
    gp, default = (time_decisions(data.x, data.y, 9, surrogate=name) for name in ("gp", "auto"))
    rows = [
        ("deep GP, one chain from cold, s", fit["seconds"], "dgpsi_fit"),
        ("deep GP, CRPS", fit["crps"], "dgpsi_crps"),
        ("1,000 draws at 10,000 points, s", time_draws(DEEP, data, points, 3), "botorch_draws"),
        ("GP: next point, s", gp["point"], "botorch_decision"),
        ("GP: next point and profile, s", gp["whole"], "botorch_decision"),
        ("default: next point, s", default["point"], "botorch_decision"),
        ("default: next point and profile, s", default["whole"], "botorch_decision"),
    ]
    if peers:
        peers["dgpsi_crps"] = data.score(peers["dgpsi_draws"])["crps"]
    table = pd.DataFrame(rows, columns=["job", "ours", "peer"])
    table["peer's"] = [float(peers.get(key, np.nan)) for key in table["peer"]]
    table["peer"] = table["peer"].str.partition("_")[0]
    return table.assign(ratio=table["peer's"] / table["ours"])


def at_scale() -> pd.DataFrame:
    rows = []
    for runs, dim in LARGE:
        with local_client(1) as client:  # a process of its own, so that the peak memory is too
            rows.append(
                {"runs": runs, "inputs": dim} | client.submit(time_large, runs, dim).result()
            )
    titles = {"cold": "from cold, s", "point": "next point, s", "whole": "and profile, s"}
    return pd.DataFrame(rows).rename(columns=titles | {"gigabytes": "peak memory, GiB"})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--peers", type=Path, help="their Python; without it, only we are timed")
    parser.add_argument("--data", type=Path, help=DATA_HELP)
    parser.add_argument("--only", choices=["scale", "peers", "workers"])
    options = parser.parse_args()
    if options.peers and not options.peers.is_file():
        parser.error(f"--peers: {options.peers} is not a file; name the environment's bin/python")
    data = Data.load("stall6", options.data)
    # Scale comes first: a new process inherits its parent's peak memory.
    sections = {
        "scale": ("Default decisions at scale", at_scale),
        "peers": ("150 runs, 6 inputs", lambda: beside_peers(data, options.peers)),
        "workers": ("On Dask workers", lambda: time_workers(data.x, data.y, 9)),
    }
    for name, (title, measure) in sections.items():
        if options.only in (None, name):
            print(f"## {title}\n\n{markdown(measure())}\n", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
