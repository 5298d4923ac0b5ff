"""The shell lines that come before our own program in a job script."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from pbo_hpc.simulator.environment import ASIDE, PYTHON_PREFIXES

# SLURM kills what is left of a job when its script ends. Supervisors share a lock on a file of
# this node, and the script waits for them, so runs outlive their worker.
AWAIT_RUNS = """export PBO_BUSY=$(mktemp 2>/dev/null || mktemp -p /tmp)
trap 'flock "$PBO_BUSY" rm -f "$PBO_BUSY"' EXIT"""


def setup(lines: Sequence[str], campaign_dir: Path) -> list[str]:
    """Run the user's lines in the campaign's folder, and keep their effect for the solver."""
    folder = shlex.quote(str(campaign_dir))
    names = " ".join(f"${{!{prefix}@}}" for prefix in PYTHON_PREFIXES)
    return [
        "export SLURM_EXPORT_ENV=ALL  # srun passes variables on, even after --export=NONE",
        *([f"pbo_start=$PWD; cd {folder}", *lines, 'cd "$pbo_start"'] if lines else []),
        "# These are put aside for the solver, as they might break pbo's own Python.",
        f'for pbo_name in PATH {names}; do export "{ASIDE}$pbo_name=${{!pbo_name-}}"; done',
        f"unset {names}",
    ]


def own_variables() -> list[str]:
    """Set the variables under which this process, and so each of ours, is known to work."""
    names = [
        name for name in os.environ if name.startswith(PYTHON_PREFIXES) and name.isidentifier()
    ]
    lines = [f"export {name}={shlex.quote(os.environ[name])}" for name in sorted(names)]
    if sbatch := shutil.which("sbatch"):  # `module purge` can take SLURM off the PATH
        lines.append(f"PATH=$PATH:{shlex.quote(str(Path(sbatch).parent))}")
    return lines
