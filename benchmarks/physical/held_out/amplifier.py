"""A common-emitter stage with shunt peaking, by ngspice. One netlist holds many designs."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

FREQUENCIES = 13
BATCH = 64  # ngspice slows down on larger netlists
STAGE = """\
VS{n} supply{n} 0 5
VB{n} source{n} 0 dc {bias} ac 1
RS{n} source{n} base{n} 50
Q{n} out{n} base{n} emitter{n} rf
RE{n} emitter{n} 0 {emitter}
RC{n} out{n} coil{n} {collector}
LP{n} coil{n} supply{n} {peaking}n
CL{n} out{n} 0 {load}p
"""
NETLIST = """\
Wideband amplifiers
.model rf npn is=4e-16 bf=110 vaf=30 ikf=0.12 rb=8 re=0.6 rc=4 cje=1.2p cjc=0.35p tf=22p
.options reltol=1e-10 vntol=1e-12 abstol=1e-15
{stages}
.control
set numdgt=16
op
wrdata bias.txt {bias}
ac lin {frequencies} 10meg 250meg
wrdata gain.txt {gain}
quit
.endc
.end
"""


def amplifier(**designs):
    """Gain in dB from 10 to 250 MHz, supply current in mA, and collector-emitter voltage."""
    rows = [dict(zip(designs, row, strict=True)) for row in zip(*designs.values(), strict=True)]
    table = np.hstack([_solve(rows[first : first + BATCH]) for first in range(0, len(rows), BATCH)])
    return {"gain": table[2:], "current": -1e3 * table[0], "vce": table[1]}


def _solve(rows: list[dict]) -> np.ndarray:
    numbers = range(len(rows))
    netlist = NETLIST.format(
        stages="".join(STAGE.format(n=n, **rows[n]) for n in numbers),
        bias=" ".join(f"i(VS{n}) v(out{n},emitter{n})" for n in numbers),
        gain=" ".join(f"vdb(out{n})" for n in numbers),
        frequencies=FREQUENCIES,
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "stage.cir").write_text(netlist)
        command = ["ngspice", "--batch", "--no-spiceinit", "stage.cir"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        # Each column comes after one of its frequencies.
        bias, gain = (np.loadtxt(folder / f"{n}.txt", ndmin=2)[:, 1::2] for n in ("bias", "gain"))
    return np.vstack([bias.reshape(-1, 2).T, gain])
