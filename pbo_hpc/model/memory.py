"""What carries over from one decision to the next, and its form as plain arrays."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pbo_hpc.model.fitting import Fit
from pbo_hpc.surrogates.base import Array


def key_of(*names: str) -> int:
    return zlib.crc32("\n".join(names).encode())


@dataclass(frozen=True)
class Memory:
    """Fits and choices are under the `key_of` what they are for."""

    step: int = 0  # how many times the chains have advanced
    fits: Mapping[int, Fit] = field(default_factory=dict)
    choices: Mapping[int, int] = field(default_factory=dict)  # those of `selection`
    chosen_at: int = 0  # how many runs there were then

    def pack(self) -> dict[str, Array]:
        arrays = {"step": np.array([self.step, self.chosen_at, *self.fits])}
        if self.choices:
            arrays["choices"] = np.array(list(self.choices.items()))
        for index, fit in enumerate(self.fits.values()):
            arrays[f"fit_{index}"] = np.array([fit.seen, fit.digest, *fit.forecasts.ravel()])
            arrays |= {f"chain_{index}_{name}": chain for name, chain in fit.chains.items()}
        return arrays

    @classmethod
    def unpack(cls, arrays: Mapping[str, Array]) -> "Memory":
        step, chosen_at, *keys = map(int, arrays["step"])
        fits = {}
        for index, key in enumerate(keys):
            seen, digest, *forecasts = arrays[f"fit_{index}"]
            names = [name for name in ("gp", "dgp") if f"chain_{index}_{name}" in arrays]
            chains = {name: np.asarray(arrays[f"chain_{index}_{name}"]) for name in names}
            fits[key] = Fit(chains, np.reshape(forecasts, (-1, len(names))), int(seen), int(digest))
        choices = dict(np.reshape(arrays.get("choices", ()), (-1, 2)).tolist())
        return cls(step, fits, choices, chosen_at)
