"""The campaign of `pbo demo`: small, quick, and in need of nothing but Python."""

from pathlib import Path

from pbo_hpc import files
from pbo_hpc.errors import InputError

CAMPAIGN = """\
# The least heat that an insulated pipe can lose, at each thickness of insulation.
[campaign]
runs = 36
parallel = 4
seed = 1

[control]
thickness = { range = [10, 80], unit = "mm" }

[inputs]
density = { range = [15, 200], log = true, unit = "kg/m³" }
wool_share = [0.05, 0.95]

[objective]
minimize = "heat_loss"
unit = "W/m"

[simulator]
function = "model.py:heat_loss"
"""

MODEL = '''\
"""A made-up model of a hot pipe, wrapped in mineral wool and then in foam."""

import math
import time


def heat_loss(thickness, density, wool_share):
    time.sleep(1 + wool_share)  # stands in for a solver's hours
    inner, outer = 30, 30 + thickness
    middle = inner + wool_share * thickness
    wool = 0.03 + 8e-5 * density + 0.5 / density  # fibres conduct, and gaps let radiation through
    wool_resistance = math.log(middle / inner) / (2 * math.pi * wool)
    foam_resistance = math.log(outer / middle) / (2 * math.pi * 0.024)
    foam_heat = foam_resistance / (wool_resistance + foam_resistance)
    foam_resistance /= 1 + 4 * foam_heat**3  # hot foam insulates badly
    surface_resistance = 1 / (2 * math.pi * outer / 1000 * 10)
    return 200 / (wool_resistance + foam_resistance + surface_resistance)
'''


def write_demo(folder: Path) -> None:
    """Write the demo's files, or leave those of an earlier demo to be resumed."""
    folder.mkdir(parents=True, exist_ok=True)
    texts = {folder / files.CAMPAIGN: CAMPAIGN, folder / "model.py": MODEL}
    for path, text in texts.items():
        if path.exists() and text.splitlines()[0].encode() not in path.read_bytes():
            raise InputError(f"{path} is not the demo's; name an empty folder: `pbo demo DIR`")
    for path, text in texts.items():
        if not path.exists():
            path.write_text(text, encoding="utf-8")
