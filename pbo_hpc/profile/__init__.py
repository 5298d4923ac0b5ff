"""The profile of a simulator: its estimate, and which run to make next."""

from pbo_hpc.profile.optimizer import ProfileOptimizer
from pbo_hpc.profile.reporting.estimate import Estimate

__all__ = ["Estimate", "ProfileOptimizer"]
