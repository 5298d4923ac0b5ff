"""Ask-and-tell profile optimization."""

import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from pbo_hpc.errors import InputError, PboError, suggest
from pbo_hpc.model.ensemble import QUICK, THOROUGH, Effort, Ensemble, Region
from pbo_hpc.model.failures import Viability, runnable
from pbo_hpc.model.fitting import Map
from pbo_hpc.model.history import MAX_RUNS, History
from pbo_hpc.model.memory import Memory
from pbo_hpc.model.model import Model
from pbo_hpc.model.outliers import checks, follow_ups
from pbo_hpc.model.threads import one_thread
from pbo_hpc.problem import Problem
from pbo_hpc.profile.choosing import choose, off_faces, shifted_grid, spread_out
from pbo_hpc.profile.method_parts import Acquire
from pbo_hpc.profile.methods import look_up
from pbo_hpc.profile.reporting import landmarks
from pbo_hpc.profile.reporting.estimate import GRID, Estimate, WorkingEstimate, move_to
from pbo_hpc.profile.reporting.report import Report
from pbo_hpc.profile.reporting.sensitivity import sensitivity, single_design
from pbo_hpc.profile.reporting.validation import leave_one_out, reported_names
from pbo_hpc.profile.slices import heed_runs
from pbo_hpc.space import Point
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new
from pbo_hpc.surrogates.prior import build_prior

FEWEST_RUNS = 3  # successes before there is a model
STATE_FORMAT = 2  # a state in another format is ignored, and the chains start afresh
HINTS = 16  # minimizers kept from each slice, to start the next search from


class ProfileOptimizer:
    """Finds the best output, and the inputs that give it, at every value of one control.

    Args:
        control: one name and its range, such as ``{"length": (2, 9)}``.
        inputs: the other settings, by name: ranges, integers, choices or constants.
        minimize, maximize: the objective, as an output's name or a formula; give one of the two.
        require: conditions on inputs or outputs, such as ``"exit_mach <= 0.6"``.
        formulas: named formulas over inputs, outputs and each other.
        outputs: what is known of outputs, such as ``{"loss": {"range": (0, math.inf)}}``.
        runs: the budget. Asking for more than that works.
        initial: the size of the Latin hypercube start; by default two runs an input and two more,
            and at most a third of the budget.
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
            initial = min(runs, max(varied + 2, min(runs // 3, 2 * varied + 2)))
        initial = _whole("initial", initial, 0, self.runs)
        self.initial = initial if self._method.acquire else self.runs
        self._seed, self._map = _whole("seed", seed, 0, 2**64), map
        layout = (
            STATE_FORMAT,
            method,
            surrogate,
            self.space.dim,
            build_prior(self.space.dim, True).size,
        )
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

    def tell(self, point: Mapping[str, Any], result: Any, *, trusted: bool = False) -> None:
        """Record a run, asked for or not: a number, a dict of outputs, or None if it failed.

        A `trusted` result is never left out as an outlier.
        """
        self._history.add(point, result, trusted)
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
        return self._answer().profile(at)

    def optimum(self) -> pd.DataFrame:
        """The best row of the whole profile, and a 95% interval for its control value.

        There is no row if nothing is feasible.
        """
        with one_thread():
            return landmarks.optimum(self._answer(), landmarks.best_slice(self._answer()))

    def edges(self) -> pd.DataFrame:
        """The control values at which the profile ends, each with a 95% interval."""
        with one_thread():
            return landmarks.edges(self._answer())

    def sensitivity(self) -> pd.DataFrame:
        """For each input, how far it may move at the optimum and what it costs to hold it fixed.

        From `low` to `high` the objective loses under 1% and no limit is broken. Holding it at
        `held_at` along the whole profile loses at most `cost`.
        """
        with one_thread():
            return sensitivity(self._answer(), landmarks.best_slice(self._answer()))

    def single_design(self) -> pd.DataFrame:
        """The table of `profile` for the one setting of the inputs that is best on average."""
        with one_thread():
            return single_design(self._answer())

    def estimate(self) -> Estimate:
        """The profile with the draws behind it."""
        answer = self._answer()
        with one_thread():
            return Estimate.of(answer.ensemble, answer.on_grid, self._weights(), answer.rng())

    def working_estimate(self) -> WorkingEstimate:
        """A quick, rough estimate from the last decision's search, for live displays."""
        model, ensemble, grid = self._learnt(), self._ensemble(QUICK), self.space.grid(GRID)
        rng = np.random.default_rng([self._seed, model.memory.step, 7])
        with one_thread():
            if self._candidates is None:
                candidates = self._method.search(ensemble, grid, rng)
            else:
                candidates = move_to(self.space, grid, self._candidates)
            slices = self._method.working_answer(ensemble, candidates)
            slices = heed_runs(slices, model, self.space)
            return WorkingEstimate.of(ensemble, slices, self._weights(), rng)

    def predict(self, points: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
        """The objective at these points with its 95% band, then the limited quantities'."""
        return self._answer().predict(self.space.encode(map(self.space.parse, points)))

    @property
    def reported(self) -> list[str]:
        """The quantities that `profile` and `predict` give beside the objective."""
        with one_thread():
            return reported_names(self._learnt(), self._ensemble(QUICK))

    def leave_one_out(self, name: str | None = None) -> pd.DataFrame:
        """Each successful run beside its prediction from the others.

        It is for the objective, or for one of the `reported` quantities.
        """
        name = self.objective if name is None else name
        if name != self.objective and name not in self.reported:
            known = [self.objective, *self.reported]
            raise InputError(f"leave_one_out: '{name}' is not modelled; {suggest(name, known)}")
        with one_thread():
            return leave_one_out(self._learnt(), self._ensemble(QUICK), name)

    def outliers(self) -> list[int]:
        """The rows of `leave_one_out` that are set aside, as no other run bears them out."""
        return np.flatnonzero(self._learnt().screening.aside).tolist()

    def state(self) -> dict[str, Array]:
        """The chains and what else `restore` needs to carry on warm. The runs are not in it."""
        memory = self._model.memory if self._model else self._memory
        hints = {"minimizers": self._hints} if len(self._hints) else {}
        return {"kind": np.array([self._kind]), **hints, **memory.pack()}

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from a `state`. One that is for another model is ignored."""
        if "kind" in state and state["kind"][0] == self._kind:
            self._memory = Memory.unpack(state)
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
            model = self._learnt()
            self._memory = model.memory
            yield from checks(self.space, model.x[model.screening.in_doubt], history.known(), rng)
            yield from follow_ups(self.space, model.finds, history.known())
            yield from self._acquisitions(self._method.acquire, rng)
        yield from spread_out(self._region(), history.known(), rng)

    def _acquisitions(self, acquire: Acquire, rng: np.random.Generator) -> Iterator[Array]:
        ensemble, grid = self._ensemble(QUICK), shifted_grid(self.space, rng)
        self._candidates = candidates = self.space.snap(self._method.search(ensemble, grid, rng))
        spaced = candidates[:, :: max(1, candidates.shape[1] // HINTS)]
        self._hints = spaced.reshape(-1, self.space.dim)
        known, pending = self._history.known(), self.space.encode(self._history.pending)
        spent = min(1.0, (len(known) - self.initial) / max(1, self.runs - self.initial))
        inset = self._method.inset
        for point in choose(ensemble, candidates, acquire, known, pending, spent, rng):
            if is_new(point[None], known := self._history.known())[0]:
                yield off_faces(point, inset, ensemble.region, known, rng) if inset else point

    def _discard_model(self) -> None:
        self._model: Model | None = None
        self._ensembles: dict[Effort, Ensemble] = {}
        self._candidates = None
        self._report: Report | None = None

    def _learnt(self) -> Model:
        if not self.has_model:
            raise PboError(
                f"a profile needs {FEWEST_RUNS} successful runs, and there are "
                f"{len(self._history.done)}; run more first"
            )
        if self._model is None:
            with one_thread():
                self._model = Model.learn(
                    self._history, self._surrogates, self._memory, self._seed, self._map
                )
        return self._model

    def _region(self) -> Region:
        history = self._history
        viability = self._model.viability() if self._model else Viability.learn(*history.finished())
        return Region(self.space, viability, runnable(history.outcomes[self.initial :]))

    def _ensemble(self, effort: Effort) -> Ensemble:
        if effort not in self._ensembles:
            # A reported answer must not depend on whether a decision came before it.
            hints = self._hints[:0] if effort.thorough else self._hints
            self._ensembles[effort] = self._learnt().ensemble(self._region(), hints, effort)
        return self._ensembles[effort]

    def _answer(self) -> Report:
        if self._report is None:
            with one_thread():
                self._report = Report(self._method, self._learnt(), self._ensemble(THOROUGH))
        return self._report

    def _weights(self) -> dict[str, float]:
        return {"gp": 0.0, "dgp": 0.0} | self._learnt().weights


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name}: give a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
