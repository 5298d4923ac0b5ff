"""One checked description of a problem, in the user's names and units."""

import ast
import math
import re
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Protocol, Self

import numpy as np

from pbo_hpc import formatting, ranges
from pbo_hpc.errors import InputError
from pbo_hpc.formulas import Formula, Requirement
from pbo_hpc.problem import reading
from pbo_hpc.space import Input, Range, Space
from pbo_hpc.space.fidelity import levels_in

LARGEST = 1e150  # an output beyond this is an overflow, and its square can't be represented
_IN_SAME_UNIT = re.compile(r"(?:max|min|mean|sum|rms|abs)\((.+)\)|(\w+)\[[-\d:]+\]")

# What a run gave, by name: numbers, and vectors as lists.
Outputs = Mapping[str, Any]


class Result(Protocol):
    """A run that succeeded."""

    @property
    def inputs(self) -> Mapping[str, Any]: ...

    @property
    def outputs(self) -> Outputs: ...


@dataclass(frozen=True)
class Problem:
    """`objective` is the name of the profile's column, and `goal` is how it is worked out.

    `sign` is -1 when maximizing, so that `sign * objective` is always better when lower.
    `requirements` are all the lines of `require`; `space` holds those on inputs alone.
    `bounds` are the declared ranges of outputs.
    """

    space: Space
    objective: str
    goal: Formula
    sign: int
    formulas: Mapping[str, Formula]
    requirements: tuple[Requirement, ...]
    units: Mapping[str, str]
    bounds: Mapping[str, tuple[float, float]]

    @classmethod
    def define(
        cls,
        *,
        control: Mapping[str, Any],
        inputs: Mapping[str, Any],
        minimize: str | None = None,
        maximize: str | None = None,
        require: Sequence[str] = (),
        formulas: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Mapping[str, Any]] | None = None,
        fidelity: Mapping[str, Any] | None = None,
        unit: str = "",
    ) -> Self:
        """Read and check a problem as users write it. `unit` is the objective's."""
        space = Space.from_specs(control, inputs, fidelity)
        units, bounds = reading.outputs(outputs or {})
        named, formula_units = reading.formulas(formulas or {}, space, units)
        requirements = reading.requirements(require, space, named)
        goal = reading.objective(minimize, maximize, space, named, units)
        units |= formula_units
        units[goal.text] = unit or units.get(goal.text, "")
        units |= {setting.name: setting.unit for setting in space.settings}
        space = space.requiring([line for line in requirements if not line.outputs])
        sign = -1 if minimize is None else 1
        return cls(space, goal.text, goal, sign, named, requirements, units, bounds)

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From the tables of a campaign file, as the ledger keeps them."""
        described = {
            name: {key: rule[key] for key in reading.OUTPUT_KEYS if rule.get(key)}
            for name, rule in (settings["outputs"] or {}).items()
        }
        return cls.define(
            control=settings["control"],
            inputs=settings["inputs"],
            formulas=settings.get("formulas"),
            outputs=described,
            fidelity=levels_in(settings),
            **{key: settings["objective"][key] for key in ("minimize", "maximize", "require")},
            unit=settings["objective"]["unit"],
        )

    @property
    def control(self) -> str:
        return self.space.control.name

    @property
    def varied(self) -> list[Input]:
        """The inputs that are not constants."""
        return [setting for setting in self.space.inputs if setting.width]

    @property
    def limits(self) -> tuple[Requirement, ...]:
        """The requirements that only a run can settle."""
        return tuple(line for line in self.requirements if line.outputs)

    def needed(self, given: Outputs | None = None, before: Self | None = None) -> list[str]:
        """The outputs that a run must give.

        A result may hold the objective itself, as a solver's column "CL/CD" does. It then needs
        none of the outputs that only the objective's formula uses. That does not hold for a result
        of a problem `before` this one, in which the same name stood for another formula.
        """
        whole = given is not None and self.objective in given
        if whole and before and before.objective == self.objective:
            whole = ast.dump(before.goal.tree) == ast.dump(self.goal.tree)
        parts = (self.objective,) if whole else self.goal.outputs
        return list(dict.fromkeys([*parts, *(n for line in self.limits for n in line.outputs)]))

    def derivatives(self, output: str) -> dict[str, Range]:
        """The names under which runs may give an output's derivatives, and the input of each."""
        numeric = (each for each in self.space.settings if isinstance(each, Range))
        return {f"d({output})/d({each.name})": each for each in numeric}

    def succeeded(self, run: Result) -> bool:
        """Whether the outputs are finite and in their ranges, and give the objective a value."""
        needed = (run.outputs.get(name, math.nan) for name in self.needed(run.outputs))
        finite = all((np.abs(value) <= LARGEST).all() for value in needed)
        return finite and not self.outside_range(run.outputs) and abs(self.value(run)) < LARGEST

    def outside_range(self, outputs: Outputs) -> str:
        """What is wrong with the first output that its declared range does not allow."""
        given = ((name, ends) for name, ends in self.bounds.items() if name in outputs)
        faults = (ranges.outside_range(name, outputs[name], ends) for name, ends in given)
        return next(filter(None, faults), "")

    def formula_fault(self, inputs: Mapping[str, Any], outputs: Outputs) -> str:
        """Why a formula does not fit a result, such as an index past the end; or else nothing."""
        run = SimpleNamespace(inputs=inputs, outputs=outputs)
        try:
            self.quantities(run)
            self.broken(run)
        except InputError as error:
            return str(error)
        return ""

    def arrays(self, run: Result) -> dict[str, np.ndarray]:
        """A run's inputs and outputs as formulas take them."""
        values = {**run.outputs, **self.space.parse(run.inputs)}
        return {name: np.atleast_1d(value) for name, value in values.items()}

    def value(self, run: Result) -> float:
        """A run's objective. NaN if it is undefined there, or the run lacks an output for it."""
        if all(name in run.outputs for name in self.goal.outputs):
            found = self.goal.value(self.arrays(run))
        else:
            found = np.atleast_1d(run.outputs.get(self.objective, math.nan))
        if len(found) != 1:
            raise self.goal.fault(
                f"it gives {len(found)} numbers a run; reduce them to one with max(), min(), "
                "mean(), sum() or rms()"
            )
        return float(found[0]) if np.isfinite(found[0]) else math.nan

    def quantities(self, run: Result) -> dict[str, Any]:
        """A run's objective, then each formula that it has the outputs for, then its outputs."""
        values, found = self.arrays(run), {}
        for name, formula in self.formulas.items():
            if all(output in values for output in formula.outputs):
                entries = formula.value(values).tolist()
                found[name] = entries[0] if len(entries) == 1 else entries
        objective = {self.objective: self.value(run)}
        first_wins = ChainMap(objective, found, dict(run.outputs))
        return {name: first_wins[name] for name in (*objective, *found, *run.outputs)}

    def broken(self, run: Result) -> list[Requirement]:
        """The requirements that a run does not meet."""
        values = self.arrays(run)
        return [line for line in self.requirements if not line.margin(values) >= 0]

    def eligible(self, done: Sequence[Result]) -> np.ndarray:
        """Which successful runs are at the last level, in today's ranges, and feasible."""
        settings = (self.space.control, *self.varied)
        return np.array(
            [
                all(each.contains(run.inputs[each.name]) for each in settings)
                and not self.space.level(run.inputs)
                and not self.broken(run)
                for run in done
            ],
            dtype=bool,
        )

    @property
    def title(self) -> str:
        return f"{'Lowest' if self.sign > 0 else 'Highest'} {self.objective} against {self.control}"

    def unit(self, name: str) -> str:
        """Without one of its own, `max(stress)` or `stress[0]` has that of `stress`."""
        inner = _IN_SAME_UNIT.fullmatch(name)
        return self.units.get(name) or (self.unit(inner[1] or inner[2]) if inner else "")

    def label(self, name: str) -> str:
        return f"{name} ({unit})" if (unit := self.unit(name)) else name

    def with_unit(self, text: str, name: str) -> str:
        return f"{text} {self.unit(name)}".rstrip()

    def text(self, name: str, value: Any) -> str:
        """A setting to a thousandth of its range or finer, and an output to six digits."""
        setting = next((each for each in self.space.settings if each.name == name), None)
        if isinstance(setting, Range) and isinstance(value, float):
            scale = min(setting.high - setting.low, value if setting.log else math.inf)
            places = 3 - math.floor(math.log10(scale))
            return formatting.number(round(float(value), places) + 0.0, 12)
        return formatting.number(value, 6)

    def pairs(self, values: Mapping[str, Any]) -> str:
        return ", ".join(f"{name} = {self.text(name, value)}" for name, value in values.items())
