"""BoTorch as a profile optimizer: a GP of each output, with the formulas applied to its draws.

Each step fixes the control at a new value and maximizes Monte Carlo log EI of the composite
objective (Astudillo and Frazier 2019), against the model's best design in that slice. Told one
number a run, it is plain log EI. Symbols: m outputs, n points, d columns.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from botorch.acquisition.logei import qLogExpectedImprovement
from botorch.acquisition.objective import GenericMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling import SobolQMCNormalSampler
from botorch.utils.sampling import draw_sobol_normal_samples
from gpytorch.mlls import ExactMarginalLogLikelihood
from scipy.stats import qmc

from benchmarks.physical.formulas import evaluate
from benchmarks.physical.study import Limit, Range

GOLDEN = (5**0.5 - 1) / 2  # steps of this size spread the control values evenly
NUGGET = 1e-6  # of each part's variance; the noise that BoTorch would infer is 1e-4 or more
DRAWS, BAND_DRAWS = 128, 1000
POPULATION, ELITE = 128, 16  # of the cross-entropy search in a slice
QUICK, THOROUGH = 4, 20  # its rounds, for a threshold and for the final profile
SURE, HOPEFUL = 0.975, 0.1  # the quantiles of a limit that the two searches must meet


class CompositeOptimizer:
    def __init__(
        self,
        *,
        control: Mapping[str, Any],
        inputs: Mapping[str, Any],
        require: Sequence[str],
        seed: int,
        formulas: Mapping[str, str] | None = None,
        **_: Any,
    ) -> None:
        settings = {**control, **inputs}
        self.ranges = {name: Range(*s["range"], log=s["log"]) for name, s in settings.items()}
        self.has_parts, formulas = bool(formulas), formulas or {}
        self.objective = formulas.get("y", "y")
        self.limits = [
            Limit(name, formulas.get(name, name), side, float(bound))
            for name, side, bound in map(str.split, require)
        ]
        self.initial = 2 * (len(settings) + 1)  # as in BoTorch's tutorials
        self.rng = np.random.default_rng(seed)
        self.design = qmc.Sobol(len(settings), rng=self.rng).random(POPULATION)
        self.asked: list[tuple[dict, np.ndarray]] = []
        self.x, self.y, self.parameters = [], [], {}
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        warnings.filterwarnings("ignore", module="botorch|gpytorch|linear_operator")

    def ask(self, count: int) -> list[dict]:
        for _ in range(count):
            started = len(self.asked) >= self.initial and len(self.x) > 2
            unit = self._acquire() if started else self.design[len(self.asked)]
            self.asked.append((self._point(unit), unit))
        return [point for point, _ in self.asked[-count:]]

    def tell(self, point: dict, result: Mapping[str, Any]) -> None:
        self.sizes = {name: np.size(value) for name, value in result.items()}
        self.x.append(next(unit for asked, unit in self.asked if asked == point))
        self.y.append(np.hstack(list(result.values())))

    @torch.no_grad()
    def _slice(self, model: SingleTaskGP, control: float) -> dict[str, float]:
        """The band is that of each joint draw's least feasible value among the searched designs."""
        sure = self._search(model, control, THOROUGH, SURE)[1]
        hopeful = self._search(model, control, THOROUGH, HOPEFUL)[1]
        candidates = torch.from_numpy(np.vstack([sure, hopeful]))
        joint = model(candidates)  # standardized, with the outputs as a batch
        values, vectors = torch.linalg.eigh(joint.covariance_matrix)
        noise = torch.randn(*values.shape, BAND_DRAWS, dtype=values.dtype)
        draws = joint.mean[..., None] + vectors @ (values.clamp(min=0).sqrt()[..., None] * noise)
        draws = draws.reshape(-1, len(candidates), BAND_DRAWS).permute(2, 1, 0)
        value, excess = self._read(model.outcome_transform.untransform(draws)[0])
        least = value.where(excess <= 0, value.amax(1, keepdim=True)).amin(1)
        band = np.quantile(least.numpy(), [0.5, 0.025, 0.975])
        return dict(zip(["y", "y_lower", "y_upper"], band, strict=True)) | self._point(sure[0])

    def profile(self, at: Sequence[float]) -> pd.DataFrame:
        model, (control, *_) = self._fit(), self.ranges.values()
        scale = np.log if control.log else np.asarray
        shares = np.interp(scale(at), scale([control.low, control.high]), (0, 1))
        return pd.DataFrame([self._slice(model, share) for share in shares])

    def _point(self, unit: np.ndarray) -> dict[str, float]:
        pairs = zip(self.ranges.items(), unit, strict=True)
        return {name: float(each.at(share)) for (name, each), share in pairs}

    def _formula(self, text: str, draws: torch.Tensor) -> torch.Tensor:
        """From draws of shape (..., m)."""
        outputs = draws.movedim(-1, 0).split(list(self.sizes.values()))
        return evaluate(text, dict(zip(self.sizes, outputs, strict=True)), torch)

    def _read(self, draws: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The objective, and the greatest excess over a limit, or 0."""
        value = self._formula(self.objective, draws)
        excess = [limit.excess(self._formula(limit.formula, draws)) for limit in self.limits]
        return value, torch.stack([torch.zeros_like(value), *excess]).amax(0)

    def _model(self, x: torch.Tensor, y: torch.Tensor) -> SingleTaskGP:
        return SingleTaskGP(x, y, NUGGET * y.var(0).expand_as(y) if self.has_parts else None)

    def _candidates(self) -> np.ndarray:
        return np.vstack([self.design, *self.x])

    def _fit(self) -> SingleTaskGP:
        """Each fit starts from the last one's parameters."""
        model = self._model(torch.tensor(np.array(self.x)), torch.tensor(np.array(self.y)))
        model.load_state_dict(model.state_dict() | self.parameters)
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        self.parameters = {name: value.detach() for name, value in model.named_parameters()}
        return model

    @torch.no_grad()
    def _search(
        self, model: SingleTaskGP, control: float, rounds: int, quantile: float
    ) -> tuple[float, np.ndarray]:
        """The best value in a slice, and each round's best designs, the best of all first.

        The value is the posterior mean if `quantile` is SURE, and else that quantile.
        """
        noise = draw_sobol_normal_samples(model.num_outputs, DRAWS, dtype=torch.double, seed=0)
        points, kept = self._candidates(), []
        for _ in range(rounds):
            points[:, 0] = control
            posterior = model.posterior(torch.from_numpy(points))
            value, excess = self._read(posterior.mean + posterior.variance.sqrt() * noise[:, None])
            value = value.mean(0) if quantile == SURE else value.quantile(quantile, 0)
            order = np.lexsort([value.numpy(), excess.quantile(quantile, 0).numpy()])[:ELITE]
            elite = points[order]
            kept.insert(0, elite[: ELITE // 2])
            steps = self.rng.standard_normal((POPULATION, ELITE)) @ (elite - elite[0])
            points = np.vstack([elite, elite[0] + steps / np.sqrt(ELITE)]).clip(0, 1)
        return value[order[0]].item(), np.vstack(kept)

    def _acquire(self) -> np.ndarray:
        model, control = self._fit(), len(self.asked) * GOLDEN % 1
        done = {row.tobytes() for row in self.x}
        pending = [unit for _, unit in self.asked if unit.tobytes() not in done]
        limits = [
            lambda draws, limit=limit: limit.excess(self._formula(limit.formula, draws))
            for limit in self.limits
        ]
        acquisition = qLogExpectedImprovement(
            model,
            best_f=-self._search(model, control, QUICK, SURE)[0],
            sampler=SobolQMCNormalSampler(torch.Size([DRAWS])),
            objective=GenericMCObjective(lambda draws, X: -self._formula(self.objective, draws)),
            constraints=limits or None,
            X_pending=torch.tensor(np.array(pending)) if pending else None,
        )
        box = torch.tensor([[0.0], [1.0]], dtype=torch.double).repeat(1, len(self.ranges))
        best, _ = optimize_acqf(
            acquisition,
            box,
            q=1,
            num_restarts=4,
            raw_samples=128,
            fixed_features={0: control},
            options={"maxiter": 50},
            retry_on_optimization_warning=False,
        )
        return best[0].numpy()
