"""Run methods × problems × seeds, then write the table and the plot.

Each finished trial is cached under a checksum of the optimizer's source, so the command carries on
where it stopped, and never takes an older version's trials for this one's. Rows of the results
that this call doesn't cover are kept; `--seeds 0` only redraws them.
"""

import argparse
import json
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import islice, product, takewhile
from pathlib import Path

import pandas as pd

import pbo_hpc
from benchmarks.problems import PROBLEMS
from benchmarks.report import write_report
from benchmarks.trial import METHODS, run_trial

HERE = Path(__file__).parent
PACKAGE = Path(pbo_hpc.__file__).parent
SERIES = ["problem", "method", "in_flight"]


@dataclass(frozen=True)
class Trial:
    problem: str
    method: str
    seed: int
    in_flight: int

    def file(self, cache: Path) -> Path:
        return cache / f"{self.problem}.{self.method}.{self.in_flight}.{self.seed}.json"


Run = Callable[[Trial], dict[str, float]]


def source_checksum(package: Path, *others: Path) -> str:
    """Of the optimizer in this copy of `pbo_hpc`, and of some other files."""
    folders = ("formulas", "problem", "space", "surrogates", "model", "profile")
    files = [file for folder in folders for file in sorted((package / folder).rglob("*.py"))]
    return f"v{zlib.crc32(b''.join(file.read_bytes() for file in [*files, *others])):08x}"


def run_missing(files: dict[Trial, Path], run: Run, workers: int, minutes: float) -> list[dict]:
    """Run, in order, the trials that have no file yet, and return the rows of all that have one.

    None starts after `minutes`.
    """
    deadline = time.monotonic() + 60 * minutes
    if missing := [trial for trial, file in files.items() if not file.exists()]:
        waiting = takewhile(lambda _: time.monotonic() < deadline, missing)
        here = ((trial, run(trial)) for trial in waiting)
        for trial, scores in here if workers == 1 else _on_dask(waiting, run, workers):
            _keep(trial, scores, files[trial])
    return [json.loads(file.read_text()) for file in files.values() if file.exists()]


def _on_dask(waiting: Iterator[Trial], run: Run, workers: int) -> Iterator[tuple[Trial, dict]]:
    from distributed import as_completed  # slow to import

    from benchmarks.workers import local_client

    with local_client(workers) as client:
        trial_of = {client.submit(run, trial): trial for trial in islice(waiting, workers)}
        running = as_completed(trial_of)
        for future in running:
            yield trial_of[future], future.result()
            if trial := next(waiting, None):
                trial_of[following := client.submit(run, trial)] = trial
                running.add(following)


def _keep(trial: Trial, scores: dict[str, float], file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".part")
    draft.write_text(json.dumps(asdict(trial) | scores | {"source": file.parent.name}))
    draft.replace(file)
    shown = (f"{name}={scores[name]:.3g}" for name in ("rmse", "regret", "coverage", "seconds"))
    print(*asdict(trial).values(), *shown, flush=True)


def merge(table: Path, rows: list[dict]) -> pd.DataFrame:
    """Add trials to the table. A series never mixes trials from two versions of the source."""
    earlier = pd.read_csv(table).to_dict("records") if table.exists() else []
    trials = pd.DataFrame(earlier + rows)
    newest = trials["source"] == trials.groupby(SERIES)["source"].transform("last")
    trials = trials[newest].drop_duplicates([*SERIES, "seed"], keep="last")
    table.parent.mkdir(parents=True, exist_ok=True)
    trials.sort_values([*SERIES, "seed"]).to_csv(table, index=False, float_format="%.4g")
    return pd.read_csv(table)


def parse(
    parser: argparse.ArgumentParser, arguments: list[str] | None, seeds: int
) -> argparse.Namespace:
    """Add the options that every table of trials has, and read the command line."""
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=seeds, help="seeds up to this, less one")
    parser.add_argument("--in-flight", type=int, nargs="+", default=[1], help="runs at a time")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start none after this")
    parser.add_argument("--cache", type=Path, default=HERE / "cache")
    parser.add_argument("--out", type=Path, default=HERE / "results")
    options = parser.parse_args(arguments)
    if min(options.workers, *options.in_flight) < 1:
        parser.error("--workers and --in-flight must be at least 1")
    return options


def plan(options: argparse.Namespace, names: list[str]) -> list[Trial]:
    """Seed by seed, so that a command that is cut short has covered every problem."""
    seeds = range(options.first_seed, options.seeds)
    cases = product(seeds, options.in_flight, options.methods, names)
    return [Trial(name, method, seed, in_flight) for seed, in_flight, method, name in cases]


def _run(trial: Trial) -> dict[str, float]:
    return run_trial(**asdict(trial))


def main(arguments: list[str] | None = None) -> None:
    groups = sorted({problem.group for problem in PROBLEMS.values()})
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["default"])
    parser.add_argument("--problems", nargs="+", choices=[*groups, *PROBLEMS], default=["core"])
    options = parse(parser, arguments, seeds=10)

    names = [name for name, each in PROBLEMS.items() if {name, each.group} & {*options.problems}]
    own = [HERE / f"{name}.py" for name in ("functions", "problems", "trial", "exact_draws")]
    cache, table = options.cache / source_checksum(PACKAGE, *own), options.out / "trials.csv"
    files = {trial: trial.file(cache) for trial in plan(options, names)}
    rows = run_missing(files, _run, options.workers, options.minutes)
    if not rows and not table.exists():
        parser.error(f"no trial has run, and there is no {table} to redraw")
    write_report(merge(table, rows), options.out)
    print(f"{len(rows)} of {len(files)} trials are done; see {options.out / 'accuracy.md'}")


if __name__ == "__main__":
    main()
