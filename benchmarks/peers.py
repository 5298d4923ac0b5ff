"""Time BoTorch and dgpsi. `benchmarks.speed` runs this file with the peers' own interpreter.

Usage: peers.py DATA.npz RESULTS.npz. Each job is run once before it is timed, so that no import or
compilation counts against it.
"""

import sys
import time

import dgpsi
import numpy as np
import torch
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf
from botorch.sampling.pathwise import draw_matheron_paths
from gpytorch.mlls import ExactMarginalLogLikelihood

DRAWS = 1000
ITERATIONS = 500  # dgpsi's default


def timed(job, repeats):
    """The median seconds of a job, and its last result."""
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        result = job()
        seconds.append(time.process_time() - started)
    return np.median(seconds), result


def fit_botorch(x, y):
    model = SingleTaskGP(x, -y[:, None])  # BoTorch maximizes
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def decide_botorch(x, y):
    acquisition = qLogNoisyExpectedImprovement(fit_botorch(x, y), X_baseline=x)
    box = torch.tensor([[0.0], [1.0]]).repeat(1, x.shape[1]).to(x)
    return optimize_acqf(acquisition, box, q=1, num_restarts=10, raw_samples=512)


@torch.no_grad()
def draw_botorch(model, points):
    return draw_matheron_paths(model, torch.Size([DRAWS]))(points)


def time_botorch(data):
    x, y, points = (torch.from_numpy(data[key]) for key in ("x", "y", "points"))
    decide_botorch(x, y)
    model = fit_botorch(x, y)
    draw_botorch(model, points[:10])
    return {
        "botorch_decision": timed(lambda: decide_botorch(x, y), 9)[0],
        "botorch_draws": timed(lambda: draw_botorch(model, points), 1)[0],
    }


def fit_dgpsi(x, y, iterations):
    """Its default two-layer model."""
    model = dgpsi.dgp(x, y[:, None])
    model.train(N=iterations, disable=True)
    return model


def time_dgpsi(data):
    x, y = data["x"], data["y"]
    fit_dgpsi(x[:30], y[:30], 3)
    seconds, model = timed(lambda: fit_dgpsi(x, y, ITERATIONS), 1)
    emulator = dgpsi.emulator(model.estimate())
    (draws,) = emulator.predict(data["test_x"], method="sampling", sample_size=DRAWS // 10)
    return {"dgpsi_fit": seconds, "dgpsi_draws": draws.T}


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002  (dgpsi draws from the global state)
    dgpsi.nb_seed(0)
    given = dict(np.load(sys.argv[1]))
    np.savez(sys.argv[2], **time_botorch(given), **time_dgpsi(given))
