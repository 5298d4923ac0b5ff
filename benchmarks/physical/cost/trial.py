"""One trial: a variant spends a total cost, counted in fine runs, and its profile is scored."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.physical.cost.levels import LEVELS
from benchmarks.physical.cost.studies import FINE, PROBLEMS
from benchmarks.physical.study import Study
from benchmarks.trial import score
from pbo_hpc import ProfileOptimizer

FIDELITY = {"level": {"values": ["coarse", "fine"], "cost": [1, 8]}}
COARSE_COST, GRADIENT_COST = 1 / 8, 2
GRADIENT_ERRORS = {"gradients": 0.0, "gradients-3%": 0.03, "both": 0.03}  # relative deviations
VARIANTS = ["fine", *LEVELS, "gradients", "gradients-3%"]
PEER = "botorch"  # is told the same as "coarse"
EXTRAS = ["both", PEER]  # variants that run only when named
STEP = 1e-5  # of the central differences, as a share of each range


def derivatives(study: Study, point: Mapping[str, Any], parts: bool = False) -> dict[str, float]:
    """Those of the objective, or of each part, by the control and each input in their own units."""
    steps = np.array([STEP * (each.high - each.low) for each in study.ranges.values()])
    rows = [point[name] for name in study.names] + np.vstack([np.diag(steps), -np.diag(steps)])
    designs = dict(zip(study.names, rows.T, strict=True))
    outputs = study.outputs(designs) if parts else {"y": study.achieved(designs)[0]}
    return {
        f"d({output})/d({name})": float((above - below) / (2 * step))
        for output, values in outputs.items()
        for name, step, above, below in zip(study.names, steps, *values.reshape(2, -1), strict=True)
    }


@dataclass(frozen=True)
class Simulator:
    """What a run costs and tells. It has gradients unless `gradient_error` is None."""

    fine: Study
    coarse: Study | None = None
    gradient_error: float | None = None
    parts: bool = False

    @classmethod
    def of(cls, problem: str, variant: str) -> "Simulator":
        level = LEVELS.get("coarse" if variant in (PEER, "both") else variant)
        coarse = level(problem) if level else None
        return cls(PROBLEMS[problem], coarse, GRADIENT_ERRORS.get(variant), problem not in FINE)

    def settings(self, budget: int) -> dict[str, Any]:
        settings = self.fine.settings(self.parts) | {"runs": int(budget // self.cost({}))}
        return settings | ({"fidelity": FIDELITY} if self.coarse else {})

    def cost(self, point: Mapping[str, Any]) -> float:
        share = COARSE_COST if point.get("level") == "coarse" else 1
        return share * (1 if self.gradient_error is None else GRADIENT_COST)

    def result(self, point: Mapping[str, Any], rng: np.random.Generator) -> dict[str, float]:
        study = self.coarse if point.get("level") == "coarse" else self.fine
        outputs = study.result(point, self.parts)
        if self.gradient_error is not None:
            for name, slope in derivatives(study, point, self.parts).items():
                outputs[name] = slope * rng.normal(1, self.gradient_error)
        return outputs


def spend(
    optimizer: Any, simulator: Simulator, budget: int, batch: int, rng: np.random.Generator
) -> list[float]:
    """Ask for `batch` points at a time, until one can't be paid for. Returns each run's cost."""
    costs: list[float] = []
    while sum(costs) < budget and (points := optimizer.ask(batch)):
        while points and sum(costs) + simulator.cost(points[0]) <= budget:
            point = points.pop(0)
            costs.append(simulator.cost(point))
            optimizer.tell(point, simulator.result(point, rng))
        for point in points:
            optimizer.forget(point)
        if points:
            break
    return costs


def optimizer_of(variant: str) -> Callable[..., Any]:
    if variant != PEER:
        return ProfileOptimizer
    from benchmarks.physical.cost.knowledge_gradient import KnowledgeGradientOptimizer  # torch

    return KnowledgeGradientOptimizer


def scored_profile(
    make: Callable[..., Any], simulator: Simulator, budget: int, seed: int, batch: int
) -> tuple[dict[str, float], pd.DataFrame]:
    started = time.process_time()
    optimizer = make(**simulator.settings(budget), seed=seed)
    costs = spend(optimizer, simulator, budget, batch, np.random.default_rng(seed))
    decision = (time.process_time() - started) / max(1, len(costs) - optimizer.initial)
    controls, truth = simulator.fine.truth()
    profile = optimizer.profile(at=controls.tolist())
    return score(simulator.fine, profile) | {
        "spent": sum(costs),
        "coarse_share": sum(cost for cost in costs if cost < 1) / sum(costs),
        "decision": decision,
        "seconds": time.process_time() - started,
    }, profile.assign(truth=truth)
