"""Run methods × problems × seeds on Dask, then write the table and the plot.

Each finished trial is cached under a checksum of the optimizer's source, so the command carries on
where it stopped, and never takes an older version's trials for this one's. Rows of the results
that this call doesn't cover are kept; `--seeds 0` only redraws them.
"""

import argparse
import json
import time
import zlib
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import pandas as pd
from distributed import as_completed

import pbo_hpc
from benchmarks.problems import PROBLEMS
from benchmarks.report import write_report
from benchmarks.trial import METHODS, run_trial
from benchmarks.workers import local_client

HERE = Path(__file__).parent
SERIES = ["problem", "method", "in_flight"]


@dataclass(frozen=True)
class Trial:
    problem: str
    method: str
    seed: int
    in_flight: int

    def file(self, cache: Path) -> Path:
        return cache / f"{self.problem}.{self.method}.{self.in_flight}.{self.seed}.json"


def source_checksum() -> str:
    package = Path(pbo_hpc.__file__).parent
    folders = [package / part for part in ("space", "surrogates", "profile")]
    files = [file for folder in folders for file in sorted(folder.glob("*.py"))]
    files += [HERE / f"{name}.py" for name in ("functions", "problems", "trial", "exact_draws")]
    return f"v{zlib.crc32(b''.join(file.read_bytes() for file in files)):08x}"


def run_missing(trials: list[Trial], cache: Path, workers: int, minutes: float) -> None:
    """Run, in order, the trials that the cache lacks. None starts after `minutes`."""
    waiting = [trial for trial in reversed(trials) if not trial.file(cache).exists()]
    if not waiting:
        return
    cache.mkdir(parents=True, exist_ok=True)
    deadline = time.monotonic() + 60 * minutes
    with local_client(workers) as client:
        running, trial_of = as_completed(), {}
        while True:
            while waiting and running.count() < workers and time.monotonic() < deadline:
                trial = waiting.pop()
                future = client.submit(run_trial, **asdict(trial))
                trial_of[future] = trial
                running.add(future)
            if running.is_empty():
                return
            future = next(running)
            _keep(trial_of.pop(future), future.result(), cache)


def _keep(trial: Trial, scores: dict[str, float], cache: Path) -> None:
    draft = trial.file(cache).with_suffix(".part")
    draft.write_text(json.dumps(asdict(trial) | scores | {"source": cache.name}))
    draft.replace(trial.file(cache))
    print(*asdict(trial).values(), *(f"{k}={v:.3g}" for k, v in scores.items()), flush=True)


def merge(table: Path, rows: list[dict]) -> pd.DataFrame:
    """Add trials to the table. A series never mixes trials from two versions of the source."""
    earlier = pd.read_csv(table).to_dict("records") if table.exists() else []
    trials = pd.DataFrame(earlier + rows)
    newest = trials["source"] == trials.groupby(SERIES)["source"].transform("last")
    trials = trials[newest].drop_duplicates([*SERIES, "seed"], keep="last")
    table.parent.mkdir(parents=True, exist_ok=True)
    trials.sort_values([*SERIES, "seed"]).to_csv(table, index=False, float_format="%.4g")
    return pd.read_csv(table)


def main(arguments: list[str] | None = None) -> None:
    groups = sorted({problem.group for problem in PROBLEMS.values()})
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default"])
    parser.add_argument("--problems", nargs="+", choices=[*groups, *PROBLEMS], default=["core"])
    parser.add_argument("--seeds", type=int, default=10, help="seeds 0 to this, less one")
    parser.add_argument("--in-flight", type=int, nargs="+", default=[1], help="runs at a time")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start none after this")
    parser.add_argument("--cache", type=Path, default=HERE / "cache")
    parser.add_argument("--out", type=Path, default=HERE / "results")
    options = parser.parse_args(arguments)
    if min(options.workers, *options.in_flight) < 1:
        parser.error("--workers and --in-flight must be at least 1")

    names = [name for name, each in PROBLEMS.items() if {name, each.group} & {*options.problems}]
    plan = product(range(options.seeds), options.in_flight, options.methods, names)
    trials = [Trial(name, method, seed, in_flight) for seed, in_flight, method, name in plan]
    cache, table = options.cache / source_checksum(), options.out / "trials.csv"
    run_missing(trials, cache, options.workers, options.minutes)
    files = [trial.file(cache) for trial in trials]
    rows = [json.loads(file.read_text()) for file in files if file.exists()]
    if not rows and not table.exists():
        parser.error(f"no trial has run, and there is no {table} to redraw")
    write_report(merge(table, rows), options.out)
    print(f"{len(rows)} of {len(trials)} trials are done; see {options.out / 'accuracy.md'}")


if __name__ == "__main__":
    main()
