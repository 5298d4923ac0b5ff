import numpy as np
import pytest

from pbo_hpc.model.fitting import LARGEST_MOVE, MEMORY, Fit, refit, sample_states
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
    fit = refit((Fit(), surrogates, group, (0,)))
    # Each of the six runs that were held back moves the odds by the most that one run may.
    assert fit.scores == pytest.approx([-LARGEST_MOVE * sum(MEMORY ** np.arange(6)), 0], abs=1)

    shared = Fit(fit.chains, np.log([0.25, 0.75]))
    states = sample_states((shared, surrogates, group, 8, 0, (0,)))
    assert [type(state.surrogate) for state in states] == [Blind] * 2 + [WarpedGP] * 6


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
