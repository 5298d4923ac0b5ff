import numpy as np
import pytest
from scipy.stats import qmc

from benchmarks import functions
from benchmarks.problems import PROBLEMS, slice_minimum

FORMULAS = [name for name, problem in PROBLEMS.items() if not problem.reference]


@pytest.mark.parametrize(
    ("function", "point", "value"),
    [
        (functions.branin, [(np.pi + 5) / 15, 2.275 / 15], 0.397887),
        (functions.hartmann3, [0.555649, 0.114614, 0.852547], -3.86278),
        (functions.hartmann6, [0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573], -3.32237),
    ],
)
def test_standard_functions_have_their_known_minima(function, point, value):
    assert function(np.array([point]))[0] == pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize("name", FORMULAS)
def test_no_setting_is_below_the_stored_profile(name):
    problem = PROBLEMS[name]
    inputs = qmc.Sobol(problem.dim - 1, rng=0).random(4096)
    for control, least in zip(*problem.truth(), strict=True):
        values = problem.function(np.insert(inputs, 0, control, axis=1))
        assert values.min() >= least - 1e-8 * (1 + abs(least))


@pytest.mark.parametrize("name", FORMULAS)
def test_a_search_reaches_the_stored_profile(name):
    controls, truth = PROBLEMS[name].truth()
    assert slice_minimum(PROBLEMS[name], controls[14], 2) == pytest.approx(truth[14], abs=1e-4)
