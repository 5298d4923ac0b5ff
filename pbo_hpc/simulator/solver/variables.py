"""The variables that the solver starts with: the user's own, and a number of threads."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from pbo_hpc.simulator.case import scripts
from pbo_hpc.simulator.environment import THREADS, of_solver

_LAUNCHER = re.compile(r"\b(srun|mpirun|mpiexec|runParallel)\b")
_OWN_LAYOUT = re.compile(r"\s-c ?[\d$]|--cpus-per-task|\bPE=")
_COMMENT = re.compile(r"(?m)(^|\s)#.*")


def set_variables(command: str, campaign_dir: Path) -> None:
    """Change this process's own, for a `command` template that runs in the current folder."""
    variables = of_solver(os.environ)
    if variables.get(THREADS, "1") != "1":
        used = filter(scripts.is_program, scripts.used_by([command], Path.cwd(), campaign_dir))
        text = _COMMENT.sub("", "\n".join([command, *map(scripts.text_of, used)]))
        if threads := _threads(text, variables):
            variables.setdefault("OMP_NUM_THREADS", threads)
            if "SLURM_CPUS_PER_TASK" in text:  # job scripts often take the number from there
                variables["SLURM_CPUS_PER_TASK"] = threads
    os.environ.clear()
    os.environ.update(variables)


def _threads(text: str, variables: Mapping[str, str]) -> str | None:
    """A run's cores go to MPI ranks if the shell `text` has a launcher, and else to threads."""
    if not _LAUNCHER.search(text):
        return variables[THREADS]
    return None if _OWN_LAYOUT.search(text) else variables.get("SLURM_CPUS_PER_TASK", "1")
