"""Modelled outputs in groups. Those in a group share a surrogate's parameters and factorization."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pbo_hpc.model.decomposition import Decomposition
from pbo_hpc.model.scales import Scale
from pbo_hpc.surrogates.base import Array

# Up to so many groups, outputs keep apart. More would make a decision slow, so then the objective's
# outputs are pooled in POOLS groups, and the others in as many again.
MOST_GROUPS, POOLS = 5, 2

Names = tuple[str, ...]


def arrange(data: Decomposition, joint: bool) -> list[Names]:
    """The groups of the preferred forms' outputs, then those of the other forms'."""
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
        groups += _share_out(first, (name for names in rest for name in names), lengths)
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

    x: Array
    y: Array
    scales: Mapping[str, Scale]
    kept: Array  # which of the successful runs those are
    checksums: Array  # of each successful run, kept or not

    @classmethod
    def of(
        cls, x: Array, values: Mapping[str, Array], scales: Mapping[str, Scale], kept: Array
    ) -> "Group":
        y = np.vstack([scale.standardize(values[name][:, kept]) for name, scale in scales.items()])
        rows = np.column_stack([x, *(values[name].T for name in scales)])
        kinds = zlib.crc32(bytes(scale.kind for scale in scales.values()))
        checksums = np.array([zlib.crc32(row.tobytes(), kinds) for row in rows])
        return cls(x[kept], y[0] if len(y) == 1 else y, scales, kept, checksums)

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
