"""Print how far each coarse level is from the fine one: python -m benchmarks.physical.cost.levels

Each level is a study of its own. The two bad ones are made in logarithms, so they stay positive.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline
from scipy.stats import qmc, zscore

from benchmarks.physical.cost.studies import COARSE, FINE, PROBLEMS
from benchmarks.physical.study import Study
from benchmarks.physical.truth import true_profile
from benchmarks.report import markdown

WAVES, WAVENUMBER = 12, 2.5  # of the useless level: a correlation length of 0.4 of each range
DRAWS = 16  # of which the useless level is the one least correlated with the fine level
INSET, WIDTH = 0.15, 0.3  # the false basin's distance from its corner and its radius, in ranges
DEPTH = 0.5  # of its floor under the true profile, in standard deviations of the objective


def coarse(name: str) -> Study:
    return replace(PROBLEMS[name], simulate=COARSE[name])


def useless(name: str) -> Study:
    """A sum of random waves, with the fine level's mean and spread."""
    study, rng = FINE[name], np.random.default_rng(0)
    unit, values = _sample(study)
    logs = np.log(values)
    directions = rng.normal(0, WAVENUMBER, (DRAWS, unit.shape[1], WAVES))
    phases = rng.uniform(0, 2 * np.pi, (DRAWS, 1, WAVES))
    draws = np.cos(unit @ directions + phases).sum(axis=2)
    best = np.abs(zscore(draws, axis=1) @ zscore(logs)).argmin()

    def simulate(**designs):
        waves = np.cos(_unit(study, designs) @ directions[best] + phases[best]).sum(axis=1)
        standard = (waves - draws[best].mean()) / draws[best].std()
        return {"y": np.exp(logs.mean() + logs.std() * standard)}

    return replace(study, simulate=simulate, objective="y")


def misleading(name: str) -> Study:
    """The real coarse level, with a deeper basin near the corner farthest from the true optima."""
    study, honest = FINE[name], coarse(name)
    optima = _unit(study, study.optima())[:, 1:]
    centre = np.where(optima.mean(axis=0) < 0.5, 1 - INSET, INSET)
    controls, truth = study.truth()
    floor = CubicSpline(controls, np.log(truth) - DEPTH * np.log(_sample(study)[1]).std())

    def simulate(**designs):
        squared = ((_unit(study, designs)[:, 1:] - centre) ** 2).sum(axis=1)
        weight, logs = np.exp(-squared / (2 * WIDTH**2)), np.log(honest.achieved(designs)[0])
        return {"y": np.exp(logs + weight * (floor(designs[study.names[0]]) - logs))}

    return replace(study, simulate=simulate, objective="y")


LEVELS = {level.__name__: level for level in (coarse, useless, misleading)}


def distance(study: Study, level: Study) -> dict[str, float]:
    """Over the whole box, then between the optima at the ends and the middle of the control."""
    unit, values = _sample(study)
    cheap = level.achieved(study.designs(unit))[0]
    found, true = true_profile(replace(level, slices=3), 0), study.optima()[:: study.slices // 2]
    truth, span = true["y"].to_numpy(), np.ptp(study.truth()[1])
    return {
        "bias/sd": np.mean(cheap - values) / values.std(),
        "scatter/sd": np.std(cheap - values) / values.std(),
        "correlation": np.corrcoef(cheap, values)[0, 1],
        "shift": np.linalg.norm(_unit(study, found) - _unit(study, true), axis=1).mean(),
        "RMSE/span": np.sqrt(np.mean((found["y"].to_numpy() - truth) ** 2)) / span,
        "regret/span": np.mean(study.achieved(found)[0] - truth) / span,
    }


def _sample(study: Study) -> tuple[np.ndarray, np.ndarray]:
    unit = qmc.Sobol(len(study.names), rng=0).random(256)
    return unit, study.achieved(study.designs(unit))[0]


def _unit(study: Study, designs) -> np.ndarray:
    return np.column_stack([each.share(designs[name]) for name, each in study.ranges.items()])


if __name__ == "__main__":
    rows = [
        {"problem": name, "level": kind} | distance(study, level(name))
        for kind, level in LEVELS.items()
        for name, study in FINE.items()
    ]
    print(markdown(pd.DataFrame(rows)))
