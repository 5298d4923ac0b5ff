"""The environment variables of SLURM's commands, and so of the jobs that we submit."""

import os
import re
from collections.abc import Mapping

from pbo_hpc.simulator.environment import of_solver

_PREFIXES = ("SLURM_", "SLURMD_", "SBATCH_", "SRUN_", "SQUEUE_", "SCANCEL_", "SACCT_")
_SITE = (
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_JWT",
    "SLURM_CLUSTERS",
    "SLURM_MPI_TYPE",
    "SLURM_HINT",
    "SLURM_UMASK",
)
_DEFAULTS = {
    "SBATCH_ACCOUNT": "-A|--account",
    "SBATCH_CONSTRAINT": "-C|--constraint",
    "SBATCH_PARTITION": "-p|--partition",
    "SBATCH_QOS": "-q|--qos",
    "SBATCH_RESERVATION": "--reservation",
    "SBATCH_WCKEY": "--wckey",
}


def environment(script: str = "", ours: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The user's, less what describes the job we are in or would override the script."""
    unset = [
        name
        for name, option in _DEFAULTS.items()
        if not re.search(rf"^#SBATCH ({option})", script, re.M)
    ]
    return {
        name: value
        for name, value in of_solver(ours).items()
        if name in (*_SITE, *unset) or not name.startswith(_PREFIXES)
    }
