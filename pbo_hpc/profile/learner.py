"""What an optimizer knows: the runs, and what is worked out from them when it is first needed."""

import zlib
from collections.abc import Iterator, Mapping
from itertools import repeat

import numpy as np

from pbo_hpc.errors import InputError, PboError
from pbo_hpc.model.ensemble import QUICK, THOROUGH, Ensemble, Region
from pbo_hpc.model.failures import Viability, runnable
from pbo_hpc.model.fitting import Map
from pbo_hpc.model.history import History
from pbo_hpc.model.memory import Memory
from pbo_hpc.model.model import Model
from pbo_hpc.model.outliers import checks, follow_ups
from pbo_hpc.problem import Problem
from pbo_hpc.profile.choosing import choose, off_faces, shifted_grid, spread_out
from pbo_hpc.profile.levels import costs_by_setting
from pbo_hpc.profile.method_parts import Acquire
from pbo_hpc.profile.methods import look_up
from pbo_hpc.profile.reporting import packing
from pbo_hpc.profile.reporting.estimate import GRID, WorkingEstimate, move_to
from pbo_hpc.profile.reporting.report import Report
from pbo_hpc.profile.slices import heed_runs
from pbo_hpc.profile.start import Start
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import is_new

FEWEST_RUNS = 3  # successes before there is a model
HINTS = 16  # minimizers kept from each slice, to start the next search from
STATE_FORMAT = 4  # raise it when a chain's layout changes; other states are ignored


class Learner:
    """`runs` is the budget. `initial` and `costs` are those of `Start`."""

    def __init__(
        self,
        problem: Problem,
        runs: int,
        initial: int | None,
        costs: Array,
        seed: int,
        method: str,
        surrogate: str,
        map: Map,
    ) -> None:
        self.method, self._surrogates = look_up(method, surrogate)
        if len(costs) > 1 and not all(each.joint for each in self._surrogates.values()):
            raise InputError(f"method: {method!r} knows only one level of fidelity; use 'auto'")
        self.history, self.space = History(problem), problem.space
        self.runs, self.costs = runs, costs
        initial = initial if self.method.acquire else runs
        self._start = Start(self.history, runs, initial, costs, seed)
        self._seed, self._map = seed, map
        self._kind = zlib.crc32(repr((STATE_FORMAT, method, surrogate, self.space.dim)).encode())
        self._memory, self._hints = Memory(), np.empty((0, self.space.dim))
        self.discard_model()

    def discard_model(self) -> None:
        self._model: Model | None = None
        self._ensemble: Ensemble | None = None
        self._candidates: Array | None = None  # those of the present model's last decision
        self._report: Report | None = None

    @property
    def has_model(self) -> bool:
        return len(self.history.done) >= FEWEST_RUNS and len(self.history.at_level(0)[0]) > 0

    @property
    def initial(self) -> int:
        return int(self._start.sizes().sum())

    @property
    def spent(self) -> float:
        return float(self.costs[self.history.levels()].sum())

    def model(self) -> Model:
        if not self.has_model:
            last = ", one of them at the last level" * (len(self.costs) > 1)
            raise PboError(
                f"a profile needs {FEWEST_RUNS} successful runs{last}, and there are "
                f"{len(self.history.done)}; run more first"
            )
        if self._model is None:
            self._model = Model.learn(
                self.history, self._surrogates, self._memory, self._seed, self._map
            )
        return self._model

    def ensemble(self) -> Ensemble:
        """That for a decision."""
        if self._ensemble is None:
            self._ensemble = self.model().ensemble(self._region(), self._hints, QUICK)
        return self._ensemble

    def report(self) -> Report:
        if self._report is None:
            # No hints: a reported answer must not depend on whether a decision came before it.
            ensemble = self.model().ensemble(self._region(), self._hints[:0], THOROUGH)
            self._report = Report(self.method, self.model(), ensemble)
        return self._report

    def restore_report(self, arrays: Mapping[str, Array]) -> None:
        self._memory = packing.unpack_memory(arrays)
        self.discard_model()
        self._report = packing.unpack(arrays, self.method, self.model(), self._region())

    def working_estimate(self) -> WorkingEstimate:
        model, ensemble, grid = self.model(), self.ensemble(), self.space.grid(GRID)
        rng = np.random.default_rng([self._seed, model.memory.step, 7])
        if self._candidates is None:
            candidates = self.method.search(ensemble, grid, rng)
        else:
            candidates = move_to(self.space, grid, self._candidates)
        slices = heed_runs(self.method.working_answer(ensemble, candidates), model, self.space)
        return WorkingEstimate.of(ensemble, slices, model.weights, rng)

    def proposals(self) -> Iterator[tuple[Array, int]]:
        """New settings and their levels. Each must be made pending before the next is taken."""
        history, space = self.history, self.space
        yield from self._start.proposals()
        rng = np.random.default_rng([self._seed, len(history.known()), 4])
        if self.method.acquire and self.has_model and len(history.done) >= self.initial // 3:
            model = self.model()
            self._memory = model.memory
            for level in range(len(self.costs)):
                doubted = model.x[model.screening.in_doubt & (model.runs.level == level)]
                known = history.known()[history.levels() == level]
                yield from zip(checks(space, doubted, known, rng), repeat(level))
            yield from zip(follow_ups(space, model.finds, history.known(0)), repeat(0))
            yield from self._acquisitions(self.method.acquire, rng)
        # While the model waits for a run of the last level, spare slots take cheap runs.
        waits = not self.has_model and 0 in history.levels(history.pending)
        level = len(self.costs) - 1 if waits else 0
        yield from zip(spread_out(self._region(), history.known(level), rng), repeat(level))

    def state(self) -> dict[str, Array]:
        memory = self._model.memory if self._model else self._memory
        hints = {"minimizers": self._hints} if len(self._hints) else {}
        return {"kind": np.array([self._kind]), **hints, **memory.pack()}

    def restore(self, state: Mapping[str, Array]) -> None:
        if "kind" in state and state["kind"][0] == self._kind:
            self._memory = Memory.unpack(state)
            self._hints = np.reshape(state.get("minimizers", ()), (-1, self.space.dim))
            self.discard_model()

    def _acquisitions(
        self, acquire: Acquire, rng: np.random.Generator
    ) -> Iterator[tuple[Array, int]]:
        ensemble, grid = self.ensemble(), shifted_grid(self.space, rng)
        self._candidates = candidates = self.space.snap(self.method.search(ensemble, grid, rng))
        spaced = candidates[:, :: max(1, candidates.shape[1] // HINTS)]
        self._hints = spaced.reshape(-1, self.space.dim)
        inset = self.method.inset
        costs = costs_by_setting(self.history, self.costs, self.runs - self.spent)
        for point, level in choose(ensemble, candidates, acquire, self.history, costs, rng):
            if is_new(point[None], known := self.history.known(level))[0]:
                yield (
                    off_faces(point, inset, ensemble.region, known, rng) if inset else point,
                    level,
                )

    def _region(self) -> Region:
        history = self.history
        viability = (
            self._model.viability() if self._model else Viability.learn(*history.at_level(0))
        )
        return Region(self.space, viability, runnable(history.outcomes[self.initial :]))
