"""Write a commented campaign to start from."""

import json
import os
import re
from pathlib import Path

from pbo_hpc import files
from pbo_hpc.errors import InputError
from pbo_hpc.simulator.case import RUN_NAMES, placeholders

_CAMPAIGN = """\
# `pbo check` validates this file, `pbo run` runs it here, and `pbo submit` runs it on SLURM.

[campaign]
runs = {runs}       # the budget; failed runs count
parallel = 2    # runs at a time

# The one input that the profile is drawn against, and its range.
[control]
{control}

# The other inputs, which are optimized at each value of the control.
[inputs]
{inputs}
# radius = {{ range = [1e-3, 1e-1], log = true, unit = "m" }}
# vanes = {{ range = [2, 9], integer = true }}
# liner = {{ choices = ["smooth", "ribbed"] }}
# density = 1.2

[objective]
minimize = "loss"   # or maximize
# require = ["radius * vanes < 0.5", "exit_mach <= 0.6"]   # on inputs or on outputs

[simulator]
{simulator}
# timeout = "3h"
# success = "Converged"   # text that the standard output must have

# Without this table, the outputs are the numbers in the run's results.json.
# [outputs]
# loss = {{ file = "history.csv", column = "Pressure_Drop", mean_of_last = 50 }}
# exit_mach = {{ file = "stdout", pattern = 'Mach\\s*=\\s*(\\S+)' }}
# stress = {{ file = "loads.csv", column = "Stress", take = "all" }}   # a vector

# Named formulas, for the objective and for `require`.
# [formulas]
# worst_stress = "max(abs(stress))"

# Cheaper versions of the simulator, such as a coarse mesh. The profile is that of the last value.
# [fidelity]
# cells = {{ values = [24, 96], cost = [1, 8] }}

# Without this table, or with --local, the runs are on this machine.
# [slurm]
# partition = "compute"
# walltime = "24h"
# cores = 16      # for each run
# memory = "32GB"
"""

_FUNCTION = """\
function = "model.py:loss"
# For a program instead of a function:
# case = "case"                 # a folder, copied for each run
# templates = ["flow.cfg"]      # files in it where {{ length }} and the like are filled in
# command = "SU2_CFD flow.cfg"  # runs in the copy"""

_MODEL = '''\
"""A stand-in for your simulator: inputs come by name; return a number or a dict of outputs."""


def loss(length, bend, bleed):
    separation = (1 + 4 * (bend - 1 / length) ** 2 + 2 * (bleed - 0.4) ** 2) / length**2
    friction = 0.004 * length
    return separation + friction
'''

_SCRIPTS = ("Allrun", "run.sh", "run")
_NO_COMMAND = "echo 'Set the command under [simulator] in campaign.toml' >&2; exit 1"


def write_campaign(folder: Path, case: Path | None) -> Path:
    """Write `folder`/campaign.toml, for a `case` folder or else for a small model.py beside it."""
    path = folder / files.CAMPAIGN
    if case is None:
        text = _CAMPAIGN.format(
            runs=30,
            control="length = [2.0, 9.0]",
            inputs="bend = [0.0, 1.0]\nbleed = [0.0, 1.0]",
            simulator=_FUNCTION,
        )
        texts = {path: text, folder / "model.py": _MODEL}
    else:
        texts = {path: _for_case(folder, case)}
    for existing in filter(os.path.lexists, texts):
        raise InputError(f"{existing} exists already; move it away or choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in texts.items():
            file.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"can't write in {folder} ({error.strerror}); choose another") from None
    return path


def _for_case(folder: Path, case: Path) -> str:
    """The names come in the order of their first placeholders, and the first is the control."""
    if not case.is_dir():
        raise InputError(f"--case: there is no folder {case}; name the one with the solver's files")
    found = placeholders(case)
    text = "".join((case / file).read_text("utf-8", "replace") for file in found)
    words = re.findall(r"\w+", " ".join(re.findall(r"\{[{%][^}]*", text)))
    unsorted = set().union(*found.values()).difference(RUN_NAMES)
    names = [name for name in dict.fromkeys([*words, *sorted(unsorted)]) if name in unsorted]
    if len(names) < 2:
        raise InputError(
            f"--case: the files in {case} have {len(names)} placeholders; replace the control's "
            "value and at least one other with a name in double braces, such as {{ length }}"
        )
    control, *inputs = (f"{name if name.isascii() else _toml(name)} = [0.0, 1.0]" for name in names)
    simulator = [
        f"case = {_toml(os.path.relpath(case.resolve(), folder.resolve()))}",
        f"templates = {_toml(list(found))}",
        f"command = {_toml(_command(case))}   # EDIT: runs in the copy",
        '# link = ["*.msh"]        # large files to link and not copy',
        '# keep = ["*.png"]        # what to keep of a finished run, besides its outputs',
    ]
    return _CAMPAIGN.format(
        runs=60,
        control=f"{control}   # EDIT: the range; swap with an input if this is not the control",
        inputs="\n".join(f"{line}   # EDIT: the range" for line in inputs),
        simulator="\n".join(simulator),
    )


def _command(case: Path) -> str:
    for script in _SCRIPTS:
        if (case / script).is_file():
            return f"./{script}" if os.access(case / script, os.X_OK) else f"bash {script}"
    return _NO_COMMAND


def _toml(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False)
