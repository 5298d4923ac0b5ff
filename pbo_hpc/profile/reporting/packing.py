"""The costly parts of a report as plain arrays: the fitted chains, the draws and the slices."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pbo_hpc.model.ensemble import THOROUGH, Block, Region
from pbo_hpc.model.memory import Memory
from pbo_hpc.model.model import Model
from pbo_hpc.profile.method_parts import Method
from pbo_hpc.profile.reporting.report import Report
from pbo_hpc.profile.slices import Slices
from pbo_hpc.surrogates.base import Array

Arrays = Mapping[str, Array]

MOST_BYTES = 2**26  # of the draws' coefficients; more are worked out again from the states


def pack(report: Report) -> dict[str, Array]:
    blocks, surrogates = report.ensemble.blocks, list(report.model.surrogates.values())
    arrays = _named("memory", report.model.memory.pack()) | _named("slices", vars(report.modelled))
    coefficients: dict[str, Array] = {}
    for number, block in enumerate(blocks):
        for group, (state, drawn) in enumerate(zip(block.states, block.coefficients, strict=True)):
            which = surrogates.index(state.surrogate)
            arrays[f"state/{number}/{group}"] = np.append(which, state.parameters)
            coefficients |= _named(f"draws/{number}/{group}", drawn)
    small = sum(each.nbytes for each in coefficients.values()) <= MOST_BYTES
    return arrays | coefficients if small else arrays


def unpack_memory(arrays: Arrays) -> Memory:
    return Memory.unpack(_under("memory", arrays))


def unpack(arrays: Arrays, method: Method, model: Model, region: Region) -> Report:
    """`model` is learnt from `unpack_memory`, which advances no chain."""
    surrogates = list(model.surrogates.values())

    def restored(number: int, block: Block) -> Block:
        rows = [arrays[f"state/{number}/{group}"] for group in range(len(block.states))]
        states = tuple(
            replace(state, surrogate=surrogates[int(row[0])], parameters=row[1:])
            for state, row in zip(block.states, rows, strict=True)
        )
        drawn = [_under(f"draws/{number}/{group}", arrays) for group in range(len(rows))]
        return replace(block, states=states, known=drawn if all(drawn) else None)

    outline = model.ensemble(region, model.x[:0], replace(THOROUGH, advances=0))
    blocks = tuple(restored(*each) for each in enumerate(outline.blocks))
    report = Report(method, model, replace(outline, blocks=blocks, effort=THOROUGH))
    report.modelled = Slices(**_under("slices", arrays))
    return report


def _named(prefix: str, arrays: Arrays) -> dict[str, Array]:
    return {f"{prefix}/{name}": each for name, each in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> dict[str, Array]:
    start = f"{prefix}/"
    return {name[len(start) :]: each for name, each in arrays.items() if name.startswith(start)}
