"""The space-filling start, and the pairs of runs that show whether a coarse level is of use.

With levels of fidelity the start has two stages. First a few settings are run at every level. If a
coarse level proves useful, it then fills the space. If none does, the last level fills it, with the
design that it would have had alone. Levels count down from the last, which is 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.agreement import FEWEST_PAIRS, MOST_PAIRS, Agreement
from pbo_hpc.model.history import History
from pbo_hpc.profile.levels import mostly_fails
from pbo_hpc.surrogates.base import Array
from pbo_hpc.surrogates.kernels import SAME, is_new

LEAST_START = 10  # fewer runs miss whole basins even with one input
STAGE_SHARE = 0.25  # of the budget, at most, for the first stage's dearer runs; and for the second
PAIRS_SHARE = 0.03  # of what is spent goes to more pairs, so that a wrong verdict is corrected


@dataclass(frozen=True)
class Start:
    """`runs` is the budget. `initial` is the number of runs in the start, if the user chose it."""

    history: History
    runs: int
    initial: int | None
    costs: Array
    seed: int

    def sizes(self) -> Array:
        """How many runs the start has at each level, given the results so far."""
        return self._sizes(Agreement.of(self.history))

    def proposals(self) -> Iterator[tuple[Array, int]]:
        """The settings that are still to be run, and their levels."""
        agreement = Agreement.of(self.history)
        sizes = self._sizes(agreement)
        staged = len(sizes) > 1 and self._pairs >= FEWEST_PAIRS
        fine = self._missing(0, sizes[0], self._alone if staged else sizes[0], self.seed)
        settings = np.vstack([self._repeatable(), fine])
        rows = [(row, 0) for row in range(len(settings) - len(fine), len(settings))]
        for level in range(1, len(sizes)):
            rows += [(row, level) for row in self._to_pair(settings, level, agreement)]
        # The levels take turns, so that a campaign soon knows what each one costs.
        yield from ((settings[row], level) for row, level in sorted(rows))
        for level, size in enumerate(sizes.tolist()):
            if level and size > self._pairs:
                more = self._missing(level, size, size - self._pairs, [self.seed, level])
                yield from ((point, level) for point in more)

    @property
    def _varied(self) -> int:
        return len(set(self.history.space.input_of_column))

    @property
    def _ample(self) -> int:
        return max(2 * self.history.space.dim + 2, LEAST_START)

    @property
    def _alone(self) -> int:
        """The size of the start if the last level has to do without the others."""
        default = min(self.runs, max(self._varied + 2, min(self.runs // 3, self._ample)))
        if self.initial is None:
            return default
        return min(self.initial, default) if len(self.costs) > 1 else self.initial

    @property
    def _pairs(self) -> int:
        """How many settings the first stage has."""
        affordable = max(1, int(STAGE_SHARE * self.runs / self.costs[:-1].sum()))
        pairs = min(max(self._varied + 1, FEWEST_PAIRS), affordable, self._alone)
        return pairs if self.initial is None else min(pairs, self.initial // len(self.costs))

    def _sizes(self, agreement: Agreement) -> Array:
        """Until the first stage has ended, or if it is too small to tell, a level is trusted."""
        history, count = self.history, len(self.costs)
        if count == 1:
            return np.array([self._alone])
        sizes = np.full(count, self._pairs)
        ended = np.bincount(history.levels()[: len(history.outcomes)], minlength=count)
        untested = (np.minimum(ended, ended[0]) < sizes) | (sizes < FEWEST_PAIRS)
        trusted = agreement.useful | (agreement.undecided & untested)
        fails = np.array([self._fails(level) for level in range(count)])
        level = np.flatnonzero(trusted & ~fails)[-1]
        if not level:
            sizes[0] = self._alone
        elif self.initial is None:
            affordable = STAGE_SHARE * self.runs / self.costs[level]
            sizes[level] = np.clip(affordable, self._varied + 2, 4 * self._ample)
        else:
            sizes[level] += self.initial - sizes.sum()
        return np.where(fails, np.minimum(sizes, ended), sizes)

    def _missing(self, level: int, size: int, rows: int, seed: int | list[int]) -> Array:
        """New settings from a design with so many rows, until a level has `size` runs."""
        known = self.history.known()[self.history.levels() == level]
        if len(known) >= size:
            return known[:0]
        design = _distinct(self.history.space.design(rows, np.random.default_rng(seed)))
        return design[is_new(design, known)][: size - len(known)]

    def _repeatable(self) -> Array:
        """The settings of the last level's good and pending runs, if they may still be run."""
        history, space = self.history, self.history.space
        pending = space.encode(history.pending)[history.levels(history.pending) == 0]
        settings = _distinct(np.vstack([history.at_level(0)[0], pending]))
        moved = np.square(space.rounded(settings) - settings).sum(axis=1)
        return settings[space.allowed(settings) & (moved <= SAME)]

    def _to_pair(self, settings: Array, level: int, agreement: Agreement) -> Array:
        """The rows of these settings to run at a coarse level too."""
        history = self.history
        levels, pending = history.levels(), history.space.encode(history.pending)
        unpaired = is_new(settings, history.known()[levels == level])
        paired = int((~unpaired).sum())
        wanted = int(PAIRS_SHARE * self.costs[levels].sum() / self.costs[level])
        if agreement.undecided[level] and is_new(settings[~unpaired], pending).all():
            wanted = max(wanted, paired + 1)
        wanted = 0 if self._fails(level) else max(self._pairs, min(wanted, MOST_PAIRS))
        return np.flatnonzero(unpaired)[: max(wanted - paired, 0)]

    def _fails(self, level: int) -> bool:
        return level > 0 and mostly_fails(self.history, level)


def _distinct(settings: Array) -> Array:
    return settings[np.sort(np.unique(settings, axis=0, return_index=True)[1])]
