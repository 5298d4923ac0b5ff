"""The physical benchmark: small engineering simulators, their true profiles, and a runner."""
