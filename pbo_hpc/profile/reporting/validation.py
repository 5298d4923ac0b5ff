"""How well the model predicts each run from the others."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pbo_hpc.formulas.arithmetic import Values
from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.model.model import MANY_RUNS, Model
from pbo_hpc.profile.reporting.quantities import band_table, quantity_draws
from pbo_hpc.surrogates.base import Array

DRAWS = 800  # in all


def reported_names(model: Model, ensemble: Ensemble) -> list[str]:
    values = ensemble.blocks[0].values(model.x[:1])
    return list(quantity_draws(model.data.problem, values, ensemble.effort.draws))


def leave_one_out(model: Model, ensemble: Ensemble, name: str) -> pd.DataFrame:
    """Runs that the model does not have are predicted like any new point."""
    targets, aside, data = model.targets, model.screening.aside, model.data

    def quantity(batches: Iterable[Sequence[Values]], count: int) -> Array:
        if name != data.problem.objective:
            return quantity_draws(data.problem, batches, count)[name]
        objective = [targets.evaluate_one(0, values[0], count) for values in batches]
        return targets.to_user(np.hstack(objective))

    # Each state costs the inverse of a matrix, and with many runs they differ little.
    states = len(ensemble.blocks) // (2 if len(aside) > MANY_RUNS else 1)
    count = DRAWS // states
    left_out = model.leave_one_out(targets, states, count)
    kept = np.vstack([quantity([values], count) for values in left_out])
    draws = np.empty((len(kept), len(aside)))
    draws[:, ~aside] = kept
    levels = np.where(model.unused, 0, model.runs.level)
    for level in np.unique(levels[aside]):
        rows = aside & (levels == level)
        blocks = ensemble.blocks
        apart = [quantity(each.values(model.x[rows], None, level), each.count) for each in blocks]
        draws[:, rows] = np.resize(np.vstack(apart), (len(draws), rows.sum()))
    observed = data.observed[0]
    if name != data.problem.objective:
        seen = {key: values[:, None] for key, values in data.modelled.items()}
        observed = quantity([targets.values(data.inputs, seen)], 1)[0]
    table = band_table(name, draws).set_axis(["predicted", "lower", "upper"], axis=1)
    return pd.concat([pd.DataFrame({"observed": observed}), table], axis=1)
