"""The Yagi campaign as a benchmark problem, with a reference profile from the same solver.

`python -m benchmarks.yagi` makes the reference again, by global search at each boom length.
`python -m benchmarks.yagi DIR` compares a finished campaign with it.
"""

import sys
from functools import cache

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

import pbo_hpc
from benchmarks.solvers import CAMPAIGNS, Example

REFERENCE = CAMPAIGNS / "yagi" / "reference.csv"
CONTROLS = np.linspace(0.0, 1.0, 21)


@cache
def example() -> Example:
    return Example.in_folder(REFERENCE.parent)


def yagi7(unit: np.ndarray) -> np.ndarray:
    """Minus the gain in dBi at each row of the unit cube, by nec2c; column 0 is the boom."""
    points = example().space.decode(np.atleast_2d(unit))
    return -np.array([example().run(point) for point in points], dtype=float)


def truth() -> tuple[np.ndarray, np.ndarray]:
    """Control values in the unit cube, and the reference profile of `yagi7` at each."""
    return CONTROLS, -pd.read_csv(REFERENCE)["gain"].to_numpy()


def search_slice(control: float, start: np.ndarray | None) -> tuple[np.ndarray, float, int]:
    """The best settings at one boom length, their gain, and the runs that it took."""
    found = differential_evolution(
        lambda inputs: yagi7(np.insert(inputs, 0, control))[0],
        [(0.0, 1.0)] * (example().space.dim - 1),
        x0=start,
        popsize=8,
        maxiter=50,
        tol=0,
        atol=0.003,
        polish=False,
        rng=0,
    )
    return found.x, -found.fun, found.nfev


def write_reference() -> None:
    """Each search is given the best settings of the one before it as one of its starts."""
    rows, best = [], None
    for control in CONTROLS:
        best, gain, runs = search_slice(control, best)
        (point,) = example().space.decode(np.insert(best, 0, control)[None])
        rows.append({"boom": point["boom"], "gain": gain, **point, "runs": runs})
        print(rows[-1], flush=True)
    pd.DataFrame(rows).round(4).to_csv(REFERENCE, index=False)


def compare(folder: str) -> None:
    reference = pd.read_csv(REFERENCE)
    profile = pbo_hpc.open_campaign(folder).profile(at=list(reference["boom"]))
    settings = profile[list(example().space.names)].to_dict("records")
    error = (profile["gain"] - reference["gain"]).abs()
    shortfall = reference["gain"] - [example().run(point) for point in settings]
    covered = reference["gain"].between(profile["gain_lower"], profile["gain_upper"])
    print(f"profile error, dB: mean {error.mean():.3f}, largest {error.max():.3f}")
    print(
        f"best settings' shortfall, dB: mean {shortfall.mean():.3f}, largest {shortfall.max():.3f}"
    )
    print(f"reference in the band: {covered.sum()} of {len(covered)}")
    print(f"band's mean width, dB: {(profile['gain_upper'] - profile['gain_lower']).mean():.3f}")


if __name__ == "__main__":
    compare(sys.argv[1]) if sys.argv[1:] else write_reference()
