"""What is to be optimized: the space, the outputs, the formulas, the objective and its limits."""

from pbo_hpc.problem.problem import Outputs, Problem, Result

__all__ = ["Outputs", "Problem", "Result"]
