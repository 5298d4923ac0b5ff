"""The answer that is reported. For given runs there is one at each control value.

The slices of the standard grid are always worked out together, and any other value by itself from
those. So what else is asked changes no digit.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pbo_hpc.model.convergence import r_hat
from pbo_hpc.model.ensemble import Ensemble
from pbo_hpc.model.model import Model
from pbo_hpc.profile.method_parts import Method
from pbo_hpc.profile.reporting.estimate import GRID, control_values, profile_table
from pbo_hpc.profile.reporting.quantities import band_table, limit_columns
from pbo_hpc.profile.slices import Slices, heed_runs
from pbo_hpc.surrogates.base import Array

SAME_PLACE = 1e-9


class Report:
    """Each part is worked out on first use."""

    def __init__(self, method: Method, model: Model, ensemble: Ensemble) -> None:
        self.method, self.model, self.ensemble = method, model, ensemble
        self.problem, self.space = ensemble.targets.problem, ensemble.space
        self._between: dict[float, Slices] = {}

    def rng(self) -> np.random.Generator:
        return np.random.default_rng([self.model.seed, self.model.memory.step, 5])

    @cached_property
    def r_hat(self) -> float:
        return r_hat(self.ensemble)

    @cached_property
    def modelled(self) -> Slices:
        """On the grid, as the model alone has it."""
        return self.method.answer(self.ensemble, self.space.grid(GRID), self.rng())

    @cached_property
    def on_grid(self) -> Slices:
        return heed_runs(self.modelled, self.model, self.space)

    def at(self, place: float) -> Slices:
        """The slice at one control value in the unit interval."""
        if (index := self._on_grid(place)) is not None:
            return self.on_grid.take([index])
        if place not in self._between:
            found = self.method.between(self.ensemble, self.modelled, place, self.rng())
            self._between[place] = heed_runs(found, self.model, self.space)
        return self._between[place]

    def profile(self, at: Iterable[Any] | None) -> pd.DataFrame:
        if at is None:
            return self._table.copy()
        values = control_values(self.space, at)
        rows = [self.row(place) for place in self.space.encode_control(values)]
        table = pd.concat(rows, ignore_index=True).infer_objects()
        return table.assign(**{self.problem.control: values})

    def row(self, place: float) -> pd.DataFrame:
        if (index := self._on_grid(place)) is not None:
            return self._table.iloc[[index]].reset_index(drop=True)
        return profile_table(self.ensemble, self.at(place))

    def predict(self, points: Array) -> pd.DataFrame:
        if not len(points):
            return self.predict(self.model.x[:1])[:0]
        draws = self.ensemble.targets.to_user(self.ensemble.draw(points)[0])
        others = limit_columns(self.ensemble, points)
        return pd.concat([band_table(self.problem.objective, draws), others], axis=1)

    @cached_property
    def _table(self) -> pd.DataFrame:
        return profile_table(self.ensemble, self.on_grid)

    def _on_grid(self, place: float) -> int | None:
        apart = np.abs(self.on_grid.grid - place)
        return int(apart.argmin()) if apart.min() < SAME_PLACE else None
