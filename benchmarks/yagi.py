"""A Yagi antenna as a benchmark problem, and reference profiles from the same solver.

`python -m benchmarks.yagi` makes the reference again, by global search at each boom length.
`python -m benchmarks.yagi DIR` compares a finished campaign with it.
Both are for the benchmark's own frozen antenna, unless given `--folder campaigns/yagi`.
"""

import argparse
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution

import pbo_hpc
from benchmarks.solvers import Example

FROZEN = Path(__file__).parent / "data" / "yagi"
REFERENCE = "reference.csv"
CONTROLS = np.linspace(0.0, 1.0, 21)


@cache
def example(folder: Path) -> Example:
    return Example.in_folder(folder)


def yagi7(unit: np.ndarray) -> np.ndarray:
    """Minus the gain in dBi at each row of the unit cube, by nec2c; column 0 is the boom."""
    return -gains(example(FROZEN), unit)


def gains(antenna: Example, unit: np.ndarray) -> np.ndarray:
    points = antenna.space.decode(np.atleast_2d(unit))
    return np.array([antenna.run(point) for point in points], dtype=float)


def truth() -> tuple[np.ndarray, np.ndarray]:
    """Control values in the unit cube, and the reference profile of `yagi7` at each."""
    return CONTROLS, -pd.read_csv(FROZEN / REFERENCE)["gain"].to_numpy()


def search_slice(
    antenna: Example, control: float, start: np.ndarray | None
) -> tuple[np.ndarray, float, int]:
    """The best settings at one boom length, their gain, and the runs that it took."""
    found = differential_evolution(
        lambda inputs: -gains(antenna, np.insert(inputs, 0, control))[0],
        [(0.0, 1.0)] * (antenna.space.dim - 1),
        x0=start,
        popsize=8,
        maxiter=50,
        tol=0,
        atol=0.003,
        polish=False,
        rng=0,
    )
    return found.x, -found.fun, found.nfev


def write_reference(antenna: Example) -> None:
    """Each search is given the best settings of the one before it as one of its starts."""
    rows, best = [], None
    for control in CONTROLS:
        best, gain, runs = search_slice(antenna, control, best)
        (point,) = antenna.space.decode(np.insert(best, 0, control)[None])
        rows.append({"boom": point["boom"], antenna.problem.objective: gain, **point, "runs": runs})
        print(rows[-1], flush=True)
    pd.DataFrame(rows).round(4).to_csv(antenna.folder / REFERENCE, index=False)


def compare(antenna: Example, folder: str) -> None:
    reference, gain = pd.read_csv(antenna.folder / REFERENCE), antenna.problem.objective
    profile = pbo_hpc.open_campaign(folder).profile(at=list(reference["boom"]))
    settings = profile[list(antenna.space.names)].to_dict("records")
    error = (profile[gain] - reference[gain]).abs()
    shortfall = reference[gain] - [antenna.run(point) for point in settings]
    lower, upper = profile[f"{gain}_lower"], profile[f"{gain}_upper"]
    covered = reference[gain].between(lower, upper)
    print(f"profile error, dB: mean {error.mean():.3f}, largest {error.max():.3f}")
    print(
        f"best settings' shortfall, dB: mean {shortfall.mean():.3f}, largest {shortfall.max():.3f}"
    )
    print(f"reference in the band: {covered.sum()} of {len(covered)}")
    print(f"band's mean width, dB: {(upper - lower).mean():.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.yagi", description=__doc__)
    parser.add_argument("finished", nargs="?", metavar="DIR")
    parser.add_argument("--folder", type=Path, default=FROZEN)
    options = parser.parse_args()
    if options.finished:
        compare(example(options.folder), options.finished)
    else:
        write_reference(example(options.folder))


if __name__ == "__main__":
    main()
