"""Work out the true profiles: python -m benchmarks.physical.truth [NAME ...]

Each slice is sampled, and its best distinct samples are polished by SLSQP on the epigraph form.
Then each slice's optimum is tried in its neighbours. With --check, nothing is stored: a search
from other samples is compared with the stored profile.
"""

import argparse
import time
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import qmc

from benchmarks.physical.cost.studies import PROBLEMS
from benchmarks.physical.formulas import cases
from benchmarks.physical.studies import STUDIES
from benchmarks.physical.study import Study

SAMPLES, STARTS = 1024, 6
APART = 0.25  # the least distance between two starts, in the unit cube
STEP = 1e-6  # of the central differences
INSIDE = 1e-10  # the share by which optima stay inside each limit, against rounding
PENALTY = 10.0  # ranks samples: 10% over a limit counts as twice the objective


def polish(study: Study, control: float, start: np.ndarray) -> tuple[float, np.ndarray]:
    """A local optimum and its inputs: the least t with every case <= t and every limit met."""
    count = len(start)
    offsets = STEP * np.vstack([np.zeros(count), np.eye(count), -np.eye(count)])
    scale = abs(_achieved(study, control, start[None])[0][0])

    @lru_cache(maxsize=1)
    def slack(*variables: float) -> tuple[np.ndarray, np.ndarray]:
        *inputs, ceiling = variables
        outputs = study.outputs(study.designs(np.insert(inputs + offsets, 0, control, axis=1)))
        below = ceiling - cases(study.objective, outputs) / scale
        limits = [-each.excess(cases(each.formula, outputs)) - INSIDE for each in study.limits]
        rows = np.vstack([below, *limits])
        slopes = (rows[:, 1 : count + 1] - rows[:, count + 1 :]) / (2 * STEP)
        return rows[:, 0].copy(), np.column_stack([slopes, np.arange(len(rows)) < len(below)])

    found = minimize(
        lambda variables: (variables[-1], np.eye(count + 1)[-1]),
        np.append(start, 1.0),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count + [(None, None)],
        constraints={"type": "ineq", "fun": lambda v: slack(*v)[0], "jac": lambda v: slack(*v)[1]},
        options={"ftol": 1e-12, "maxiter": 150},
    )
    inputs = found.x[:-1].clip(0, 1)
    (value,), (excess,) = _achieved(study, control, inputs[None])
    return (value if excess == 0 else np.inf), inputs


def search(study: Study, control: float, rng: np.random.Generator) -> tuple[float, np.ndarray]:
    """The best of the local optima in one slice."""
    samples = qmc.Sobol(len(study.names) - 1, rng=rng).random(SAMPLES)
    value, excess = _achieved(study, control, samples)
    samples, found = samples[np.argsort(value + np.abs(value) * PENALTY * excess)], []
    while len(samples) and len(found) < STARTS:
        found.append(polish(study, control, samples[0]))
        samples = samples[np.linalg.norm(samples - samples[0], axis=1) > APART]
    return min(found, key=lambda optimum: optimum[0])


def true_profile(study: Study, seed: int) -> pd.DataFrame:
    controls, rng = np.linspace(0, 1, study.slices), np.random.default_rng(seed)
    best = [search(study, control, rng) for control in controls]
    upward = [(index, index + 1) for index in range(study.slices - 1)]
    for source, target in upward + [pair[::-1] for pair in reversed(upward)]:
        other = polish(study, controls[target], best[source][1])
        best[target] = min(best[target], other, key=lambda optimum: optimum[0])
    values, inputs = zip(*best, strict=True)
    return pd.DataFrame(study.designs(np.column_stack([controls, inputs]))).assign(y=values)


def _achieved(study: Study, control: float, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return study.achieved(study.designs(np.insert(inputs, 0, control, axis=1)))


def main() -> None:
    studies = PROBLEMS | STUDIES
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(studies)}; all by default")
    parser.add_argument("--check", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(studies):
        parser.error(f"there is no problem '{unknown.pop()}'")
    for name in options.names or studies:
        study, started = studies[name], time.process_time()
        profile = true_profile(study, seed=int(options.check))
        if options.check:
            gap = (profile["y"] - study.truth()[1]) / np.ptp(study.truth()[1])
            print(f"{name}: differs by {gap.min():.1e} to {gap.max():.1e} of the span", end=", ")
        else:
            profile.to_csv(study.file, index=False)
            print(name, end=": ")
        print(f"{time.process_time() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
