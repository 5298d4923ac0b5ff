"""The solver's environment variables, which are not those of our own processes.

A site's modules can set paths that break our Python. So a job script puts these variables aside
after the `setup` lines, and the solver gets them back here.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

PYTHON_PREFIXES = ("PYTHON", "LD_", "NUMBA_", "NPY_")  # of variables that decide what Python loads
ASIDE = "PBO_SOLVER_"  # before the name of a variable that is put aside
THREADS = "PBO_THREADS"  # how many cores a solver has if it is one process
LONGEST_SCRIPT = 1 << 16  # characters that are searched for a launcher

_LAUNCHER = re.compile(r"\b(srun|mpirun|mpiexec|runParallel)\b")
_OWN_LAYOUT = re.compile(r"\s-c ?[\d$]|--cpus-per-task|\bPE=")


def of_solver(ours: Mapping[str, str]) -> dict[str, str]:
    """The variables as the `setup` lines left them."""
    aside = {name.removeprefix(ASIDE): ours[name] for name in ours if name.startswith(ASIDE)}
    dropped = (*PYTHON_PREFIXES, ASIDE) if aside else ()
    return {name: ours[name] for name in ours if not name.startswith(dropped)} | aside


def prepare(command: str) -> None:
    """Change this process's variables to those for `command`, which runs in the current folder."""
    variables = of_solver(os.environ)
    variables |= thread_counts(_with_scripts(command), variables)
    os.environ.clear()
    os.environ.update(variables)


def thread_counts(text: str, variables: Mapping[str, str]) -> dict[str, str]:
    """A run's cores go to MPI ranks if the shell `text` has a launcher, and else to threads."""
    threads = variables.get(THREADS, "1")
    if not _LAUNCHER.search(text):
        counts = {"OMP_NUM_THREADS": threads} if threads != "1" else {}
        if counts and "SLURM_CPUS_PER_TASK" in text:
            counts["SLURM_CPUS_PER_TASK"] = threads
    elif threads != "1" and not _OWN_LAYOUT.search(text):
        counts = {"OMP_NUM_THREADS": variables.get("SLURM_CPUS_PER_TASK", "1")}
    else:
        counts = {}
    if "OMP_NUM_THREADS" in variables:
        counts.pop("OMP_NUM_THREADS", None)
    return counts


def _with_scripts(command: str) -> str:
    """The command, and the scripts that it names, without comments."""
    texts = [command]
    for word in re.findall(r"""'[^']*'[^\s;&|]*|[^\s;&|'"()<>]+""", command):
        path = Path(word.replace("'", ""))
        with suppress(OSError, ValueError):
            if path.is_file():
                with path.open(errors="replace") as file:
                    text = file.read(LONGEST_SCRIPT)
                texts += [text] if text.startswith("#!") or path.suffix in (".sh", ".py") else []
    return re.sub(r"(?m)(^|\s)#.*", "", "\n".join(texts))
