"""A campaign's results as DataFrames and xarray objects, for notebooks and scripts."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pbo_hpc.errors import InputError, PboError
from pbo_hpc.files import CAMPAIGN
from pbo_hpc.store.format import BAND
from pbo_hpc.store.home import Home
from pbo_hpc.store.steps import Arrays, Step
from pbo_hpc.views.results import Results
from pbo_hpc.views.run_columns import run_columns
from pbo_hpc.views.snapshot import Snapshot

if TYPE_CHECKING:
    from pbo_hpc.profile import ProfileOptimizer

Folder = str | os.PathLike[str]


def open_campaign(folder: Folder, out: Folder | None = None) -> "CampaignReader":
    """Open a campaign, read-only, even while it runs. `out` is its `--out`, if it had one."""
    own, home = (Path(each).expanduser().resolve() for each in (folder, out or folder))
    return CampaignReader(Home(home), own / CAMPAIGN)


class CampaignReader:
    """A campaign, as `open_campaign` gives it.

    Each call reads the store again, so it sees the runs that have ended since the last.
    """

    def __init__(self, home: Home, file: Path) -> None:
        self._read = partial(Snapshot.read, home, file)
        self._results = Results(self._read())

    def __repr__(self) -> str:
        snapshot = self._read()
        spent = f"{snapshot.spent_in_words()} runs"
        return f"<Campaign {snapshot.settings['name']}: {snapshot.state()[0]}, {spent}>"

    def runs(self) -> pd.DataFrame:
        """One row a run, with the columns of `pbo export --runs`."""
        return _frame(run_columns(self._read()))

    def profile(self, at: Iterable[Any] | None = None) -> pd.DataFrame:
        """The profile, its 95% band and the best inputs, at these control values or on a grid."""
        return _frame(self._current().profile(at))

    def predict(self, points: pd.DataFrame | Iterable[Mapping[str, Any]]) -> pd.DataFrame:
        """The objective and the limited quantities, with 95% bands, at dicts or a table's rows."""
        optimizer = self._optimizer()
        if not isinstance(points, pd.DataFrame):
            return optimizer.predict([points] if isinstance(points, Mapping) else points)
        inputs = points.filter(items=optimizer.space.names).to_dict("records")
        return optimizer.predict(inputs).set_axis(points.index)  # type: ignore[arg-type]

    def optimum(self) -> pd.DataFrame:
        """The best row of the whole profile, with a 95% interval for its control value."""
        return self._optimizer().optimum()

    def edges(self) -> pd.DataFrame:
        """The control values at which the profile ends, with 95% intervals."""
        return self._optimizer().edges()

    def sensitivity(self) -> pd.DataFrame:
        """For each input, how far it may move, and what it costs to hold it at one value."""
        return self._optimizer().sensitivity()

    def single_design(self) -> pd.DataFrame:
        """The table of `profile` for the one design that serves the whole range best."""
        return self._optimizer().single_design()

    def candidates(self, step: int | None = None) -> xr.Dataset:
        """The settings on which `draws` were taken: one variable an input, along `candidate`."""
        results = self._current()
        return xr.Dataset(_inputs(results, _posterior(results, step)[1]["candidates"]))

    def draws(self, step: int | None = None) -> xr.DataArray:
        """Joint draws of the objective, by `draw` and `candidate`, with the inputs as coordinates.

        `step` names one of `steps()`. Without it, the draws rest on all the results so far.
        """
        results = self._current()
        fitted, arrays = _posterior(results, step)
        inputs = _inputs(results, arrays["candidates"])
        return _objective(results, fitted, arrays["draws"], "candidate", inputs)

    def profile_draws(self, step: int | None = None) -> xr.DataArray:
        """Draws of the whole profile, by `draw` and the control."""
        results = self._current()
        fitted, arrays = _posterior(results, step)
        control = results.problem.control
        places = {control: fitted.profile[control]}
        return _objective(results, fitted, arrays["minima"], control, places)

    def steps(self) -> list[int]:
        """The steps whose draws are stored: the last two, or all with `keep_draws = true`."""
        return self._results.steps.numbers()

    def history(self) -> xr.Dataset:
        """The profile and its band after every step, by `step` and `slice`."""
        history = self._results.steps.history()
        band = {name: (("step", "slice"), history[name]) for name in BAND}
        return xr.Dataset(band, {"runs": ("step", history["runs"].astype(int))})

    def _optimizer(self) -> "ProfileOptimizer":
        results = self._current()
        results.warn()
        return results.optimizer

    def _current(self) -> Results:
        """The last fit serves for as long as no result has changed."""
        fresh = Results(self._read())
        if (fresh.digest, fresh.snapshot.edit) != (
            self._results.digest,
            self._results.snapshot.edit,
        ):
            self._results = fresh
        return self._results


def _posterior(results: Results, number: int | None) -> tuple[Step, Arrays]:
    if number is None:
        return results.step, results.posterior
    if number not in (kept := results.steps.numbers()):
        raise InputError(
            f"step: the draws of step {number} are not stored; those of {kept[-10:]} are"
        )
    if not results.snapshot.holds(step := results.steps.read(number)):
        raise PboError(f"the settings or the results have changed since step {number}")
    return step, results.steps.arrays(number, "posterior")


def _inputs(results: Results, unit: np.ndarray) -> dict[str, Any]:
    units = results.problem.units
    columns = results.problem.space.columns(unit)
    return {name: ("candidate", values, {"units": units[name]}) for name, values in columns.items()}


def _objective(
    results: Results, step: Step, values: np.ndarray, across: str, coordinates: dict[str, Any]
) -> xr.DataArray:
    name = results.problem.objective
    about = {"units": results.problem.unit(name), "runs": step.runs}
    return xr.DataArray(values, coordinates, ("draw", across), name, about)


def _frame(columns: Mapping[str, list[Any]]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            name: [np.nan if cell is None else cell for cell in cells]
            for name, cells in columns.items()
        }
    )
