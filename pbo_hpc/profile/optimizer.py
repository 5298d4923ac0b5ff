"""Ask-and-tell profile optimization."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pbo_hpc.errors import InputError, PboError
from pbo_hpc.profile.choosing import choose, is_new, shifted_grid, spread_out
from pbo_hpc.profile.ensemble import QUICK, THOROUGH, Effort, Ensemble, Map, Region, one_thread
from pbo_hpc.profile.estimate import GRID, Estimate, band_columns, estimate_profile
from pbo_hpc.profile.failures import Viability
from pbo_hpc.profile.history import MAX_RUNS, History
from pbo_hpc.profile.methods import look_up
from pbo_hpc.profile.model import Memory, Model
from pbo_hpc.space import Point, Space
from pbo_hpc.surrogates.base import Array

FEWEST_RUNS = 3  # successes before there is a model
MAX_SLICES = 1000
BAND = (0.5, 0.025, 0.975)


class ProfileOptimizer:
    """Finds the best output, and the inputs that give it, at every value of one control.

    Args:
        control: one name and its range, such as ``{"length": (2, 9)}``.
        inputs: the other settings, by name: ranges, integers, choices or constants.
        minimize, maximize: the name of the objective; give one of the two.
        require: conditions on inputs or outputs, such as ``"exit_mach <= 0.6"``.
        runs: the budget. Asking for more than that works.
        initial: the size of the Latin hypercube start; by default a third of the budget,
            and at most ten runs an input.
        seed: the same seed and the same results give the same points.
        method: ``"auto"``, or the published ``"paper"``, ``"pei"``, ``"ei"`` or ``"lhs"``.
        surrogate: ``"auto"``, ``"gp"`` or ``"dgp"``.
        map: runs blocks of posterior draws, like the built-in. It never changes the numbers.
    """

    def __init__(
        self,
        *,
        control: Mapping[str, Any],
        inputs: Mapping[str, Any],
        runs: int,
        minimize: str | None = None,
        maximize: str | None = None,
        require: Sequence[str] = (),
        initial: int | None = None,
        seed: int = 0,
        method: str = "auto",
        surrogate: str = "auto",
        map: Map = map,
    ) -> None:
        self.space = Space.from_specs(control, inputs, require)
        self.objective = _objective(minimize, maximize, self.space)
        self.runs = _whole("runs", runs, 1, MAX_RUNS)
        self._method, surrogates = look_up(method, surrogate)
        if initial is None:
            varied = len(set(self.space.input_of_column))
            initial = min(runs, max(varied + 2, min(runs // 3, 10 * varied)))
        initial = _whole("initial", initial, 0, self.runs)
        self.initial = initial if self._method.acquire else self.runs
        self._seed, self._map = _whole("seed", seed, 0, 2**64), map
        self._surrogates = [surrogates] * (1 + len(self.space.output_requirements))
        self._kind = zlib.crc32(repr((method, surrogate, self.space.dim)).encode())
        self._history = History(self.space, self.objective, -1.0 if minimize is None else 1.0)
        self._memory = Memory.blank(len(self._surrogates), self.space.dim)
        self._discard_model()

    @property
    def has_model(self) -> bool:
        """Whether enough runs have succeeded for a profile."""
        return len(self._history.done) >= FEWEST_RUNS

    def ask(self, n: int = 1) -> list[Point]:
        """The next `n` points to run; fewer only if a discrete space is used up.

        They count as pending until told or forgotten.
        """
        points = []
        with one_thread():
            for unit in islice(self._proposals(), _whole("n", n, 0, MAX_RUNS)):
                (point,) = self.space.decode(unit[None])
                self._history.pending.append(dict(point))
                points.append(point)
        return points

    def tell(self, point: Mapping[str, Any], result: Any) -> None:
        """Record a run, asked for or not: a number, a dict of outputs, or None if it failed."""
        self._history.add(point, result)
        self._discard_model()

    def add_pending(self, point: Mapping[str, Any]) -> None:
        """Record a run in flight that this object did not ask for."""
        self._history.pending.append(self.space.parse(point))

    def forget(self, point: Mapping[str, Any]) -> None:
        """Drop a pending point that will never be told."""
        self._history.forget(self.space.parse(point))

    def profile(self, at: Iterable[Any] | None = None) -> pd.DataFrame:
        """The best output, its 95% band and the best inputs, at these control values or on a grid.

        Rows where nothing is feasible hold NaN.
        """
        if at is None:
            return self._estimate(self.space.grid(GRID), THOROUGH).profile
        values = self._control_values(at)
        grid, rows = np.unique(self.space.encode_control(values), return_inverse=True)
        pieces = np.array_split(grid, -(-len(grid) // GRID))
        table = pd.concat([self._estimate(piece, THOROUGH).profile for piece in pieces])
        return table.iloc[rows].reset_index(drop=True).assign(**{self.space.names[0]: values})

    def estimate(self) -> Estimate:
        """The profile with the draws behind it; from fewer draws, and sooner, right after `ask`."""
        return self._estimate(self.space.grid(GRID), QUICK if self._decided else THOROUGH)

    def predict(self, points: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
        """The output at these points, with its 95% band."""
        unit = self.space.encode(map(self.space.parse, points))
        with one_thread():
            draws = self._ensemble(THOROUGH).draw(unit)[0]
        band = np.quantile(self._to_user(draws), BAND, axis=0)
        return pd.DataFrame(band.T, columns=band_columns(self.objective))

    def leave_one_out(self) -> pd.DataFrame:
        """Each successful run's output beside its prediction from the other runs."""
        with one_thread():
            draws = self._learnt().leave_one_out()
        band = np.quantile(self._to_user(draws), BAND, axis=0)
        observed = [outputs[self.objective] for outputs in self._history.outputs]
        columns = ["observed", "predicted", "lower", "upper"]
        return pd.DataFrame(np.column_stack([observed, *band]), columns=columns)

    def state(self) -> dict[str, Array]:
        """The chains and what else `restore` needs to carry on warm. The runs are not in it."""
        memory = self._model.memory if self._model else self._memory
        return {"kind": np.array([self._kind]), **replace(memory, hints=self._memory.hints).pack()}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from a `state`. One from another method or number of inputs is ignored."""
        if "kind" in state and state["kind"][0] == self._kind:
            self._memory = Memory.unpack(state, self._surrogates)
            self._discard_model()

    def _proposals(self) -> Iterator[Array]:
        """New settings. Each must be made pending before the next is taken."""
        history = self._history
        known = history.known()
        if len(known) < self.initial:
            design = self.space.design(self.initial, np.random.default_rng(self._seed))
            design = design[np.sort(np.unique(design, axis=0, return_index=True)[1])]
            yield from design[is_new(design, known)][: self.initial - len(known)]
        region = Region(self.space, Viability())
        rng = np.random.default_rng([self._seed, len(history.known()), 4])
        if self._method.acquire and len(history.done) >= max(FEWEST_RUNS, self.initial // 3):
            model, ensemble = self._learnt(), self._ensemble(QUICK)
            grid = shifted_grid(self.space, rng)
            candidates = self.space.snap(self._method.search(ensemble, grid, rng))
            self._memory, self._decided = model.memory.after(candidates), True
            known, pending = history.known(), self.space.encode(history.pending)
            spent = min(1.0, (len(known) - self.initial) / max(1, self.runs - self.initial))
            acquire, region = self._method.acquire, model.region
            yield from choose(ensemble, candidates, acquire, known, pending, model.best, spent, rng)
        yield from spread_out(region, history.known(), rng)

    def _discard_model(self) -> None:
        self._model: Model | None = None
        self._ensembles: dict[Effort, Ensemble] = {}
        self._decided = False

    def _learnt(self) -> Model:
        if not self.has_model:
            raise PboError(
                f"a profile needs {FEWEST_RUNS} successful runs, and there are "
                f"{len(self._history.done)}; run more first"
            )
        if self._model is None:
            runs = self._history.observations()
            self._model = Model.learn(self.space, runs, self._surrogates, self._memory, self._seed)
        return self._model

    def _ensemble(self, effort: Effort) -> Ensemble:
        if effort not in self._ensembles:
            self._ensembles[effort] = self._learnt().ensemble(effort, self._map)
        return replace(self._ensembles[effort], hints=self._memory.hints)

    def _estimate(self, grid: Array, effort: Effort) -> Estimate:
        with one_thread():
            memory = self._learnt().memory
            weights = {"gp": 0.0, "dgp": 0.0} | memory.fits[0].weights
            rng = np.random.default_rng([self._seed, memory.step, 5])
            ensemble = self._ensemble(effort)
            return estimate_profile(
                ensemble, self._method, grid, self.objective, self._to_user, weights, rng
            )

    def _to_user(self, y: Array) -> Array:
        return self._history.sign * self._learnt().targets[0].restore(y)

    def _control_values(self, at: Any) -> list[Any]:
        control = self.space.control
        given = at if isinstance(at, Iterable) and not isinstance(at, str) else [at]
        values = [control.parse(value) for value in islice(given, MAX_SLICES + 1)]
        if not 0 < len(values) <= MAX_SLICES:
            raise InputError(f"at: give from 1 to {MAX_SLICES:,} values of {control.name}")
        for value, place in zip(values, self.space.encode_control(values), strict=True):
            if not (
                control.contains(value)
                or (control.count == np.inf and abs(place - 0.5) < 0.5 + 1e-9)
            ):
                raise InputError(f"at: {control.name} = {value} is outside the control's range")
        return values


def _objective(minimize: str | None, maximize: str | None, space: Space) -> str:
    name = maximize if minimize is None else minimize
    if not isinstance(name, str) or (minimize is not None and maximize is not None):
        raise InputError("objective: name one output to minimize or to maximize, not both")
    if clash := set(band_columns(name)) & set(space.names):
        raise InputError(f"objective: the profile's column '{clash.pop()}' is an input; rename one")
    return name


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name}: give a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
