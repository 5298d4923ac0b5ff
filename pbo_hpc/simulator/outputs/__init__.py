"""A finished run's outputs: the rules that say where they are, and reading them."""

from pbo_hpc.simulator.logs import tail
from pbo_hpc.simulator.outputs.reading import read_outputs, result_files
from pbo_hpc.simulator.outputs.rules import check_rules

__all__ = ["check_rules", "read_outputs", "result_files", "tail"]
