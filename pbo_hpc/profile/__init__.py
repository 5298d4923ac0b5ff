"""The profile of a simulator: its estimate, and which run to make next."""

from pbo_hpc.profile.estimate import Estimate
from pbo_hpc.profile.optimizer import ProfileOptimizer

__all__ = ["Estimate", "ProfileOptimizer"]
