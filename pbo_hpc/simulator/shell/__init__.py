"""The simulator's command line: values in it stay text, its programs exist, and errors end it."""

from pbo_hpc.simulator.shell.programs import check_programs
from pbo_hpc.simulator.shell.quoting import POST, WHERE, fill_command
from pbo_hpc.simulator.shell.strict import bash

__all__ = ["POST", "WHERE", "bash", "check_programs", "fill_command"]
