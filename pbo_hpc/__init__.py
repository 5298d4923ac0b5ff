"""Profile Bayesian optimization of expensive simulators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pbo_hpc.profile import ProfileOptimizer
    from pbo_hpc.views.tables.notebook import open_campaign

__all__ = ["ProfileOptimizer", "open_campaign"]

# Loaded on first use: the supervisor and `pbo status` must not pay for SciPy.
_HOMES = {"ProfileOptimizer": "pbo_hpc.profile", "open_campaign": "pbo_hpc.views.tables.notebook"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pbo_hpc' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)
