"""What carries over from one decision to the next, and its form as plain arrays."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pbo_hpc.model.fitting import Fit
from pbo_hpc.surrogates.base import Array


class Choice(NamedTuple):
    """Which of an expression's forms predicted best, when there were so many runs."""

    form: int
    runs: int


def key_of(*names: str) -> int:
    return zlib.crc32("\n".join(names).encode())


@dataclass(frozen=True)
class Memory:
    """Fits and choices are under the `key_of` their outputs' names."""

    step: int = 0  # how many times the chains have advanced
    fits: Mapping[int, Fit] = field(default_factory=dict)
    choices: Mapping[int, Choice] = field(default_factory=dict)

    def pack(self) -> dict[str, Array]:
        arrays = {"step": np.array([self.step, *self.fits])}
        if self.choices:
            arrays["choices"] = np.array([(key, *choice) for key, choice in self.choices.items()])
        for index, fit in enumerate(self.fits.values()):
            arrays[f"scores_{index}"] = np.array([fit.seen, fit.digest, *fit.scores])
            arrays |= {f"chain_{index}_{name}": chain for name, chain in fit.chains.items()}
        return arrays

    @classmethod
    def unpack(cls, arrays: Mapping[str, Array], surrogates: Iterable[str]) -> "Memory":
        step, *keys = map(int, arrays["step"])
        fits = {}
        for index, key in enumerate(keys):
            seen, digest, *scores = arrays[f"scores_{index}"]
            chains = {name: np.asarray(arrays[f"chain_{index}_{name}"]) for name in surrogates}
            fits[key] = Fit(chains, np.array(scores), int(seen), int(digest))
        rows = np.reshape(arrays.get("choices", ()), (-1, 3)).tolist()
        return cls(step, fits, {key: Choice(*choice) for key, *choice in rows})
