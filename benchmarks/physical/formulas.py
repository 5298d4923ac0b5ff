"""The benchmark's own reading of its formulas, so that no true value rests on the code under test.

Values have their entries on the first axis. `library` is NumPy, or torch for BoTorch's draws.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np


def evaluate(formula: str, values: Mapping[str, Any], library: ModuleType = np) -> Any:
    """One number for each design."""
    reductions = {
        "max": lambda *vectors: library.amax(library.concatenate(vectors), 0)[None],
        "min": lambda *vectors: library.amin(library.concatenate(vectors), 0)[None],
    }
    return eval(formula, _functions(library) | reductions, dict(values)).reshape(
        next(iter(values.values())).shape[1:]
    )


def cases(formula: str, values: Mapping[str, Any]) -> np.ndarray:
    """The smooth cases of which a formula is the greatest, or the least: (cases, designs)."""
    kept = dict.fromkeys(["max", "min"], lambda *vectors: np.concatenate(vectors))
    return np.atleast_2d(eval(formula, _functions(np) | kept, dict(values)))


def _functions(library: ModuleType) -> dict[str, Any]:
    return {name: getattr(library, name) for name in ("abs", "hypot")} | {
        # A negative case under a root never governs, but it must stay a number.
        "sqrt": lambda vector: library.sign(vector) * library.sqrt(library.abs(vector)),
        "sum": lambda vector: vector.sum(0)[None],
        "mean": lambda vector: vector.mean(0)[None],
        "rms": lambda vector: library.sqrt((vector**2).mean(0))[None],
    }
