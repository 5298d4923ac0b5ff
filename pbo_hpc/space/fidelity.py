"""Levels of fidelity, such as the cells of a mesh. Each run is made at one of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

from pbo_hpc.errors import InputError, suggest
from pbo_hpc.space.inputs import Choice, Constant, Value
from pbo_hpc.space.specs import read_input

MAX_LEVELS = 5
GUESSED_RATIO = 8.0  # of two neighbouring levels' costs: half the cells in each of three directions
KEYS = ("values", "cost", "unit")
EXAMPLE = "cells = { values = [24, 96], cost = [1, 8] }"


@dataclass(frozen=True)
class Fidelity(Constant):
    """To the search it is a constant: the last level, whose profile is wanted. A run may have any.

    `costs` are those of a run at each level, in runs of the last. They are None if not given.
    """

    values: tuple[Value, ...]
    costs: tuple[float, ...] | None

    @classmethod
    def read(cls, table: Any) -> "Fidelity":
        """From the way users write it, which is the same in TOML and in Python."""
        if not isinstance(table, Mapping) or len(table) != 1:
            raise InputError(f"fidelity: give exactly one name and its levels, as in {EXAMPLE}")
        ((name, spec),) = table.items()
        if not isinstance(spec, Mapping) or "values" not in spec:
            raise InputError(f"fidelity.{name}: give its levels, the finest last, as in {EXAMPLE}")
        for key in spec:
            if key not in KEYS:
                raise InputError(f"fidelity.{name}: unknown key '{key}'; {suggest(key, KEYS)}")
        levels = read_input(
            "fidelity", name, {"choices": spec["values"], "unit": spec.get("unit", "")}
        )
        if not isinstance(levels, Choice) or levels.count > MAX_LEVELS:
            raise InputError(f"fidelity.{name}.values: give from 2 to {MAX_LEVELS} levels")
        costs = None if spec.get("cost") is None else _costs(name, spec["cost"], levels.width)
        return cls(name, levels.unit, levels.choices[-1], levels.choices, costs)

    def parse(self, value: Any) -> Value:
        return Choice(self.name, self.unit, self.values).parse(value)

    def level(self, point: Mapping[str, Any]) -> int:
        """How many levels below the last a run is. A point that does not say is at the last."""
        return self.values[::-1].index(self.parse(point.get(self.name, self.value)))


def levels_in(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A campaign's `[fidelity]` as `Fidelity.read` takes it: without timeouts and resources."""
    tables = settings.get("fidelity") or {}
    return {name: {k: table[k] for k in KEYS if k in table} for name, table in tables.items()}


def _costs(name: str, given: Any, count: int) -> tuple[float, ...]:
    costs = list(given) if hasattr(given, "__iter__") else []
    if len(costs) != count or not all(
        isinstance(cost, Real) and 0 < float(cost) < 1e150 for cost in costs
    ):
        raise InputError(
            f"fidelity.{name}.cost: give a number above 0 for each of the {count} levels"
        )
    if any(cheaper >= dearer for cheaper, dearer in pairwise(costs)):
        raise InputError(
            f"fidelity.{name}.cost: each level must cost more than the one before; list the levels "
            "from the cheapest to the finest"
        )
    return tuple(float(cost / costs[-1]) for cost in costs)
