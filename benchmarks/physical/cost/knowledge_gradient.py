"""BoTorch's multi-fidelity knowledge gradient (Wu et al. 2019) as a profile optimizer.

It follows BoTorch's tutorial on discrete fidelities. Each step fixes the control at a new value,
for the run and for the optimum that it is to improve. The level is the last column of the model.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from botorch.acquisition import PosteriorMean, qMultiFidelityKnowledgeGradient
from botorch.acquisition.cost_aware import InverseCostWeightedUtility
from botorch.acquisition.objective import ScalarizedPosteriorTransform
from botorch.acquisition.utils import project_to_target_fidelity
from botorch.models import AffineFidelityCostModel, SingleTaskMultiFidelityGP
from botorch.optim import optimize_acqf, optimize_acqf_mixed

from benchmarks.physical.composite import GOLDEN, NUGGET, CompositeOptimizer

COARSE, FINE = 0.0, 1.0  # in the level's column
START_SHARE = 0.25  # of the budget for each level, as in our own start
# The tutorial has 128, 5, 128 and 200, and starts from 20 optima among 1,024 points. These make a
# decision quicker.
FANTASIES, RESTARTS, RAW_SAMPLES, ITERATIONS = 16, 2, 64, 50
STARTS = {"num_inner_restarts": 4, "raw_inner_samples": 256}


class KnowledgeGradientOptimizer(CompositeOptimizer):
    """It models the logarithm of the objective, and takes one point at a time."""

    def __init__(self, *, runs: int, fidelity: Mapping[str, Any], **settings: Any) -> None:
        super().__init__(**settings)
        ((self.level, levels),) = fidelity.items()
        self.names = dict(zip((COARSE, FINE), levels["values"], strict=True))
        self.coarse_cost = np.divide(*levels["cost"])
        sizes = {FINE: START_SHARE * runs, COARSE: START_SHARE * runs / self.coarse_cost}
        self.start = [
            np.append(row, level) for level in sizes for row in self.design[: int(sizes[level])]
        ]
        self.initial = len(self.start)
        self.design = np.column_stack([self.design, np.full(len(self.design), FINE)])

    def ask(self, count: int) -> list[dict]:
        unit = self.start.pop(0) if self.start else self._acquire()
        self.asked.append((self._point(unit), unit))
        return [self.asked[-1][0]]

    def forget(self, point: dict) -> None:
        self.asked.pop()

    def tell(self, point: dict, result: Mapping[str, Any]) -> None:
        super().tell(point, {"y": np.log(result["y"])})

    def profile(self, at: Sequence[float]) -> pd.DataFrame:
        table, band = super().profile(at), ["y", "y_lower", "y_upper"]
        return table.assign(**np.exp(table[band]))

    def _point(self, unit: np.ndarray) -> dict[str, Any]:
        return super()._point(unit[:-1]) | {self.level: self.names[unit[-1]]}

    def _candidates(self) -> np.ndarray:
        points = super()._candidates()
        points[:, -1] = FINE
        return points

    def _model(self, x: torch.Tensor, y: torch.Tensor) -> SingleTaskMultiFidelityGP:
        return SingleTaskMultiFidelityGP(
            x, y, NUGGET * y.var(0).expand_as(y), data_fidelities=[len(self.ranges)]
        )

    def _acquire(self) -> np.ndarray:
        model, control, column = self._fit(), len(self.asked) * GOLDEN % 1, len(self.ranges)
        lowest = ScalarizedPosteriorTransform(torch.tensor([-1.0], dtype=torch.double))
        search = {
            "bounds": torch.tensor([[0.0], [1.0]], dtype=torch.double).repeat(1, column + 1),
            "q": 1,
            "num_restarts": RESTARTS,
            "retry_on_optimization_warning": False,
        }
        _, present = optimize_acqf(
            PosteriorMean(model, lowest),
            **search,
            raw_samples=1024,
            fixed_features={0: control, column: FINE},
        )
        costs = AffineFidelityCostModel({column: 1 - self.coarse_cost}, self.coarse_cost)
        acquisition = qMultiFidelityKnowledgeGradient(
            model,
            num_fantasies=FANTASIES,
            posterior_transform=lowest,
            current_value=present,
            cost_aware_utility=InverseCostWeightedUtility(costs),
            project=lambda x: project_to_target_fidelity(x, {column: FINE}, column + 1),
        )
        best, _ = optimize_acqf_mixed(
            acquisition,
            **search,
            raw_samples=RAW_SAMPLES,
            fixed_features_list=[{0: control, column: level} for level in self.names],
            options={"maxiter": ITERATIONS, **STARTS},
        )
        return best[0].numpy()
