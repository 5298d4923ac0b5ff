"""Fit each surrogate from cold to fixed runs, and score its predictions of unseen ones."""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import qmc
from threadpoolctl import threadpool_limits

from benchmarks.problems import PROBLEMS
from benchmarks.report import markdown
from pbo_hpc.profile.methods import METHODS
from pbo_hpc.surrogates.base import Surrogate
from pbo_hpc.surrogates.published.models import PublishedDeepGP, PublishedGP

RUNS = {"squiggle4": 80, "stall6": 150}
TEST_POINTS = 500
DRAWS = 1000
SURROGATES = {
    "default deep GP": METHODS["auto"].surrogates["dgp"],
    "default GP": METHODS["auto"].surrogates["gp"],
    "published deep GP, 10,000 sweeps": PublishedDeepGP(cold_sweeps=10_000, states=100),
    "published GP, 10,000 sweeps": PublishedGP(cold_sweeps=10_000, states=100),
}
DATA_HELP = (
    "a folder with NAME-train.csv and NAME-test.csv (a header, the inputs, then the output); "
    "without it, like data are generated"
)


@dataclass(frozen=True)
class Data:
    """Outputs are standardized; `scale` takes a difference back to the problem's units."""

    x: np.ndarray
    y: np.ndarray
    test_x: np.ndarray
    test_y: np.ndarray
    scale: float

    @classmethod
    def load(cls, name: str, folder: Path | None) -> "Data":
        if folder:
            files = [folder / f"{name}-{part}.csv" for part in ("train", "test")]
            train, test = (pd.read_csv(file).to_numpy() for file in files)
        else:
            sampler = qmc.LatinHypercube(PROBLEMS[name].dim, rng=0)
            designs = sampler.random(RUNS[name]), sampler.random(TEST_POINTS)
            train, test = (np.column_stack([x, PROBLEMS[name].function(x)]) for x in designs)
        centre, scale = train[:, -1].mean(), train[:, -1].std()
        y, test_y = ((rows[:, -1] - centre) / scale for rows in (train, test))
        return cls(train[:, :-1].copy(), y, test[:, :-1].copy(), test_y, scale)

    def score(self, draws: np.ndarray) -> dict[str, float]:
        """Of draws (count, test points). CRPS = E|draw - y| - E|draw - draw'| / 2."""
        ranked, count = np.sort(draws, axis=0), len(draws)
        half_gap = (2 * np.arange(count) - count + 1) @ ranked / (count * (count - 1))
        crps = np.abs(draws - self.test_y).mean(axis=0) - half_gap
        lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
        covered = (lower <= self.test_y) & (self.test_y <= upper)
        return {"crps": self.scale * crps.mean(), "coverage": covered.mean()}


def joint_draws(
    surrogate: Surrogate, data: Data, chain: np.ndarray, points: np.ndarray, seed: int = 0
) -> np.ndarray:
    """At least DRAWS draws at the points, shared evenly between the chain's states."""
    rng, each = np.random.default_rng(seed), -(-DRAWS // len(chain))
    posteriors = (surrogate.condition(data.x, data.y, state) for state in chain)
    return np.vstack([posterior.paths(each, rng)(points) for posterior in posteriors])


def fit_and_score(surrogate: Surrogate, data: Data, seeds: int) -> dict[str, float]:
    """Medians over seeds of a cold fit's processor seconds, CRPS and coverage."""
    rows = []
    for seed in range(seeds):
        started = time.process_time()
        chain = surrogate.advance(data.x, data.y, None, np.random.default_rng(seed))
        seconds = time.process_time() - started
        draws = joint_draws(surrogate, data, chain, data.test_x, seed)
        rows.append({"seconds": seconds, **data.score(draws)})
    return pd.DataFrame(rows).median().to_dict()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.surrogates", description=__doc__)
    parser.add_argument("--data", type=Path, help=DATA_HELP)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", choices=["default", "published"], default="")
    options = parser.parse_args()
    rows = [
        {"data": name, "surrogate": label}
        | fit_and_score(surrogate, Data.load(name, options.data), options.seeds)
        for name in RUNS
        for label, surrogate in SURROGATES.items()
        if label.startswith(options.only)
    ]
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
