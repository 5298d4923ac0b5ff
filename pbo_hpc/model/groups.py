"""Modelled outputs in groups. Those in a group share a surrogate's parameters and factorization."""

import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pbo_hpc.model.decomposition import Decomposition
from pbo_hpc.model.scales import Scale
from pbo_hpc.surrogates.base import Array, Posterior
from pbo_hpc.surrogates.sites import VALUE, Sites

# Up to so many groups, outputs keep apart. More would make a decision slow, so then the objective's
# outputs are pooled in POOLS groups, and the others in as many again.
MOST_GROUPS, POOLS = 5, 2

Names = tuple[str, ...]


def arrange(data: Decomposition, joint: bool, sloped: Container[str] = ()) -> list[Names]:
    """The groups of the preferred forms' outputs, then those of the other forms'.

    Outputs with derivatives, which are `sloped`, keep apart from those without.
    """
    if not joint:
        return [(name,) for name in data.modelled]
    lengths = {name: len(values) for name, values in data.modelled.items()}
    groups: list[Names] = []
    for rank in (0, 1):
        placed = {name for names in groups for name in names}
        first, *rest = (
            [name for form in forms[rank:][:1] for name in form.values() if name not in placed]
            for forms in data.forms
        )
        for kind in (True, False):
            sides = first, [name for names in rest for name in names]
            first_own, rest_own = ([n for n in side if (n in sloped) == kind] for side in sides)
            groups += _share_out(first_own, rest_own, lengths)
    return groups


def _share_out(
    first: Iterable[str], rest: Iterable[str], lengths: Mapping[str, int]
) -> list[Names]:
    """Groups of the objective's outputs (`first`) and of the others, each output in one.

    Vectors of one length, such as the real and imaginary parts of a response, go together.
    """
    first = list(dict.fromkeys(first))
    sides = []
    for names in (first, [name for name in dict.fromkeys(rest) if name not in first]):
        kinds: dict[int | str, Names] = {}
        for name in names:
            kind = lengths[name] if lengths[name] > 1 else name
            kinds[kind] = (*kinds.get(kind, ()), name)
        sides.append(list(kinds.values()))
    if sum(map(len, sides)) > MOST_GROUPS:
        sides = [_pooled(groups) for groups in sides]
    return [group for groups in sides for group in groups]


def _pooled(groups: Sequence[Names]) -> list[Names]:
    shares = np.array_split(np.arange(len(groups)), POOLS)
    return [sum((groups[index] for index in share), ()) for share in shares if len(share)]


@dataclass(frozen=True)
class Group:
    """The data of one surrogate, and the way from its draws back to named outputs."""

    x: Array | Sites
    y: Array
    scales: Mapping[str, Scale]
    runs: Array  # for each observation, the number of the successful run that gave it
    checksums: Array  # of each successful run, outliers included

    @classmethod
    def of(
        cls,
        runs: Sites,
        values: Mapping[str, Array],
        scales: Mapping[str, Scale],
        kept: Array,
        slopes: Mapping[str, Array],
    ) -> "Group":
        """A derivative is used if the run gave it for each of the group's outputs."""
        y = np.vstack([scale.standardize(values[name][:, kept]) for name, scale in scales.items()])
        table = np.column_stack([runs.x, runs.level, *(values[name].T for name in scales)])
        numbers, sites = np.flatnonzero(kept), runs[kept]
        if slopes.keys() >= scales.keys():
            rates = np.vstack(
                [
                    slopes[name][:, kept] * scale.slopes(values[name][:, kept])[..., None]
                    for name, scale in scales.items()
                ]
            )
            both = np.concatenate([y[..., None], rates], axis=2)
            if np.isfinite(rates).all(axis=0).any():
                row, column = np.nonzero(np.isfinite(both).all(axis=0))
                y, numbers = both[:, row, column], numbers[row]
                sites = replace(sites[row], by=column + VALUE, derivatives=True)
        layout = [*(scale.kind for scale in scales.values()), sites.levels, sites.derivatives]
        checksums = np.array(
            [zlib.crc32(row.tobytes(), zlib.crc32(bytes(layout))) for row in table]
        )
        x = sites if sites.levels > 1 or sites.derivatives else sites.x
        return cls(x, y[0] if len(y) == 1 else y, scales, numbers, checksums)

    def left_out(
        self, posterior: Posterior, count: int, rng: np.random.Generator
    ) -> dict[str, Array]:
        """Draws of each run's outputs, given all the other observations."""
        values = np.unique(self.runs, return_index=True)[1]
        return self.restore(posterior.leave_one_out(count, rng)[..., values])

    @property
    def parts(self) -> int:
        return self.y.size // len(self.x)

    def restore(self, draws: Array) -> dict[str, Array]:
        """Each output's draws (entries, count, points), in the user's units."""
        ends = np.cumsum([len(scale.size) for scale in self.scales.values()])
        pieces = np.split(draws.reshape(self.parts, *draws.shape[-2:]), ends[:-1])
        return {
            name: scale.restore(piece)
            for (name, scale), piece in zip(self.scales.items(), pieces, strict=True)
        }
