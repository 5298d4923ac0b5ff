"""What carries over from one decision to the next, and its form as plain arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass

import numpy as np

from pbo_hpc.model.fitting import Fit
from pbo_hpc.model.outliers import Doubt
from pbo_hpc.surrogates.base import Array


@dataclass(frozen=True)
class Memory:
    step: int = 0  # how many times the chains have advanced
    fits: tuple[Fit, ...] = ()  # one for each modelled output
    doubts: tuple[Doubt, ...] = ()

    def pack(self) -> dict[str, Array]:
        arrays = {"step": np.array([self.step, len(self.fits)])}
        if self.doubts:
            arrays["doubts"] = np.array([astuple(doubt) for doubt in self.doubts])
        for output, fit in enumerate(self.fits):
            arrays[f"scores_{output}"] = np.array([fit.seen, fit.digest, *fit.scores])
            arrays |= {f"chain_{output}_{name}": chain for name, chain in fit.chains.items()}
        return arrays

    @classmethod
    def unpack(cls, arrays: Mapping[str, Array], surrogates: Iterable[str]) -> "Memory":
        step, outputs = map(int, arrays["step"])
        fits = []
        for output in range(outputs):
            seen, digest, *scores = arrays[f"scores_{output}"]
            chains = {name: np.asarray(arrays[f"chain_{output}_{name}"]) for name in surrogates}
            fits.append(Fit(chains, np.array(scores), int(seen), int(digest)))
        doubts = tuple(
            Doubt(int(run), int(output), float(miss), int(checksum))
            for run, output, miss, checksum in arrays.get("doubts", ())
        )
        return cls(step, tuple(fits), doubts)
