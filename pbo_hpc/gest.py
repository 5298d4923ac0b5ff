"""The method as a generator of the gest-api standard. Install it with `pbo_hpc[gest]`."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from gest_api import Generator
from gest_api import vocs as standard

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.profile import ProfileOptimizer


class ProfileGenerator(Generator):
    """Suggests the runs that best reveal the objective's optimum at every value of `control`.

    Args:
        vocs: the variables, one objective to minimize or maximize, and any constraints.
        control: the name of the variable along which the profile runs.
        runs: the budget.
        options: `initial`, `seed`, `method` and `surrogate`, as for `ProfileOptimizer`.
    """

    def __init__(self, vocs: standard.VOCS, control: str, runs: int, **options: Any) -> None:
        super().__init__(vocs)
        if control not in vocs.variables:
            raise InputError(
                f"control: '{control}' is no variable; {suggest(control, vocs.variables)}"
            )
        self.vocs = vocs
        inputs = {name: _spec(variable) for name, variable in vocs.variables.items()}
        ((objective, sense),) = vocs.objectives.items()
        minimize = isinstance(sense, standard.MinimizeObjective)
        # A constraint may have any name, such as "beam:size", and a requirement may not.
        self._aliases = {
            name: f"_constraint_{index}" for index, name in enumerate(vocs.constraints)
        }
        self.optimizer = ProfileOptimizer(
            control={control: inputs.pop(control)},
            inputs=inputs,
            runs=runs,
            minimize=objective if minimize else None,
            maximize=None if minimize else objective,
            outputs={objective: {}},  # a name, even if it reads like a formula
            require=list(self._requirements()),
            **options,
        )

    def suggest(self, num_points: int | None = None) -> list[dict]:
        """The next points; one unless told otherwise. They count as pending until ingested."""
        wanted = 1 if num_points is None else num_points
        if len(points := self.optimizer.ask(wanted)) < wanted:
            for point in points:
                self.optimizer.forget(point)
            raise InputError(
                f"{wanted} points were asked for, and {len(points)} untried ones are left"
            )
        constants = {name: constant.value for name, constant in self.vocs.constants.items()}
        return [point | constants for point in points]

    def ingest(self, results: list[dict]) -> None:
        """Record evaluated points. One whose objective is NaN or missing is a failed run."""
        objective = self.optimizer.objective
        for result in results:
            point = {name: _plain(result[name]) for name in self.vocs.variables if name in result}
            outputs = {alias: result.get(name) for name, alias in self._aliases.items()}
            self.optimizer.tell(point, outputs | {objective: result.get(objective)})

    def profile(self, at: Iterable[Any] | None = None) -> pd.DataFrame:
        """The profile, its 95% band and the best variables; see `ProfileOptimizer.profile`."""
        return self.optimizer.profile(at)

    def _validate_vocs(self, vocs: standard.VOCS) -> None:
        senses = list(vocs.objectives.values())
        if len(senses) != 1 or isinstance(senses[0], standard.ExploreObjective):
            raise InputError("objectives: give exactly one, to MINIMIZE or to MAXIMIZE")
        for name, variable in vocs.variables.items():
            if isinstance(variable, standard.ContextualVariable) or isinstance(
                variable.dtype, tuple
            ):
                raise InputError(f"variables.{name}: give a range or a set of single values")

    def _requirements(self) -> Iterator[str]:
        for name, alias in self._aliases.items():
            match constraint := self.vocs.constraints[name]:
                case standard.LessThanConstraint():
                    yield f"{alias} < {constraint.value!r}"
                case standard.GreaterThanConstraint():
                    yield f"{alias} > {constraint.value!r}"
                case _:
                    yield "{!r} <= {alias} <= {!r}".format(*constraint.range, alias=alias)


def _spec(variable: Any) -> Mapping[str, Any]:
    """Sets are sorted, as their own order would differ from one process to the next."""
    if isinstance(variable, standard.ContinuousVariable):
        whole = variable.dtype is not None and np.dtype(variable.dtype).kind in "iu"
        return {"range": variable.domain, "integer": whole}
    if all(isinstance(value, Real) and not isinstance(value, bool) for value in variable.values):
        return {"values": sorted(variable.values)}
    return {"choices": sorted(variable.values, key=str)}


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic | np.ndarray) else value
