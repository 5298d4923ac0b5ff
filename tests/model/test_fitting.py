import numpy as np
import pytest

from pbo_hpc import ProfileOptimizer
from pbo_hpc.model.convergence import scale_reduction
from pbo_hpc.model.fitting import RECENT, Fit, Fitting, refit, sample_states
from pbo_hpc.model.groups import Group
from pbo_hpc.model.scales import Scale
from pbo_hpc.model.selection import best, log_errors
from pbo_hpc.surrogates.default.warped import WarpedGP


class Blind(WarpedGP):
    """A surrogate that is conditioned on the settings in the wrong order."""

    def condition(self, x, y, state):
        return super().condition(x[::-1], y, state)


def test_draws_go_to_the_surrogate_that_predicts_unseen_runs_better():
    x = np.random.default_rng(0).random((30, 2))
    values = np.sin(3 * x[:, 0] * x[:, 1])[None]
    group = Group(x, Scale.of(values).standardize(values)[0], {}, np.arange(30), np.arange(30))
    surrogates = {"gp": Blind(deep=False), "dgp": WarpedGP(deep=False)}
    (fit,) = refit([Fitting(group, Fit(), (0,))], surrogates, map)
    assert fit.forecasts.shape == (6, 2)
    assert fit.weights["dgp"] > 0.95
    assert not np.array_equal(*fit.chains["dgp"])

    shared = Fit(fit.chains, np.resize([[0, -50], [0, -50], [0, -50], [-50, 0]], (RECENT, 2)))
    states = sample_states(Fitting(group, shared, (0,)), surrogates, 8)
    assert [type(state.surrogate) for state in states] == [Blind] * 6 + [WarpedGP] * 2
    for index, state in enumerate(states):
        chain = fit.chains["gp" if index < 6 else "dgp"][index % 2]
        assert (chain == state.parameters).all(axis=1).any()


def test_the_weights_maximize_the_mixtures_recent_forecasts():
    """The second is twenty times as sharp, but misses every fifth run."""
    forecasts = np.resize([[0, 3]] * 4 + [[0, -40]], (RECENT, 2))
    shares = np.linspace(0.001, 0.999, 999)
    scores = np.arange(1, RECENT + 1) @ np.log(np.exp(forecasts) @ [shares, 1 - shares])
    weights = Fit({"gp": None, "dgp": None}, forecasts).weights
    assert weights["gp"] == pytest.approx(shares[scores.argmax()], abs=0.02)


def test_r_hat_is_the_ratio_of_the_pooled_deviation_to_a_chains_own():
    samples = np.random.default_rng(0).standard_normal((2, 20_000, 3))
    samples[0, :, 1] += 2
    samples[..., 2] = 5
    assert scale_reduction(samples) == pytest.approx([1, np.sqrt(3), 1], rel=0.02)


@pytest.mark.parametrize(("found", "lengths"), [(1.05, [6]), (1.3, [6, 12])])
def test_chains_that_disagree_are_run_on_through_the_map(monkeypatch, found, lengths):
    tasks = []

    def recording(function, blocks):
        tasks.extend(blocks)
        return map(function, blocks)

    optimizer = ProfileOptimizer(
        control={"c": (0, 1)},
        inputs={"z": (0, 1)},
        minimize="y",
        runs=20,
        surrogate="gp",
        map=recording,
    )
    for c, z in np.random.default_rng(0).random((20, 2)):
        optimizer.tell({"c": c, "z": z}, np.sin(3 * c * z) - 0.5)
    monkeypatch.setattr("pbo_hpc.model.model.r_hat", lambda _: found)
    assert 0.9 < optimizer.r_hat() < 1.1
    advances = [task.lengths for task in tasks if hasattr(task, "lengths")]
    assert advances == [(length,) for length in [1, *lengths] for _ in range(2)]


def test_the_error_is_the_continuous_ranked_probability_score():
    """For a standard normal forecast of its own mean, that is (√2 - 1) / √π."""
    draws = np.random.default_rng(0).standard_normal((20_000, 3))
    expected = (np.sqrt(2) - 1) / np.sqrt(np.pi)
    assert np.exp(log_errors(draws, np.zeros(3))) == pytest.approx(expected, rel=0.03)


def test_only_a_clear_gain_changes_a_choice():
    present, scatter = np.zeros(20), np.resize([1.0, -1.0], 20)
    assert best([present - 0.3 + scatter, present], 1) == 1
    assert best([present - 0.3, present], 1) == 0
    assert best([present - 0.05, present], 1) == 1
