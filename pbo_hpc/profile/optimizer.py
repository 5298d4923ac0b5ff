"""Ask-and-tell profile optimization."""

import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from pbo_hpc.errors import InputError, PboError
from pbo_hpc.model.ensemble import QUICK, THOROUGH, Effort, Ensemble, Map, Region, one_thread
from pbo_hpc.model.failures import Viability, runnable
from pbo_hpc.model.history import MAX_RUNS, History
from pbo_hpc.model.memory import Memory
from pbo_hpc.model.model import Model
from pbo_hpc.model.outliers import checks
from pbo_hpc.problem import Problem
from pbo_hpc.problem.reading import band_columns
from pbo_hpc.profile.choosing import choose, off_faces, shifted_grid, spread_out
from pbo_hpc.profile.estimate import (
    GRID,
    Estimate,
    control_values,
    estimate_profile,
    move_to,
)
from pbo_hpc.profile.method_parts import Acquire
from pbo_hpc.profile.methods import look_up
from pbo_hpc.space import Point
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new
from pbo_hpc.surrogates.prior import build_prior

FEWEST_RUNS = 3  # successes before there is a model
HINTS = 16  # minimizers kept from each slice, to start the next search from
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
        formulas: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        initial: int | None = None,
        seed: int = 0,
        method: str = "auto",
        surrogate: str = "auto",
        map: Map = map,
    ) -> None:
        problem = Problem.define(
            control=control,
            inputs=inputs,
            minimize=minimize,
            maximize=maximize,
            require=require,
            formulas=formulas,
            outputs=outputs,
        )
        self._start(problem, runs, initial, seed, method, surrogate, map)

    @classmethod
    def of(cls, problem: Problem, **plan: Any) -> Self:
        """For a problem that is already checked. `plan` holds all the arguments from `runs` on."""
        optimizer = cls.__new__(cls)
        optimizer._start(problem, **plan)
        return optimizer

    def _start(
        self,
        problem: Problem,
        runs: int,
        initial: int | None,
        seed: int,
        method: str,
        surrogate: str,
        map: Map,
    ) -> None:
        self.problem, self.space, self.objective = problem, problem.space, problem.objective
        self.runs = _whole("runs", runs, 1, MAX_RUNS)
        self._method, self._surrogates = look_up(method, surrogate)
        if initial is None:
            varied = len(set(self.space.input_of_column))
            initial = min(runs, max(varied + 2, min(runs // 3, 10 * varied)))
        initial = _whole("initial", initial, 0, self.runs)
        self.initial = initial if self._method.acquire else self.runs
        self._seed, self._map = _whole("seed", seed, 0, 2**64), map
        layout = (method, surrogate, self.space.dim, build_prior(self.space.dim, True).size)
        self._kind = zlib.crc32(repr(layout).encode())
        self._history = History(problem)
        self._candidates: Array | None  # those of the present model's last decision
        self._memory, self._hints = Memory(), np.empty((0, self.space.dim))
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
        if aside := self.outliers():
            warnings.warn(
                f"{len(aside)} run(s) disagree so much with the rest that they are left out of the "
                "profile; outliers() lists them",
                stacklevel=2,
            )
        if at is None:
            return self._estimate(self.space.grid(GRID)).profile
        values = control_values(self.space, at)
        grid, rows = np.unique(self.space.encode_control(values), return_inverse=True)
        pieces = np.array_split(grid, -(-len(grid) // GRID))
        table = pd.concat([self._estimate(piece).profile for piece in pieces])
        return table.iloc[rows].reset_index(drop=True).assign(**{self.space.names[0]: values})

    def estimate(self) -> Estimate:
        """The profile with the draws behind it. Right after `ask` it is a quick, rougher one."""
        return self._estimate(self.space.grid(GRID), self._candidates)

    def predict(self, points: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
        """The output at these points, with its 95% band."""
        unit = self.space.encode(map(self.space.parse, points))
        with one_thread():
            draws = self._ensemble(THOROUGH).draw(unit)[0]
        band = np.quantile(self._to_user(draws), BAND, axis=0)
        return pd.DataFrame(band.T, columns=band_columns(self.objective))

    def leave_one_out(self) -> pd.DataFrame:
        """Each successful run's output beside its prediction from the other runs."""
        model = self._learnt()
        with one_thread():
            trusted = model.leave_one_out(0, QUICK.blocks)
            draws = np.empty((len(trusted), len(model.trusted)))
            draws[:, model.trusted] = trusted
            if self.outliers():
                aside = self._ensemble(QUICK).draw(model.runs.x[~model.trusted])[0]
                draws[:, ~model.trusted] = np.resize(aside, (len(draws), aside.shape[1]))
        band = np.quantile(self._to_user(draws), BAND, axis=0)
        observed = [self.problem.value(run) for run in self._history.done]
        columns = ["observed", "predicted", "lower", "upper"]
        return pd.DataFrame(np.column_stack([observed, *band]), columns=columns)

    def outliers(self) -> list[int]:
        """The rows of `leave_one_out` that are set aside, as no other run bears them out."""
        return np.flatnonzero(~self._learnt().trusted).tolist()

    def state(self) -> dict[str, Array]:
        """The chains and what else `restore` needs to carry on warm. The runs are not in it."""
        memory = self._model.memory if self._model else self._memory
        hints = {"minimizers": self._hints} if len(self._hints) else {}
        return {"kind": np.array([self._kind]), **hints, **memory.pack()}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from a `state`. One that is for another model is ignored."""
        if "kind" in state and state["kind"][0] == self._kind:
            self._memory = Memory.unpack(state, self._surrogates)
            self._hints = np.reshape(state.get("minimizers", ()), (-1, self.space.dim))
            self._discard_model()

    def _proposals(self) -> Iterator[Array]:
        """New settings. Each must be made pending before the next is taken."""
        history = self._history
        known = history.known()
        if len(known) < self.initial:
            design = self.space.design(self.initial, np.random.default_rng(self._seed))
            design = design[np.sort(np.unique(design, axis=0, return_index=True)[1])]
            yield from design[is_new(design, known)][: self.initial - len(known)]
        rng = np.random.default_rng([self._seed, len(history.known()), 4])
        if self._method.acquire and len(history.done) >= max(FEWEST_RUNS, self.initial // 3):
            self._memory = self._learnt().memory
            yield from checks(self.space, self._learnt().doubted, history.known(), rng)
            yield from self._acquisitions(self._method.acquire, rng)
        yield from spread_out(self._region(), history.known(), rng)

    def _acquisitions(self, acquire: Acquire, rng: np.random.Generator) -> Iterator[Array]:
        ensemble, grid = self._ensemble(QUICK), shifted_grid(self.space, rng)
        self._candidates = candidates = self.space.snap(self._method.search(ensemble, grid, rng))
        spaced = candidates[:, :: max(1, candidates.shape[1] // HINTS)]
        self._hints = spaced.reshape(-1, self.space.dim)
        known, pending = self._history.known(), self.space.encode(self._history.pending)
        spent = min(1.0, (len(known) - self.initial) / max(1, self.runs - self.initial))
        best, inset = self._learnt().best, self._method.inset
        for point in choose(ensemble, candidates, acquire, known, pending, best, spent, rng):
            if is_new(point[None], known := self._history.known())[0]:
                yield off_faces(point, inset, ensemble.region, known, rng) if inset else point

    def _discard_model(self) -> None:
        self._model: Model | None = None
        self._ensembles: dict[Effort, Ensemble] = {}
        self._candidates = None

    def _learnt(self) -> Model:
        if not self.has_model:
            raise PboError(
                f"a profile needs {FEWEST_RUNS} successful runs, and there are "
                f"{len(self._history.done)}; run more first"
            )
        if self._model is None:
            runs, screen = self._history.observations(), self._method.screens
            checkable = any(setting.count == np.inf for setting in self.space.settings)
            with one_thread():
                self._model = Model.learn(
                    runs, self._surrogates, self._memory, self._seed, screen, checkable
                )
        return self._model

    def _region(self) -> Region:
        history = self._history
        viability = self._model.viability() if self._model else Viability.learn(*history.finished())
        return Region(self.space, viability, runnable(history.outcomes[self.initial :]))

    def _ensemble(self, effort: Effort) -> Ensemble:
        if effort not in self._ensembles:
            model = self._learnt()
            self._ensembles[effort] = model.ensemble(self._region(), self._hints, effort, self._map)
        return self._ensembles[effort]

    def _estimate(self, grid: Array, found: Array | None = None) -> Estimate:
        """From candidates already `found` in other slices, or else from a thorough search."""
        memory = self._learnt().memory
        rng = np.random.default_rng([self._seed, memory.step, 5])
        with one_thread():
            if found is None:
                ensemble = self._ensemble(THOROUGH)
                candidates = self._method.search(ensemble, grid, rng)
            else:
                ensemble, candidates = self._ensemble(QUICK), move_to(grid, found)
            weights = {"gp": 0.0, "dgp": 0.0} | memory.fits[0].weights
            summarize = self._method.summarize
            return estimate_profile(
                ensemble, candidates, summarize, self.objective, self._to_user, weights, rng
            )

    def _to_user(self, y: Array) -> Array:
        return self.problem.sign * self._learnt().targets[0].restore(y)


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name}: give a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
