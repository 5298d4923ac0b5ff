"""The solver at work: its processes, and the messages that it leaves."""

from pbo_hpc.simulator.solver.processes import KILL_AFTER, Solver

__all__ = ["KILL_AFTER", "Solver"]
