"""What a campaign is about, in the user's names and units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pbo_hpc import formatting
from pbo_hpc.space import Input, Range, Space
from pbo_hpc.store.runs import Run


@dataclass(frozen=True)
class Problem:
    """`sign` is -1 when maximizing, so that `sign * objective` is always better when lower."""

    space: Space
    objective: str
    sign: int
    units: dict[str, str]

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        goal = settings["objective"]
        objective = goal["minimize"] or goal["maximize"]
        space = Space.from_specs(settings["control"], settings["inputs"], goal["require"])
        units = {name: rule["unit"] for name, rule in (settings["outputs"] or {}).items()}
        units[objective] = goal["unit"] or units.get(objective, "")
        units |= {setting.name: setting.unit for setting in space.settings}
        return cls(space, objective, 1 if goal["minimize"] else -1, units)

    @property
    def control(self) -> str:
        return self.space.control.name

    @property
    def varied(self) -> list[Input]:
        """The inputs that are not constants."""
        return [setting for setting in self.space.inputs if setting.width]

    @property
    def title(self) -> str:
        return f"{'Lowest' if self.sign > 0 else 'Highest'} {self.objective} against {self.control}"

    def label(self, name: str) -> str:
        return f"{name} ({unit})" if (unit := self.units.get(name)) else name

    def with_unit(self, text: str, name: str) -> str:
        return f"{text} {self.units.get(name, '')}".rstrip()

    def text(self, name: str, value: Any) -> str:
        """A setting to a thousandth of its range or finer, and an output to six digits."""
        setting = next((each for each in self.space.settings if each.name == name), None)
        if isinstance(setting, Range) and isinstance(value, float):
            scale = min(setting.high - setting.low, value if setting.log else math.inf)
            return formatting.number(
                round(float(value), 3 - math.floor(math.log10(scale))) + 0.0, 12
            )
        return formatting.number(value, 6)

    def pairs(self, values: Mapping[str, Any]) -> str:
        return ", ".join(f"{name} = {self.text(name, value)}" for name, value in values.items())

    def eligible(self, done: Sequence[Run]) -> np.ndarray:
        """Which successful runs lie in today's ranges and meet every requirement."""
        holds = np.ones(len(done), dtype=bool)
        if not done:
            return holds
        for setting in (self.space.control, *self.varied):
            holds &= [setting.contains(run.inputs[setting.name]) for run in done]
        rows = [run.outputs | self.space.parse(run.inputs) for run in done]
        for line in self.space.requirements:
            names = (*line.inputs, *line.outputs)
            holds &= line.margin({name: [row[name] for row in rows] for name in names}) >= 0
        return holds


def is_log(setting: Input) -> bool:
    return isinstance(setting, Range) and setting.log
