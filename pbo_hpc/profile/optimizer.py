"""Ask-and-tell profile optimization."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress, islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.model.agreement import Agreement
from pbo_hpc.model.fitting import Map
from pbo_hpc.model.history import MAX_RUNS
from pbo_hpc.model.threads import one_thread
from pbo_hpc.problem import Problem
from pbo_hpc.profile.learner import Learner
from pbo_hpc.profile.levels import costs_of
from pbo_hpc.profile.reporting import landmarks, packing, sensitivity, validation
from pbo_hpc.profile.reporting.estimate import Estimate, WorkingEstimate
from pbo_hpc.space import Point
from pbo_hpc.surrogates.base import Array


class ProfileOptimizer:
    """Finds the best output, and the inputs that give it, at every value of one control.

    Args:
        control: one name and its range, such as ``{"length": (2, 9)}``.
        inputs: the other settings, by name: ranges, integers, choices or constants.
        minimize, maximize: the objective, as an output's name or a formula; give one of the two.
        require: conditions on inputs or outputs, such as ``"exit_mach <= 0.6"``.
        formulas: named formulas over inputs, outputs and each other.
        outputs: what is known of outputs, such as ``{"loss": {"range": (0, math.inf)}}``.
        fidelity: levels such as ``{"cells": {"values": [24, 96], "cost": [1, 8]}}``.
        runs: the budget, in runs of the last level. Asking for more than that works.
        initial: the size of the Latin hypercube start; by default two runs a column and two more,
            at least ten, and at most a third of the budget.
        seed: the same seed and the same results give the same points.
        method: ``"auto"``, or the published ``"paper"``, ``"pei"``, ``"ei"`` or ``"lhs"``.
        surrogate: ``"auto"``, ``"gp"`` or ``"dgp"``.
        map: runs chains and blocks of draws, like the built-in. It never changes the numbers.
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
        fidelity: Mapping[str, Any] | None = None,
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
            fidelity=fidelity,
        )
        self._start(problem, runs, initial, seed, method, surrogate, map)

    @classmethod
    def of(cls, problem: Problem, **plan: Any) -> Self:
        """For a problem that is already checked. `plan` holds all the arguments from `runs` on.

        It may add measured `costs`, in the form of `Fidelity.costs`, for levels that have none.
        """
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
        costs: Sequence[float] | None = None,
    ) -> None:
        self.problem, self.space, self.objective = problem, problem.space, problem.objective
        self.runs = _whole("runs", runs, 1, MAX_RUNS)
        if initial is not None:
            initial = _whole("initial", initial, 0, MAX_RUNS if self.space.fidelity else self.runs)
        self._learner = Learner(
            problem,
            self.runs,
            initial,
            costs_of(self.space, costs),
            _whole("seed", seed, 0, 2**64),
            method,
            surrogate,
            map,
        )
        self._history = self._learner.history

    @property
    def initial(self) -> int:
        """How many runs the start has. It shrinks if the coarse levels prove useless."""
        return self._learner.initial

    @property
    def has_model(self) -> bool:
        """Whether enough runs have succeeded for a profile."""
        return self._learner.has_model

    @property
    def spent(self) -> float:
        """What the runs so far cost, pending ones included, in runs of the last level."""
        return self._learner.spent

    @one_thread()
    def ask(self, n: int = 1) -> list[Point]:
        """The next `n` points to run; fewer only if a discrete space is used up.

        They count as pending until told or forgotten.
        """
        points = []
        for unit, level in islice(self._learner.proposals(), _whole("n", n, 0, MAX_RUNS)):
            (point,) = self.space.decode(unit[None])
            if fidelity := self.space.fidelity:
                point[fidelity.name] = fidelity.values[-1 - level]
            self._history.pending.append(dict(point))
            points.append(point)
        return points

    def tell(self, point: Mapping[str, Any], result: Any, *, trusted: bool = False) -> None:
        """Record a run, asked for or not: a number, a dict of outputs, or None if it failed.

        A `trusted` result is never left out as an outlier.
        """
        self._history.add(point, result, trusted)
        self._learner.discard_model()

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
        for name, why in self.rejected_derivatives().items():
            warnings.warn(
                f"{name} is not used; rejected_derivatives() says why: {why}", stacklevel=2
            )
        with one_thread():
            return self._learner.report().profile(at)

    @one_thread()
    def optimum(self) -> pd.DataFrame:
        """The best row of the whole profile, and a 95% interval for its control value.

        There is no row if nothing is feasible.
        """
        return landmarks.optimum(self._learner.report())

    @one_thread()
    def edges(self) -> pd.DataFrame:
        """The control values at which the profile ends, each with a 95% interval."""
        return landmarks.edges(self._learner.report())

    @one_thread()
    def sensitivity(self) -> pd.DataFrame:
        """For each input, how far it may move at the optimum and what it costs to hold it fixed.

        From `low` to `high` the objective loses under 1% and no limit is broken. Holding it at
        `held_at` along the whole profile loses at most `cost`.
        """
        return sensitivity.sensitivity(self._learner.report())

    @one_thread()
    def single_design(self) -> pd.DataFrame:
        """The table of `profile` for the one setting of the inputs that is best on average."""
        return sensitivity.single_design(self._learner.report())

    @one_thread()
    def estimate(self) -> Estimate:
        """The profile with the draws behind it."""
        report = self._learner.report()
        return Estimate.of(report.ensemble, report.on_grid, report.model.weights, report.rng())

    @one_thread()
    def working_estimate(self) -> WorkingEstimate:
        """A quick, rough estimate from the last decision's search, for live displays."""
        return self._learner.working_estimate()

    @one_thread()
    def predict(self, points: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
        """The objective at these points with its 95% band, then the limited quantities'."""
        return self._learner.report().predict(self.space.encode(map(self.space.parse, points)))

    @property
    @one_thread()
    def reported(self) -> list[str]:
        """The quantities that `profile` and `predict` give beside the objective."""
        return validation.reported_names(self._learner.model(), self._learner.ensemble())

    @one_thread()
    def leave_one_out(self, name: str | None = None) -> pd.DataFrame:
        """Each successful run beside its prediction from the others.

        It is for the objective, or for one of the `reported` quantities.
        """
        name = self.objective if name is None else name
        if name != self.objective and name not in self.reported:
            known = [self.objective, *self.reported]
            raise InputError(f"leave_one_out: '{name}' is not modelled; {suggest(name, known)}")
        return validation.leave_one_out(self._learner.model(), self._learner.ensemble(), name)

    @one_thread()
    def r_hat(self) -> float:
        """How far the sampler's chains disagree in their predictions. Under 1.1 is good.

        It is NaN for the published methods, which have one chain.
        """
        return self._learner.report().r_hat

    @one_thread()
    def outliers(self) -> list[int]:
        """The rows of `leave_one_out` that are set aside, as no other run bears them out."""
        model = self._learner.model()
        return np.flatnonzero(model.screening.aside & ~model.unused).tolist()

    def unused_levels(self) -> list[Any]:
        """The coarse levels that the model does without, as they don't predict the last one."""
        fidelity, useless = self.space.fidelity, Agreement.of(self._history).useless
        return list(compress(fidelity.values, useless[::-1])) if fidelity else []

    @one_thread()
    def rejected_derivatives(self) -> dict[str, str]:
        """The derivatives that the model does without, and why."""
        return dict(self._learner.model().derivatives.rejected)

    def state(self) -> dict[str, Array]:
        """The chains and what else `restore` needs to carry on warm. The runs are not in it."""
        return self._learner.state()

    def restore(self, state: Mapping[str, Array]) -> None:
        """Carry on from a `state`. One that is for another model is ignored."""
        self._learner.restore(state)

    @one_thread()
    def answer(self) -> dict[str, Array]:
        """The draws and slices behind `profile`, as arrays to store."""
        return packing.pack(self._learner.report())

    @one_thread()
    def restore_answer(self, answer: Mapping[str, Array]) -> None:
        """Take up an `answer`. It must be of the same problem, runs and version of this package."""
        self._learner.restore_report(answer)


def _whole(name: str, value: Any, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name}: give a whole number from {least} to {most:,}, not {value!r}")
    return int(value)
