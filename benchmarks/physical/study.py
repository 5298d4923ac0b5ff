"""A physical problem: a simulator, its ranges, and the objective and limits as formulas."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.physical.formulas import evaluate

TRUE_PROFILES = Path(__file__).parent.parent / "data" / "physical"
Arrays = Mapping[str, np.ndarray]


class Range(NamedTuple):
    low: float
    high: float
    unit: str = ""
    log: bool = False

    def at(self, share: np.ndarray) -> np.ndarray:
        if self.log:
            return self.low * (self.high / self.low) ** share
        return self.low + (self.high - self.low) * share

    def share(self, value: np.ndarray) -> np.ndarray:
        if self.log:
            return np.log(value / self.low) / np.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Limit(NamedTuple):
    """`name`, which `formula` works out, must be "<=" or ">=" a bound that is not 0."""

    name: str
    formula: str
    side: str
    bound: float

    def excess(self, value: Any) -> Any:
        """By what share of the bound a value breaks the limit; 0 or less where it holds."""
        return (value - self.bound) / abs(self.bound) * (1 if self.side == "<=" else -1)


@dataclass(frozen=True)
class Study:
    """`ranges` has the control first. `objective` is minimized; it is "y" if there are no parts.

    A held-out study is for judging a finished change, and is not looked at before then.
    If there is a `noisy` simulator, the runs come from it, and the truth from `simulate`.
    """

    simulate: Callable[..., Arrays]
    ranges: Mapping[str, Range]
    runs: int
    objective: str = "y"
    limits: tuple[Limit, ...] = ()
    held_out: bool = False
    rough_parts: bool = False  # the parts have creases or jumps that the objective has not
    noisy: Callable[..., Arrays] | None = None
    slices: int = 21

    @property
    def name(self) -> str:
        return self.simulate.__name__

    @property
    def names(self) -> list[str]:
        return list(self.ranges)

    @property
    def has_parts(self) -> bool:
        return self.objective != "y"

    @property
    def parts_help(self) -> bool:
        return self.has_parts and not self.rough_parts

    @property
    def formulas(self) -> dict[str, str]:
        return {"y": self.objective} | {limit.name: limit.formula for limit in self.limits}

    def settings(self, parts: bool) -> dict[str, Any]:
        """The optimizer's arguments, but for the method and the seed."""
        control, *inputs = (
            (name, {"range": (each.low, each.high), "log": each.log})
            for name, each in self.ranges.items()
        )
        require = [f"{limit.name} {limit.side} {limit.bound}" for limit in self.limits]
        common = {"control": dict([control]), "inputs": dict(inputs), "minimize": "y"}
        common |= {"require": require, "runs": self.runs}
        return common | ({"formulas": self.formulas} if parts and self.has_parts else {})

    def result(self, point: Mapping[str, float], parts: bool) -> dict[str, Any]:
        """What one run tells: its parts, or else the objective and one number for each limit."""
        outputs = self.outputs({name: [point[name]] for name in self.ranges}, self.noisy)
        if parts and self.has_parts:
            return {name: value.squeeze().tolist() for name, value in outputs.items()}
        return {name: evaluate(text, outputs).item() for name, text in self.formulas.items()}

    def outputs(self, designs: Any, simulate: Callable[..., Arrays] | None = None) -> Arrays:
        """Each output as (entries, designs), from a table with a column for each setting."""
        columns = {name: np.asarray(designs[name], dtype=float) for name in self.ranges}
        outputs = (simulate or self.simulate)(**columns)
        return {name: np.atleast_2d(value) for name, value in outputs.items()}

    def designs(self, unit: np.ndarray) -> Arrays:
        """The settings at each row of the unit cube."""
        pairs = zip(self.ranges.items(), unit.T, strict=True)
        return {name: each.at(column) for (name, each), column in pairs}

    def achieved(self, designs: Any) -> tuple[np.ndarray, np.ndarray]:
        """Each design's true objective, and its greatest excess over a limit, or 0."""
        outputs = self.outputs(designs)
        value = evaluate(self.objective, outputs)
        excess = [limit.excess(evaluate(limit.formula, outputs)) for limit in self.limits]
        return value, np.max([np.zeros_like(value), *excess], axis=0)

    @property
    def file(self) -> Path:
        return TRUE_PROFILES / f"{self.name}.csv"

    def optima(self) -> pd.DataFrame:
        """The stored best design, and its objective `y`, at each control value."""
        return pd.read_csv(self.file)

    def truth(self) -> tuple[np.ndarray, np.ndarray]:
        optima = self.optima()
        return optima[self.names[0]].to_numpy(), optima["y"].to_numpy()
