"""What a run costs at each level of fidelity. Level 0 is the last, and 1 the next cheaper."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Literal, Self

from pbo_hpc.space import Space
from pbo_hpc.space.fidelity import GUESSED_RATIO, Fidelity, levels_in
from pbo_hpc.store.runs import Run

MOST_OF_NEXT = 0.95  # the optimizer needs costs that rise, which times of short runs may not
ROUNDING = 1e-9  # so that three runs at a third each fit in a budget of one


@dataclass(frozen=True)
class Costs:
    """`shares` are each level's cost in runs of the last. Without levels there is one: 1.

    `timed` has the mean seconds of a successful run, for the levels that have had one.
    """

    fidelity: Fidelity | None
    shares: tuple[float, ...]
    timed: Mapping[int, float]

    @classmethod
    def of(cls, settings: Mapping[str, Any] | None, runs: Iterable[Run]) -> Self:
        """As the settings give them, or else measured in cores times seconds."""
        levels = levels_in(settings or {})
        fidelity = Fidelity.read(levels) if levels else None
        seconds, work = defaultdict(list), defaultdict(list)
        for run in (run for run in runs if run.status == "done" and run.source):
            if outcome := (launch := run.attempts[run.source - 1]).outcome:
                level, took = _level(fidelity, run.inputs), max(outcome.seconds, 1e-3)
                seconds[level].append(took)
                work[level].append(launch.cores * took)
        if fidelity is None:
            shares: tuple[float, ...] = (1,)
        elif fidelity.costs:
            shares = fidelity.costs[::-1]
        else:
            shares = _measured({k: fmean(each) for k, each in work.items()}, len(fidelity.values))
        return cls(fidelity, shares, {level: fmean(each) for level, each in seconds.items()})

    def level(self, inputs: Mapping[str, Any]) -> int:
        return _level(self.fidelity, inputs)

    def basis(self, level: int) -> Literal["given", "measured", "guessed"]:
        if self.fidelity is None or self.fidelity.costs:
            return "given"
        return "measured" if {0, level} <= set(self.timed) else "guessed"

    def total(self, runs: Iterable[Run]) -> float:
        return round(sum(self.shares[self.level(run.inputs)] for run in runs), 9)

    def for_each_level(self, known: Mapping[int, float]) -> list[float]:
        """An amount, such as seconds, that some levels have. The rest follow from their shares."""
        last = known[min(known)] / self.shares[min(known)]
        return [known.get(level, last * share) for level, share in enumerate(self.shares)]


def how_many(amount: float, price: float) -> int:
    """How many runs at this price fit in an amount."""
    return max(math.floor((amount + ROUNDING) / price), 0)


def last_level_change(before: Space, after: Space) -> str:
    """What is wrong with an edit of the level that profile and budget are stated in, if any."""
    old, new = before.fidelity, after.fidelity
    if not (old and new) or old.name != new.name or old.value == new.value:
        return ""
    return (
        f"fidelity.{new.name}.values: the last level was {old.value}, and the profile and the "
        "budget are those of that level"
    )


def _level(fidelity: Fidelity | None, inputs: Mapping[str, Any]) -> int:
    """An excluded run may be of a level that has since been removed. It counts as the cheapest."""
    if fidelity is None:
        return 0
    value, values = inputs.get(fidelity.name, fidelity.value), fidelity.values
    return values[::-1].index(value) if value in values else len(values) - 1


def _measured(work: Mapping[int, float], count: int) -> tuple[float, ...]:
    last = work[min(work)] * GUESSED_RATIO ** min(work) if work else 1.0
    shares = [1.0]
    for level in range(1, count):
        share = work[level] / last if level in work else shares[-1] / GUESSED_RATIO
        shares.append(min(share, MOST_OF_NEXT * shares[-1]))
    return tuple(shares)
